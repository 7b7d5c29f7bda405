"""Stepping through a recorded game."""

import pygame

from gaps_env import Game

from ..session import Session
from .frame import Button, Window


class ReplayWindow(Window):
    def __init__(self, recorded: Game, fps: float = 4) -> None:
        super().__init__(Session(recorded.restarted()), "Gaps: replay")
        self._recorded, self._actions, self._pause = recorded, recorded.history, 1 / fps
        self._is_running = False
        pygame.key.set_repeat(300, 60)

    @property
    def _moves_left(self) -> int:
        return len(self._actions) - len(self.game.history)

    def buttons(self) -> list[Button]:
        has_past, has_future = bool(self.game.history), self._moves_left > 0
        run = "Pause" if self._is_running else "Play"
        return [
            Button(
                "Start", pygame.K_HOME, lambda: self._jump(self._recorded.restarted()), has_past
            ),
            Button("Back", pygame.K_LEFT, self._back, has_past),
            Button(run, pygame.K_SPACE, self._toggle, has_future),
            Button("Next", pygame.K_RIGHT, self._forward, has_future),
            Button(
                "End", pygame.K_END, lambda: self._jump(self._recorded.copy(exact=True)), has_future
            ),
        ]

    def status(self) -> str:
        return f"Move {len(self.game.history)} of {len(self._actions)}"

    def update(self) -> None:
        self._is_running &= self._moves_left > 0
        if self._is_running and self.session.seconds_since_move > self._pause:
            self._forward()

    def _forward(self) -> None:
        self.session.play(self._actions[len(self.game.history)])

    def _back(self) -> None:
        self._is_running = False
        self.session.undo()

    def _jump(self, game: Game) -> None:
        self._is_running = False
        self.session.open(game)

    def _toggle(self) -> None:
        self._is_running = not self._is_running
