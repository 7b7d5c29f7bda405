"""Agents on the same deals of some envs. `gaps evaluate` is the case with one env."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gaps_env.checks import InputError, check_int

from ..core.interface import offers_of
from ..core.setup import Setup
from .batches import Terms, play_batch
from .journal import Journal
from .lineup import Entrant, control_of
from .playing import play_deals
from .results import Results, joined
from .savings import WIDTHS, is_enough

REPLAYED_GAMES = 8  # the longest, which have the most moves to differ in
Cell = tuple[str, str]  # an agent's name and an env's id


class Comparison:
    """It can be reported at any time. An agent's games of an env count once all are played."""

    def __init__(
        self,
        entrants: Sequence[Entrant],
        setups: Sequence[Setup],
        games: int | None,
        seed: int = 0,
        keep_actions: bool = False,
        score: bool = False,
    ) -> None:
        self.entrants = entrants
        self.seed = check_int("seed", seed, 0)
        self.terms = {setup.env: Terms(setup, self.seed, keep_actions) for setup in setups}
        self.deals = {setup.env: setup.first_deals(games) for setup in setups}
        self.results: dict[Cell, Results] = {}
        # For a score, the control's games by env and width.
        self.ladders: dict[str, dict[int, Results]] = {env: {} for env in self.terms if score}
        self.refusals: dict[Cell, InputError] = {}
        self._checked: set[Cell] = set()
        self._playable: dict[Cell, Entrant] = {}
        for entrant in entrants:
            for setup in setups:
                try:
                    offers_of(entrant.agent).prepare(setup.rules)
                    self._playable[entrant.name, setup.env] = entrant
                except InputError as error:  # such as a network that is tied to one board size
                    self.refusals[entrant.name, setup.env] = error

    @property
    def methods(self) -> dict[str, list[str]]:
        """The names of each method's agents, one for each training seed."""
        methods: dict[str, list[str]] = {}
        for entrant in self.entrants:
            methods.setdefault(entrant.method, []).append(entrant.name)
        return methods

    def finished(self, env: str) -> dict[str, list[Results]]:
        """Each seed's games, for the methods that have played them all."""
        return {
            method: [self.results[name, env] for name in names]
            for method, names in self.methods.items()
            if all((name, env) in self.results for name in names)
        }

    @property
    def total_games(self) -> int:
        """The control is counted as if it played every width."""
        envs = [*(env for _, env in self._playable), *list(self.ladders) * len(WIDTHS)]
        return sum(len(self.deals[env]) for env in envs)

    def _terms_of(self, entrant: Entrant, env: str) -> Terms:
        """The moves of an agent that may change unseen are kept, so that they can be checked."""
        terms = self.terms[env]
        return terms._replace(keep_actions=terms.keep_actions or entrant.has_own_code)

    def _saved(self, entrant: Entrant, env: str, journal: Journal) -> list[Results]:
        """A user's code can read any file, so its games count only if it still plays some alike."""
        terms = self._terms_of(entrant, env)
        saved = journal.games_of(entrant, terms)
        if saved and entrant.has_own_code and (entrant.name, env) not in self._checked:
            self._checked.add((entrant.name, env))
            whole = joined(saved)
            sample = whole.take(np.argsort(-whole.games["steps"], kind="stable")[:REPLAYED_GAMES])
            if (
                play_batch(entrant.agent, terms, sample.games["deal"].tolist()).actions
                != sample.actions
            ):
                warnings.warn(
                    f"{entrant.name} no longer plays as in its saved games, so it plays all again",
                    stacklevel=1,
                )
                journal.distrust(entrant, terms)
                return []
        return saved

    def unplayed(self, entrant: Entrant, env: str, journal: Journal) -> Sequence[int]:
        saved = self._saved(entrant, env, journal)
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

        def note(entrant: Entrant, terms: Terms, part: Results) -> None:
            journal.add(entrant, terms, part)
            on_progress(len(part.games), f"{entrant.name} on {part.env}")

        def results_of(entrant: Entrant, env: str) -> Results:
            terms = self._terms_of(entrant, env)
            parts = self._saved(entrant, env, journal)
            unplayed = self.unplayed(entrant, env, journal)
            on_progress(len(self.deals[env]) - len(unplayed), f"{entrant.name} on {env}")
            if unplayed:
                on_batch = partial(note, entrant, terms)
                parts.append(play_deals(entrant.agent, terms, unplayed, on_batch, **how))
            journal.mark_used(entrant, terms, self.deals[env])
            known = joined(parts)
            numbers, firsts = np.unique(known.games["deal"], return_index=True)
            return known.take(firsts[numbers.searchsorted(self.deals[env])])

        for (name, env), entrant in self._playable.items():
            self.results[name, env] = results_of(entrant, env)
        for env, ladder in self.ladders.items():
            for width in WIDTHS:
                if all(is_enough(ladder, one) for one in self.finished(env).values()):
                    break
                control = control_of(width)
                ladder[width] = self.results.get((control.name, env)) or results_of(control, env)
