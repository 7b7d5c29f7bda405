"""The beam that every guide shares. It plans one round of many games at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gaps_env import counting
from gaps_env.compiled import REDEAL, SHUTTLE_LIMIT, games_from_cards, masks_of

from ...core.interface import Turns
from .beam_steps import Fills, SeenBoards, ends_of, fills_of, places

_POLICY_WEIGHT = 0.005  # of a line's log-probability, beside its last board's value
_LIKENESS_COST = 0.1  # for each better board with the same future
_DECIMALS = 6  # so that rounding, which varies with the size of a batch, breaks no tie

Plan = dict[bytes, int]  # the action for each board that offers a choice
# A checked guide, which is also told whose boards these are.
Ask = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray | None, np.ndarray]]


class _Layer(NamedTuple):
    """The lines of one depth, each with its last step."""

    turns: np.ndarray  # the one that it started from
    parents: np.ndarray  # in the layer before
    actions: np.ndarray
    cards: np.ndarray
    log_probs: np.ndarray
    shuttles: np.ndarray  # that locked nothing more

    def take(self, chosen: np.ndarray) -> "_Layer":
        return _Layer(*(part.take(chosen, 0) for part in self))

    def extended(self, fills: Fills) -> "_Layer":
        """A line for each fill."""
        parents = fills.parents
        log_probs = self.log_probs[parents] + fills.log_probs
        shuttles = self.shuttles[parents] + fills.is_idle
        return _Layer(self.turns[parents], parents, fills.actions, fills.cards, log_probs, shuttles)


class Depth(NamedTuple):
    """What the beam saw in one step: every fill of its boards, and the boards that were new."""

    fills: Fills  # their parents are among the boards that the step before kept
    new: np.ndarray  # the first fill to each new board. The next five tell of those boards.
    turns: np.ndarray
    cards: np.ndarray
    worth: np.ndarray  # NaN where the guide was not asked
    shares: np.ndarray  # of the cards that are locked
    moves: np.ndarray  # the engine's set of legal ones
    kept: np.ndarray  # the new boards that stay in the beam


def plan_rounds(
    turns: Turns,
    ask: Ask,
    width: int,
    reward: str,
    tree: list[Depth] | None = None,
    most_shuttles: int = SHUTTLE_LIMIT,
) -> list[Plan]:
    """For each turn, the way to a win, or else to the end of the round that is worth most.

    A `tree` gets all that the search saw.
    """
    rules = turns.rules
    roots = np.arange(len(turns.games))
    layer = _Layer(roots, roots, roots, turns.cards, np.zeros(len(roots)), np.zeros_like(roots))
    layers = [layer]
    games = games_from_cards(turns.cards, rules)
    masks = turns.masks
    logits, _ = ask(turns.games, turns.cards, masks)
    seen = SeenBoards(games)
    best = np.full(len(roots), -np.inf)
    ends = np.full((len(roots), 3), -1)  # the depth, parent and action of each turn's best
    while len(games):
        fills = fills_of(games, layer.turns, masks, logits)
        counting.boards.total += len(fills.actions)
        layer = layer.extended(fills)
        likeliest_first = np.argsort(-layer.log_probs.round(_DECIMALS), kind="stable")
        new = likeliest_first[seen.add(fills.keys[likeliest_first])]
        layer = layer.take(new)

        games = games_from_cards(layer.cards, rules)
        masks = masks_of(games, rules)
        shares = games["board"]["locked"] / rules.num_cards
        is_over = games["moves"] == 0
        is_end = games["moves"] & ~(1 << REDEAL) == 0
        is_paid = {"locked": True, "potential": ~is_over, "sparse": False}[reward]
        worth = np.where(shares == 1, np.inf, shares * is_paid)  # a win beats all
        has_won = np.bincount(layer.turns[shares == 1], minlength=len(roots)) > 0
        asked = np.flatnonzero(~is_over & ~has_won[layer.turns])
        logits, values = ask(turns.games[layer.turns[asked]], layer.cards[asked], masks[asked])
        worth[asked] += values.round(_DECIMALS)

        better = np.flatnonzero(is_end & (worth > best[layer.turns]))
        better = better[places(layer.turns[better], worth[better]) == 0]
        improved = layer.turns[better]
        best[improved] = worth[better]
        ends[improved, 0] = len(layers) - 1
        ends[improved, 1] = layer.parents[better]
        ends[improved, 2] = layer.actions[better]

        # Good values see no harm in a shuttle, so only a limit ends such a line.
        may_go_on = ~is_end & (layer.shuttles <= most_shuttles)
        rows = np.flatnonzero(may_go_on[asked])
        scores = (worth + _POLICY_WEIGHT * layer.log_probs).round(_DECIMALS)
        rows = rows[_most_promising(games, layer.turns, scores, asked[rows], width)]
        kept = asked[rows]
        if tree is not None:
            judged = np.full(len(new), np.nan)
            judged[asked] = worth[asked]
            moves = games["moves"].copy()
            tree.append(Depth(fills, new, layer.turns, layer.cards, judged, shares, moves, kept))
        layer = layer.take(kept)
        layers.append(layer)
        games = games.take(kept)
        masks = masks[kept]
        logits = None if logits is None else logits[rows]
    return _trace_back(layers, *ends.T)


def _most_promising(
    games: np.ndarray, turns: np.ndarray, scores: np.ndarray, going: np.ndarray, width: int
) -> np.ndarray:
    """Whether each of the lines `going` stays in the beam.

    Boards that a fixed order of play leads to the same end are mostly one plan at different
    stages, and would crowd out the others.
    """
    likeness = places(ends_of(games, turns, going), scores[going])
    return places(turns[going], scores[going] - _LIKENESS_COST * likeness) < width


def _trace_back(
    layers: list[_Layer], depths: np.ndarray, lines: np.ndarray, actions: np.ndarray
) -> list[Plan]:
    plans: list[Plan] = [{} for _ in depths]
    for depth, layer in reversed(list(enumerate(layers))):
        turns = np.flatnonzero(depths >= depth)
        own = layer.take(lines[turns])
        for turn, board, action in zip(
            turns.tolist(), own.cards, actions[turns].tolist(), strict=True
        ):
            plans[turn][board.tobytes()] = action
        lines[turns], actions[turns] = own.parents, own.actions
    return plans
