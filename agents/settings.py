"""The settings of a training run, and their file."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, get_args

from gaps_env.checks import (
    InputError,
    check_bool,
    check_choice,
    check_int,
    check_keys,
    check_positive,
    check_real,
)
from gaps_env.formats.files import check_format, decode, parse_json, read_limited
from gaps_env.options import RewardName
from gaps_env.rules import RULE_NAMES, Rules, check_rules

FORMAT, VERSION = "gaps-settings", 1
DEFAULT_MINUTES = 5.0
MAX_FILE_BYTES = 1 << 16
MAX_ROLLOUT = 1 << 22
OptimizerName = Literal["soap", "adam"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides what a run learns."""

    minutes: float | None = None
    """How long to train. With neither this nor steps: 5 minutes."""
    steps: int | None = None
    """Decisions to train on, rounded up to whole rollouts. Unlike minutes, it repeats exactly."""
    seed: int = 0
    """Seeds the weights, the sampling and the stream of deals."""
    rules: Rules = field(default_factory=Rules)
    reward: RewardName = "locked"
    """The env's reward. `potential` is given this run's gamma."""

    network: str = "chains"
    """chains, one-chain, mlp, or module:Class for one of your own."""
    width: int | None = None
    """Units in a layer. By default the network's own."""
    layers: int | None = None
    """Hidden layers. By default the network's own."""
    init_from: str | None = None
    """Start from the weights of a run's folder, or of the shipped policy: ppo."""

    envs: int = 512
    """Games played at once."""
    rollout_steps: int = 32
    """Decisions in each game between updates."""
    batch_size: int = 2048
    """Decisions in a minibatch."""
    epochs: int = 1
    """Passes over each rollout."""
    optimizer: OptimizerName = "soap"
    """soap is Adam in a basis that undoes the correlations between features."""
    learning_rate: float = 0.005
    """At the start. It falls in a straight line to zero at the end of the run."""
    gamma: float = 0.997
    """The discount for each decision."""
    gae_lambda: float = 0.85
    """Bias against variance in the advantages."""
    clip_range: float = 0.2
    """How far an update may change an action's probability."""
    entropy_weight: float = 0.015
    """Weight of the entropy bonus."""
    value_weight: float = 3.0
    """Weight of the value loss."""
    skip_forced: bool = True
    """Play moves that leave no choice inside the env, without asking the network."""

    validations: int = 10
    """Evenly spaced measurements on validation deals, which pick the best weights."""
    validation_games: int = 2000
    """Deals in each measurement."""
    test_games: int = 10_000
    """Test deals for the closing comparison with the baselines; 0 for none."""
    checkpoint_seconds: float = 30.0
    """Time between checkpoints."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N, as in Stable-Baselines3."""
    threads: int = 1
    """Torch's CPU threads. More can help a large network, if the cores are idle."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        if self.minutes is not None:
            check_positive("minutes", self.minutes)
        for name, most in (("steps", None), ("width", 4096), ("layers", 32)):
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), 1, most)
        check_int("seed", self.seed, 0)
        check_int("threads", self.threads, 1, 256)
        check_rules(self.rules)
        check_choice("reward", self.reward, get_args(RewardName))
        check_choice("optimizer", self.optimizer, get_args(OptimizerName))
        check_bool("skip_forced", self.skip_forced)
        for name in ("network", "device", "init_from"):
            value = getattr(self, name)
            if not isinstance(value, str) and (name, value) != ("init_from", None):
                raise InputError(f"{name} must be text, not {value!r}")
        for name in ("envs", "rollout_steps", "epochs", "validations", "validation_games"):
            check_int(name, getattr(self, name), 1, 1_000_000)
        check_int("test_games", self.test_games, 0, 1_000_000)
        for name in ("learning_rate", "clip_range", "checkpoint_seconds"):
            check_positive(name, getattr(self, name))
        for name in ("gamma", "gae_lambda"):
            check_real(name, getattr(self, name), 0, 1)
        for name in ("entropy_weight", "value_weight"):
            check_real(name, getattr(self, name), 0)
        check_int("envs x rollout_steps", self.rollout_size, 2, MAX_ROLLOUT)
        if self.rollout_size % check_int("batch_size", self.batch_size, 2) == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one decision from a "
                f"rollout of {self.rollout_size}, which would turn the weights into NaN"
            )

    @property
    def rollout_size(self) -> int:
        return self.envs * self.rollout_steps

    @property
    def network_options(self) -> dict[str, int]:
        sizes = {"width": self.width, "layers": self.layers}
        return {name: size for name, size in sizes.items() if size is not None}

    def share_done(self, steps: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1."""
        if self.steps is not None:
            return min(steps / self.steps, 1)
        return min(seconds / (60 * (self.minutes or DEFAULT_MINUTES)), 1)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with other values. Rules may be given by their own names or under `rules`."""
        check_keys("setting", changes, (*SETTING_NAMES, *RULE_NAMES))
        values = dict(changes)
        rules = values.pop("rules", {})
        if isinstance(rules, Rules):
            rules = asdict(rules)
        if not isinstance(rules, dict):
            raise InputError("rules must be a table of rule names and values")
        check_keys("rule", rules, RULE_NAMES)
        rules = rules | {name: values.pop(name) for name in RULE_NAMES if name in values}
        if "minutes" in values or "steps" in values:
            values = {"minutes": None, "steps": None} | values
        return replace(self, rules=replace(self.rules, **rules), **values)

    def to_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | asdict(self)

    @staticmethod
    def from_data(data: Any) -> "Settings":
        """Hand-written settings may leave out the format and the version."""
        if not isinstance(data, dict):
            raise InputError("settings must be a table of names and values")
        data = check_format({"format": FORMAT, "version": VERSION} | data, FORMAT, VERSION)
        del data["format"], data["version"]
        if isinstance(data.get("steps"), float) and data["steps"].is_integer():  # such as 1e6
            data["steps"] = int(data["steps"])
        return Settings().changed(data)


SETTING_NAMES = tuple(one.name for one in fields(Settings))


def read_settings(path: Path) -> Settings:
    """Settings from a JSON or TOML file."""
    text = decode(read_limited(path, MAX_FILE_BYTES))
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return Settings.from_data(parse_json(text))
        return Settings.from_data(tomllib.loads("\n".join(text.splitlines())))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: neither JSON nor valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be settings") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
