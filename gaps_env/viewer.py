"""The render modes. pygame loads only when a picture is asked for."""

import warnings
from typing import Any

from .checks import check_choice
from .extras import missing_modules, require_extra
from .game import Game

_MODES = ["ansi", "rgb_array", "human"]
# Gymnasium's checker tries every listed mode, so only those that can work are listed.
METADATA: dict[str, Any] = {
    "render_modes": ["ansi"] if missing_modules("render") else _MODES,
    "render_fps": 4,
}


class Viewer:
    def __init__(self, mode: str | None) -> None:
        if mode is not None:
            check_choice("render_mode", mode, _MODES)
        if mode in ("rgb_array", "human"):
            require_extra("render")
        self._mode = mode
        self._screen: Any = None

    def render(self, game: Game, fps: float) -> Any:
        if self._mode is None:
            warnings.warn("render() does nothing without a render_mode", stacklevel=3)
            return None
        if self._mode == "ansi":
            return str(game)
        from . import rendering

        if self._mode == "rgb_array":
            return rendering.to_array(game.scene())
        if self._screen is None:
            self._screen = rendering.Screen(game.rules.ranks)
        self._screen.show(game.scene(), fps)
        return None

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Viewer, (self._mode,)  # a copy opens a window of its own
