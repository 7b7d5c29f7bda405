"""Games that a teacher plays, as what a network can learn from them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gaps_env import Rules, Simulator
from gaps_env.compiled import REDEAL, games_from_cards

_STEEPNESS = 8  # A unit of value is worth this many log-odds of a win.
# A lost game is worth this times its share of locked cards. With more, a finished row would count
# for more than the chance to win.
_FOR_LOCKING = 0.2


class Lessons(NamedTuple):
    """Each is a few boards that a search held at one depth."""

    boards: np.ndarray  # `cards` (lessons, boards, cells + 1); a copy of the first is padding
    outcomes: np.ndarray  # (lessons, boards) from 0 to 1; NaN if only the first is known to be best
    moves: np.ndarray  # (lessons, actions): logits for the first board, with -inf where illegal

    def take(self, chosen: np.ndarray) -> "Lessons":
        return Lessons(*(part[chosen] for part in self))


Teacher = Callable[[np.ndarray, Rules, np.random.Generator], tuple[Lessons, np.ndarray]]
"""From the `cards` that rounds start with, to their lessons and the `cards` that they end with."""


def joined(parts: Sequence[Lessons]) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))


def stuck_lessons(boards: np.ndarray, outcomes: np.ndarray, rules: Rules) -> Lessons:
    redeal = np.where(np.arange(rules.num_actions) == rules.redeal_action, 0, -np.inf)
    return Lessons(boards, outcomes, redeal[None].repeat(len(boards), 0))


def log_odds_of(worth: Any) -> Any:
    """Of the outcome that a board's worth in the beam stands for."""
    return _STEEPNESS * (worth - 0.5)


def outcome_of(share: np.ndarray, reward: str) -> np.ndarray:
    """Of a game that ends with this share of its cards locked, from 0 to 1."""
    is_won = (share == 1).astype(float)
    return np.maximum(is_won, share * _FOR_LOCKING) if reward == "locked" else is_won


def take_lessons(
    teacher: Teacher, cards: np.ndarray, rules: Rules, reward: str, rng: np.random.Generator
) -> tuple[Lessons, int]:
    """Play games out, and count the wins. A round's shuffle is drawn when the last has ended."""
    simulator = Simulator(rules)
    games = np.arange(len(cards))
    shares = np.zeros(len(cards))
    parts, stuck_boards, stuck_games = [], [], []
    while len(games):
        lessons, ends = teacher(cards, rules, rng)
        positions = games_from_cards(ends, rules)
        shares[games] = positions["board"]["locked"] / rules.num_cards
        parts.append(lessons)
        is_stuck = positions["moves"] == 1 << REDEAL
        is_shown = is_stuck | (positions["moves"] == 0) & (shares[games] < 1)
        stuck_boards.append(ends[is_shown])
        stuck_games.append(games[is_shown])
        games, ends = games[is_stuck], ends[is_stuck]
        seeds = rng.integers(2**63, size=len(games))
        cards = simulator.step(ends, np.full(len(games), rules.redeal_action), seeds).cards
    # A stuck board is worth what its game came to.
    size, outcomes = lessons.boards.shape[1], outcome_of(shares, reward)
    boards, own = (
        np.concatenate(parts)[:, None].repeat(size, 1) for parts in (stuck_boards, stuck_games)
    )
    return joined([*parts, stuck_lessons(boards, outcomes[own], rules)]), int(np.sum(shares == 1))
