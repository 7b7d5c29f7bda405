"""A guide with a little search: a beam on the public simulator, for many games at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gaps_env import Rules, Simulator
from gaps_env.checks import check_int

from ..baselines import softmax
from ..interface import BatchedAgent, Guide, Turns, offers_of

MAX_WIDTH = 4096
_POLICY_WEIGHT = 0.005  # of a line's log-probability, beside its last board's value
_LIKENESS_COST = 0.1  # for each better board with the same future
_MOST_BOARDS = 16_384  # in the beams of all the games that are planned together
_DECIMALS = 6  # so that rounding, which varies with the size of a batch, breaks no tie
_HASH = np.random.PCG64(0).random_raw(64)


Plan = dict[bytes, int]  # the action for each board that offers a choice


class _Layer(NamedTuple):
    """The lines of one depth, each with its last step."""

    games: np.ndarray
    parents: np.ndarray  # in the layer before
    actions: np.ndarray
    cards: np.ndarray
    log_chances: np.ndarray

    def fingerprints(self) -> list[int]:
        """Of each game and its board."""
        of_boards = self.cards @ _HASH[: self.cards.shape[1]]
        return (of_boards + self.games.astype(np.uint64) * _HASH[-1]).tolist()

    def take(self, chosen: np.ndarray) -> "_Layer":
        return _Layer(*(part[chosen] for part in self))


class GuidedAgent(BatchedAgent):
    """Plans each round to a win, or else to the stuck board with the best future.

    The guide's values rank the boards, and its logits tilt the ranking. `reward` is what the
    values expect. `fallback` moves where every line has run into boards that were seen before.
    """

    def __init__(
        self, guide_for: Callable[[Rules], Guide], width: int, reward: str, fallback: BatchedAgent
    ) -> None:
        self.prepare, self._width = guide_for, check_int("beam", width, 1, MAX_WIDTH)
        self._reward, self._fallback = reward, fallback
        self.explain, self.settings = offers_of(fallback).explain, offers_of(fallback).settings
        self.evaluations = 0
        """Positions that the guide has been given so far."""
        self.reset()

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self._fallback.reset_batch(seeds)
        self._plans: list[Plan] = [{} for _ in seeds]

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked()
        actions, choosing = turns.masks.argmax(1), np.flatnonzero(turns.masks.sum(1) > 1).tolist()
        due = np.array([turn for turn in choosing if self._planned(turns, turn) < 0], np.int64)
        together = max(1, _MOST_BOARDS // self._width)
        for start in range(0, len(due), together):
            self._plan(_some_of(turns, due[start : start + together]))
        actions[choosing] = [self._planned(turns, turn) for turn in choosing]
        if (lost := actions < 0).any():
            actions[lost] = self._fallback.act_batch(_some_of(turns, lost))
        return actions

    def _planned(self, turns: Turns, turn: int) -> int:
        """The plan's action, or -1."""
        action = self._plans[turns.games[turn]].get(turns.cards[turn].tobytes(), -1)
        return action if action >= 0 and turns.masks[turn, action] else -1

    def _plan(self, turns: Turns) -> None:
        rules, sim, games = turns.rules, Simulator(turns.rules), np.arange(len(turns.games))
        layer = _Layer(games, games, games, turns.cards, np.zeros(len(games)))
        layers, chances = [layer], self._ask(rules, layer.cards, turns.masks)[0]
        best = np.full(len(games), -np.inf)
        seen = set(layer.fingerprints())
        ends: dict[int, tuple[int, int, int]] = {}  # each game's best: depth, parent and action
        while len(layer.games):
            children = sim.expand(layer.cards)
            parents, actions = children.parents, children.actions
            log_chances = layer.log_chances[parents] + np.log(chances[parents, actions] + 1e-9)
            cards, locked, is_over, is_stuck = _play_forced_moves(sim, children)
            layer = _Layer(layer.games[parents], parents, actions, cards, log_chances)
            kept = np.argsort(-log_chances.round(_DECIMALS), kind="stable")
            if len(layers) == 1:
                kept = kept[turns.masks[layer.games[kept], actions[kept]] != 0]
            kept = kept[_are_new(layer.take(kept).fingerprints(), seen)]
            layer, is_over, is_end = layer.take(kept), is_over[kept], (is_over | is_stuck)[kept]

            cards = layer.cards[~is_over]
            chances, values = self._ask(rules, cards, sim.mask(cards))
            shares = locked[kept] / rules.num_cards
            worth = self._worth_so_far(shares, is_over)
            worth[~is_over] += values.round(_DECIMALS)
            for end in np.flatnonzero(is_end):
                if worth[end] > best[game := layer.games[end]]:
                    best[game] = worth[end]
                    ends[game] = (len(layers) - 1, layer.parents[end], layer.actions[end])

            going = np.flatnonzero(~is_end & (best[layer.games] < np.inf))
            going = going[self._most_promising(rules, layer.take(going), worth[going])]
            layer, chances = layer.take(going), chances[np.cumsum(~is_over)[going] - 1]
            layers.append(layer)
        for turn, game in enumerate(turns.games):
            self._plans[game] = _trace_back(layers, *ends[turn]) if turn in ends else {}

    def _most_promising(self, rules: Rules, layer: _Layer, worth: np.ndarray) -> np.ndarray:
        """The lines that go on.

        Boards that a fixed order of play leads to the same end are mostly one plan at different
        stages, and would crowd out the others.
        """
        scores = (worth + _POLICY_WEIGHT * layer.log_chances).round(_DECIMALS)
        ends = layer._replace(cards=_play_out(rules, layer.cards)).fingerprints()
        scores -= _LIKENESS_COST * _places(np.array(ends, np.uint64), scores)
        return np.flatnonzero(_places(layer.games, scores) < self._width)

    def _worth_so_far(self, share: np.ndarray, is_over: np.ndarray) -> np.ndarray:
        """What the network's reward has paid for this share of locked cards. A win beats all."""
        keeps_share = {"locked": True, "potential": ~is_over, "sparse": False}[self._reward]
        return np.where(share == 1, np.inf, share * keeps_share)

    def _ask(self, rules: Rules, cards: np.ndarray, masks: np.ndarray) -> tuple[Any, np.ndarray]:
        self.evaluations += len(cards)
        logits, values = self.prepare(rules)(cards, masks)
        return softmax(np.where(masks, 0 if logits is None else logits, -np.inf)), values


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


def _some_of(turns: Turns, chosen: np.ndarray) -> Turns:
    return Turns(turns.rules, turns.cards[chosen], turns.masks[chosen], turns.games[chosen])


def _are_new(keys: list[int], seen: set[int]) -> np.ndarray:
    """Note each key as seen, and return whether it was new."""
    is_new = np.zeros(len(keys), np.bool_)
    for index, key in enumerate(keys):
        is_new[index] = key not in seen
        seen.add(key)
    return is_new


def _play_out(rules: Rules, cards: np.ndarray) -> np.ndarray:
    """Play the first fill that moves no 2, until there is none."""
    sim, cards = Simulator(replace(rules, end_when_hopeless=False)), cards.copy()
    going = np.arange(len(cards))
    while len(going):
        masks = sim.mask(cards[going])
        masks[:, [*rules.first_column_actions, rules.redeal_action]] = 0
        actions = masks.argmax(1)
        going, actions = going[actions > 0], actions[actions > 0]
        cards[going] = sim.step(cards[going], actions).cards
    return cards


def _places(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many of its own group rank above each entry."""
    order, places = np.lexsort((-scores, groups)), np.empty(len(scores), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places


def _trace_back(layers: list[_Layer], depth: int, line: int, action: int) -> Plan:
    plan = {}
    for layer in layers[depth::-1]:
        plan[layer.cards[line].tobytes()] = int(action)
        line, action = layer.parents[line], layer.actions[line]
    return plan
