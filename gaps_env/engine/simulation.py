"""Steps from one `cards` observation to the next, with no game kept in between."""

from typing import NamedTuple

import numpy as np

from .board import pop_move
from .compiler.intrinsics import borrow, local_copy
from .compiler.jit import Record, inline, kernel, routine
from .observations import read_cards, write_cards
from .rewards import reward_for
from .rounds import ILLEGAL, LOST, PLAYING, REDEAL, WON, action_for, move_for, play_move, settle
from .shuffle import mix

DONE = -1  # otherwise a kernel returns the index of the state that it refuses
# Keys are the simulator's own: no deal's, as their top bit is set, and no seeded `Game`'s.
_OWN_KEYS, _TOP_BIT = np.uint64(0x005E_ED0F_7E57_C0DE), np.uint64(2**63)


class Steps(NamedTuple):
    """What follows from an action in each of some states."""

    cards: np.ndarray
    """`uint8 (n, 4 * ranks + 1)`"""
    rewards: np.ndarray
    """`float64 (n,)`"""
    terminated: np.ndarray
    """`bool (n,)`"""
    won: np.ndarray
    """`bool (n,)`"""
    locked: np.ndarray
    """`int64 (n,)`: the cards that are now locked."""


@routine
def _read(game: Record, cards: np.ndarray) -> bool:
    """Set up a game, but leave open whether it is hopeless, which is slow and seldom matters."""
    if not read_cards(game, cards, game.redeals):
        return False
    ends_early, game.end_when_hopeless = game.end_when_hopeless, False
    settle(game)
    game.end_when_hopeless = ends_early
    return True


@routine
def _is_over(game: Record, cards: np.ndarray) -> bool:
    """Whether the game at `cards` is over. If so, `game` is set to it."""
    before = local_copy(game)
    read_cards(before, cards, game.redeals)
    settle(before)
    if before.status != PLAYING:
        game.board, game.status, game.redeals_left = (
            before.board,
            before.status,
            before.redeals_left,
        )
    return before.status != PLAYING


@inline
def _report(game: Record, reward: float, out: Steps, index: int) -> None:
    write_cards(game, out.cards[index])
    out.rewards[index], out.locked[index] = reward, game.board.locked
    out.terminated[index], out.won[index] = game.status != PLAYING, game.status == WON


@kernel
def step_states(
    blank: np.ndarray,
    cards: np.ndarray,
    actions: np.ndarray,
    seeds: np.ndarray,
    reward: int,
    gamma: float,
    arrays: tuple[np.ndarray, ...],
) -> int:
    """`seeds` is empty if there are none, and a redeal is then refused."""
    game, cards, out = local_copy(blank[0]), borrow(cards), Steps(*borrow(arrays))
    for index in range(len(cards)):
        if not _read(game, cards[index]):
            return index
        locked_before, move = game.board.locked, move_for(game, actions[index])
        if move == REDEAL:
            if not len(seeds):
                return index
            game.key = mix(seeds[index] ^ _OWN_KEYS) | _TOP_BIT
        if move != ILLEGAL:
            play_move(game, move)
        # Every move from a hopeless board leads to another, so most steps need no second look.
        was_over = (move == ILLEGAL or game.status == LOST) and _is_over(game, cards[index])
        _report(
            game, 0.0 if was_over else reward_for(game, locked_before, reward, gamma), out, index
        )
    return DONE


@kernel
def expand_states(
    games: np.ndarray,
    reward: int,
    gamma: float,
    parents: np.ndarray,
    actions: np.ndarray,
    arrays: tuple[np.ndarray, ...],
) -> None:
    """Play every legal fill of games whose gaps are in reading order, and so by rising action."""
    out, count = Steps(*borrow(arrays)), 0
    for index in range(len(games)):
        moves = games[index].moves & ~(1 << REDEAL)
        while moves:
            move, moves = pop_move(moves)
            child = local_copy(games[index])
            parents[count], actions[count] = index, action_for(child, move)
            play_move(child, move)
            _report(child, reward_for(child, games[index].board.locked, reward, gamma), out, count)
            count += 1
