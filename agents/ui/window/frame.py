"""What both windows share: the table, a row of buttons, a line of text and the event loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import pygame
from pygame import Rect

from gaps_env import Game
from gaps_env.cards import Cell
from gaps_env.rendering import art, open_window
from gaps_env.rendering.table import MARGIN, Table

from ..session import Session

SLIDE_SECONDS = 0.18
_FOOTER, _BUTTON_HEIGHT, _BUTTON_SPACING = 94, 34, 6


class Button(NamedTuple):
    label: str
    key: int
    press: Callable[[], None]
    enabled: bool = True


class Window(ABC):
    def __init__(self, session: Session, title: str) -> None:
        self.session, self.table = session, Table(session.game.rules.ranks)
        self.surface = open_window((self.table.width, self.table.height + _FOOTER), title)
        self.is_open = True

    @property
    def game(self) -> Game:
        return self.session.game

    @abstractmethod
    def buttons(self) -> list[Button]: ...

    @abstractmethod
    def status(self) -> str: ...

    @abstractmethod
    def update(self) -> None:
        """Whatever happens with no input, once a frame."""

    def click(self, cell: Cell | None) -> None:  # noqa: B027
        """A click anywhere but on a button."""

    def decorate(self) -> None:  # noqa: B027
        """Draw over the table."""

    def run(self) -> None:
        clock = pygame.time.Clock()
        try:
            while self.is_open:
                self.frame()
                clock.tick(60 if self.session.seconds_since_move < SLIDE_SECONDS else 30)
        finally:
            pygame.display.quit()

    def frame(self) -> None:
        for event in pygame.event.get():
            self._handle(event)
        self.update()
        self._draw()

    def placed_buttons(self) -> list[tuple[Button, Rect]]:
        buttons, top = self.buttons(), self.table.height + 10
        pitch = min(130, (self.table.width - 2 * MARGIN + _BUTTON_SPACING) // len(buttons))
        return [
            (button, Rect(MARGIN + index * pitch, top, pitch - _BUTTON_SPACING, _BUTTON_HEIGHT))
            for index, button in enumerate(buttons)
        ]

    def _handle(self, event: pygame.Event) -> None:
        pressed = []
        if event.type == pygame.QUIT:
            self.is_open = False
        elif event.type == pygame.KEYDOWN:
            pressed = [button for button in self.buttons() if button.key == event.key]
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            pressed = [one for one, rect in self.placed_buttons() if rect.collidepoint(event.pos)]
            if not pressed:
                self.click(self.table.cell_at(event.pos))
        if pressed and pressed[0].enabled:
            pressed[0].press()

    def _draw(self) -> None:
        surface = self.surface
        surface.fill(art.RAIL)
        slide = min(self.session.seconds_since_move / SLIDE_SECONDS, 1)
        self.table.draw(surface, self.game.scene(), slide)
        self.decorate()
        for button, rect in self.placed_buttons():
            fill, ink = (art.PAPER, art.BLACK) if button.enabled else (art.DEAD, art.DEAD_MARK)
            pygame.draw.rect(surface, fill, rect, border_radius=6)
            label = art.text(button.label, 19, ink)
            surface.blit(label, label.get_rect(center=rect.center))
        status = art.text(self.status(), 21, wrap=self.table.width - 2 * MARGIN)
        surface.blit(status, (MARGIN, self.table.height + _BUTTON_HEIGHT + 22))
        pygame.display.flip()
