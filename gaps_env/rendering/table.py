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

    def draw(self, surface: Surface, scene: Scene) -> None:
        surface.fill(art.FELT, (0, 0, self.width, self.height))
        self._draw_header(surface, scene)
        for (row, column), card in np.ndenumerate(scene.grid):
            if card == GAP:
                face = art.gap_face((row, column) in scene.live_gaps)
            else:
                face = art.card_face(int(card), column < scene.runs[row])
            surface.blit(face, self.rect((row, column)))
        if last := scene.last_move:
            for cell, width in ((last.source, 2), (last.target, 4)):
                around = self.rect(cell).inflate(8, 8)
                pygame.draw.rect(surface, art.LAST_MOVE, around, width, art.CORNER + 3)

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
