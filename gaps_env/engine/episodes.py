"""Games as episodes: streams of deals, steps, rewards and resets, one at a time or in a batch."""

from typing import Any, NamedTuple

import numpy as np

from .board import ROW, pop_move, read_cells
from .compiler.intrinsics import borrow, copy_bytes, fetch_add, local_copy, view
from .compiler.jit import Record, atomic_kernel, inline, int64, kernel, routine, uint32
from .observations import write_cards, write_mask, write_planes
from .rewards import reward_for
from .rounds import (
    ILLEGAL,
    PLAYING,
    WON,
    action_for,
    deal,
    move_for,
    play_move,
    settle,
    watch_for_loops,
)
from .shuffle import draw, mix

NEXT_DEAL = -2  # asks for the next game of the stream
GIVEN_BOARD = -1
LOOK = -1  # in place of an action
# Games that a thread takes at a time. Short stretches come last, so that threads end together.
_SHORTEST_STRETCH, _LONGEST_STRETCH = 128, 1024
_FIRST_TRAINING_DEAL = np.uint64(2**32)
_TRAINING_DEALS = np.uint64(2**63 - 2**32)

SETTINGS = np.dtype(
    [
        ("gamma", np.float64),
        ("illegal_penalty", np.float64),
        ("step_limit", np.int64),
        # An ordered set is `listed` if that is not empty, else this range. No set: 0 deals.
        ("deal_count", np.int64),
        ("first_deal", np.int64),
        ("deal_step", np.int64),
        ("reward", np.int8),
        ("as_planes", np.bool_),
        ("autoreset", np.bool_),  # whether the step after an ending starts the next game
        ("skip_forced", np.bool_),  # whether a step goes on through moves that leave no choice
        ("count_forced", np.bool_),  # whether those count towards the step limit
        ("shuffle_deals", np.bool_),
    ],
    align=True,
)

EPISODE = np.dtype(
    [
        ("seed", np.uint64),
        ("draws", np.int64),  # words taken from the seed's stream
        ("cursor", np.int64),  # the next entry of an ordered set
        ("deal", np.int64),
        ("steps", np.int64),
        ("ended", np.bool_),
    ],
    align=True,
)


class Sources(NamedTuple):
    """Where games come from, beside the settings. Either may be empty."""

    listed: np.ndarray  # int64: deals
    starts: np.ndarray  # uint8: `cards` observations


class Outputs(NamedTuple):
    """What a batch reports, with one entry for each game."""

    observations: np.ndarray  # uint8 (games, flat observation)
    masks: np.ndarray  # int8 (games, actions)
    rewards: np.ndarray  # float64
    terminated: np.ndarray  # bool
    truncated: np.ndarray  # bool
    illegal: np.ndarray  # bool
    won: np.ndarray  # bool
    locked: np.ndarray  # int64
    redeals_left: np.ndarray  # int64
    deals: np.ndarray  # int64


@inline
def _next_word(episode: Record) -> Any:
    episode.draws += 1
    return draw(mix(episode.seed), episode.draws - 1)


@routine
def _next_deal(episode: Record, settings: Record, listed: np.ndarray, envs: int) -> int:
    if settings.deal_count == 0:
        return int64(_FIRST_TRAINING_DEAL + _next_word(episode) % _TRAINING_DEALS)
    if settings.shuffle_deals:
        entry = int64(_next_word(episode) % np.uint64(settings.deal_count))
    else:
        entry = episode.cursor % settings.deal_count
        episode.cursor = entry + envs
    return listed[entry] if len(listed) else settings.first_deal + entry * settings.deal_step


@routine
def _begin_given(game: Record, episode: Record, position: np.ndarray) -> None:
    """The position is checked already, and `lay_out` would add a fifth to a cold start."""
    episode.deal, episode.steps, episode.ended = GIVEN_BOARD, 0, False
    game.key = _next_word(episode) | np.uint64(2**63)
    game.redeals_left = position[-1]
    game.last_source = game.last_target = game.shuttles = 0
    ranks = game.board.ranks
    for row in range(4):
        copy_bytes(game.board.cells, row * ROW, position, row * ranks, ranks)
    read_cells(game.board)
    settle(game)


@inline
def _begin_deal(game: Record, episode: Record, number: int) -> None:
    episode.deal, episode.steps, episode.ended = number, 0, False
    deal(game, np.uint64(number))


@inline
def _begin(game: Record, episode: Record, number: int, positions: np.ndarray, row: int) -> None:
    """Start a numbered deal, or for GIVEN_BOARD the observation `positions[row]`."""
    if number == GIVEN_BOARD:
        _begin_given(game, episode, positions[row])
    else:
        _begin_deal(game, episode, number)


@inline
def _draw_next(episode: Record, settings: Record, sources: Sources, envs: int) -> tuple[int, int]:
    """The stream's next deal, or else GIVEN_BOARD and a row of `starts`."""
    if len(sources.starts):
        return GIVEN_BOARD, int64(_next_word(episode) % np.uint64(len(sources.starts)))
    return _next_deal(episode, settings, sources.listed, envs), 0


@inline
def _step(
    game: Record, episode: Record, settings: Record, trails: np.ndarray, index: int, action: int
) -> tuple[float, bool]:
    """Play one action. Return its reward, and whether it was illegal."""
    locked_before, illegal = game.board.locked, False
    episode.steps += 1
    if game.status == PLAYING:
        move = move_for(game, action)
        illegal = move == ILLEGAL
        while move != ILLEGAL:
            watch_for_loops(game, trails, index, move)
            play_move(game, move)
            move = _move_to_skip(game, episode, settings)
    elif episode.steps > 1:  # only a game that was over at its deal has an ending left to pay
        return 0.0, False
    reward = reward_for(game, locked_before, settings.reward, settings.gamma)
    return reward - settings.illegal_penalty * illegal, illegal


@inline
def _move_to_skip(game: Record, episode: Record, settings: Record) -> int:
    """The only legal move, if the step goes on through it. Otherwise ILLEGAL."""
    if not settings.skip_forced:
        return ILLEGAL
    move, other_moves = pop_move(int64(game.moves))
    has_time = not settings.count_forced or episode.steps < settings.step_limit
    if other_moves or not game.moves or not has_time:
        return ILLEGAL
    episode.steps += settings.count_forced
    return move


@kernel
def list_moves(
    games: np.ndarray,
    trails: np.ndarray,
    episodes: np.ndarray,
    all_settings: np.ndarray,
    actions: np.ndarray,
    arrays: tuple[np.ndarray, ...],
) -> int:
    """Describe each move that the next step would play and pay, and return their number.

    It changes only `trails`. If the arrays have fewer rows than that, their last is overwritten.
    """
    owners, cards, played, next_cards, terminated, won, rewards = borrow(arrays)
    settings, count = all_settings[0], 0
    for index in range(len(games)):
        game, episode = local_copy(games[index]), local_copy(episodes[index])
        if (episode.ended and settings.autoreset) or (game.status != PLAYING and episode.steps):
            continue
        episode.steps += 1
        action = int64(actions[index])
        move = move_for(game, action)
        while True:
            row, locked_before = min(count, len(owners) - 1), game.board.locked
            count += 1
            write_cards(game, cards[row])
            if move != ILLEGAL:
                watch_for_loops(game, trails, index, move)
                play_move(game, move)
                move = _move_to_skip(game, episode, settings)
            write_cards(game, next_cards[row])
            owners[row], played[row] = index, action
            terminated[row], won[row] = game.status != PLAYING, game.status == WON
            rewards[row] = reward_for(game, locked_before, settings.reward, settings.gamma)
            if move == ILLEGAL:
                break
            action = action_for(game, move)
    return count


@atomic_kernel
def step_one(
    games: np.ndarray,
    trails: np.ndarray,
    episodes: np.ndarray,
    all_settings: np.ndarray,
    listed: np.ndarray,
    action: int,
    observation: np.ndarray,
    mask: np.ndarray,
) -> tuple[float, bool, bool, bool, bool, int, int]:
    """Step one env. Return reward, played, terminated, illegal, won, locked and redeals left.

    The action may be LOOK or NEXT_DEAL, so that a cold start has only this kernel to compile.
    """
    game, episode, settings = games[0], episodes[0], all_settings[0]
    reward, illegal, was_playing = 0.0, False, game.status == PLAYING
    if action == NEXT_DEAL:
        _begin_deal(game, episode, _next_deal(episode, settings, borrow(listed), 1))
    elif action != LOOK:
        reward, illegal = _step(game, episode, settings, borrow(trails), 0, action)
    if observation.ndim == 3:  # decided while compiling
        write_planes(game, view(observation, np.uint8))
    else:
        write_cards(game, borrow(observation))
    write_mask(game, borrow(mask))
    played, over, won = was_playing and not illegal, game.status != PLAYING, game.status == WON
    return reward, played, over, illegal, won, game.board.locked, game.redeals_left


@inline
def _report(game: Record, episode: Record, settings: Record, out: Outputs, index: int) -> None:
    if settings.as_planes:
        write_planes(game, out.observations[index])
    else:
        write_cards(game, out.observations[index])
    write_mask(game, out.masks[index])
    out.won[index] = game.status == WON
    out.locked[index] = game.board.locked
    out.redeals_left[index] = game.redeals_left
    out.deals[index] = episode.deal


@inline
def take_stretch(taken: np.ndarray, count: int, spare: int) -> tuple[int, int]:
    """The next games for this thread: none once only `spare` of the `count` are left."""
    left = count - fetch_add(taken, 0)
    if left <= spare:
        return 0, 0
    length = min(max(left // 8, _SHORTEST_STRETCH), _LONGEST_STRETCH)
    start = fetch_add(taken, length)
    return start, min(start + length, count)


@kernel
def step_many(
    games: np.ndarray,
    trails: np.ndarray,
    episodes: np.ndarray,
    all_settings: np.ndarray,
    plain_sources: tuple[np.ndarray, ...],
    actions: np.ndarray,
    arrays: tuple[np.ndarray, ...],
    taken: np.ndarray,
    spare: int,
) -> None:
    """Step stretches of games until only `spare` are left. Threads share the counter `taken`.

    The `Sources` and the `Outputs` come as plain tuples, which are faster to pass.
    """
    settings, out, trails = all_settings[0], Outputs(*borrow(arrays)), borrow(trails)
    sources = Sources(*borrow(plain_sources))
    while True:
        start, stop = take_stretch(taken, len(games), spare)
        if start >= stop:
            break
        stretch = range(np.uint64(start), np.uint64(stop))
        for index in stretch:
            game, episode = games[index], episodes[index]
            reward, illegal, terminated, truncated = 0.0, False, False, False
            if episode.ended and settings.autoreset:
                number, row = _draw_next(episode, settings, sources, len(games))
                _begin(game, episode, number, sources.starts, row)
            else:
                reward, illegal = _step(
                    game, episode, settings, trails, int64(index), int64(actions[index])
                )
                terminated, truncated = game.status != PLAYING, episode.steps >= settings.step_limit
                episode.ended = terminated or truncated
            out.rewards[index], out.illegal[index] = reward, illegal
            out.terminated[index], out.truncated[index] = terminated, truncated
        # A second pass, because wide reads of a board stall right after narrow writes to it.
        for index in stretch:
            _report(games[index], episodes[index], settings, out, index)


@atomic_kernel
def reset_many(
    games: np.ndarray,
    episodes: np.ndarray,
    all_settings: np.ndarray,
    plain_sources: tuple[np.ndarray, ...],
    chosen: np.ndarray,
    deals: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Start `deals[i]` in game `chosen[i]`, or for GIVEN_BOARD the observation `positions[i]`."""
    sources = Sources(*plain_sources)
    for index in range(len(chosen)):
        game, episode = games[chosen[index]], episodes[chosen[index]]
        number, boards, row = deals[index], positions, index
        if number == NEXT_DEAL:
            number, row = _draw_next(episode, all_settings[0], sources, len(games))
            boards = sources.starts
        _begin(game, episode, number, boards, row)


@atomic_kernel
def report_many(
    games: np.ndarray, episodes: np.ndarray, settings: np.ndarray, chosen: np.ndarray, out: Outputs
) -> None:
    """Describe the chosen games, leaving alone what `out` says of the last step."""
    out = borrow(out)
    for position in range(len(chosen)):
        index = uint32(chosen[position])
        _report(games[index], episodes[index], settings[0], out, index)


@kernel
def copy_actions(given: np.ndarray, actions: np.ndarray, num_actions: int) -> bool:
    """Copy `given` into the bytes `actions`. Return whether all of them are in the space."""
    outside = 0
    for index in range(np.uint64(len(given))):
        action = given[index]
        outside |= action | (num_actions - 1 - action)  # negative beyond either end
        actions[index] = action
    return outside >= 0


@kernel
def first_illegal(
    games: np.ndarray, episodes: np.ndarray, settings: np.ndarray, actions: np.ndarray
) -> int:
    """The first game whose action `step_many` would find illegal, or -1."""
    for index in range(len(games)):
        restarts = episodes[index].ended and settings[0].autoreset
        playing = games[index].status == PLAYING and not restarts
        if playing and move_for(games[index], int64(actions[index])) == ILLEGAL:
            return index
    return -1
