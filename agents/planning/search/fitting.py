"""Fitting the beam's score: rank the board on a winning line above the others at its depth."""

import numpy as np

from gaps_env.compiled import kernel

from .lanes import LANES
from .value import ACTIVE_FEATURES, FEATURES, NOTHING, OUTPUT, SCALE

_BATCH = 256
# A node as the fit sees it. The learned score is added to the plain one.
EXAMPLE = np.dtype([("features", np.int16, ACTIVE_FEATURES), ("plain", np.float32)], align=True)


def random_weights(rng: np.random.Generator) -> np.ndarray:
    weights = rng.normal(0, 0.03, (FEATURES, LANES)).astype(np.float32)
    weights[NOTHING] = 0
    weights[OUTPUT] = np.resize([0.3, -0.3], LANES)
    return weights


def fit(
    weights: np.ndarray,
    lists: np.ndarray,
    rng: np.random.Generator,
    *,
    epochs: int,
    rate: float,
    decay: float,
) -> float:
    """Improve `weights` in place by AdamW, and return the last epoch's loss.

    `lists` is `EXAMPLE (lists, boards)`, and each list's first board is the winner.
    """
    mean, square, gradient = np.zeros((3, *weights.shape), np.float32)
    step, steps = 0, epochs * -(-len(lists) // _BATCH)
    for _ in range(epochs):
        loss, order = 0.0, rng.permutation(len(lists))
        for start in range(0, len(lists), _BATCH):
            gradient[:] = 0
            loss += add_gradient(weights, lists, order[start : start + _BATCH], gradient)
            gradient[NOTHING] = 0
            step += 1
            mean += 0.1 * (gradient - mean)
            square += 0.005 * (gradient * gradient - square)
            direction = mean / (np.sqrt(square / (1 - 0.995**step)) + 0.01)
            weights -= rate * (1 - step / steps) * (direction + decay * weights)
    return loss / len(lists)


def as_integers(weights: np.ndarray) -> np.ndarray:
    return np.rint(weights * SCALE).astype(np.int16)


@kernel
def add_gradient(
    weights: np.ndarray, lists: np.ndarray, chosen: np.ndarray, gradient: np.ndarray
) -> float:
    """Add the gradient of the chosen lists' softmax loss, and return the loss."""
    boards = lists.shape[1]
    lanes = weights.shape[1]
    hidden, odds = np.empty((boards, lanes), np.float32), np.empty(boards)
    back, loss = np.empty(lanes, np.float32), 0.0
    for index in chosen:
        hidden[:] = 0
        for board in range(boards):
            for slot in range(ACTIVE_FEATURES):
                feature = np.uint16(lists[index, board].features[slot])
                for lane in range(lanes):
                    hidden[board, lane] += weights[feature, lane]
            odds[board] = lists[index, board].plain
            for lane in range(lanes):
                hidden[board, lane] = max(hidden[board, lane], 0)
                odds[board] += hidden[board, lane] * weights[OUTPUT, lane]
        chances = np.exp(odds - odds.max())
        chances /= chances.sum()
        loss -= np.log(chances[0])
        for board in range(boards):
            error = chances[board] - (board == 0)
            for lane in range(lanes):
                gradient[OUTPUT, lane] += error * hidden[board, lane]
                back[lane] = error * weights[OUTPUT, lane] * (hidden[board, lane] > 0)
            for slot in range(ACTIVE_FEATURES):
                feature = np.uint16(lists[index, board].features[slot])
                for lane in range(lanes):
                    gradient[feature, lane] += back[lane]
    return loss
