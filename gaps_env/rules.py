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
    """Redeals in a game, 0 to 8."""
    ranks: int = 13
    """Cards in a suit with its Ace, and so cells in a row, 4 to 13."""
    twos_move: bool = True
    """Whether a locked 2 may move to another first-column gap."""
    fixed_suits: bool = False
    """Whether the rows belong to clubs, diamonds, hearts and spades, from the top."""
    kings_move: bool = True
    """Whether the highest rank may move."""
    redeal_gaps: RedealGaps = "after_run"
    """Where a redeal puts the gaps."""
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
        """Cards on the board, all of which are locked in a win."""
        return 4 * (self.ranks - 1)

    @property
    def stride(self) -> int:
        """Actions per row: four 2s for the first column, and one for each other column."""
        return self.fill_action(1, 0)

    @property
    def redeal_action(self) -> int:
        """The last action."""
        return numbering.redeal_action(self.ranks)

    @property
    def num_actions(self) -> int:
        """65 on the full board."""
        return self.redeal_action + 1

    def fill_action(self, row: int, column: int, suit: int = 0) -> int:
        """The action that fills a cell. `suit` picks the 2, and only matters in column 0."""
        return numbering.fill_action(self.ranks, row, column, suit if column == 0 else 0)

    def cell_filled_by(self, action: int) -> tuple[int, int]:
        """The row and column that a fill action fills."""
        return numbering.read_fill(self.ranks, action)[:2]

    @property
    def first_column_actions(self) -> list[int]:
        """The actions that move a 2."""
        return [self.fill_action(row, 0, suit) for row in range(4) for suit in range(4)]

    def differences(self, other: "Rules") -> str:
        """The fields of this that differ from `other`, as `name=value, ...`."""
        changed = (name for name in RULE_NAMES if getattr(self, name) != getattr(other, name))
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)


RULE_NAMES = tuple(field.name for field in fields(Rules))


def check_rules(rules: object) -> Rules:
    if not isinstance(rules, Rules):
        raise InputError(f"rules must be a gaps_env.Rules, not a {type(rules).__name__}")
    return rules
