"""The settings of a training run, and their file."""

import os
import reprlib
import tomllib
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta

from gaps_env.checks import InputError, check_choice, check_int, check_keys
from gaps_env.formats.files import check_format, decode, parse_json, read_limited
from gaps_env.ids import ENV_IDS, options_of
from gaps_env.rewards import RewardName
from gaps_env.rules import RULE_NAMES, Rules, check_rules

FORMAT, VERSION = "gaps-settings", 3
DEFAULT_MINUTES = 5.0
MAX_FILE_BYTES = 1 << 23
MAX_LISTED_DEALS_TEXT = 1 << 22
MAX_ROLLOUT = 1 << 22
OptimizerName = Literal["soap", "adam"]
_NETWORK_DEFAULTS: dict[str, dict[str, Any]] = {
    # It makes few steps in minutes, so it needs more updates from each.
    "grid": {"rollout_steps": 16, "batch_size": 1024, "learning_rate": 0.007, "gae_lambda": 0.7},
}
_EXPERT_DEFAULTS: dict[str, Any] = {
    "network": "graph",
    "envs": 128,
    "rollout_steps": 256,
    "batch_size": 128,
    "learning_rate": 0.008,
    "value_weight": 10.0,
    "beam": 4,
    "validation_games": 500,
    "test_games": 1000,
}
_ONLY_FOR = {
    "ppo": ("gamma", "gae_lambda", "clip_range", "entropy_weight", "skip_forced"),
    "expert": ("teacher", "teacher_width", "teacher_doubt", "puzzle_share"),
}
# What no width and no layers mean in stored settings. This can never change.
_SIZES_OF_NULL = {
    "chains": (64, 2),
    "one-chain": (64, 2),
    "mlp": (256, 2),
    "grid": (16, 2),
    "graph": (16, 6),
    "graph-pair": (16, 16),
}
_OF_THE_ID = Rules()  # stands for rules that were not given
_OF_VERSION_1 = {"env": "Gaps-v0"}  # what its settings mean by saying nothing

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Weight = Annotated[float, Meta(ge=0, le=1e30)]  # so that float32 holds it
_Positive = Annotated[float, Meta(gt=0, le=1e30)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides what a run learns."""

    minutes: _Positive | None = None
    """How long to train. With neither this nor steps: 5 minutes."""
    steps: Annotated[int, Meta(ge=1)] | None = None
    """Decisions to train on, rounded up to whole rollouts. Unlike minutes, it repeats exactly."""
    seed: int = 0
    """Seeds the weights, the sampling and the stream of deals."""
    env: str = "Gaps-v1"
    """An id. It gives the rules, the sets of deals and the mask; flags override it."""
    deals: Annotated[str, Meta(max_length=MAX_LISTED_DEALS_TEXT)] = "train"
    """A set's name, START:STOP, or a survey's file for its winnable deals."""
    rules: Rules = field(default_factory=lambda: _OF_THE_ID)
    reward: RewardName = "locked"
    """The env's reward. `potential` is given this run's gamma."""

    algorithm: Literal["ppo", "expert"] = "ppo"
    """expert learns from the lines that a search finds. It has defaults of its own."""
    teacher: Literal["self", "greedy", "search"] = "self"
    """For expert: the network's own beam, its own moves with no search, or the compiled search."""
    teacher_width: Annotated[int, Meta(ge=2, le=4096)] | None = None
    """Of the teacher's beam. By default 8 for self, 2 for greedy, and 256 for search."""
    teacher_doubt: _Share | None = None
    """Taken off a guessed outcome while a redeal is left. By default 0.05 for self, else 0."""
    puzzle_share: _Share = 0.0
    """For expert: the share of its games that are played as puzzles of the same size."""

    network: str = "chains"
    """chains, one-chain, mlp, grid, graph, graph-pair, or module:Class for one of your own."""
    width: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """Units in a layer. By default the network's own."""
    layers: Annotated[int, Meta(ge=1, le=32)] | None = None
    """Hidden layers. By default the network's own."""
    init_from: str | None = None
    """Start from the weights of a run's folder, or shipped ones: ppo, ppo-grid or expert."""

    envs: _Count = 512
    """Games played at once."""
    rollout_steps: _Count = 32
    """Decisions in each game between updates, or for expert a round. A new grid run takes 16."""
    batch_size: int = 2048
    """Decisions in a minibatch. A new grid run takes 1024."""
    epochs: _Count = 1
    """Passes over each rollout."""
    optimizer: OptimizerName = "soap"
    """soap is Adam in a basis that undoes the correlations between features."""
    learning_rate: _Positive = 0.005
    """At the start; it falls in a straight line to zero. A new grid run takes 0.007."""
    gamma: _Share = 0.997
    """The discount for each decision."""
    gae_lambda: _Share = 0.85
    """Bias against variance in the advantages. A new grid run takes 0.7."""
    clip_range: _Positive = 0.2
    """How far an update may change an action's probability."""
    entropy_weight: _Weight = 0.015
    """Weight of the entropy bonus."""
    value_weight: _Weight = 3.0
    """Weight of the value loss."""
    skip_forced: bool = True
    """Play moves that leave no choice inside the env, without asking the network."""

    validations: _Count = 10
    """Evenly spaced measurements on validation deals, which pick the best weights."""
    validation_games: _Count = 2000
    """Deals in each measurement. With minutes, fewer if they would take a tenth of the time."""
    beam: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """The width of a beam that plays the validation and test deals. A new expert run takes 4."""
    test_games: Annotated[int, Meta(ge=0, le=1_000_000)] = 10_000
    """Test deals for the closing comparison with the baselines; 0 for none."""
    checkpoint_seconds: _Positive = 30.0
    """Time between checkpoints."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N, as in Stable-Baselines3."""
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    """Cores to train on, with a process on each. A new run takes all, up to 8."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        for one in fields(self):
            if one.name != "rules":
                object.__setattr__(
                    self, one.name, _checked(one.name, getattr(self, one.name), one.type)
                )
        check_int("seed", self.seed, 0)
        own_rules = options_of(check_choice("env", self.env, ENV_IDS)).rules
        if check_rules(self.rules) is _OF_THE_ID and own_rules != _OF_THE_ID:
            object.__setattr__(self, "rules", own_rules)
        check_int("envs x rollout_steps", self.rollout_size, 2, MAX_ROLLOUT)
        if self.rollout_size % check_int("batch_size", self.batch_size, 2) == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one decision from a "
                f"rollout of {self.rollout_size}, which would turn the weights into NaN"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """SB3's zips hold pickled settings."""
        vars(self).update(_OF_VERSION_1 | state)

    @property
    def rollout_size(self) -> int:
        return self.envs * self.rollout_steps

    @property
    def network_options(self) -> dict[str, int]:
        sizes = {"width": self.width, "layers": self.layers}
        return {name: size for name, size in sizes.items() if size is not None}

    @property
    def baselines(self) -> list[str]:
        """The agents that a run is shown beside. A beam needs its control."""
        return [f"unguided,beam={self.beam}"] * (self.beam is not None) + ["greedy", "random"]

    @property
    def unused(self) -> list[str]:
        """Settings of another algorithm that have been changed, to no effect."""
        others = (_ONLY_FOR[name] for name in _ONLY_FOR if name != self.algorithm)
        return [name for name in chain(*others) if getattr(self, name) != getattr(Settings, name)]

    def sized(self) -> "Settings":
        """With the width and the layers spelled out, if the network is one of ours."""
        width, layers = _SIZES_OF_NULL.get(self.network, (None, None))
        return replace(self, width=self.width or width, layers=self.layers or layers)

    def share_done(self, steps: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1."""
        if self.steps is not None:
            return min(steps / self.steps, 1)
        return min(seconds / (60 * (self.minutes or DEFAULT_MINUTES)), 1)

    @staticmethod
    def new(*layers: Mapping[str, Any]) -> "Settings":
        """The defaults for the algorithm and the network, changed by each layer in turn."""
        named = ChainMap(*map(dict, reversed(layers)))
        network = named.get("network")
        defaults = _NETWORK_DEFAULTS.get(str(network), {})
        usual = Settings(**_EXPERT_DEFAULTS if named.get("algorithm") == "expert" else defaults)
        return reduce(Settings.changed, (_fitted(one, network) for one in layers), usual)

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
        base = self.rules
        if values.get("env", self.env) != self.env and options_of(values["env"]).puzzle:
            base = options_of(values["env"]).rules
        return replace(self, rules=replace(base, **rules), **values)

    def to_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | asdict(self)

    @staticmethod
    def from_data(data: Any) -> "Settings":
        return Settings.new(_layer_of(data))


def _fitted(layer: Mapping[str, Any], network: Any) -> Mapping[str, Any]:
    """Stored settings spell out their network's usual sizes, which mean nothing for another."""
    if layer.get("network", network) == network:
        return layer
    usual = list(
        zip(("width", "layers"), _SIZES_OF_NULL.get(str(layer["network"]), ()), strict=False)
    )
    return {name: value for name, value in layer.items() if (name, value) not in usual}


def _layer_of(data: Any) -> dict[str, Any]:
    """Hand-written settings may leave out the format and the version."""
    if not isinstance(data, dict):
        raise InputError("settings must be a table of names and values")
    data = check_format({"format": FORMAT, "version": VERSION} | data, FORMAT, VERSION)
    if data["version"] == 1:
        data = _OF_VERSION_1 | data
    del data["format"], data["version"]
    if isinstance(data.get("steps"), float) and data["steps"].is_integer():  # such as 1e6
        data["steps"] = int(data["steps"])
    return data


def _checked(name: str, value: Any, kind: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return msgspec.convert(value.item() if isinstance(value, np.generic) else value, kind)
    except msgspec.ValidationError as error:
        choices = f" (give {' or '.join(get_args(kind))})" if get_origin(kind) is Literal else ""
        raise InputError(f"{name} cannot be {reprlib.repr(value)}: {error}{choices}") from None


SETTING_NAMES = tuple(one.name for one in fields(Settings))


def read_settings(path: Path) -> Settings:
    """Settings from a JSON or TOML file."""
    return Settings.new(read_layer(path))


def read_layer(path: Path) -> dict[str, Any]:
    """Only the settings that the file names."""
    text = decode(read_limited(path, MAX_FILE_BYTES))
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            layer = _layer_of(parse_json(text))
        else:
            layer = _layer_of(tomllib.loads("\n".join(text.splitlines())))
        Settings.new(layer)  # here, so that a bad value's error names the file
        return layer
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: neither JSON nor valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be settings") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
