"""What a comparison found. The JSON files, the tables, the CSV and the plots are views of this."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from gaps_env import InputError, Rules
from gaps_env.formats.files import check_format, decode, parse_json, read_limited
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import PUZZLES_PER_SET

EVALUATION = {"format": "gaps-evaluation", "version": 1}
BENCHMARK_FORMAT, BENCHMARK_VERSION = "gaps-benchmark", 2
MAX_REPORT_BYTES = 1 << 26
STANDARD_ENV = "GapsPuzzle-13-v0"
CONTROL = "unguided"
_STANDARD = {"deals": "test", "games": PUZZLES_PER_SET, "seed": 0, "max_steps": STEP_LIMIT}

Rate = Annotated[float, Meta(ge=0, le=1)]
Range = tuple[float, float | None]  # None stands for no upper limit.


class Intervals(Struct):
    cpu_seconds: Range | None = None
    width: Range | None = None  # Version 1 has none.


class Saves(Struct):
    """What the control needs to win as often as a method."""

    cpu_seconds: float | None
    """As a multiple of the method's. None if the method's time cannot be attributed."""
    width: float
    intervals: Intervals
    bound: Literal["lower", "upper"] | None
    """Set if the method lies beyond the control's widest or narrowest beam."""


class Finished(Struct, tag_field="status", tag="finished"):
    """A method's games of one env. Costs and means are for a game."""

    wins: list[int]
    """For each training seed."""
    win_rate: Rate
    interval: tuple[Rate, Rate]
    truncations: int
    illegal_actions: int
    cpu_seconds_per_game: float
    wall_seconds_per_game: float | UnsetType = UNSET
    counters: dict[str, float] = {}
    wins_by_round: list[int] | UnsetType = UNSET
    mean_locked: float | UnsetType = UNSET
    mean_steps: float | UnsetType = UNSET
    saves: Saves | UnsetType = UNSET

    def has_hidden_time(self, games: int) -> bool:
        """Whether it mostly waited for work that its CPU time misses, as for a remote model."""
        waiting = (self.wall_seconds_per_game or 0) - self.cpu_seconds_per_game
        return waiting > self.cpu_seconds_per_game and waiting * games > 0.1


class CannotPlay(Struct, tag_field="status", tag="cannot play"):
    reason: str


class Unfinished(Struct, tag_field="status", tag="unfinished"):
    pass


class NotPlayed(Struct, tag_field="status", tag="not played"):
    """In a merged report, an env that only other files have."""


Result = Finished | CannotPlay | Unfinished | NotPlayed


class Method(Struct, kw_only=True):
    """A row of the tables. Its names are labels, which nothing takes apart."""

    name: str
    curve: str = ""
    """What it shares with the methods that differ from it only in their budget."""
    agents: list[str]
    """One for each training seed."""
    control: str | UnsetType = UNSET
    """The name of the control at its width, if it has a beam."""
    results: dict[str, Result]

    def __post_init__(self) -> None:
        self.curve = self.curve or self.name

    @property
    def finished(self) -> dict[str, Finished]:
        return {env: result for env, result in self.results.items() if isinstance(result, Finished)}


class Pair(Struct):
    """The first method's win rate less the second's. Single agents also get McNemar's test."""

    env: str
    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    only_first_won: int | UnsetType = UNSET
    only_second_won: int | UnsetType = UNSET
    mcnemar_p: float | UnsetType = UNSET


class SeedGroup(Struct):
    """How the win rates of one method's seeds vary."""

    name: str
    runs: list[str]
    mean: float
    std: float
    min: float
    max: float


class RunNote(Struct):
    """Of an agent that is a training run."""

    steps: int | None
    parents_steps: int
    differences: str


class Source(Struct):
    """A file that was merged."""

    name: str
    methods: list[str]
    versions: dict[str, str]


class Report(Struct, kw_only=True):
    deals: str
    games: int
    seed: int
    max_steps: int = STEP_LIMIT
    envs: list[str]
    versions: dict[str, str]
    runs: dict[str, RunNote] = {}
    methods: list[Method]
    pairs: list[Pair]
    control: list[Method] | UnsetType = UNSET
    """With a score, each width that the control played."""
    departures: list[str] = []
    """From the standard setting."""
    unfinished: list[str] | UnsetType = UNSET
    sources: list[Source] | UnsetType = UNSET
    # An evaluation has one env, and a row for each agent. It also has these.
    rules: Rules | UnsetType = UNSET
    first_deal: int | UnsetType = UNSET
    seed_groups: list[SeedGroup] | UnsetType = UNSET

    def __post_init__(self) -> None:
        own = [f"{env}, not {STANDARD_ENV}" for env in self.envs if env != STANDARD_ENV]
        for name, standard in _STANDARD.items():
            if getattr(self, name) != standard:
                own.append(f"{name} {getattr(self, name)}, not {standard}")
        self.departures = list(dict.fromkeys([*own, *self.departures]))

    def as_benchmark(self) -> dict[str, Any]:
        """What `gaps benchmark --json` prints."""
        header = {"format": BENCHMARK_FORMAT, "version": BENCHMARK_VERSION}
        return header | json.loads(json.dumps(msgspec.to_builtins(self)))

    def as_evaluation(self) -> dict[str, Any]:
        """What `gaps evaluate --json` prints, and what a run keeps as `results.json`."""
        data: dict[str, Any] = self.as_benchmark() | EVALUATION
        (data["env"],) = data.pop("envs")
        data["agents"] = []
        for method in data.pop("methods"):
            (result,) = method["results"].values()
            if result.pop("status") == "finished":
                own = {"name": method["name"], "games": self.games}
                data["agents"].append(own | result | {"wins": result["wins"][0]})
        del data["departures"]
        return data


def read_report(source: str | os.PathLike[str] | Mapping[str, Any], label: str) -> Report:
    """A benchmark's JSON of any version, from a file or as data. `label` names it in errors."""
    raw = None if isinstance(source, Mapping) else read_limited(source, MAX_REPORT_BYTES)
    try:
        if raw is not None and not raw.strip():
            raise InputError("it is empty")
        data = source if raw is None else parse_json(decode(raw))
        return msgspec.convert(check_format(data, BENCHMARK_FORMAT, BENCHMARK_VERSION), Report)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"{label if raw is None else source}: {error}") from None
