"""The benchmark: the same agents on the four puzzles and on Gaps-v1."""

import os
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.deals import ORDERED_SETS
from gaps_env.ids import ENV_IDS, options_of
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import PUZZLE_RANKS, PUZZLES_PER_SET

from ..core.interface import Agent, Setup, offers_of, require_agent
from ..core.statistics import compare_methods, method_interval
from ..core.versions import versions
from ..loading.names import load_from_text
from .choosing import first_deals
from .journal import Journal
from .lineup import fingerprint, seed_groups, with_options_varied, with_sweeps_opened
from .results import Results, joined

FORMAT, VERSION = "gaps-benchmark", 1
MAX_POINTS = 1000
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
    vary: Mapping[str, Sequence[float]] | None = None,
    max_steps: int = STEP_LIMIT,
    batch_size: int | None = None,
    out: Name | None = None,
    workers: int | None = 1,
    ray: str | None = None,
) -> dict[str, Any]:
    """Play `games` deals of each env, and return what `gaps benchmark --json` prints.

    `agents` lists names as the command takes them, or maps each method's name to an agent, or to
    a list with one for each training seed. `vary` maps options to numbers, and a named agent that
    takes such an option plays with each. The file `out` keeps the games of agents that are given
    by name, and a later call plays only what it lacks.
    """
    contest = Benchmark(
        agents, games, envs=envs, deals=deals, seed=seed, vary=vary, max_steps=max_steps
    )
    with Journal(None if out is None else Path(out)) as journal:
        contest.play(journal, batch_size=batch_size, workers=workers, ray=ray)
    return contest.report()


class Benchmark:
    """It can report at any time, and then leaves out whatever is not wholly played."""

    def __init__(
        self,
        agents: Methods,
        games: int,
        *,
        envs: Sequence[str],
        deals: str,
        seed: int,
        vary: Mapping[str, Sequence[float]] | None,
        max_steps: int,
    ) -> None:
        if isinstance(envs, str) or not envs:
            raise InputError("envs must be a list of env ids")
        self._set = check_choice("deals", deals, ORDERED_SETS)
        self._terms = {
            "seed": check_int("seed", seed, 0),
            "max_steps": check_int("max_steps", max_steps, 1),
        }
        self._games = check_int("games", games, 2)
        self._setups = {
            env: Setup(check_choice("env", env, ENV_IDS), options_of(env).rules) for env in envs
        }
        self._deals = {env: first_deals(setup, deals, games) for env, setup in self._setups.items()}
        self._vary = _checked_vary(vary or {})
        self._methods = _line_up(agents, self._vary)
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
            terms = self._setups[env]._asdict() | self._terms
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
            **self._terms,
            "envs": list(self._deals),
            "versions": versions(),
            "methods": [
                {
                    "name": method,
                    "curve": self._curve_of(method),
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

    def _curve_of(self, method: str) -> str:
        """Its name without the option that sets its budget: the first varied, or one of ours."""
        for option in (*self._vary, "beam", "nodes"):
            if option != "seed" and (rest := re.sub(f",{option}=[^,]*", "", method)) != method:
                return rest
        return method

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
            **joined(by_seed).costs,
        }


class _Member(NamedTuple):
    name: str
    agent: Agent
    fingerprint: str


def _checked_vary(vary: Mapping[str, Sequence[float]]) -> dict[str, list[float]]:
    if not isinstance(vary, Mapping):
        raise InputError('vary maps options to their values, as in {"beam": [1, 4, 16]}')
    check_int(
        "the number of combinations to vary", prod(map(np.size, vary.values())), 0, MAX_POINTS
    )
    for option, values in vary.items():
        if not str(option).isidentifier() or np.ndim(values) != 1 or not len(values):
            raise InputError(f"cannot vary {option!r}: give an option's name and a list of values")
    return {option: list(dict.fromkeys(values)) for option, values in vary.items()}


def _line_up(agents: Methods, vary: Mapping[str, Sequence[float]]) -> dict[str, list[_Member]]:
    """The agents of each method, one for each training seed."""
    methods: dict[str, list[_Member]] = {}
    if isinstance(agents, Mapping):
        for method, given in agents.items():
            if not (seeds := _members(str(method), given, vary)):
                raise InputError(f"the method {method} has no agent")
            for options, member in seeds:
                label = str(method) + re.sub(",seed=[^,]*", "", options)
                methods.setdefault(label, []).append(member)
    else:
        members = {member.name: member for _, member in _members("agent", agents, vary)}
        groups = seed_groups({name: member.agent for name, member in members.items()})
        method_of = {name: label for label, names in groups.items() for name in names}
        for name, member in members.items():
            methods.setdefault(method_of.get(name, name), []).append(member)
    if not methods:
        raise InputError("name at least one agent")
    names = [member.name for members in methods.values() for member in members]
    for option in vary:
        if not any(f",{option}=" in name for name in names):
            raise InputError(f"none of the named agents takes the option {option!r}")
    return methods


def _members(
    method: str, given: Any, vary: Mapping[str, Sequence[float]]
) -> list[tuple[str, _Member]]:
    """Each comes with the options that `vary` added to its name."""
    members = []
    for number, one in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        if not isinstance(one, str | os.PathLike):
            # Nothing tells whether an object is still the same, so its games never resume.
            members.append(
                ("", _Member(f"{method} {number}", require_agent(one), secrets.token_hex()))
            )
            continue
        for plain in with_sweeps_opened([os.fspath(one)]):
            for name in with_options_varied(plain, vary):
                member = _Member(name, load_from_text(name), fingerprint(name))
                members.append((name.removeprefix(plain), member))
    return members
