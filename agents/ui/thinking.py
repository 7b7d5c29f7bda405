"""Slow questions about a position, answered on another thread so that play can go on."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from gaps_env import Game

Answer = TypeVar("Answer")


class Thinker(Generic[Answer]):
    """Runs `think` on one position at a time, and drops an answer that comes too late."""

    def __init__(self, think: Callable[[Game], Answer]) -> None:
        self._think = think
        self._thread: threading.Thread | None = None
        self._position = 0  # counts the changes, so that a late answer can be told from a fresh one
        self._outcome: tuple[int, Answer | Exception] | None = None

    def position_changed(self) -> None:
        self._position += 1

    def answer(self, game: Game) -> Answer | None:
        """The answer if it is ready; if not, see that it is being worked on. Raises its errors."""
        is_thinking = self._thread is not None and self._thread.is_alive()
        position, outcome = self._outcome or (None, None)
        if position != self._position:
            if not is_thinking:
                arguments = (game.copy(), self._position)
                self._thread = threading.Thread(target=self._run, args=arguments, daemon=True)
                self._thread.start()
            return None
        if isinstance(outcome, Exception):
            self._outcome = None
            raise outcome
        return outcome

    def _run(self, game: Game, position: int) -> None:
        try:
            self._outcome = position, self._think(game)
        except Exception as error:  # a user's agent must not take the game down with it
            self._outcome = position, error
