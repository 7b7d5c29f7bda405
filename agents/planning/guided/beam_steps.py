"""The guided beam's work on each board, compiled."""

from typing import Any

import numpy as np

from gaps_env.checks import InputError
from gaps_env.compiled import (
    CELLS,
    REDEAL,
    ROW,
    Record,
    action_for,
    card_at,
    has_follower,
    inline,
    int64,
    kernel,
    left_of,
    legal_moves,
    local_copy,
    make_move,
    mix,
    pop_move,
    routine,
)

_WEIGHTS = np.random.PCG64(0).random_raw(CELLS).view(np.int64)


def children_of(
    games: np.ndarray, turns: np.ndarray, masks: np.ndarray, logits: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """Parents, actions, `cards` after any forced moves, log-probabilities and keys of all fills."""
    count = int(np.count_nonzero(masks[:, :-1]))
    parents, actions = np.empty((2, count), np.int64)
    cards = np.empty((count, 4 * games["board"]["ranks"][0] + 1), np.uint8)
    out = (parents, actions, cards, np.empty(count), np.empty(count, np.uint64))
    logits = np.zeros((0, 0)) if logits is None else logits
    count = _expand(games, turns, np.ascontiguousarray(masks, np.int8), logits, *out)
    if np.isnan(out[3][:count]).any():
        raise InputError("the guide's logits must be finite, or -inf for some actions of a board")
    return tuple(part[:count] for part in out)


@routine
def _key(board: Record, turn: int) -> Any:
    """A fingerprint of a board in one game's beam. It is never 0."""
    total = 0
    for cell in range(CELLS):
        total += card_at(board, cell) * _WEIGHTS[cell]
    return mix(mix(np.uint64(total)) + np.uint64(turn)) | np.uint64(1)


@inline
def _logit(logits: np.ndarray, index: int, action: int) -> float:
    return np.rint(logits[index, action] * 1e6) / 1e6 if len(logits) else 0.0


@kernel
def _expand(
    games: np.ndarray,
    turns: np.ndarray,
    masks: np.ndarray,
    logits: np.ndarray,
    parents: np.ndarray,
    actions: np.ndarray,
    cards: np.ndarray,
    log_chances: np.ndarray,
    keys: np.ndarray,
) -> int:
    count, moves, odds = 0, np.empty(REDEAL + 1, np.int64), np.empty(REDEAL + 1)
    for index in range(len(games)):
        game, legal, highest, total = games[index], 0, -np.inf, 0.0
        left, ranks = int64(game.moves), game.board.ranks
        while left:
            moves[legal], left = pop_move(left)
            if masks[index, action_for(game, moves[legal])]:
                odds[legal] = _logit(logits, index, action_for(game, moves[legal]))
                highest, legal = max(highest, odds[legal]), legal + 1
        for one in range(legal):
            odds[one] = np.exp(odds[one] - highest)
            total += odds[one]
        for one in range(legal):
            if moves[one] == REDEAL:
                continue
            board, forced = local_copy(game.board), 1 << moves[one]
            while forced and not forced & (forced - 1):
                make_move(board, pop_move(forced)[0])
                forced = legal_moves(board)
            for row in range(4):
                for column in range(ranks):
                    cards[count, np.uint64(row * ranks + column)] = card_at(
                        board, row * ROW + column
                    )
            cards[count, 4 * ranks] = game.redeals_left
            parents[count], actions[count] = index, action_for(game, moves[one])
            log_chances[count] = np.log(odds[one] / total + 1e-9)
            keys[count] = _key(board, turns[index])
            count += 1
    return count


@kernel
def ends_of(games: np.ndarray, turns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The key of each chosen game's end, if it always plays the first fill that moves no 2."""
    keys = np.empty(len(chosen), np.int64)
    for place, index in enumerate(chosen):
        board = local_copy(games[index].board)
        while True:
            first = CELLS << 2
            for gap in range(4):
                cell = board.gaps[gap]
                first = min(
                    first, cell << 2 | gap if has_follower(board, left_of(board, cell)) else first
                )
            if first == CELLS << 2:
                break
            make_move(board, (first & 3) << 2)
        keys[place] = _key(board, turns[index])
    return keys


def places(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many of its own group rank above each entry. Of equals, the earlier is above."""
    return _count_earlier(groups, np.argsort(-scores, kind="stable"))


@kernel
def _count_earlier(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    size = 2
    while size < 2 * len(order):
        size *= 2
    table, counts = np.zeros(size, np.uint64), np.zeros(size, np.int64)
    earlier = np.empty(len(order), np.int64)
    for index in order:
        key = mix(np.uint64(groups[index])) | np.uint64(1)
        slot = _slot_of(table, key)
        table[slot], earlier[index] = key, counts[slot]
        counts[slot] += 1
    return earlier


@inline
def _slot_of(table: np.ndarray, key: Any) -> int:
    """Where a key is, or else the empty slot that it belongs in."""
    slot = int64(key >> np.uint64(1)) & (len(table) - 1)
    while table[slot] and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


class SeenBoards:
    """A set of keys, which starts with those of the roots."""

    def __init__(self, roots: np.ndarray) -> None:
        self._table, self._count = np.zeros(1024, np.uint64), 0
        self.add(_keys_of(roots))

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Whether each was new."""
        if 2 * (self._count + len(keys)) > len(self._table):
            size = 4 << (self._count + len(keys)).bit_length()
            known, self._table = self._table[self._table != 0], np.zeros(size, np.uint64)
            _insert(self._table, known)
        is_new = _insert(self._table, keys)
        self._count += int(np.count_nonzero(is_new))
        return is_new


@kernel
def _keys_of(roots: np.ndarray) -> np.ndarray:
    keys = np.empty(len(roots), np.uint64)
    for turn in range(len(roots)):
        keys[turn] = _key(roots[turn].board, turn)
    return keys


@kernel
def _insert(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    is_new = np.empty(len(keys), np.bool_)
    for index, key in enumerate(keys):
        slot = _slot_of(table, key)
        is_new[index], table[slot] = table[slot] == 0, key
    return is_new
