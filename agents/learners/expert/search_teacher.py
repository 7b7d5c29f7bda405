"""The compiled beam as a teacher: a board of its best line ranks above others of that depth."""

from bisect import bisect_left

import numpy as np

from gaps_env import Game, Rules
from gaps_env.compiled import REDEAL, ROW, games_from_cards, masks_of

from ...planning.by_round import with_fixed_twos
from ...planning.floating import real_line
from ...planning.guided.beam_steps import fills_of
from ...planning.search.beam import MAX_DEPTH, WIN_ONLY, Beam, Goal, Path
from ...planning.search.redeals import redeal_goal
from ...planning.search.tables import shipped_tables, weights_for
from .lessons import Lessons, joined

_RIVALS = 7
_STEERING = 1.0
_SHARE_IF_REDEALT = 0.25  # such a round teaches only where to get stuck, and more costs wins
_NOT_PLAYED = -30  # the logit of another legal move


def search_teacher(
    width: int, most: int, starts: np.ndarray, rules: Rules, rng: np.random.Generator
) -> tuple[Lessons, np.ndarray]:
    parts, ends, for_redeal = [], [], redeal_goal(shipped_tables().chances, _STEERING)
    for start in starts:
        game = Game.from_cards(start, rules, stop_loops=False)
        beam, rivals = _search(with_fixed_twos(game), width, WIN_ONLY, rng)
        count = most if beam.won else 0
        if game.redeals_left and not beam.won:
            beam, rivals = _search(game, width, for_redeal, rng)
            count = most if beam.won else round(most * _SHARE_IF_REDEALT)
        lessons = _follow(game, beam.best_path(), rivals)
        parts.append(lessons.take(rng.permutation(len(lessons.boards))[:count]))
        ends.append(game.cards)
    lessons = joined(parts)
    _pad_ends(lessons.boards, rules)
    return lessons, np.array(ends)


def _follow(game: Game, path: Path, rivals: np.ndarray) -> Lessons:
    line = real_line(path.positions)
    boards = np.empty((len(line), 1 + _RIVALS, rivals.shape[2]), np.uint8)
    moves, decisions = np.empty((len(line), game.rules.num_actions)), []
    for depth, action in enumerate(line):
        if game.over:  # it is hopeless
            break
        if depth and len(game.legal_actions()) > 1:
            boards[depth, 0] = game.cards
            boards[depth, 1:] = rivals[bisect_left(path.lengths, depth)]
            moves[depth] = np.where(game.mask, _NOT_PLAYED, -np.inf)
            moves[depth, action] = 0
            decisions.append(depth)
        game.play(action)
    return Lessons(boards, np.full(boards.shape[:2], np.nan), moves).take(np.array(decisions, int))


def _search(
    game: Game, width: int, goal: Goal, rng: np.random.Generator
) -> tuple[Beam, np.ndarray]:
    """A finished beam, and the `cards` of some rivals for each of its steps of depth."""
    root, rules = game.engine_board(), game.rules
    beam = Beam(root, width, weights_for(root), goal)
    kept, draws = [root.repeat(_RIVALS)["cells"]], rng.integers(2**31, size=(MAX_DEPTH, _RIVALS))
    while beam.advance():
        nodes = beam.nodes_at(draws[beam.depth] % beam.size)
        kept.append(nodes["position"]["board"]["cells"])
    cells = np.concatenate(kept).reshape(-1, 4, ROW)[:, :, : rules.ranks]
    cards = np.tile(game.cards, (len(cells), 1))
    cards[:, :-1] = cells.reshape(len(cells), -1)
    # A beam holds only the boards that it liked, but a guide must also judge what it drops.
    return beam, _random_children(cards, rules, rng).reshape(len(kept), _RIVALS, -1)


def _random_children(cards: np.ndarray, rules: Rules, rng: np.random.Generator) -> np.ndarray:
    """Each board after one fill and any forced ones. A board with no fill stays as it is."""
    games = games_from_cards(cards, rules)
    fills = fills_of(games, np.arange(len(games)), masks_of(games, rules), None)
    order = rng.permutation(len(fills.parents))
    picks = order[np.unique(fills.parents[order], return_index=True)[1]]
    children = cards.copy()
    children[fills.parents[picks]] = fills.cards[picks]
    return children


def _pad_ends(boards: np.ndarray, rules: Rules) -> None:
    """A beam ranks only the boards that can still move."""
    moves = games_from_cards(boards.reshape(-1, boards.shape[2]), rules)["moves"]
    lessons, ends = np.nonzero(moves.reshape(boards.shape[:2]) & ~(1 << REDEAL) == 0)
    boards[lessons, ends] = boards[lessons, 0]
