"""The frozen settings of a variant."""

from dataclasses import dataclass, fields
from typing import get_args

from .checks import InputError, check_bool, check_choice, check_int
from .engine import numbering
from .engine.numbering import MAX_RANKS, MAX_REDEALS, MIN_RANKS, RedealGaps


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The points on which descriptions of Gaps disagree. The defaults are the standard game."""

    redeals: int = 2
    """The number of redeals in a game, 0 to 8."""
    ranks: int = 13
    """The cards in a suit with its Ace, and so the cells in a row, 4 to 13."""
    twos_move: bool = True
    """Whether a 2 in the first column may move to another gap in that column."""
    fixed_suits: bool = False
    """Whether the rows belong to clubs, diamonds, hearts and spades, from the top."""
    kings_move: bool = True
    """Whether cards of the highest rank may move."""
    redeal_gaps: RedealGaps = "after_run"
    """Where a redeal puts the gaps: after each row's locked cards, at random, or at its end."""
    redeal_anytime: bool = False
    """Whether a redeal is allowed while cards can still move."""
    end_when_hopeless: bool = True
    """Whether the last round ends as soon as no more cards can be locked."""

    def __post_init__(self) -> None:
        checked = {
            "redeals": check_int("redeals", self.redeals, 0, MAX_REDEALS),
            "ranks": check_int("ranks", self.ranks, MIN_RANKS, MAX_RANKS),
            "redeal_gaps": check_choice("redeal_gaps", self.redeal_gaps, get_args(RedealGaps)),
        }
        for name in RULE_NAMES:
            value = checked[name] if name in checked else check_bool(name, getattr(self, name))
            object.__setattr__(self, name, value)  # NumPy scalars become plain values

    @property
    def num_cards(self) -> int:
        """The number of cards on the board, all of which are locked in a win."""
        return 4 * (self.ranks - 1)

    @property
    def stride(self) -> int:
        """The number of actions for a row: four for its first column, and one for each other."""
        return self.fill_action(1, 0)

    @property
    def redeal_action(self) -> int:
        """The action that redeals, which is the last one."""
        return numbering.redeal_action(self.ranks)

    @property
    def num_actions(self) -> int:
        """The size of the action space, which is 65 with 13 ranks."""
        return self.redeal_action + 1

    def fill_action(self, row: int, column: int, suit: int = 0) -> int:
        """Find the action that fills a cell.

        Args:
            row: The cell's row, from 0.
            column: The cell's column, from 0.
            suit: Which 2 goes into column 0, from 0 to 3 for clubs, diamonds, hearts and spades. In
                other columns it is ignored.

        Returns:
            The action's number.
        """
        return numbering.fill_action(self.ranks, row, column, suit if column == 0 else 0)

    def cell_filled_by(self, action: int) -> tuple[int, int]:
        """Find the cell that an action fills.

        Args:
            action: Any action but the redeal.

        Returns:
            The cell's row and column, from 0.
        """
        return numbering.read_fill(self.ranks, action)[:2]

    @property
    def first_column_actions(self) -> list[int]:
        """The actions that move a 2."""
        return [self.fill_action(row, 0, suit) for row in range(4) for suit in range(4)]

    def differences(self, other: "Rules") -> str:
        """List the fields in which these rules differ from others.

        Args:
            other: The rules to compare with.

        Returns:
            This one's values, as in `"redeals=0, ranks=7"`. The text is empty if none differs.
        """
        changed = (name for name in RULE_NAMES if getattr(self, name) != getattr(other, name))
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)


RULE_NAMES = tuple(field.name for field in fields(Rules))


def check_rules(rules: object) -> Rules:
    if not isinstance(rules, Rules):
        raise InputError(f"rules must be a gaps_env.Rules, not a {type(rules).__name__}")
    return rules
