"""Which game is played, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gaps_env import Rules
from gaps_env.checks import InputError, check_int
from gaps_env.deals import SET_NAMES
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT, EnvOptions

MAX_GAMES = 10_000_000


@dataclass(frozen=True)
class Setup:
    """Which game an evaluation plays."""

    env: str
    """The env's id. It gives the mask, and the deals that the names of the sets stand for."""
    rules: Rules
    """The rules, which may differ from the id's."""
    deals: str | Sequence[int] = "test"
    """A set's name, or the deals' numbers."""
    max_steps: int = STEP_LIMIT
    """The number of steps after which a game is truncated."""

    @property
    def stop_loops(self) -> bool:
        """Whether the id's mask stops loops."""
        return options_of(self.env).stop_loops

    def options(self, **keywords: Any) -> EnvOptions:
        """Describe an env that plays this game.

        Args:
            **keywords: More keywords of `gym.make`, which override the setup's.

        Returns:
            That env's checked options.
        """
        return options_of(self.env, **{"rules": self.rules, "deals": self.deals} | keywords)

    def first_deals(self, games: int | None, by_default: int | None = None) -> Sequence[int]:
        """List the deals to play.

        Args:
            games: How many, from the first. More than there are is an error.
            by_default: The most to take if `games` is None. With neither, it takes 1,000 of a named
                set, or all that are listed.

        Returns:
            The deals' numbers.
        """
        numbers = self.options().numbers
        if numbers is None:
            raise InputError(
                "deals or --deals takes a set with an end, such as test; train has none"
            )
        if games is None:
            is_named = isinstance(self.deals, str) and self.deals in SET_NAMES
            games = min(by_default or (1000 if is_named else len(numbers)), len(numbers))
        name = f"with these deals of {self.env}, games"
        return numbers[: check_int(name, games, 1, min(len(numbers), MAX_GAMES))]
