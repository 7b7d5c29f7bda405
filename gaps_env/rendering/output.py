"""Where pictures go: arrays, PNG, GIF and the screen."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pygame
from PIL import Image

from ..cards import Scene
from ..checks import InputError, check_real
from ..formats.files import write_atomically
from .table import Table

MAX_GIF_MOVES = 1000


def to_array(scene: Scene) -> np.ndarray:
    """`uint8 (height, width, 3)`."""
    return np.array(_to_image(scene))


def to_png(scene: Scene) -> bytes:
    content = io.BytesIO()
    _to_image(scene).save(content, "PNG")
    return content.getvalue()


def _to_image(scene: Scene) -> Image.Image:
    table = Table(scene.grid.shape[1])
    surface = pygame.Surface((table.width, table.height), depth=32)
    table.draw(surface, scene)
    return Image.frombytes("RGB", surface.size, pygame.image.tobytes(surface, "RGB"))


def write_gif(scenes: Sequence[Scene], path: Path, fps: float = 4) -> None:
    if len(scenes) - 1 > MAX_GIF_MOVES:
        raise InputError(f"a GIF holds up to {MAX_GIF_MOVES:,} moves, not {len(scenes) - 1:,}")
    milliseconds = round(1000 / check_real("fps", fps, 0.1, 50))
    # With one palette for all frames, the file stores only what each move changes.
    samples = [*scenes[:: 1 + len(scenes) // 8], scenes[-1]]
    palette = Image.fromarray(np.vstack([*map(to_array, samples)])).quantize(255)
    first, *rest = (
        _to_image(scene).quantize(palette=palette, dither=Image.Dither.NONE) for scene in scenes
    )
    content, durations = io.BytesIO(), [milliseconds] * len(rest) + [3000]
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomically(path, content.getvalue())


def _open_window(size: tuple[int, int]) -> pygame.Surface:
    try:
        pygame.display.init()
        # With no screen, SDL falls back to a window that nobody can see.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        if unseen and "SDL_VIDEODRIVER" not in os.environ:
            pygame.display.quit()
            raise OSError("cannot open a window: there is no display")
        pygame.display.set_caption("Gaps")
        return pygame.display.set_mode(size)
    except pygame.error as error:
        raise OSError(f"cannot open a window: {error}") from None


class Screen:
    """The window of the `human` render mode. Closing it lets the program go on unseen."""

    def __init__(self, ranks: int) -> None:
        self._table, self._clock = Table(ranks), pygame.time.Clock()
        self._dismissed = False

    def show(self, scene: Scene, fps: float) -> None:
        if self._dismissed:
            return
        size, surface = (self._table.width, self._table.height), pygame.display.get_surface()
        if surface is None or surface.size != size:  # it is new, or another env has changed it
            try:
                surface = _open_window(size)
            except OSError as error:  # a script that renders should still run on a server
                warnings.warn(f"{error}; nothing will be shown", stacklevel=2)
                self._dismissed = True
                return
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
            return
        self._table.draw(surface, scene)
        pygame.display.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        self._dismissed = True
        pygame.display.quit()
