"""The compiled beam as a teacher: a board of its best line ranks above those that strayed."""

from dataclasses import replace

import numpy as np

from gaps_env import Game, Rules
from gaps_env.compiled import REDEAL, games_from_cards, masks_of

from ...planning.by_round import with_fixed_twos
from ...planning.guided.beam_steps import fills_of
from ...planning.search.beam import WIN_ONLY, Beam, Goal
from ...planning.search.redeals import redeal_goal
from ...planning.search.tables import shipped_tables, weights_for
from ...planning.search.value import NO_WEIGHTS
from .lessons import Lessons, joined

_RIVALS = 7
_CHECKING_WIDTH = 4  # Many rivals can still win, and learning that they are worse does harm.
_STEERING = 1.0
_SHARE_IF_REDEALT = 0.25  # such a round teaches only where to get stuck, and more costs wins
_NOT_PLAYED = -30  # the logit of another legal move


def search_teacher(
    width: int, most: int, starts: np.ndarray, rules: Rules, rng: np.random.Generator
) -> tuple[Lessons, np.ndarray]:
    parts, ends, for_redeal = [], [], redeal_goal(shipped_tables().chances, _STEERING)
    for start in starts:
        game = Game.from_cards(start, rules, stop_loops=False)
        beam = _search(with_fixed_twos(game), width, WIN_ONLY)
        count = most if beam.won else 0
        if game.redeals_left and not beam.won:
            beam = _search(game, width, for_redeal)
            count = most if beam.won else round(most * _SHARE_IF_REDEALT)
        lessons = _follow(game, beam.best_line(), rng)
        lessons = lessons.take(rng.permutation(len(lessons.boards))[:count])
        if beam.won:
            _pad_winners(lessons.boards, rules)
        parts.append(lessons)
        ends.append(game.cards)
    lessons = joined(parts)
    _pad_ends(lessons.boards, rules)
    return lessons, np.array(ends)


def _search(game: Game, width: int, goal: Goal) -> Beam:
    root = game.engine_board()
    return Beam(root, width, weights_for(root), goal).run()


def _follow(game: Game, line: list[int], rng: np.random.Generator) -> Lessons:
    """A lesson for each decision of the line but the first."""
    boards = np.empty((len(line), 1 + _RIVALS, len(game.cards)), np.uint8)
    moves, decisions = np.empty((len(line), game.rules.num_actions)), []
    for depth, action in enumerate(line):
        if game.over:  # it is hopeless
            break
        if len(game.legal_actions()) > 1:
            boards[depth] = game.cards
            moves[depth] = np.where(game.mask, _NOT_PLAYED, -np.inf)
            moves[depth, action] = 0
            decisions.append(depth)
        game.play(action)
    boards, moves = boards[decisions], moves[decisions]
    # Rival n left the line n decisions earlier, and went on at random. The beam's own boards
    # would not do, since one of its steps may be any number of moves.
    strays = boards[:, 0]
    for rival in range(1, min(1 + _RIVALS, len(boards))):
        strays = boards[rival:, rival] = _random_children(strays[:-1], game.rules, rng)
    return Lessons(boards[1:], np.full(boards[1:].shape[:2], np.nan), moves[1:])


def _random_children(cards: np.ndarray, rules: Rules, rng: np.random.Generator) -> np.ndarray:
    """Each board after one fill and any forced ones. A board with no fill stays as it is."""
    games = games_from_cards(cards, rules)
    fills = fills_of(games, np.arange(len(games)), masks_of(games, rules), None)
    order = rng.permutation(len(fills.parents))
    picks = order[np.unique(fills.parents[order], return_index=True)[1]]
    children = cards.copy()
    children[fills.parents[picks]] = fills.cards[picks]
    return children


def _pad_winners(boards: np.ndarray, rules: Rules) -> None:
    """A rival from which a narrow beam wins is no worse than the line's own board."""
    roots = games_from_cards(boards.reshape(-1, boards.shape[2]), replace(rules, twos_move=False))
    roots = np.ascontiguousarray(roots["board"]).reshape(*boards.shape[:2], 1)
    for lesson, rival in np.argwhere((boards != boards[:, :1]).any(2)):
        if Beam(roots[lesson, rival], _CHECKING_WIDTH, NO_WEIGHTS).run().won:
            boards[lesson, rival] = boards[lesson, 0]


def _pad_ends(boards: np.ndarray, rules: Rules) -> None:
    """A beam ranks only the boards that can still move."""
    moves = games_from_cards(boards.reshape(-1, boards.shape[2]), rules)["moves"]
    lessons, ends = np.nonzero(moves.reshape(boards.shape[:2]) & ~(1 << REDEAL) == 0)
    boards[lessons, ends] = boards[lessons, 0]
