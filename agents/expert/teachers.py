"""The searches that a network learns from. Each is shown boards, and never a future shuffle."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gaps_env import Game, Rules
from gaps_env.compiled import ROW, games_from_cards, masks_of

from ..interface import Guide, Turns
from ..planners.beam_steps import children_of
from ..planners.guided_beam import Plan, plan_rounds
from ..search.beam import MAX_DEPTH, WIN_ONLY, Beam
from ..search.redeals import redeal_goal
from ..search.tables import shipped_tables

RIVALS = 7  # boards that one of the best line is ranked against
_STEERING = 1.0


class Round(NamedTuple):
    """A teacher's best line, and other boards that it met."""

    actions: list[int]  # to a win or a stuck board
    rivals: dict[int, np.ndarray]  # `cards` (RIVALS, cells + 1), by the actions before them


Teacher = Callable[[np.ndarray, Rules, np.random.Generator], list[Round]]
"""It takes the `cards` that rounds start from."""


def search_teacher(
    width: int, starts: np.ndarray, rules: Rules, rng: np.random.Generator
) -> list[Round]:
    """The compiled beam, with the learned score of the agent `search`."""
    tables, rounds = shipped_tables(), []
    for_redeal = redeal_goal(tables.chances, _STEERING)
    for start in starts:
        root = Game.from_cards(start, rules).engine_board()
        beam = Beam(root, width, tables.weights, for_redeal if start[-1] else WIN_ONLY)
        kept, draws = [root.repeat(RIVALS)["cells"]], rng.integers(2**31, size=(MAX_DEPTH, RIVALS))
        while beam.advance():
            kept.append(beam.boards_at(draws[beam.depth] % beam.size)["cells"])
        if not beam.won and not start[-1]:  # nothing is learned from it
            rounds.append(Round([], {}))
            continue
        cells = np.concatenate(kept).reshape(-1, 4, ROW)[:, :, : rules.ranks]
        cards = np.tile(start, (len(cells), 1))
        cards[:, :-1] = cells.reshape(len(cells), -1)
        # A beam holds only the boards that it liked, but a guide must also judge what it drops.
        met = _random_children(cards, rules, rng).reshape(len(kept), RIVALS, -1)
        rounds.append(Round(beam.best_line(), dict(enumerate(met, 1))))
    return rounds


def self_teacher(
    guide: Guide,
    reward: str,
    width: int,
    starts: np.ndarray,
    rules: Rules,
    rng: np.random.Generator,
) -> list[Round]:
    """The common beam, guided by the network itself."""
    met: list[dict[int, np.ndarray]] = []  # at each depth, by game

    def ask(games: np.ndarray, cards: np.ndarray, masks: np.ndarray) -> Any:
        order = np.lexsort((rng.random(len(games)), games))
        owners, firsts, counts = np.unique(games[order], return_index=True, return_counts=True)
        picks = order[firsts[:, None] + np.arange(RIVALS) % counts[:, None]]
        met.append(dict(zip(owners.tolist(), cards[picks], strict=True)))
        return guide(cards, masks)

    masks = masks_of(games_from_cards(starts, rules), rules)
    plans = plan_rounds(Turns(rules, starts, masks, np.arange(len(starts))), ask, width, reward)
    return [
        _follow(Game.from_cards(start, rules), plan, [depth.get(game) for depth in met])
        for game, (start, plan) in enumerate(zip(starts, plans, strict=True))
    ]


def _follow(game: Game, plan: Plan, met: list[np.ndarray | None]) -> Round:
    """A plan, like the beam's depth, leaves forced moves out."""
    rivals, depths = {}, iter(met)
    while plan and not game.over and (legal := game.legal_actions()) != [game.rules.redeal_action]:
        action = plan.get(game.cards.tobytes())
        if action is None and len(legal) > 1:
            break
        if action is not None and (boards := next(depths)) is not None:
            rivals[len(game.history)] = boards
        game.play(legal[0] if action is None else action)
    return Round(list(game.history), rivals)


def _random_children(cards: np.ndarray, rules: Rules, rng: np.random.Generator) -> np.ndarray:
    """Each board after one fill and any forced ones. A board with no fill stays as it is."""
    games, children = games_from_cards(cards, rules), cards.copy()
    parents, _, after, *_ = children_of(games, np.arange(len(games)), masks_of(games, rules), None)
    order = rng.permutation(len(parents))
    _, picks = np.unique(parents[order], return_index=True)
    children[parents[order[picks]]] = after[order[picks]]
    return children
