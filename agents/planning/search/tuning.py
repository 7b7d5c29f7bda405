"""Rebuilding the search's tables from its own play on training deals."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial.distance import cdist

from gaps_env import Game, Rules
from gaps_env.cards import GAP, board_text, card_number
from gaps_env.deals import FIRST_TRAINING_DEAL, hash_words

from ...jobs.running import map_jobs
from ..by_round import with_fixed_twos
from .beam import NODE, Beam
from .fitting import EXAMPLE, as_integers, fit, random_weights
from .tables import Tables
from .value import NO_WEIGHTS, list_features

# The width of the beam, and how many rounds it plays, before each new fit.
STAGES = ((60, 6000), (60, 10_000), (100, 10_000))
CHANCE_WIDTH, CHANCE_SHUFFLES = 300, 6
_RIVALS = 11  # boards that the winning one is ranked against
_DEPTHS_KEPT = 0.6  # neighbouring depths teach much the same
_REDEALT_SHARE = 0.2
_FIXED_SHARE = 0.5  # as in the puzzles
_ROUNDS_PER_JOB = 200
_RULES = Rules(redeals=1, redeal_anytime=True, end_when_hopeless=False)


def tune(
    scale: float = 1.0, workers: int | None = None, log: Callable[[str], None] = print
) -> Tables:
    """`scale` multiplies the amount of play."""
    rng = np.random.default_rng(0)
    weights, fitted = NO_WEIGHTS, random_weights(rng)
    recent: list[np.ndarray] = []
    first = 0
    for width, rounds in STAGES:
        numbers = range(first, first + max(int(rounds * scale), 30))
        first = numbers.stop
        jobs = [numbers[i : i + _ROUNDS_PER_JOB] for i in range(0, len(numbers), _ROUNDS_PER_JOB)]
        parts = map_jobs(partial(_winning_lists, weights, width), jobs, workers)
        wins = [lists for part in parts for lists in part]
        recent = [*recent[-2:], np.concatenate(wins)]
        loss = fit(fitted, np.concatenate(recent), rng, epochs=3, rate=0.003, decay=0.1)
        weights = as_integers(fitted)
        log(f"width {width}: won {len(wins):,} of {len(numbers):,} rounds; loss {loss:.3f}")

    return Tables(weights, measure_chances(weights, scale, workers, log))


def measure_chances(
    weights: np.ndarray, scale: float, workers: int | None, log: Callable[[str], None]
) -> np.ndarray:
    cases = list(combinations_with_replacement(range(13), 4))
    work = partial(_wins_after_redeal, weights, scale)
    wins, games = np.array(map_jobs(work, cases, workers)).T
    log(f"after a redeal: won {wins.sum():,} of {games.sum():,} rounds")
    smooth = np.zeros((13,) * 4, np.float32)
    smooth[tuple(np.transpose(cases))] = _smoothed(np.array(cases), wins, games)
    return smooth[tuple(np.sort(np.indices(smooth.shape), axis=0))]


def redealt(runs: Sequence[int], seed: int) -> Game:
    """A game just after a redeal that kept runs of these lengths."""
    suits = [[card_number(rank, suit) for rank in range(2, 14)] for suit in range(4)]
    rows = [[*cards[:run], GAP, *cards[run:]] for cards, run in zip(suits, runs, strict=True)]
    game = Game.from_text(board_text(rows), _RULES, seed=seed, stop_loops=False)
    if not game.won:
        game.play(_RULES.redeal_action)
    return game


def _winning_lists(weights: np.ndarray, width: int, numbers: range) -> list[np.ndarray]:
    """For each round won: at some depths, the features of the winning board and of rivals."""
    found = []
    for number in numbers:
        rng = np.random.default_rng(number)
        if rng.random() < _REDEALT_SHARE:
            game = redealt(rng.integers(9, size=4).tolist(), number)
        else:
            game = Game.deal(FIRST_TRAINING_DEAL + number, _RULES, stop_loops=False)
        if rng.random() < _FIXED_SHARE:
            game = with_fixed_twos(game)
        beam = Beam(game.engine_board(), width, weights)
        rivals = {}
        while beam.advance():
            if beam.size > _RIVALS and rng.random() < _DEPTHS_KEPT:
                rivals[beam.depth] = beam.nodes_at(rng.integers(beam.size, size=_RIVALS))
        if beam.won and rivals:
            winners = beam.best_path().nodes
            nodes = np.empty((len(rivals), 1 + _RIVALS), NODE)
            nodes[:, 0] = winners[np.array(list(rivals)) - 1]
            nodes[:, 1:] = list(rivals.values())
            examples = np.empty(nodes.shape, EXAMPLE)
            list_features(nodes.ravel(), examples.ravel())
            found.append(examples)
    return found


def _wins_after_redeal(
    weights: np.ndarray, scale: float, missing: Sequence[int]
) -> tuple[int, int]:
    """Wins and games. Even runs are the usual aim and long ones are cheap, so both get more."""
    effort = (4 if max(missing) - min(missing) <= 3 else 1) * (10 if sum(missing) <= 18 else 1)
    games, width = max(1, round(CHANCE_SHUFFLES * effort * scale)), max(10, CHANCE_WIDTH * scale)
    wins = 0
    for shuffle in range(games):
        game = redealt([12 - count for count in missing], hash_words(*missing, shuffle))
        # A narrow beam wins many of these rounds, for much less.
        root = game.engine_board()
        beams = (Beam(root, int(w), weights) for w in (width / 10, width))
        wins += game.won or any(beam.run().won for beam in beams)
    return wins, games


def _smoothed(missing: np.ndarray, wins: np.ndarray, games: np.ndarray) -> np.ndarray:
    """Pool the few games of each case with its neighbours', by Gaussian process regression."""
    squares = cdist(np.sqrt(missing), np.sqrt(missing), "sqeuclidean")
    covariance = 0.05 * np.exp(-squares / 4) + 0.005 * np.exp(-squares)
    rates, noise = wins / games, np.diag(0.2 / games)
    fitted = covariance @ np.linalg.solve(covariance + noise, rates - rates.mean()) + rates.mean()
    return fitted.clip(0.01, 0.99)
