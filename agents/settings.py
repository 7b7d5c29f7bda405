"""The settings of a training run, and their file. They need no torch, so neither does `--help`."""

import copyreg
import json
import os
import reprlib
import tomllib
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from gaps_env.checks import InputError, check_choice, check_int, check_keys
from gaps_env.deals import ORDERED_SETS, is_deals_text, ordered_deals
from gaps_env.formats.files import check_format, decode, parse_json, read_limited
from gaps_env.ids import ENV_IDS, options_of
from gaps_env.rewards import REWARD_NAMES
from gaps_env.rules import RULE_NAMES, Rules, check_rules

FORMAT, VERSION = "gaps-settings", 4
DEFAULT_MINUTES = 5.0
MAX_ROLLOUT = 1 << 22
MAX_FILE_BYTES = 1 << 23
MAX_LISTED_DEALS_TEXT = 1 << 22
# What no width and no layers mean in stored settings. This can never change.
SIZES_OF_NULL = {
    "chains": {"width": 64, "layers": 2},
    "one-chain": {"width": 64, "layers": 2},
    "mlp": {"width": 256, "layers": 2},
    "grid": {"width": 16, "layers": 2},
    "graph": {"width": 16, "layers": 6},
    "graph-pair": {"width": 16, "layers": 16},
}
# Up to version 3, a file listed the settings of both learners.
_UNUSED_UP_TO_VERSION_3 = {
    "ppo": ("teacher", "teacher_width", "teacher_doubt", "puzzle_share"),
    "expert": ("gamma", "gae_lambda", "clip_range", "entropy_weight", "skip_forced"),
}
_OF_THE_ID = Rules()  # stands for rules that were not given

# A notebook's subclass of `Settings` travels to the workers by value, with its fields' limits.
copyreg.pickle(Meta, lambda limits: (partial(Meta, **dict(limits.__rich_repr__())), ()))

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e30)]  # so that float32 holds it
Positive = Annotated[float, Meta(gt=0, le=1e30)]
BeamWidth = Annotated[int, Meta(ge=1, le=4096)]
TestGames = Annotated[int, Meta(ge=0, le=1_000_000)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """Everything that decides what a run learns."""

    minutes: Positive | None = None
    """How long to train. With neither this nor steps: 5 minutes."""
    steps: Annotated[int, Meta(ge=1)] | None = None
    """Steps to train on, rounded up to whole updates. Unlike minutes, it repeats exactly."""
    seed: int = 0
    """Seeds the weights, the sampling and the stream of deals."""
    env: str = "Gaps-v1"
    """An id. It gives the rules, the sets of deals and the mask; flags override it."""
    deals: Annotated[str, Meta(max_length=MAX_LISTED_DEALS_TEXT)] = "train"
    """A set's name, START:STOP, or a survey's file for its winnable deals."""
    starts: str | None = None
    """Names the boards that the run was given in place of deals, by a checksum."""
    rules: Rules = field(default_factory=lambda: _OF_THE_ID)
    reward: str = "locked"
    """locked, potential, sparse, or file.py:function for one of your own."""
    algorithm: str = "ppo"
    """The learner: ppo, expert, or file.py:Class. With --help, it shows that learner's settings."""

    network: str = "chains"
    """chains, one-chain, mlp, grid, graph, graph-pair, or file.py:Class for one of your own."""
    width: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """Units in a layer. By default the network's own."""
    layers: Annotated[int, Meta(ge=1, le=32)] | None = None
    """Hidden layers. By default the network's own."""
    init_from: str | None = None
    """Start from the weights of a run's folder, or from shipped ones such as ppo."""

    envs: Count = 512
    """Games played at once."""
    optimizer: Literal["soap", "adam"] = "soap"
    """soap is Adam in a basis that undoes the correlations between features."""
    learning_rate: Positive = 0.005
    """At the start; it falls in a straight line to zero."""

    validations: Count = 10
    """Evenly spaced measurements on validation deals, which pick the best weights."""
    validation_games: Count = 2000
    """Deals in each measurement. With minutes, fewer if they would take a tenth of the time."""
    beam: BeamWidth | None = None
    """The width of a beam that plays the validation and test deals."""
    test_games: TestGames = 10_000
    """Test deals for the closing comparison with the baselines; 0 for none."""
    checkpoint_seconds: Positive = 30.0
    """Time between checkpoints."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N, as in Stable-Baselines3."""
    threads: Annotated[int, Meta(ge=1, le=256)] = field(
        default=1, metadata={"shown_default": "all, up to 8"}
    )
    """Cores to train on, with a process on each."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        kinds = get_type_hints(type(self), include_extras=True)
        for name in (one.name for one in fields(self) if one.name != "rules"):
            vars(self)[name] = _converted(name, getattr(self, name), kinds[name])
        check_int("seed", self.seed, 0)
        own_rules = options_of(check_choice("env", self.env, ENV_IDS)).rules
        if check_rules(self.rules) is _OF_THE_ID and own_rules != _OF_THE_ID:
            vars(self)["rules"] = own_rules

    def __setstate__(self, state: dict[str, Any]) -> None:
        """SB3's zips hold pickled settings. Version 4 was the first with `starts`."""
        if "starts" not in state:
            state = vars(Settings()) | _migrated(state, version=1)
        vars(self).update(state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and not self.differences(other)

    def __hash__(self) -> int:
        return hash((self.algorithm, self.network, self.seed))

    @property
    def network_options(self) -> dict[str, int]:
        sizes = {"width": self.width, "layers": self.layers}
        return {name: size for name, size in sizes.items() if size is not None}

    @property
    def named_reward(self) -> str:
        """What a beam takes the network's values for. A function starts from `locked`."""
        return self.reward if self.reward in REWARD_NAMES else "locked"

    @property
    def held_out_sets(self) -> list[str]:
        """The sets, of `test` and `validation`, that some of its training deals belong to."""
        deals = ordered_deals(self.deals) if is_deals_text(self.deals) else None
        if isinstance(deals, range) and deals.step < 0:
            deals = deals[::-1]
        ordered = deals if isinstance(deals, range) else sorted(deals or [])
        return [
            name
            for name, held in ORDERED_SETS.items()
            if bisect_left(ordered, held.start) < bisect_left(ordered, held.stop)
        ]

    @property
    def baselines(self) -> list[str]:
        """The agents that a run is shown beside. A beam needs its control."""
        return [f"unguided,beam={self.beam}"] * (self.beam is not None) + ["greedy", "random"]

    def sized(self) -> Self:
        """With the width and the layers spelled out, if the network is one of ours."""
        return self.changed(SIZES_OF_NULL.get(self.network, {}) | self.network_options)

    def progress(self, steps: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1."""
        if self.steps is not None:
            return min(steps / self.steps, 1)
        return min(seconds / (60 * (self.minutes or DEFAULT_MINUTES)), 1)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values. Rules may be given by their own names or under `rules`."""
        check_keys(f"setting of {self.algorithm}:", changes, (*vars(self), *RULE_NAMES))
        values = dict(changes)
        rules = values.pop("rules", {})
        if isinstance(rules, Rules):
            rules = asdict(rules)
        if not isinstance(rules, Mapping):
            raise InputError("rules must be a table of rule names and values")
        check_keys("rule", rules, RULE_NAMES)
        rules = dict(rules) | {name: values.pop(name) for name in RULE_NAMES if name in values}
        if "minutes" in values or "steps" in values:
            values = {"minutes": None, "steps": None} | values
        base = self.rules
        if values.get("env", self.env) != self.env:
            before, after = options_of(self.env), options_of(values["env"])
            base = after.rules if before.puzzle or after.puzzle else base
        return self._of(vars(self) | values | {"rules": replace(base, **rules)})

    def flat(self) -> dict[str, Any]:
        """Each setting and each rule by its name, as JSON holds them."""
        values = json.loads(json.dumps(msgspec.to_builtins(vars(self))))
        return values.pop("rules") | values

    def differences(self, other: "Settings") -> list[str]:
        """The names of the settings and the rules that differ."""
        ours, theirs = self.flat(), other.flat()
        return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]

    def to_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | msgspec.to_builtins(vars(self))

    @staticmethod
    def from_data(data: Any) -> "Settings":
        """Stored settings. The learner's own are kept unchecked, so that its code is not needed."""
        layer = layer_of(data)
        known = (*vars(Settings()), *RULE_NAMES)
        common = Settings().changed({name: layer[name] for name in layer if name in known})
        return Settings._of(
            vars(common) | {name: layer[name] for name in layer if name not in known}
        )

    @classmethod
    def _of(cls, values: Mapping[str, Any]) -> Self:
        settings = cls(**{one.name: values[one.name] for one in fields(cls)})
        vars(settings).update({name: values[name] for name in values if name not in vars(settings)})
        return settings


@dataclass(frozen=True, kw_only=True, eq=False)
class PPOSettings(Settings):
    """The settings of PPO. Some networks bring other defaults, in their `ppo_defaults`."""

    envs: Count = 1024
    """Games played at once."""
    rollout_steps: Count = 16
    """Decisions in each game between updates."""
    batch_size: int = 2048
    """Decisions in a minibatch."""
    epochs: Count = 1
    """Passes over each rollout."""
    gamma: Share = 0.997
    """The discount for each decision, also in the reward `potential`."""
    gae_lambda: Share = 0.85
    """Bias against variance in the advantages."""
    clip_range: Positive = 0.2
    """How far an update may change an action's probability."""
    entropy_weight: Weight = 0.015
    """Weight of the entropy bonus."""
    value_weight: Weight = 3.0
    """Weight of the value loss."""
    logit_weight: Weight = 0.0
    """Weight of an auxiliary loss, the square of the best legal logit. `graph` gains from it."""
    skip_forced: bool = True
    """Play moves that leave no choice inside the env, without asking the network."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("envs x rollout_steps", self.rollout_size, 2, MAX_ROLLOUT)
        if self.rollout_size % check_int("batch_size", self.batch_size, 2) == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one decision from a "
                f"rollout of {self.rollout_size}, whose advantage cannot be normalised"
            )

    @property
    def rollout_size(self) -> int:
        return self.envs * self.rollout_steps


@dataclass(frozen=True, kw_only=True, eq=False)
class ExpertSettings(Settings):
    """The settings of expert iteration, which learns from the lines that a search finds."""

    algorithm: str = "expert"
    """The learner: ppo, expert, or file.py:Class."""
    network: str = "graph"
    """chains, one-chain, mlp, grid, graph, graph-pair, or file.py:Class for one of your own."""
    reward: str = "locked"
    """locked, potential or sparse. Under locked, a lost game is worth a little for its runs."""
    envs: Count = 128
    """New games in each update."""
    learning_rate: Positive = 0.008
    """At the start; it falls in a straight line to zero."""
    validation_games: Count = 500
    """Deals in each measurement. With minutes, fewer if they would take a tenth of the time."""
    beam: BeamWidth | None = 4
    """The width of a beam that plays the validation and test deals."""
    test_games: TestGames = 1000
    """Test deals for the closing comparison with the baselines; 0 for none."""

    teacher: Literal["self", "greedy", "search"] = "self"
    """The network's own beam, its own moves with no search, or the compiled search."""
    teacher_width: Annotated[int, Meta(ge=2, le=4096)] | None = None
    """Of the teacher's beam. By default 8 for self, 2 for greedy, and 256 for search."""
    teacher_doubt: Share | None = None
    """Taken off a guessed outcome while a redeal is left. By default 0.05 for self, else 0."""
    puzzle_share: Share = 0.0
    """The share of the games that are played as puzzles of the same size."""
    rollout_steps: Count = 256
    """The most lessons from one round."""
    batch_size: Count = 128
    """Lessons in a minibatch."""
    epochs: Count = 1
    """Passes over each update's lessons."""
    value_weight: Weight = 10.0
    """Weight of the value loss."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("envs x rollout_steps", self.envs * self.rollout_steps, 1, MAX_ROLLOUT)
        check_choice("expert learns from outcomes, so its reward", self.reward, REWARD_NAMES)
        if self.teacher == "search" and self.teacher_doubt is not None:
            raise InputError("the teacher search guesses no outcomes, so it takes no teacher_doubt")


OUR_SETTINGS: dict[str, type[Settings]] = {"ppo": PPOSettings, "expert": ExpertSettings}


def layer_of(data: Any) -> dict[str, Any]:
    """Hand-written settings may leave out the format and the version."""
    if not isinstance(data, Mapping):
        raise InputError("settings must be a table of names and values")
    data = check_format({"format": FORMAT, "version": VERSION, **data}, FORMAT, VERSION)
    del data["format"]
    version = data.pop("version")
    return _migrated(data, version) if version < VERSION else data


def _migrated(values: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1:
        values = {"env": "Gaps-v0"} | values
    unused = _UNUSED_UP_TO_VERSION_3.get(str(values.get("algorithm", "ppo")), ())
    if "value_weight" in values and values.get("algorithm", "ppo") == "ppo":
        values = values | {"logit_weight": 0.0}
    if values.get("teacher") == "search":
        unused += ("teacher_doubt",)
    return {name: value for name, value in values.items() if name not in unused}


def _converted(name: str, value: Any, kind: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if isinstance(value, np.generic) else value
    value = float(value) if isinstance(value, float) else value
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        choices = f" (give {' or '.join(get_args(kind))})" if get_origin(kind) is Literal else ""
        raise InputError(f"{name} cannot be {reprlib.repr(value)}: {error}{choices}") from None


def read_settings(path: Path) -> Settings:
    """A run's settings, from their file."""
    return Settings.from_data(read_layer(path))


def read_layer(path: Path) -> dict[str, Any]:
    """The settings that a JSON or TOML file names."""
    text = decode(read_limited(path, MAX_FILE_BYTES))
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            layer = layer_of(parse_json(text))
        else:
            layer = layer_of(tomllib.loads("\n".join(text.splitlines())))
        Settings.from_data(layer)  # here, so that a bad value's error names the file
        return layer
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: neither JSON nor valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be settings") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
