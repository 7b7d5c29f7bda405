"""The network's own beam as a teacher. Each board learns what the search found below it.

With the best of that, it is TreeStrap (Veness and others, 2009). Lost rounds teach as much as won.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaps_env import Rules, Simulator
from gaps_env.compiled import REDEAL

from ...core.interface import Guide, Turns
from ...planning.guided.beam import Depth, plan_rounds
from ...planning.guided.beam_steps import places
from .lessons import Lessons, joined, log_odds_of, outcome_of, stuck_lessons

_BOARDS = 8  # A lesson compares this many boards.
_SHUTTLE_COST = 0.02  # This penalty keeps values from rising round a cycle of moves of 2s.
_MOST_SHUTTLES = 6
_STUCK_LESSONS = 2  # A round gives this many lessons of stuck boards.
_SHUFFLES = 6  # A stuck board's target is the mean over this many redeals.
_MOVE_SHARPNESS = 8.0


class Backup(NamedTuple):
    """How a search passes outcomes up its tree."""

    width: int  # The beam's default width.
    trust: float  # The weight of the value backed up from below, against the board's own.
    # A penalty on the value of a leaf, in the last round and in earlier ones, since the maximum of
    # many estimates is too high. Too little chases wins that are not there, and too much hides the
    # differences between boards.
    doubts: tuple[float, float]
    takes_first_choice: bool = False  # Back up the network's move, and not the best one.


BACKUPS = {
    "self": Backup(8, 0.9, (0.003, 0.05)),
    "greedy": Backup(2, 0.8, (0, 0), takes_first_choice=True),
}


def self_teacher(
    backup: Backup,
    guide: Guide,
    reward: str,
    most: int,
    starts: np.ndarray,
    rules: Rules,
    rng: np.random.Generator,
) -> tuple[Lessons, np.ndarray]:
    def ask(_: np.ndarray, cards: np.ndarray, masks: np.ndarray) -> tuple[None, np.ndarray]:
        return None, guide(cards, masks)[1] if len(cards) else np.zeros(0)

    turns = Turns(rules, starts, Simulator(rules).mask(starts), np.arange(len(starts)))
    tree: list[Depth] = []
    plan_rounds(turns, ask, backup.width, reward, tree, _MOST_SHUTTLES)
    _, *of_boards = zip(*tree, strict=True)
    whole = Depth(tree[0].fills, *map(np.concatenate, of_boards))  # its fills are never read
    outcomes = np.where(whole.moves == 0, outcome_of(whole.shares, reward), _guesses(whole.worth))

    ends = starts.copy()
    stops = np.flatnonzero(whole.moves & ~(1 << REDEAL) == 0)
    best = stops[places(whole.turns[stops], np.nan_to_num(outcomes[stops])) == 0]
    ends[whole.turns[best]] = whole.cards[best]

    boards, depths, by_action, came_to = _back_up(backup, tree, outcomes, rules)
    groups = whole.turns[boards] * len(tree) + depths
    picks = _grouped(groups, np.flatnonzero(~np.isnan(by_action).any(1)), rng)
    picks = picks[places(whole.turns[boards[picks[:, 0]]], rng.random(len(picks))) < most]
    moves = by_action[picks[:, 0]]
    chances = moves.clip(0.01, 0.99)
    logits = np.where(moves == -np.inf, moves, _MOVE_SHARPNESS * np.log(chances / (1 - chances)))
    searched = Lessons(whole.cards[boards[picks]], came_to[picks].clip(0, 1), logits)

    groups = whole.turns * _STUCK_LESSONS + np.arange(len(whole.turns)) % _STUCK_LESSONS
    stuck = whole.cards[_grouped(groups, np.flatnonzero(whole.moves == 1 << REDEAL), rng)]
    redealt = stuck_lessons(stuck, _after_shuffles(guide, reward, stuck, rules, rng), rules)
    return joined([searched, redealt]), ends


def _guesses(worth: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds_of(worth) / 2)) / 2


def _after_shuffles(
    guide: Guide, reward: str, stuck: np.ndarray, rules: Rules, rng: np.random.Generator
) -> np.ndarray:
    """The mean outcome that the guide expects after some shuffles, which no game will meet."""
    simulator = Simulator(rules)
    cards = stuck.reshape(-1, stuck.shape[2]).repeat(_SHUFFLES, 0)
    seeds = rng.integers(2**63, size=len(cards))
    after = simulator.step(cards, np.full(len(cards), rules.redeal_action), seeds)
    shares = after.locked / rules.num_cards
    going = ~after.terminated
    outcomes = outcome_of(shares, reward)
    if going.any():
        values = guide(after.cards[going], simulator.mask(after.cards[going]))[1]
        outcomes[going] = _guesses(values + shares[going] * (reward != "sparse"))
    return outcomes.reshape(*stuck.shape[:2], _SHUFFLES).mean(2)


def _back_up(
    backup: Backup, tree: Sequence[Depth], outcomes: np.ndarray, rules: Rules
) -> tuple[np.ndarray, ...]:
    """The boards that were searched, their depths, the outcomes of their actions, and their own.

    Boards are numbered through the tree, as in `outcomes`. An illegal action has -inf, and NaN
    means that a win ended the search before the guide was asked.
    """
    keys = np.concatenate([depth.fills.keys[depth.new] for depth in tree])
    order = keys.argsort()
    keys = keys[order]
    is_guess = np.concatenate([depth.moves != 0 for depth in tree])
    has_redeal = bool(tree[0].cards[:, -1].any())
    passed_up = outcomes - backup.doubts[has_redeal] * is_guess
    firsts = np.cumsum([0] + [len(depth.new) for depth in tree])
    boards = [first + depth.kept for first, depth in zip(firsts, tree, strict=False)]
    by_action = [np.full((len(own), rules.num_actions), -np.inf, np.float32) for own in boards]
    came_to = np.full(len(outcomes), -np.inf, np.float32)
    for own, found, below in reversed([*zip(boards, by_action, tree[1:], strict=False)]):
        fills = below.fills
        slots = keys.searchsorted(fills.keys).clip(max=len(keys) - 1)
        is_met = keys[slots] == fills.keys  # all but the root, and a way back to that gains nothing
        children = order[slots]
        costs = _SHUTTLE_COST * fills.is_idle
        gains = (passed_up[children] - costs) * is_met
        found[fills.parents, fills.actions] = gains
        found[np.isnan(found) & (found > 0.95).any(1, keepdims=True)] = 0
        came_to[own] = found.max(1)
        if backup.takes_first_choice:
            chosen = places(fills.parents, (outcomes[children] - costs) * is_met) == 0
            np.minimum.at(came_to, own[fills.parents[chosen]], gains[chosen])  # NaN stays
        passed_up[own] = outcomes[own] + backup.trust * np.nan_to_num(came_to[own] - outcomes[own])
    depths = np.arange(len(tree)).repeat([len(own) for own in boards])
    searched = np.concatenate(boards)
    return searched, depths, np.concatenate(by_action), came_to[searched]


def _grouped(groups: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A row of random ones of the `chosen` for each group. A short row repeats its first."""
    chosen = chosen[np.lexsort((rng.random(len(chosen)), groups[chosen]))]
    _, firsts, counts = np.unique(groups[chosen], return_index=True, return_counts=True)
    ahead = np.arange(_BOARDS)
    return chosen[firsts[:, None] + ahead * (ahead < counts[:, None])]
