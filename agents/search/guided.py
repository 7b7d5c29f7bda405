"""A network with a little search: a beam on the public simulator, for many games at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gaps_env import Game, Rules, Simulator
from gaps_env.checks import check_int

from ..interface import BatchedAgent, Turns
from .chance import RedealValues

MAX_WIDTH = 4096
_POLICY_WEIGHT = 0.015  # of a line's log-probability, beside its last board's value
_CHOICES_PER_SEARCH = 8  # a new beam, from further along the line, often finds a better end
_MOST_BOARDS = 16_384  # in the beams of all the games that are planned together
_DECIMALS = 6  # so that rounding, which varies with the size of a batch, breaks no tie
_HASH = np.random.PCG64(0).random_raw(64)


@dataclass
class _Plan:
    actions: dict[bytes, int] = field(default_factory=dict)  # for each board that offers a choice
    worth: float = -np.inf
    age: int = 0  # choices made since the last search


class _Layer(NamedTuple):
    """The lines of one depth, each with its last step."""

    games: np.ndarray
    parents: np.ndarray  # in the layer before
    actions: np.ndarray
    cards: np.ndarray
    log_chances: np.ndarray

    def take(self, chosen: np.ndarray) -> "_Layer":
        return _Layer(*(part[chosen] for part in self))


class BeamAgent(BatchedAgent):
    """Plans each round to a win, or else to the stuck board with the best future.

    `guide` is a network's agent. Its values rank the boards, and its policy tilts the ranking.
    """

    def __init__(self, guide: Any, width: int) -> None:
        self._guide, self._width = guide, check_int("beam", width, 1, MAX_WIDTH)
        self.settings = guide.settings
        self.evaluations = 0
        """Positions that the network has been given so far."""
        self._redeal_values: dict[Rules, RedealValues] = {}
        self.reset()

    def prepare(self, rules: Rules) -> None:
        self._guide.prepare(rules)

    def explain(self, game: Game) -> tuple[dict[int, float], float]:
        return self._guide.explain(game)

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self._guide.reset_batch(seeds)
        self._plans: list[_Plan] = [_Plan() for _ in seeds]

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked()
        actions, choosing = turns.masks.argmax(1), np.flatnonzero(turns.masks.sum(1) > 1).tolist()
        due = [turn for turn in choosing if self._needs_search(turns, turn)]
        together = max(1, _MOST_BOARDS // self._width)
        for start in range(0, len(due), together):
            some = due[start : start + together]
            found = self._plan(turns.rules, turns.cards[some], turns.masks[some])
            for game, plan in zip(turns.games[some], found, strict=True):
                self._plans[game] = max(self._plans[game], plan, key=lambda one: one.worth)
                self._plans[game].age = 0
        for turn in choosing:
            plan = self._plans[turns.games[turn]]
            actions[turn] = plan.actions.pop(turns.cards[turn].tobytes(), -1)
            plan.age += 1
        if (lost := actions < 0).any():  # every line ran into boards that had been seen
            actions[lost] = self._guide.act_batch(
                Turns(turns.rules, *(part[lost] for part in turns[1:]))
            )
        return actions

    def _needs_search(self, turns: Turns, turn: int) -> bool:
        """It also drops a plan that no longer applies."""
        plan = self._plans[turns.games[turn]]
        action = plan.actions.get(turns.cards[turn].tobytes())
        if action is None or not turns.masks[turn, action]:
            self._plans[turns.games[turn]] = _Plan()
            return True
        return plan.age >= _CHOICES_PER_SEARCH and plan.worth < np.inf

    def _plan(self, rules: Rules, roots: np.ndarray, masks: np.ndarray) -> list[_Plan]:
        sim, games = Simulator(rules), np.arange(len(roots))
        layer = _Layer(games, games, games, roots, np.zeros(len(roots)))
        layers, chances = [layer], self._ask(roots, rules, masks)[0]
        seen: set[int] = set()
        _are_new(layer, seen)
        best = np.full(len(roots), -np.inf)
        ends: dict[int, tuple[int, int, int]] = {}  # each game's best: depth, parent and action
        while len(layer.games):
            children = sim.expand(layer.cards)
            parents, actions = children.parents, children.actions
            log_chances = layer.log_chances[parents] + np.log(chances[parents, actions] + 1e-9)
            cards, locked, is_over, is_stuck = _play_forced_moves(sim, children)
            layer = _Layer(layer.games[parents], parents, actions, cards, log_chances)
            kept = np.argsort(-log_chances.round(_DECIMALS), kind="stable")
            if len(layers) == 1:
                kept = kept[masks[parents[kept], actions[kept]] != 0]
            kept = kept[_are_new(layer.take(kept), seen)]

            worth = self._worth_so_far(locked / rules.num_cards, is_over)
            stuck = kept[is_stuck[kept]]
            worth[stuck] += self._after_redeals(sim, cards[stuck])
            for end in kept[(is_over | is_stuck)[kept]]:
                game = layer.games[end]
                if worth[end] > best[game]:
                    best[game], ends[game] = (
                        worth[end],
                        (len(layers) - 1, parents[end], actions[end]),
                    )

            kept = kept[~(is_over | is_stuck)[kept] & (best[layer.games[kept]] < np.inf)]
            chances, values = self._ask(cards[kept], rules)
            scores = worth[kept] + values + _POLICY_WEIGHT * log_chances[kept]
            chosen = _best_of_each(layer.games[kept], scores.round(_DECIMALS), self._width)
            layer, chances = layer.take(kept[chosen]), chances[chosen]
            layers.append(layer)
        return [
            _Plan(_trace_back(layers, *ends[game]), best[game]) if game in ends else _Plan()
            for game in range(len(roots))
        ]

    def _worth_so_far(self, share: np.ndarray, is_over: np.ndarray) -> np.ndarray:
        """What the network's reward has paid for this share of locked cards. A win beats all."""
        keeps_share = {"locked": True, "potential": ~is_over, "sparse": False}[self.settings.reward]
        return np.where(share == 1, np.inf, share * keeps_share)

    def _after_redeals(self, sim: Simulator, cards: np.ndarray) -> np.ndarray:
        known = self._redeal_values.setdefault(sim.rules, RedealValues(sim))
        return known.of(cards, lambda redealt: self._ask(redealt, sim.rules)[1]).round(_DECIMALS)

    def _ask(
        self, cards: np.ndarray, rules: Rules, masks: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        self.evaluations += len(cards)
        return self._guide.policy_and_value(cards, rules, masks)


def _play_forced_moves(sim: Simulator, children: Any) -> tuple[np.ndarray, ...]:
    """Cards, locked cards, whether the game is over, and whether only a redeal is left."""
    cards, locked, is_over = children.cards, children.locked, children.terminated
    is_stuck, going = np.zeros_like(is_over), np.flatnonzero(~is_over)
    while len(going):
        fills = sim.mask(cards[going])[:, : sim.rules.redeal_action]
        counts = fills.sum(1)
        is_stuck[going], going = counts == 0, going[counts == 1]
        out = sim.step(cards[going], fills[counts == 1].argmax(1))
        cards[going], locked[going], is_over[going] = out.cards, out.locked, out.terminated
        going = going[~out.terminated]
    return cards, locked, is_over, is_stuck


def _are_new(layer: _Layer, seen: set[int]) -> np.ndarray:
    """Note each board as seen in its game, and return whether it was new there."""
    keys = layer.cards @ _HASH[: layer.cards.shape[1]] + layer.games.astype(np.uint64) * _HASH[-1]
    is_new = np.zeros(len(keys), np.bool_)
    for index, key in enumerate(keys.tolist()):
        is_new[index] = key not in seen
        seen.add(key)
    return is_new


def _best_of_each(games: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    order = np.lexsort((-scores, games))
    places = np.arange(len(order)) - np.searchsorted(games[order], games[order])
    return order[places < count]


def _trace_back(layers: list[_Layer], depth: int, line: int, action: int) -> dict[bytes, int]:
    plan = {}
    for layer in layers[depth::-1]:
        plan[layer.cards[line].tobytes()] = int(action)
        line, action = layer.parents[line], layer.actions[line]
    return plan
