"""The env ids. Each is a set of keywords for the same env."""

from typing import Any

import gymnasium

from .checks import check_choice
from .options import STEP_LIMIT, EnvOptions
from .puzzles import PUZZLE_RANKS

ENV_IDS: dict[str, dict[str, Any]] = {
    "Gaps-v0": {"stop_loops": False},
    "Gaps-v1": {"stop_loops": True},
    "GapsFeatures-v0": {"stop_loops": True, "observation": "features"},
    **{
        f"GapsPuzzle-{ranks}-v0": {
            "puzzle": ranks,
            "stop_loops": False,
            "rules": {"ranks": ranks, "redeals": 0, "twos_move": False},
        }
        for ranks in PUZZLE_RANKS
    },
}
"""For each registered id, such as `"Gaps-v1"`, the keywords that it gives the env."""


def options_of(env: str, **keywords: Any) -> EnvOptions:
    """The checked options of `gym.make(env, **keywords)`."""
    name = env.removeprefix("gaps_env:") if isinstance(env, str) else env
    return EnvOptions.from_keywords(ENV_IDS[check_choice("env", name, ENV_IDS)] | keywords)


def id_of(options: EnvOptions) -> str:
    """The id with the mask and the sets of deals of these options."""
    if options.puzzle is not None:
        return f"GapsPuzzle-{options.puzzle}-v0"
    return "Gaps-v1" if options.stop_loops else "Gaps-v0"


def register() -> None:
    for name, keywords in ENV_IDS.items():
        gymnasium.register(
            name,
            entry_point="gaps_env.env:GapsEnv",
            vector_entry_point="gaps_env.vector:GapsVectorEnv",
            max_episode_steps=STEP_LIMIT,
            kwargs=keywords,
        )
