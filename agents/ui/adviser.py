"""An agent that thinks on another thread, so that the window stays responsive."""

import threading
from typing import Any, NamedTuple

from gaps_env import Game


class Advice(NamedTuple):
    action: int
    probabilities: dict[int, float]  # empty unless the agent can explain itself
    value: float | None


class Adviser:
    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._thread: threading.Thread | None = None
        self._position = 0  # counts the changes, so that late advice can be told from fresh
        self._answer: tuple[int, Advice | Exception] | None = None
        self._needs_reset = True

    def position_changed(self, action: int | None = None) -> None:
        """The agent keeps its plan only if `action` is the one that it advised."""
        answer = self._fresh_answer()
        self._needs_reset |= not (isinstance(answer, Advice) and answer.action == action)
        self._position += 1

    def advice(self, game: Game) -> Advice | None:
        """The advice if it is ready; if not, see that it is being worked on. Raises its errors."""
        is_thinking = self._thread is not None and self._thread.is_alive()
        answer = self._fresh_answer()
        if isinstance(answer, Exception):
            self._answer = None
            raise answer
        if answer is None and not is_thinking:
            arguments = (game.copy(seed=self._position), self._position, self._needs_reset)
            self._needs_reset = False
            self._thread = threading.Thread(target=self._think, args=arguments, daemon=True)
            self._thread.start()
        return answer

    def _fresh_answer(self) -> Advice | Exception | None:
        position, answer = self._answer or (None, None)
        return answer if position == self._position else None

    def _think(self, game: Game, position: int, reset: bool) -> None:
        try:
            if reset:
                self._agent.reset(seed=position)
            action = self._agent.act(game.copy())
            game.move(action)  # raises if it is illegal
            explained: Any = (
                self._agent.explain(game) if hasattr(self._agent, "explain") else ({}, None)
            )
            self._answer = position, Advice(int(action), *explained)
        except Exception as error:  # a user's agent must not take the game down with it
            self._answer = position, error
