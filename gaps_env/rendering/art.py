"""Colours, text and the faces of cards."""

import functools
import math

import pygame
from pygame import Surface

from ..cards import RANK_NAMES, rank_and_suit

Colour = tuple[int, int, int]

FELT, RAIL = (22, 78, 58), (13, 48, 37)
PAPER, LOCKED_PAPER, GOLD = (252, 251, 246), (253, 232, 170), (226, 168, 38)
RED, BLACK = (196, 30, 44), (26, 28, 34)
LIVE, LIVE_EDGE = (52, 176, 96), (160, 240, 180)
DEAD, DEAD_MARK = (38, 46, 46), (104, 114, 114)
LAST_MOVE = (84, 176, 255)
TEXT = (238, 242, 236)

CARD_WIDTH, CARD_HEIGHT, CORNER = 60, 84, 7
_FINE = 4  # shapes are drawn this much larger, then scaled down to smooth their edges


@functools.lru_cache(maxsize=512)
def text(words: str, size: int, colour: Colour = TEXT) -> Surface:
    """Text in the font that comes with pygame. Fonts do not outlive `pygame.quit`; surfaces do."""
    pygame.font.init()
    return pygame.font.Font(None, size).render(words, True, colour)


@functools.cache
def card_face(card: int, locked: bool) -> Surface:
    rank, suit = rank_and_suit(card)
    ink = RED if suit in (1, 2) else BLACK
    face = plate(LOCKED_PAPER if locked else PAPER, GOLD if locked else (196, 198, 196)).copy()
    face.blit(text(RANK_NAMES[rank - 2].replace("T", "10"), 36, ink), (6, 6))
    face.blit(pip(suit, 15, ink), (CARD_WIDTH - 20, 9))
    face.blit(pip(suit, 36, ink), (CARD_WIDTH // 2 - 18, 36))
    if locked:
        pygame.draw.rect(face, GOLD, (5, CARD_HEIGHT - 8, CARD_WIDTH - 10, 4), border_radius=2)
    return face


@functools.cache
def gap_face(live: bool) -> Surface:
    face = plate(LIVE if live else DEAD, LIVE_EDGE if live else DEAD_MARK).copy()
    if not live:
        x, y = face.get_rect().center
        for side in (-11, 11):
            pygame.draw.line(face, DEAD_MARK, (x - 11, y - side), (x + 11, y + side), 5)
    return face


@functools.cache
def plate(fill: Colour, edge: Colour) -> Surface:
    """A blank of a card's shape."""
    large = Surface((CARD_WIDTH * _FINE, CARD_HEIGHT * _FINE), pygame.SRCALPHA)
    large.fill((*edge, 0))
    pygame.draw.rect(large, fill, large.get_rect(), border_radius=CORNER * _FINE)
    pygame.draw.rect(large, edge, large.get_rect(), _FINE, border_radius=CORNER * _FINE)
    return pygame.transform.smoothscale(large, (CARD_WIDTH, CARD_HEIGHT))


@functools.cache
def pip(suit: int, size: int, ink: Colour) -> Surface:
    """A suit's symbol, drawn on a square of 100 units."""
    unit = size * _FINE / 100
    large = Surface((size * _FINE, size * _FINE), pygame.SRCALPHA)
    large.fill((*ink, 0))

    def polygon(points: list[tuple[float, float]]) -> None:
        pygame.draw.polygon(large, ink, [(x * unit, y * unit) for x, y in points])

    if suit == 0:
        for x, y, radius in ((50, 24, 23), (25, 58, 23), (75, 58, 23), (50, 52, 12)):
            pygame.draw.circle(large, ink, (x * unit, y * unit), radius * unit)
    elif suit == 1:
        polygon([(50, 0), (90, 50), (50, 100), (10, 50)])
    elif suit == 2:
        polygon([(50 + 47 * x, 43 - 55 * y) for x, y in _heart()])
    else:
        polygon([(50 + 44 * x, 48 + 48 * y) for x, y in _heart()])
    if suit in (0, 3):
        polygon([(47, 55), (53, 55), (56, 84), (68, 99), (32, 99), (44, 84)])
    return pygame.transform.smoothscale(large, (size, size))


def _heart() -> list[tuple[float, float]]:
    """The classic heart curve, with its tip at (0, -1)."""
    angles = [2 * math.pi * step / 80 for step in range(80)]
    weights = {1: 13, 2: -5, 3: -2, 4: -1}
    return [
        (math.sin(t) ** 3, sum(w * math.cos(k * t) for k, w in weights.items()) / 17)
        for t in angles
    ]
