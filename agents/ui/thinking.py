"""Slow questions about a position, answered on another thread so that play can go on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from gaps_env import Game

from ..core.cancelling import IS_WANTED, Cancelled

PATIENCE = 4.0  # seconds; whoever has not asked again by then has closed the tab

Answer = TypeVar("Answer")


@dataclass
class _Question(Generic[Answer]):
    game: Game
    asked_at: float = 0.0
    outcome: Answer | Exception | None = None


class Thinker(Generic[Answer]):
    """Runs `think` on one position at a time, for as long as someone waits for the answer.

    Thinkers that share `turns` run only as many searches at once as it allows.
    """

    def __init__(self, think: Callable[[Game], Answer], turns: threading.Semaphore) -> None:
        self._think, self._turns = think, turns
        self._thread: threading.Thread | None = None
        self._question: _Question[Answer] | None = None

    def cancel(self) -> None:
        """Drop the question. Call this before asking about another position."""
        self._question = None

    def answer(self, game: Game) -> Answer | None:
        """The answer if it is ready; if not, see that it is being worked on. Raises its errors."""
        is_thinking = self._thread is not None and self._thread.is_alive()
        question = self._question or _Question(game.copy(exact=True))
        question.asked_at, outcome = time.monotonic(), question.outcome
        self._question = question if outcome is None else None
        if isinstance(outcome, Exception):
            raise outcome
        if outcome is None and not is_thinking:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
        return outcome

    def _run(self) -> None:
        with self._turns, suppress(Cancelled):
            question = self._question  # the latest, so a new one keeps its place in the queue
            if question is None or not self._is_wanted(question):
                return
            IS_WANTED.set(lambda: self._is_wanted(question))
            try:
                question.outcome = self._think(question.game)
            except Exception as error:  # a user's agent must not take the game down with it
                question.outcome = error.with_traceback(None)  # its frames hold the search's tables

    def _is_wanted(self, question: _Question[Answer]) -> bool:
        return question is self._question and time.monotonic() - question.asked_at < PATIENCE
