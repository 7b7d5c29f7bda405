"""The guided beam's work on each board, compiled."""

from typing import Any, NamedTuple

import numpy as np

from gaps_env import InputError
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
    is_shuttle,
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


class Fills(NamedTuple):
    """Every legal fill of some boards, each followed by any moves that it forces."""

    parents: np.ndarray
    actions: np.ndarray
    cards: np.ndarray  # of the board that it leads to
    keys: np.ndarray  # of that board
    log_probs: np.ndarray
    is_idle: np.ndarray  # a shuttle that locked nothing more


def fills_of(
    games: np.ndarray, turns: np.ndarray, masks: np.ndarray, logits: np.ndarray | None
) -> Fills:
    most = int(np.count_nonzero(masks[:, :-1]))
    out = Fills(
        parents=np.empty(most, np.int64),
        actions=np.empty(most, np.int64),
        cards=np.empty((most, 4 * games["board"]["ranks"][0] + 1), np.uint8),
        keys=np.empty(most, np.uint64),
        log_probs=np.empty(most),
        is_idle=np.empty(most, np.bool_),
    )
    logits = np.zeros((0, 0)) if logits is None else logits
    count = _expand(games, turns, np.ascontiguousarray(masks, np.int8), logits, tuple(out))
    if np.isnan(out.log_probs[:count]).any():
        raise InputError("the guide's logits must be finite, or -inf for some actions of a board")
    return Fills(*(part[:count] for part in out))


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
    games: np.ndarray, turns: np.ndarray, masks: np.ndarray, logits: np.ndarray, arrays: Any
) -> int:
    parents, actions, cards, keys, log_probs, is_idle = arrays
    moves = np.empty(REDEAL + 1, np.int64)
    odds = np.empty(REDEAL + 1)
    count = 0
    for index in range(len(games)):
        game = games[index]
        ranks = game.board.ranks
        left = int64(game.moves)
        legal = 0
        highest = -np.inf
        while left:
            moves[legal], left = pop_move(left)
            action = action_for(game, moves[legal])
            if masks[index, action]:
                odds[legal] = _logit(logits, index, action)
                highest = max(highest, odds[legal])
                legal += 1
        total = 0.0
        for choice in range(legal):
            odds[choice] = np.exp(odds[choice] - highest)
            total += odds[choice]
        for choice in range(legal):
            move = moves[choice]
            if move == REDEAL:
                continue
            board = local_copy(game.board)
            forced = 1 << move
            while forced and not forced & (forced - 1):
                make_move(board, pop_move(forced)[0])
                forced = legal_moves(board)
            for row in range(4):
                for column in range(ranks):
                    cell = np.uint64(row * ranks + column)
                    cards[count, cell] = card_at(board, row * ROW + column)
            cards[count, 4 * ranks] = game.redeals_left
            parents[count] = index
            actions[count] = action_for(game, move)
            keys[count] = _key(board, turns[index])
            log_probs[count] = np.log(odds[choice] / total + 1e-9)
            is_idle[count] = is_shuttle(game.board, move) & (board.locked <= game.board.locked)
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
