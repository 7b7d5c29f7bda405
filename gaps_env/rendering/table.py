"""The card table: where things are on it, and how a game is drawn there."""

import numpy as np
import pygame
from pygame import Rect, Surface

from ..cards import GAP, Cell, Scene
from . import art
from .art import CARD_HEIGHT, CARD_WIDTH

MARGIN = 18
_SPACING, _HEADER, _NARROWEST = 8, 46, 640


class Table:
    def __init__(self, ranks: int) -> None:
        self._ranks = ranks
        cards_width = ranks * (CARD_WIDTH + _SPACING) - _SPACING
        self.width = max(cards_width + 2 * MARGIN, _NARROWEST)
        self.height = _HEADER + 4 * (CARD_HEIGHT + _SPACING) - _SPACING + 2 * MARGIN
        self._left = (self.width - cards_width) // 2

    def rect(self, cell: Cell) -> Rect:
        row, column = cell
        left = self._left + column * (CARD_WIDTH + _SPACING)
        return Rect(
            left, _HEADER + MARGIN + row * (CARD_HEIGHT + _SPACING), CARD_WIDTH, CARD_HEIGHT
        )

    def cell_at(self, point: tuple[int, int]) -> Cell | None:
        cells = ((row, column) for row in range(4) for column in range(self._ranks))
        return next((cell for cell in cells if self.rect(cell).collidepoint(point)), None)

    def draw(self, surface: Surface, scene: Scene, slide: float = 1.0) -> None:
        """With `slide` below 1, the card that moved last has come only that far."""
        surface.fill(art.FELT, (0, 0, self.width, self.height))
        self._draw_header(surface, scene)
        last, runs = scene.last_move, scene.runs
        for (row, column), card in np.ndenumerate(scene.grid):
            cell = (row, column)
            if last and cell == last.target and slide < 1:
                face = art.gap_face(True)
            elif card == GAP:
                face = art.gap_face(cell in scene.live_gaps)
            else:
                face = art.card_face(int(card), column < runs[row])
            surface.blit(face, self.rect(cell))
        if last and slide < 1:
            start, end = (pygame.Vector2(self.rect(c).topleft) for c in (last.source, last.target))
            surface.blit(art.card_face(last.card, False), start.smoothstep(end, slide))
        elif last:
            self.outline(surface, last.source, art.LAST_MOVE, 2)
            self.outline(surface, last.target, art.LAST_MOVE, 4)

    def outline(self, surface: Surface, cell: Cell, colour: art.Colour, width: int = 5) -> None:
        around = self.rect(cell).inflate(8, 8)
        pygame.draw.rect(surface, colour, around, width, border_radius=art.CORNER + 3)

    def _draw_header(self, surface: Surface, scene: Scene) -> None:
        band, ink, news = art.RAIL, art.TEXT, ""
        if scene.ending == "won":
            band, ink, news = art.GOLD, art.BLACK, "Won!"
        elif scene.ending:
            band, news = art.RED, "Lost: no more cards can be locked"
        surface.fill(band, (0, 0, self.width, _HEADER))
        middle = _HEADER // 2
        locked = art.text(f"Locked {sum(scene.runs)}/{scene.grid.size - 4}", 26, ink)
        surface.blit(locked, locked.get_rect(midleft=(MARGIN, middle)))
        redeals = art.text(f"Redeals left: {scene.redeals_left}", 26, ink)
        surface.blit(redeals, redeals.get_rect(midright=(self.width - MARGIN, middle)))
        if news:
            headline = art.text(news, 28, ink)
            surface.blit(headline, headline.get_rect(center=(self.width // 2, middle)))
