"""The random generator and the shuffles. Any change here changes the numbered deals.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), whose state is one 64-bit word.
"""

from typing import Any

import numpy as np

from .board import CELLS, GAP, ROW, SUIT, card_at, read_cells
from .compiler.intrinsics import copy_bytes, local_array
from .compiler.jit import Record, inline, int64, routine, uint8

AFTER_RUN, RANDOM, LAST_COLUMN = range(3)  # in the order of `RedealGaps`

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(word: Any) -> Any:
    """A bijection of 64-bit words in which every bit affects every other."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def draw(seed: Any, index: int) -> Any:
    """Word number `index` of the stream that `seed` starts."""
    return mix(seed + np.uint64(index + 1) * _INCREMENT)


@inline
def below(word: Any, bound: int) -> int:
    """Scale a random word to `range(bound)`. For bounds up to 64 the bias is under 2**-50."""
    return int64(((word >> np.uint64(8)) * np.uint64(bound)) >> np.uint64(56))


@routine
def deal_round(board: Record, key: Any, round_number: int, gap_rule: int) -> None:
    """Shuffle every card that is not locked into the cells after the runs.

    The whole deck is shuffled and the locked cards are passed over. So the order depends on the
    key and the round alone, and players with similar runs get similar luck.
    """
    ranks = board.ranks
    seed = draw(mix(key), round_number)
    deck = local_array(CELLS, np.int8)
    for suit in range(4):
        for rank in range(ranks):
            position = suit * ranks + rank
            other = uint8(below(draw(seed, position), position + 1))
            deck[uint8(position)] = deck[other]
            deck[other] = GAP if rank == 0 else suit * SUIT + rank - 1

    staying, loose = int64(gap_rule != RANDOM) << GAP, 0  # a set of cards
    for row in range(4):
        staying |= ((1 << board.runs[row]) - 1) << (card_at(board, row * ROW) & 63)
    for position in range(np.uint64(4 * ranks)):
        card = deck[position]
        deck[uint8(loose)] = card
        loose += ~staying >> card & 1

    dealt = 0
    for row in range(4):
        first, stop = row * ROW + board.runs[row], row * ROW + ranks
        if gap_rule == AFTER_RUN:
            board.cells[first] = GAP
            first += 1
        elif gap_rule == LAST_COLUMN:
            stop -= 1
            board.cells[stop] = GAP
        copy_bytes(board.cells, first, deck, dealt, stop - first)
        dealt += stop - first
    read_cells(board)
