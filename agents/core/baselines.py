"""The two agents that need neither training nor search."""

import numpy as np

from gaps_env.compiled import (
    REDEAL,
    action_for,
    games_from_cards,
    gap_of,
    int64,
    is_after_run,
    kernel,
    local_copy,
    make_move,
    moves_into,
    pop_move,
)

from .interface import SeededAgent, Turns

_NOT_LEGAL, _LAST_RESORT = -(2**15), -(2**14)


class RandomAgent(SeededAgent):
    """Plays a legal action, each with the same chance."""

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked(self._batch_size)
        return pick(turns.masks, self.random_fractions(turns))


class GreedyAgent(SeededAgent):
    """Locks the most cards now; then opens the end of a run; then avoids opening a dead gap."""

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked(self._batch_size)
        scores = np.full(turns.masks.shape, _NOT_LEGAL, np.int16)
        _score_actions(games_from_cards(turns.cards, turns.rules), scores)
        scores[turns.masks == 0] = _NOT_LEGAL
        return pick(scores == scores.max(1, keepdims=True), self.random_fractions(turns))


def pick(weights: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Sample a column of each row in proportion to its weight, given numbers in [0, 1)."""
    totals = weights.cumsum(1, np.float64)
    return (totals > fractions[:, None] * totals[:, -1:]).argmax(1)


@kernel
def _score_actions(games: np.ndarray, scores: np.ndarray) -> None:
    for index in range(len(games)):
        game = games[index]
        moves = int64(game.moves)
        while moves:
            move, moves = pop_move(moves)
            score = _LAST_RESORT
            if move != REDEAL:
                after, gap = local_copy(game.board), gap_of(move)
                make_move(after, move)
                is_live = moves_into(after, gap) != 0
                opens_run = is_live and is_after_run(after, after.gaps[gap])
                score = 4 * (after.locked - game.board.locked) + 2 * opens_run + is_live
            scores[index, action_for(game, move)] = score
