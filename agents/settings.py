"""The settings of a training run, and their file. They need no torch, so neither does `--help`."""

import copyreg
import json
import os
import reprlib
import tomllib
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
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
from gaps_env.rewards import REWARD_NAMES, RewardName
from gaps_env.rules import RULE_NAMES, Rules, check_rules

FORMAT, VERSION = "gaps-settings", 5
DEFAULT_MINUTES = 5.0
MAX_ROLLOUT = 1 << 22
MAX_FILE_BYTES = 1 << 23
MAX_LISTED_DEALS_TEXT = 1 << 22
# What no width and no layers mean in stored settings. This can never change.
SIZES_OF_NULL = {
    "chains": {"width": 64, "layers": 2},
    "one-chain": {"width": 64, "layers": 2},
    "mlp": {"width": 256, "layers": 2},
    "attention": {"width": 16},
    "grid": {"width": 16, "layers": 2},
    "graph": {"width": 16, "layers": 6},
    "graph-pair": {"width": 16, "layers": 16},
}
# Up to version 3, a file listed the settings of both learners.
_UNUSED_UP_TO_VERSION_3 = {
    "ppo": ("teacher", "teacher_width", "teacher_doubt", "puzzle_share"),
    "expert": ("gamma", "gae_lambda", "clip_range", "entropy_weight", "skip_forced"),
}
_OF_THE_ID = Rules()  # This stands for rules that were not given.
# The parts of a run that may be the user's code.
ROLES = ("algorithm", "network", "reward")
# These say where a run trains, and not what it learns.
OF_THE_MACHINE = ("device", "threads", "processes")
# A run fills these in by itself, so they are no flags.
RECORDED = ("starts", "held_out_starts", "objects")

# A user's subclass of `Settings` travels to a sweep's workers by value, with its fields' limits.
copyreg.pickle(Meta, lambda limits: (partial(Meta, **dict(limits.__rich_repr__())), ()))

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e30)]  # so that float32 holds it
Positive = Annotated[float, Meta(gt=0, le=1e30)]
BeamWidth = Annotated[int, Meta(ge=1, le=4096)]
TestGames = Annotated[int, Meta(ge=0, le=1_000_000)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The settings that every learner has, each as an attribute.

    `gaps train --help` and the docs' page "Training settings" list them.
    """

    minutes: Positive | None = None
    """How many minutes to train. With neither this nor steps, it trains for 5."""
    steps: Annotated[int, Meta(ge=1)] | None = None
    """How many steps to train on, rounded up to whole updates. Such a run repeats exactly."""
    seed: int = 0
    """Seeds the weights, the sampling and the stream of deals."""
    env: str = "Gaps-v1"
    """The env's id, which gives the rules, the deals and the mask. A rule's flag overrides it."""
    deals: Annotated[str, Meta(max_length=MAX_LISTED_DEALS_TEXT)] = "train"
    """train, winnable, another set, START:STOP, or a survey's file for its winnable deals."""
    rules: Rules = field(default_factory=lambda: _OF_THE_ID)
    reward: str = "locked"
    """The reward: locked, potential, sparse, or file.py:function for one of your own."""
    algorithm: str = "ppo"
    """The learner: ppo, expert, or file.py:Class. With --help, it shows that learner's settings."""

    network: str = "chains"
    """chains, one-chain, mlp, attention, grid, graph, graph-pair, or file.py:Class."""
    width: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """The number of units in a layer. By default the network's own."""
    layers: Annotated[int, Meta(ge=1, le=32)] | None = None
    """The number of hidden layers. By default the network's own."""
    init_from: str | None = None
    """Start from the weights of a run's folder, or from shipped ones such as ppo."""

    envs: Count = 512
    """Games played at once."""
    optimizer: Literal["soap", "adam"] = "soap"
    """adam, or soap, which is Adam in a basis that undoes the correlations between features."""
    learning_rate: Positive = 0.005
    """The learning rate at the start. It falls in a straight line to zero."""

    validations: Count = 10
    """How many times the weights are measured on validation deals, to pick the best."""
    validation_games: Count = 2000
    """Deals in each validation. With minutes, fewer if they would take a tenth of the time."""
    beam: BeamWidth | None = None
    """Play the validation and test deals with a beam search of this width."""
    beam_reward: RewardName | None = None
    """For a beam with a reward of your own: whether it is like locked, potential or sparse."""
    test_games: TestGames = 10_000
    """Test deals for the closing comparison with the baselines; 0 for none."""
    checkpoint_seconds: Positive = 30.0
    """The seconds between checkpoints."""
    device: str = "cpu"
    """Where the network learns: cpu, cuda, cuda:N, mps, or auto for cuda where there is one."""
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None
    """Threads in each process. By default the physical cores, up to 8, shared among them."""
    processes: Annotated[int, Meta(ge=1)] = 1
    """Processes that train together. The command starts them; for a script, torchrun does."""
    group: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    """Runs with the same group count as seeds of one method, which has this name in reports."""

    starts: str | None = None
    """Names the boards that the run was given in place of deals, by a checksum."""
    held_out_starts: tuple[str, ...] = ()
    """The sets, of test and validation, whose deals were ever among its starts."""
    objects: tuple[str, ...] = ()
    """What it was given as Python objects, which no file holds, such as reward or on_update."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        kinds = get_type_hints(type(self), include_extras=True)
        for name, value in vars(self).items():
            if name != "rules":
                object.__setattr__(self, name, _converted(name, value, kinds[name]))
        check_int("seed", self.seed, 0)
        own_rules = options_of(check_choice("env", self.env, ENV_IDS)).rules
        if check_rules(self.rules) is _OF_THE_ID and own_rules != _OF_THE_ID:
            object.__setattr__(self, "rules", own_rules)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """SB3's zips hold pickled settings. Up to version 4, every learner's had this one class."""
        if "objects" not in state:
            settings = Settings.from_data(state | {"version": 4 if "starts" in state else 1})
            object.__setattr__(self, "__class__", type(settings))
            state = vars(settings)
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
    def named_reward(self) -> str | None:
        """What a beam takes the network's values for. Of a function, only the user can say that."""
        return self.reward if self.reward in REWARD_NAMES else self.beam_reward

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
            or name in self.held_out_starts
        ]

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
        return replace(self, **values, rules=replace(base, **rules))

    def by_name(self) -> dict[str, Any]:
        """Each setting by its name, with the rules as one."""
        return dict(vars(self))

    def flat(self) -> dict[str, Any]:
        """Each setting and each rule by its name, as JSON holds them."""
        values = json.loads(json.dumps(msgspec.to_builtins(self.by_name())))
        return values.pop("rules") | values

    def differences(self, other: "Settings") -> list[str]:
        """The names of the settings and the rules that differ."""
        ours, theirs = self.flat(), other.flat()
        return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]

    def to_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | msgspec.to_builtins(self.by_name())

    @staticmethod
    def from_data(data: Any) -> "Settings":
        """Stored settings, as the class of their learner if that is one of ours."""
        layer = layer_of(data)
        common = _common_settings(layer)
        if common.algorithm in OUR_SETTINGS:
            return OUR_SETTINGS[common.algorithm]().changed(layer)
        known = (*vars(common), *RULE_NAMES)
        of_learner = {name: value for name, value in layer.items() if name not in known}
        return StoredSettings(**vars(common), of_learner=of_learner)


@dataclass(frozen=True, kw_only=True, eq=False)
class PPOSettings(Settings):
    """The settings of PPO. Some networks bring other defaults, in their `ppo_defaults`."""

    envs: Count = 1024
    """Games played at once."""
    rollout_steps: Count = 16
    """Steps in each game between two updates."""
    batch_size: int = 2048
    """Steps in a minibatch."""
    epochs: Count = 1
    """Passes over each rollout."""
    gamma: Share = 0.997
    """The discount for each step, which the reward potential uses too."""
    gae_lambda: Share = 0.85
    """The lambda of generalised advantage estimation. A lower one trades variance for bias."""
    clip_range: Positive = 0.2
    """PPO's epsilon, which limits the relative change sought in an action's probability."""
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
    """chains, one-chain, mlp, attention, grid, graph, graph-pair, or file.py:Class."""
    reward: str = "locked"
    """locked, potential or sparse. Under locked, a loss is worth a little for its locked cards."""
    envs: Count = 128
    """New games in each update."""
    learning_rate: Positive = 0.008
    """The learning rate at the start. It falls in a straight line to zero."""
    validation_games: Count = 500
    """Deals in each validation. With minutes, fewer if they would take a tenth of the time."""
    beam: BeamWidth | None = 4
    """Play the validation and test deals with a beam search of this width."""
    test_games: TestGames = 1000
    """Test deals for the closing comparison with the baselines; 0 for none."""

    teacher: Literal["self", "greedy", "search"] = "self"
    """self is the network's own beam, greedy its first choices, and search the compiled search."""
    teacher_width: Annotated[int, Meta(ge=2, le=4096)] | None = None
    """The width of the teacher's beam. By default 8 for self, 2 for greedy, and 256 for search."""
    teacher_doubt: Share | None = None
    """Taken off a guessed outcome while a redeal is left. By default 0.05 for self, else 0."""
    puzzle_share: Share = 0.0
    """The share of the games that are played as puzzles of the same size."""
    rollout_steps: Count = 256
    """The most lessons that are taken from one round."""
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


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredSettings(Settings):
    """The stored settings of a user's learner, whose class is not imported to read them."""

    of_learner: dict[str, Any] = field(default_factory=dict)
    """The learner's own settings, unchecked."""

    def by_name(self) -> dict[str, Any]:
        values = super().by_name()
        of_learner = values.pop("of_learner")
        return values | of_learner


OUR_SETTINGS: dict[str, type[Settings]] = {"ppo": PPOSettings, "expert": ExpertSettings}


def layer_of(data: Any) -> dict[str, Any]:
    """Hand-written settings may leave out the format and the version."""
    if not isinstance(data, Mapping):
        raise InputError("settings must be a table of names and values")
    data = check_format({"format": FORMAT, "version": VERSION, **data}, FORMAT, VERSION)
    del data["format"]
    version = data.pop("version")
    return _migrated(data, version)


def _common_settings(layer: Mapping[str, Any]) -> Settings:
    """Those that every learner has."""
    usual = Settings()
    known = (*vars(usual), *RULE_NAMES)
    return usual.changed({name: value for name, value in layer.items() if name in known})


def _migrated(values: dict[str, Any], version: int) -> dict[str, Any]:
    if version <= 1:
        values = {"env": "Gaps-v0"} | values
    if version <= 3:
        algorithm = str(values.get("algorithm", "ppo"))
        unused = _UNUSED_UP_TO_VERSION_3.get(algorithm, ())
        if values.get("teacher") == "search":
            unused += ("teacher_doubt",)
        values = {name: value for name, value in values.items() if name not in unused}
        if "value_weight" in values and algorithm == "ppo":
            values["logit_weight"] = 0.0
    if version <= 4:
        if values.get("device") == "auto":  # It was the default, and so nobody's choice.
            values["device"] = "cpu"
        if values.get("beam") and ":" in str(values.get("reward")):
            values["beam_reward"] = "locked"
        # Only an object got a name in the script's module, or one with angle brackets.
        names = {role: str(values.get(role)) for role in ROLES}
        objects = [role for role, name in names.items() if "__main__:" in name or "<" in name]
        values["objects"] = objects
    return values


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
        _common_settings(layer)  # This is checked here, so that an error names the file.
        return layer
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: neither JSON nor valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be settings") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
