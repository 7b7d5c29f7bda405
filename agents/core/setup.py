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
    """The id gives the mask, and the deals that the names of the sets stand for."""

    env: str
    rules: Rules
    deals: str | Sequence[int] = "test"
    max_steps: int = STEP_LIMIT

    @property
    def stop_loops(self) -> bool:
        return options_of(self.env).stop_loops

    def options(self, **keywords: Any) -> EnvOptions:
        return options_of(self.env, **{"rules": self.rules, "deals": self.deals} | keywords)

    def first_deals(self, games: int | None, by_default: int | None = None) -> Sequence[int]:
        """With neither number: 1,000 of a named set, or all that are listed."""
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
