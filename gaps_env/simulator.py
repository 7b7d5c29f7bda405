"""`Simulator`: the rules as pure functions of batches, for planners."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from .batching.batch import Batch
from .batching.positions import (
    check_cards,
    features_of,
    games_from_cards,
    masks_of,
    planes_of,
)
from .cards import GAP, RANK_NAMES
from .checks import InputError, check_choice, check_index, check_int
from .counting import boards
from .engine import simulation as engine
from .engine.rounds import REDEAL, blank_games
from .engine.simulation import Steps
from .features.slots import slot_actions_of
from .options import EnvOptions, ObservationName
from .rewards import Reward, Step, engine_reward, rewards_of
from .rules import Rules, check_rules

_IN_ORDER = (0, 1, 2, 3)


class Children(NamedTuple):
    """What `Simulator.expand` returns: a row for each legal fill, by parent and then by action."""

    parents: np.ndarray
    """`int64 (children,)`: the index of the state that each child comes from."""
    actions: np.ndarray
    """`int64 (children,)`: the action that leads to it."""
    cards: np.ndarray
    """`uint8 (children, 4 * ranks + 1)`: the state after that action."""
    rewards: np.ndarray
    """`float64 (children,)`: the reward for that action."""
    terminated: np.ndarray
    """`bool (children,)`: whether the game is now won or lost."""
    won: np.ndarray
    """`bool (children,)`: whether it is won."""
    locked: np.ndarray
    """`int64 (children,)`: the number of locked cards."""


class Simulator:
    """The rules as pure functions on batches of states, for planners.

    A state is a row of a `cards` array, `uint8 (n, 4 * ranks + 1)`. It holds no past and no future
    shuffle. No call changes its input or the simulator, so threads may share one.

    Args:
        rules: The rules to play under. By default those of the standard game.
        reward: `"locked"`, `"potential"`, `"sparse"`, or a function of a `Step`, as in the envs.
        gamma: The discount in the reward `"potential"`.

    Examples:
        >>> from gaps_env import Simulator
        >>> simulator = Simulator()
        >>> cards = simulator.deal([17])
        >>> children = simulator.expand(cards)
        >>> len(children.actions) == int(simulator.mask(cards).sum())
        True
    """

    def __init__(
        self, rules: Rules | None = None, reward: Reward = "locked", gamma: float = 0.99
    ) -> None:
        self.rules = Rules() if rules is None else check_rules(rules)
        self._options = EnvOptions(
            rules=self.rules, observation="cards", reward=reward, gamma=gamma
        )
        self._pay = engine_reward(reward), float(gamma)
        self._blank = blank_games(self.rules, 1)

    def deal(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Lay out numbered deals.

        Args:
            numbers: The deals' numbers, as a list, a range or `int64 (n,)`.

        Returns:
            Their first states, `uint8 (n, 4 * ranks + 1)`.
        """
        if np.ndim(numbers) != 1:
            raise InputError("deal takes a list of deal numbers")
        if not len(numbers):
            return self._new_steps(0).cards
        batch = Batch(len(numbers), self._options)
        batch.reset(np.arange(len(numbers)), options={"deal": numbers})
        return batch.report().observations

    def mask(self, cards: np.ndarray) -> np.ndarray:
        """Find the legal actions. A state has no past, so loops are allowed, as in `Gaps-v0`.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.

        Returns:
            `int8 (n, actions)`, with 1 for each legal action. A finished game marks the redeal.
        """
        return masks_of(self._games(cards), self.rules)

    def step(self, cards: np.ndarray, actions: Any, seeds: Any = None) -> Steps:
        """Play an action in each state.

        A masked-out action changes nothing. Nor does a step in a finished game, which pays 0.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.
            actions: An integer for each state.
            seeds: Fix the shuffles of redeals. Give one integer for all states, or one for each.
                They may be left out if no state redeals.

        Returns:
            The next states, with the rewards and the endings.

        Examples:
            >>> from gaps_env import Simulator
            >>> simulator = Simulator()
            >>> cards = simulator.deal([0, 1, 2])
            >>> steps = simulator.step(cards, simulator.mask(cards).argmax(1))
            >>> steps.cards.shape, steps.terminated.tolist()
            ((3, 53), [False, False, False])
        """
        cards = check_cards(cards, self.rules)
        actions = _integers("actions", actions, len(cards), self.rules.redeal_action)
        if seeds is not None and np.ndim(seeds) == 0:
            seeds = np.full(len(cards), check_int("seeds", seeds, 0, 2**64 - 1), np.uint64)
        keys = (
            np.zeros(0, np.uint64)
            if seeds is None
            else _integers("seeds", seeds, len(cards), 2**64 - 1)
        )
        out = self._new_steps(len(cards))
        refused = engine.step_states(self._blank, cards, actions, keys, *self._pay, tuple(out))
        if refused != engine.DONE:
            self._games(cards)
            raise InputError(f"state {refused} redeals, which is a matter of chance; pass seeds")
        boards.total += len(cards)
        if callable(self._options.reward):
            self._repay(cards, actions.astype(np.int64), out, self._games(cards)["moves"] != 0)
        return out

    def expand(self, cards: np.ndarray) -> Children:
        """Play every legal fill of each state. Redeals are left out.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.

        Returns:
            The states that follow, each with its parent and its action. A finished game has none.
        """
        games = self._games(cards)
        count = int(np.bitwise_count(games["moves"] & ~(1 << REDEAL)).sum())
        out, (parents, actions) = self._new_steps(count), np.empty((2, count), np.int64)
        engine.expand_states(games, *self._pay, parents, actions, tuple(out))
        boards.total += count
        if callable(self._options.reward):
            self._repay(np.asarray(cards)[parents], actions, out, np.arange(count))
        return Children(parents, actions, *out)

    def observe(self, cards: np.ndarray, observation: ObservationName = "planes") -> np.ndarray:
        """Show the states as an env would.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.
            observation: The kind of observation, as in the envs.

        Returns:
            `uint8 (n, 19, 4, ranks)` for `"planes"`, `float32 (n, 783)` for `"features"`, and a
            copy of the states for `"cards"`.
        """
        check_choice("observation", observation, get_args(ObservationName))
        games = self._games(cards)
        if observation == "features":
            return features_of(games)[0]
        return planes_of(games, self.rules) if observation == "planes" else np.array(cards)

    def slot_actions(self, cards: np.ndarray) -> np.ndarray:
        """Translate the 17 actions of the `features` observation into ordinary ones.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.

        Returns:
            `int64 (n, 17)`, the ordinary action that each slot stands for.
        """
        return slot_actions_of(self._games(cards))

    def permute(
        self, cards: np.ndarray, rows: Sequence[int] = _IN_ORDER, suits: Sequence[int] = _IN_ORDER
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reorder the rows and rename the suits, which gives equivalent states.

        Args:
            cards: The states, `uint8 (n, 4 * ranks + 1)`.
            rows: An order of 0 to 3. Row `r` moves to `rows[r]`.
            suits: An order of 0 to 3. Suit `s` becomes `suits[s]`. Under `fixed_suits`, it must
                equal `rows`.

        Returns:
            The new states, `uint8 (n, 4 * ranks + 1)`, and a `mapping`, `int64 (actions,)`. Action
            `a` has become `mapping[a]`.
        """
        rules, cards = self.rules, check_cards(cards, self.rules)
        self._games(cards)
        rows, suits = _order("rows", rows), _order("suits", suits)
        if rules.fixed_suits and rows != suits:
            raise InputError("with fixed_suits each row has its suit, so rows must equal suits")
        names = np.append(np.arange(GAP).reshape(4, len(RANK_NAMES))[suits], GAP).astype(np.uint8)
        cells = np.arange(4 * rules.ranks).reshape(4, -1)[rows].ravel()
        turned, mapping = cards.copy(), np.arange(rules.num_actions)
        turned[:, cells] = names[cards[:, :-1]]
        for row, column, suit in np.ndindex(4, rules.ranks, 4):
            mapping[rules.fill_action(row, column, suit)] = rules.fill_action(
                rows[row], column, suits[suit]
            )
        return turned, mapping

    def _repay(self, cards: np.ndarray, actions: np.ndarray, out: Steps, rows: np.ndarray) -> None:
        """Replace these rows of the rewards by the user's function's, which gets copies."""
        arrays = (array[rows] for array in (cards, actions, out.cards, out.terminated, out.won))
        step = Step._make([*arrays, self.rules, out.rewards[rows]])
        out.rewards[rows] = rewards_of(self._options.reward, step)

    def _games(self, cards: np.ndarray) -> np.ndarray:
        return games_from_cards(cards, self.rules, most_redeals=self.rules.redeals)

    def _new_steps(self, count: int) -> Steps:
        cards = np.empty((count, 4 * self.rules.ranks + 1), np.uint8)
        return Steps(cards, *(np.empty(count, kind) for kind in (float, bool, bool, np.int64)))


def _integers(name: str, given: Any, count: int, most: int) -> np.ndarray:
    """A checked `uint64` copy."""
    values = np.array(given)
    if isinstance(given, list | tuple) and values.shape == (count,) and values.dtype.kind in "fO":
        # NumPy finds no integer type for a list with small numbers and huge ones.
        checked = (
            check_index(f"entry {i} of {name}", entry, 0, most) for i, entry in enumerate(given)
        )
        values = np.fromiter(checked, np.uint64)
    if values.shape != (count,) or (count and values.dtype.kind not in "iu"):
        raise InputError(
            f"{name} must be integers of shape ({count},), "
            f"not {values.dtype} of shape {values.shape}"
        )
    if count and (values.min() < 0 or values.max() > most):
        index = int(np.argmax((values < 0) | (values > most)))
        check_int(f"entry {index} of {name}", int(values[index]), 0, most)
    return values.astype(np.uint64)


def _order(name: str, given: Any) -> list[int]:
    order = np.asarray(given)
    if order.dtype.kind not in "iu" or order.shape != (4,) or set(order) != set(_IN_ORDER):
        raise InputError(f"{name} must hold each of 0, 1, 2 and 3 once, not {given!r}")
    return order.tolist()
