"""Pictures of a game. Needs the `render` extra, but no system fonts, and no display for images."""

import os

from ..extras import require_extra

require_extra("render")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would only close the window

from .output import Screen, to_array, to_png, write_gif  # noqa: E402

__all__ = ["Screen", "to_array", "to_png", "write_gif"]
