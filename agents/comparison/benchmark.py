"""The benchmark: the same agents on the four puzzles and on Gaps-v1."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.deals import ORDERED_SETS
from gaps_env.ids import ENV_IDS, options_of
from gaps_env.puzzles import PUZZLE_RANKS, PUZZLES_PER_SET

from ..evaluation.choosing import first_deals
from ..evaluation.journal import Journal
from ..evaluation.results import Results
from ..evaluation.statistics import compare_methods, method_interval
from ..interface import Agent, Setup, offers_of, require_agent
from ..loading import load_from_text
from ..versions import versions
from .lineup import fingerprint, seed_groups, with_sweeps_opened

FORMAT, VERSION = "gaps-benchmark", 1
ENVS = (*(f"GapsPuzzle-{ranks}-v0" for ranks in PUZZLE_RANKS), "Gaps-v1")

Name = str | os.PathLike[str]
Methods = Sequence[Name] | Mapping[str, Agent | Name | Sequence[Agent | Name]]


def benchmark(
    agents: Methods,
    games: int = PUZZLES_PER_SET,
    *,
    envs: Sequence[str] = ENVS,
    deals: str = "test",
    seed: int = 0,
    out: Name | None = None,
    workers: int | None = 1,
    ray: str | None = None,
) -> dict[str, Any]:
    """Play `games` deals of each env, and return what `gaps benchmark --json` prints.

    `agents` lists names as the command takes them, or maps each method's name to an agent, or to
    a list with one for each training seed. The file `out` keeps the games of agents that are given
    by name, and a later call plays only what it lacks.
    """
    contest = Benchmark(agents, games, envs=envs, deals=deals, seed=seed)
    with Journal(None if out is None else Path(out)) as journal:
        contest.play(journal, workers=workers, ray=ray)
    return contest.report()


class Benchmark:
    """It can report at any time, and then leaves out whatever is not wholly played."""

    def __init__(
        self, agents: Methods, games: int, *, envs: Sequence[str], deals: str, seed: int
    ) -> None:
        if isinstance(envs, str) or not envs:
            raise InputError("envs must be a list of env ids")
        self._set, self._seed = (
            check_choice("deals", deals, ORDERED_SETS),
            check_int("seed", seed, 0),
        )
        self._games = check_int("games", games, 2)
        self._setups = {
            env: Setup(check_choice("env", env, ENV_IDS), options_of(env).rules) for env in envs
        }
        self._deals = {env: first_deals(setup, deals, games) for env, setup in self._setups.items()}
        self._methods = _line_up(agents)
        self._finished: dict[tuple[str, str], list[Results]] = {}
        self._refusals: dict[tuple[str, str], str] = {}
        for method, members in self._methods.items():
            for env in self._deals:
                try:
                    for member in members:
                        offers_of(member.agent).prepare(self._setups[env].rules)
                except InputError as error:  # such as a network that is tied to one board size
                    self._refusals[method, env] = str(error)

    @property
    def total_games(self) -> int:
        return self._games * sum(len(self._methods[method]) for method, _ in self._playable())

    @property
    def has_results(self) -> bool:
        return bool(self._finished) or not self._playable()

    def _playable(self) -> list[tuple[str, str]]:
        cells = [(method, env) for method in self._methods for env in self._deals]
        return [cell for cell in cells if cell not in self._refusals]

    def play(
        self,
        journal: Journal,
        on_progress: Callable[..., None] = lambda games, status: None,
        **how: Any,
    ) -> None:
        for method, env in self._playable():
            status = f"{method} on {env}"
            terms = self._setups[env]._asdict() | {"seed": self._seed}
            self._finished[method, env] = [
                journal.entry(member.name, member.fingerprint, **terms).play(
                    member.agent, self._deals[env], partial(on_progress, status=status), **how
                )
                for member in self._methods[method]
            ]

    def report(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "deals": self._set,
            "games": self._games,
            "seed": self._seed,
            "envs": list(self._deals),
            "versions": versions(),
            "methods": [
                {
                    "name": method,
                    "agents": [member.name for member in members],
                    "results": {env: self._summary(method, env) for env in self._deals},
                }
                for method, members in self._methods.items()
            ],
            "pairs": [
                {"env": env, "first": one, "second": other}
                | compare_methods(self._won(one, env), self._won(other, env))
                for one, other in combinations(self._methods, 2)
                for env in self._deals
                if {(one, env), (other, env)} <= self._finished.keys()
            ],
        }

    def _won(self, method: str, env: str) -> np.ndarray:
        return np.stack([results.games["won"] for results in self._finished[method, env]])

    def _summary(self, method: str, env: str) -> dict[str, Any]:
        if (method, env) in self._refusals:
            return {"status": "cannot play", "reason": self._refusals[method, env]}
        if (method, env) not in self._finished:
            return {"status": "unfinished"}
        by_seed, won = self._finished[method, env], self._won(method, env)
        return {
            "status": "finished",
            "wins": [results.wins for results in by_seed],
            "win_rate": float(won.mean()),
            "interval": list(method_interval(won)),
            "truncations": sum(int(one.games["truncated"].sum()) for one in by_seed),
            "illegal_actions": sum(int(one.games["illegal_actions"].sum()) for one in by_seed),
            "cpu_seconds_per_game": sum(results.cpu_seconds for results in by_seed) / won.size,
        }


class _Member(NamedTuple):
    name: str
    agent: Agent
    fingerprint: str


def _line_up(agents: Methods) -> dict[str, list[_Member]]:
    """The agents of each method, one for each training seed."""
    if isinstance(agents, Mapping):
        methods = {str(method): _members(str(method), given) for method, given in agents.items()}
    else:
        members = {member.name: member for member in _members("agent", agents)}
        groups = seed_groups({name: member.agent for name, member in members.items()})
        method_of = {name: label for label, names in groups.items() for name in names}
        methods = {}
        for name, member in members.items():
            methods.setdefault(method_of.get(name, name), []).append(member)
    if not methods or not all(methods.values()):
        raise InputError("name at least one agent, and one for each method")
    return methods


def _members(method: str, given: Any) -> list[_Member]:
    members = []
    for number, one in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        if isinstance(one, str | os.PathLike):
            for name in with_sweeps_opened([os.fspath(one)]):
                members.append(_Member(name, load_from_text(name), fingerprint(name)))
        else:  # nothing tells whether an object is still the same, so its games never resume
            members.append(_Member(f"{method} {number}", require_agent(one), secrets.token_hex()))
    return members
