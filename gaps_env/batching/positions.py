"""From observations back to games, for agents that work on batches."""

from typing import Any

import numpy as np

from ..checks import InputError
from ..engine import observations as engine
from ..engine.numbering import MAX_REDEALS, PLANES
from ..engine.rounds import blank_games
from ..features import features, slots
from ..features.chains import CHAIN
from ..rules import Rules, check_rules
from .threads import map_on_threads

_BOARDS_A_THREAD = 256  # Fewer take less time than it takes to wake a thread.


def check_cards(cards: Any, rules: Rules) -> np.ndarray:
    """A copy of a batch of `cards` observations, which no other thread can change."""
    cards, width = np.asarray(cards), 4 * check_rules(rules).ranks + 1
    if cards.dtype != np.uint8 or cards.shape[1:] != (width,):
        raise InputError(
            f"with ranks={rules.ranks}, observations must be uint8 of shape "
            f"(batch, {width}), not {cards.dtype} of shape {cards.shape}"
        )
    return np.array(cards, order="C")


def games_from_cards(
    cards: np.ndarray,
    rules: Rules,
    blanks: np.ndarray | None = None,
    most_redeals: int = MAX_REDEALS,
) -> np.ndarray:
    """The engine's games for a batch of `cards` observations. They know no real shuffles."""
    cards = check_cards(cards, rules)
    games = blank_games(rules, len(cards)) if blanks is None else blanks
    if len(games) != len(cards):
        raise InputError(f"there are {len(cards)} observations for {len(games)} games")
    impossible = engine.read_observations(cards, games, most_redeals)
    if impossible >= 0:
        raise InputError(f"observation {impossible} is not a possible position")
    return games


def planes_from_cards(cards: np.ndarray, rules: Rules) -> np.ndarray:
    """The `planes` observations `(batch, 19, 4, ranks)` for a batch of `cards` observations."""
    cards = check_cards(cards, rules)
    return planes_of(games_from_cards(cards, rules, _unsettled(rules, len(cards))), rules)


def _unsettled(rules: Rules, count: int) -> np.ndarray:
    """Blanks for work that asks nothing of endings, and so can spare the search for them."""
    games = blank_games(rules, count)
    games["end_when_hopeless"] = False
    return games


def planes_of(games: np.ndarray, rules: Rules) -> np.ndarray:
    """The `planes` observations of the engine's games, as `uint8 (games, 19, 4, ranks)`."""
    planes = np.empty((len(games), PLANES * 4 * rules.ranks), np.uint8)
    engine.write_all_planes(games, planes)
    return planes.reshape(len(games), PLANES, 4, rules.ranks)


def masks_of(games: np.ndarray, rules: Rules) -> np.ndarray:
    """The masks of the engine's games, as `int8 (games, actions)`."""
    masks = np.empty((len(games), rules.num_actions), np.int8)
    engine.write_all_masks(games, masks)
    return masks


def features_of(games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `features` observations, and the masks of their slots."""
    count = len(games)
    observations, masks = (
        np.empty((count, slots.FEATURES), np.float32),
        np.empty((count, slots.SLOTS), np.int8),
    )
    slots.write_features(games, np.arange(count), observations, masks, np.zeros(1, np.int64), 0)
    return observations, masks


def slot_masks_of(games: np.ndarray) -> np.ndarray:
    """The masks of the `features` observation, as `int8 (games, slots)`."""
    masks = np.empty((len(games), slots.SLOTS), np.int8)
    slots.write_slot_masks(games, masks)
    return masks


def describe(
    cards: np.ndarray, rules: Rules, whole_line: bool = True, threads: int = 1
) -> tuple[np.ndarray, ...]:
    """Features of a batch of `cards` observations. Without `whole_line`, lines end after one chain.

    Returns `positions (batch, POSITION_FEATURES)`, `moves (all legal fills, MOVE_FEATURES)`, and
    for each of those fills the index of its position and its action.
    """
    cards = check_cards(cards, rules)
    games = games_from_cards(cards, rules, _unsettled(rules, len(cards)))
    count = features.count_moves(games)
    positions = np.zeros((len(games), features.POSITION_FEATURES), np.float32)
    moves = np.zeros((count, features.MOVE_FEATURES), np.float32)
    owners, actions = np.empty((2, count), np.int64)
    records = positions.ravel().view(features.POSITION), moves.ravel().view(features.MOVE)

    def describe_some(rows: slice) -> None:
        chains = np.zeros(features.CHAINS, CHAIN)
        features.describe_games(
            games, rows.start, rows.stop, bool(whole_line), chains, *records, owners, actions
        )

    map_on_threads(describe_some, len(games), min(threads, 1 + len(games) // _BOARDS_A_THREAD))
    return positions, moves, owners, actions
