"""The keywords that the single env, the vector env and the SB3 adapter share."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self, get_args

from .checks import InputError, check_bool, check_choice, check_int, check_keys, check_real
from .deals import ORDERED_SETS, ordered_deals
from .puzzles import PUZZLE_RANKS, puzzle_deals, puzzle_rules
from .rewards import REWARD_NAMES, Reward
from .rules import RULE_NAMES, Rules, check_rules

ObservationName = Literal["planes", "cards", "features"]
STEP_LIMIT = 1000


@dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """The checked keywords of an env, as `env.unwrapped.options` holds them.

    The defaults here apply where neither the env's id nor the caller gives a value.
    """

    rules: Rules
    """The rules, as a `Rules` or a dict. Each rule is also a keyword of its own, which overrides
    this."""
    observation: ObservationName = "planes"
    """What the env shows: `"planes"`, `"cards"` or `"features"`."""
    reward: Reward = "locked"
    """What a step pays: `"locked"`, `"potential"`, `"sparse"`, or a function of a `Step`."""
    gamma: float = 0.99
    """The discount in the reward `"potential"`."""
    illegal: Literal["ignore", "raise"] = "ignore"
    """What a masked-out action does. With `"ignore"` it changes nothing, and with `"raise"` it
    raises `ValueError`."""
    illegal_penalty: float = 0.0
    """What is taken off the reward for a masked-out action."""
    stop_loops: bool = False
    """Whether the mask bars moves of 2s within the first column once they repeat a board. Every id
    sets it, and it is true in `Gaps-v1`."""
    skip_forced: bool = False
    """Whether a step goes on through the moves that leave no choice."""
    deals: str | Sequence[int] = "train"
    """The deals to play: `"train"`, `"winnable"`, `"test"`, `"validation"`, a `range`, a list of
    numbers, or text such as `"5:9"` or `"5,8"`."""
    shuffle_deals: bool = False
    """Whether each game is drawn from `deals` at random, and not taken in order."""
    starts: Any = None
    """Boards from which each game is drawn in place of deals, as `cards` observations:
    `uint8 (boards, 4 * ranks + 1)`. `env.unwrapped.starts` can be set later."""
    puzzle: int | None = None
    """The size of the puzzle whose winnable deals `"test"` and `"validation"` stand for. The
    puzzles' ids set it."""

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, get_args(ObservationName))
        if not callable(self.reward):
            check_choice("a reward that is no function", self.reward, REWARD_NAMES)
        check_real("gamma", self.gamma, 0, 1)
        check_choice("illegal", self.illegal, ("ignore", "raise"))
        check_real("illegal_penalty", self.illegal_penalty, 0)
        for name in ("stop_loops", "skip_forced", "shuffle_deals"):
            check_bool(name, getattr(self, name))
        if self.puzzle is not None and check_int("puzzle", self.puzzle, 0) not in PUZZLE_RANKS:
            raise InputError(f"puzzle must be one of {PUZZLE_RANKS}, not {self.puzzle}")
        has_deals = ordered_deals(self.deals) is not None or self.draws_winnable
        if has_deals and self.starts is not None:
            raise InputError("give deals or starts, not both")
        # The other rules only add moves and rounds, so a puzzle's win is a win under them too.
        allows_wins = self.rules.kings_move and not self.rules.fixed_suits
        if self.draws_winnable and not (allows_wins and self.rules.ranks in PUZZLE_RANKS):
            raise InputError(
                f"winnable deals are listed for ranks of {PUZZLE_RANKS}, with kings_move and "
                "without fixed_suits"
            )

    @property
    def draws_winnable(self) -> bool:
        """Whether the games are drawn from the list of winnable training deals."""
        return isinstance(self.deals, str) and self.deals == "winnable"

    @property
    def numbers(self) -> Sequence[int] | None:
        """The numbers of the deals, or None for the endless stream of training deals."""
        if self.draws_winnable:
            return puzzle_deals(self.rules.ranks, "winnable")
        if self.puzzle is None or not isinstance(self.deals, str) or self.deals not in ORDERED_SETS:
            return ordered_deals(self.deals)
        if self.rules in map(puzzle_rules, PUZZLE_RANKS):
            return puzzle_deals(self.rules.ranks, self.deals)
        changes = self.rules.differences(puzzle_rules(self.puzzle))
        warnings.warn(f"the puzzle's deals are not proven winnable with {changes}", stacklevel=1)
        return puzzle_deals(self.puzzle, self.deals)

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        """Sort the keywords of `gym.make` into rules and options.

        Args:
            keywords: Fields of this class and of `Rules`. A rule by its own name overrides `rules`.

        Returns:
            The checked options.
        """
        check_keys("option", keywords, (*RULE_NAMES, *(field.name for field in fields(cls))))
        others = dict(keywords)
        base = others.pop("rules", {})
        base = dict(base) if isinstance(base, Mapping) else asdict(check_rules(base))
        check_keys("rule", base, RULE_NAMES)
        rules = Rules(**base | {name: others.pop(name) for name in RULE_NAMES if name in others})
        return cls(rules=rules, **others)
