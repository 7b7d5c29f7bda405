"""Agents on the same deals of some envs. `gaps evaluate` is the case with one env."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gaps_env.checks import InputError, check_int

from ..core.interface import capabilities_of
from ..core.setup import Setup
from .batches import PlayConfig, play_batch
from .journal import Journal
from .lineup import Contestant, baseline, control_spec
from .playing import play_deals
from .results import Results, joined
from .savings import WIDTHS, is_enough

REPLAYED_GAMES = 8  # the longest, which have the most moves to differ in
Cell = tuple[str, str]  # an agent's name and an env's id


class Comparison:
    """It can be reported at any time. An agent's games of an env count once all are played."""

    def __init__(
        self,
        contestants: Sequence[Contestant],
        setups: Sequence[Setup],
        games: int | None,
        seed: int = 0,
        keep_actions: bool = False,
        score: bool = False,
    ) -> None:
        self.contestants = contestants
        self.seed = check_int("seed", seed, 0)
        self.configs = {setup.env: PlayConfig(setup, self.seed, keep_actions) for setup in setups}
        self.deals = {setup.env: setup.first_deals(games) for setup in setups}
        self.results: dict[Cell, Results] = {}
        # For a score, the control's games by env and width.
        self.ladders: dict[str, dict[int, Results]] = {env: {} for env in self.configs if score}
        self.refusals: dict[Cell, InputError] = {}
        self._checked: set[Cell] = set()
        self._playable: dict[Cell, Contestant] = {}
        for contestant in contestants:
            for setup in setups:
                try:
                    capabilities_of(contestant.agent).prepare(setup.rules)
                    self._playable[contestant.name, setup.env] = contestant
                except InputError as error:  # such as a network that is tied to one board size
                    self.refusals[contestant.name, setup.env] = error

    @property
    def methods(self) -> dict[str, list[Contestant]]:
        """Each method's agents, one for each training seed."""
        methods: dict[str, list[Contestant]] = {}
        for contestant in self.contestants:
            methods.setdefault(contestant.marked(contestant.method), []).append(contestant)
        return methods

    def games_of(self, seeds: Sequence[Contestant], env: str) -> list[Results]:
        """Each seed's games, or nothing until all of them have played."""
        cells = [(seed.name, env) for seed in seeds]
        return [self.results[cell] for cell in cells] if self.results.keys() >= set(cells) else []

    @property
    def total_games(self) -> int:
        """The control is counted as if it played every width."""
        envs = [*(env for _, env in self._playable), *list(self.ladders) * len(WIDTHS)]
        return sum(len(self.deals[env]) for env in envs)

    def _config_of(self, contestant: Contestant, env: str) -> PlayConfig:
        """The moves of an agent that may change unseen are kept, so that they can be checked."""
        config = self.configs[env]
        return config._replace(keep_actions=config.keep_actions or contestant.has_own_code)

    def _saved(self, contestant: Contestant, env: str, journal: Journal) -> list[Results]:
        """A user's code can read any file, so its games count only if it still plays some alike."""
        config = self._config_of(contestant, env)
        saved = journal.games_of(contestant, config)
        if saved and contestant.has_own_code and (contestant.name, env) not in self._checked:
            self._checked.add((contestant.name, env))
            whole = joined(saved)
            sample = whole.take(np.argsort(-whole.games["steps"], kind="stable")[:REPLAYED_GAMES])
            if (
                play_batch(contestant.agent, config, sample.games["deal"].tolist()).actions
                != sample.actions
            ):
                warnings.warn(
                    f"{contestant.name} no longer plays as in its saved games, "
                    "so it plays all again",
                    stacklevel=1,
                )
                journal.distrust(contestant, config)
                return []
        return saved

    def unplayed(self, contestant: Contestant, env: str, journal: Journal) -> Sequence[int]:
        saved = self._saved(contestant, env, journal)
        if not saved:
            return self.deals[env]
        return np.setdiff1d(self.deals[env], joined(saved).games["deal"]).tolist()

    def play(
        self,
        journal: Journal,
        on_progress: Callable[[int, str], None] = lambda games, status: None,
        **how: Any,
    ) -> None:
        """Play what the journal lacks. `how` has the batch size, the workers and the cluster."""

        def note(contestant: Contestant, config: PlayConfig, part: Results) -> None:
            journal.add(contestant, config, part)
            on_progress(len(part.games), f"{contestant.name} on {part.env}")

        def results_of(contestant: Contestant, env: str) -> Results:
            config = self._config_of(contestant, env)
            parts = self._saved(contestant, env, journal)
            unplayed = self.unplayed(contestant, env, journal)
            on_progress(len(self.deals[env]) - len(unplayed), f"{contestant.name} on {env}")
            if unplayed:
                on_batch = partial(note, contestant, config)
                parts.append(play_deals(contestant.agent, config, unplayed, on_batch, **how))
            journal.mark_used(contestant, config, self.deals[env])
            known = joined(parts)
            numbers, firsts = np.unique(known.games["deal"], return_index=True)
            return known.take(firsts[numbers.searchsorted(self.deals[env])])

        for (name, env), contestant in self._playable.items():
            self.results[name, env] = results_of(contestant, env)
        for env, ladder in self.ladders.items():
            played = [self.games_of(seeds, env) for seeds in self.methods.values()]
            for width in WIDTHS:
                if all(is_enough(ladder, by_seed) for by_seed in played if by_seed):
                    break
                control = baseline(control_spec(width))
                ladder[width] = self.results.get((control.name, env)) or results_of(control, env)
