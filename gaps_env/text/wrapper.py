"""The game turn by turn, in text."""

import string
from typing import Any, cast

import gymnasium
from gymnasium import spaces

from ..checks import InputError
from ..env import GapsEnv
from ..formats.moves import REDEAL, split_moves
from .checker import score
from .prompts import prompt
from .replies import MAX_REPLY

_LONGEST = 4096  # characters of an observation, or of a sampled action


class _AnyText(spaces.Text):
    """A model may write any character, at any length."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class TextWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Play an env in text. Observations are prompts, and actions are a model's replies.

    Each legal move of a reply is a step of the env, and their rewards are summed. A bad move or a
    missing answer is one illegal step. Its reason is in `info["error"]` and the next observation.

    Args:
        env: A single env of Gaps. It may not have `observation="features"`, `skip_forced=True` or
            `illegal="raise"`.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        if not isinstance(getattr(env, "unwrapped", None), GapsEnv):
            raise InputError(f"TextWrapper takes one env of Gaps, not a {type(env).__name__}")
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self._core = cast(GapsEnv, env.unwrapped)
        options = self._core.options
        if options.observation == "features" or options.skip_forced or options.illegal == "raise":
            raise InputError(
                "a reply names every move, and may be wrong, so TextWrapper takes no env with "
                "observation='features', skip_forced=True or illegal='raise'"
            )
        self.observation_space = spaces.Text(_LONGEST, charset=string.printable)
        self.action_space = _AnyText(_LONGEST, min_length=0, charset=string.printable)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start a game.

        Args:
            seed: Seeds the env's stream of deals. By default the stream goes on.
            options: The wrapped env's, such as `{"deal": 17}`.

        Returns:
            The first prompt, and the env's `info` with an `"error"` of None.
        """
        _, info = self.env.reset(seed=seed, options=options)
        return prompt(self._core.game), info | {"error": None}

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Play the moves of a reply.

        Args:
            action: A reply with its moves in `<answer>` tags, or bare moves such as `"KH 8C"`.

        Returns:
            The next prompt, the summed reward, `terminated`, `truncated` and `info`.
        """
        reply = f"<answer>{action}</answer>" if _is_bare_moves(action) else action
        _, _, moves, error = score(self._core.game, reply)
        total = 0.0
        for move in moves if error is None else [*moves, None]:
            masked = int(self._core.action_masks().argmin())
            _, reward, terminated, truncated, info = self.env.step(masked if move is None else move)
            total += float(reward)
            if terminated or truncated:
                break
        return prompt(self._core.game, error), total, terminated, truncated, info | {"error": error}


def _is_bare_moves(reply: Any) -> bool:
    """Any other word might say "not", or be thinking."""
    if not isinstance(reply, str) or len(reply) > MAX_REPLY:
        return False
    return all(move.card is not None or move.words == REDEAL for move in split_moves(reply))
