"""From observations back to games, for agents that work on batches."""

import numpy as np

from ..checks import InputError
from ..engine import features
from ..engine import observations as engine
from ..engine.chains import CHAIN
from ..engine.play import blank_games
from ..rules import Rules


def games_from_cards(cards: np.ndarray, rules: Rules) -> np.ndarray:
    """The engine's games for a batch of `cards` observations. They know no real shuffles."""
    cards = np.asarray(cards)
    if cards.dtype != np.uint8 or cards.shape[1:] != (4 * rules.ranks + 1,):
        raise InputError(
            f"with ranks={rules.ranks}, observations must be uint8 of shape "
            f"(batch, {4 * rules.ranks + 1}), not {cards.dtype} of shape {cards.shape}"
        )
    games = blank_games(rules, len(cards))
    impossible = engine.read_observations(np.array(cards, order="C"), games)
    if impossible >= 0:
        raise InputError(f"observation {impossible} is not a possible position")
    return games


def planes_from_cards(cards: np.ndarray, rules: Rules) -> np.ndarray:
    """The `planes` observations `(batch, 19, 4, ranks)` for a batch of `cards` observations."""
    games = games_from_cards(cards, rules)
    planes = np.empty((len(games), engine.PLANES * 4 * rules.ranks), np.uint8)
    engine.write_all_planes(games, planes)
    return planes.reshape(len(games), engine.PLANES, 4, rules.ranks)


def describe(cards: np.ndarray, rules: Rules, whole_line: bool = True) -> tuple[np.ndarray, ...]:
    """Features of a batch of `cards` observations. Without `whole_line`, lines end after one chain.

    Returns `positions (batch, POSITION_FEATURES)`, `moves (all legal fills, MOVE_FEATURES)`, and
    for each of those fills the index of its position and its action.
    """
    games = games_from_cards(cards, rules)
    count = features.count_moves(games)
    positions = np.zeros((len(games), features.POSITION_FEATURES), np.float32)
    moves = np.zeros((count, features.MOVE_FEATURES), np.float32)
    owners, actions = np.empty((2, count), np.int64)
    records = positions.ravel().view(features.POSITION), moves.ravel().view(features.MOVE)
    features.describe_games(
        games, whole_line, np.zeros(features.SCRATCH + 1, CHAIN), *records, owners, actions
    )
    return positions, moves, owners, actions
