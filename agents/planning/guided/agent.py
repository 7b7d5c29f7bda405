"""An agent of any guide and the common beam."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.rewards import RewardName

from ...core.baselines import GreedyAgent
from ...core.cancelling import stop_if_unwanted
from ...core.interface import BatchedAgent, Guide, Tally, Turns, capabilities_of
from .beam import Plan, plan_rounds

MAX_WIDTH = 4096
_MOST_BOARDS = 4096  # in the beams of all the games that are planned together


class GuidedAgent(BatchedAgent):
    """Plans each round to a win, or else to the stuck board with the best future.

    The guide's values rank the boards, and its logits tilt the ranking. `reward` is what the
    values expect. Where every line runs into boards that were seen before, the agent of the
    guide's `network` moves, or else `greedy`.
    """

    plans_rounds = True

    def __init__(
        self, guide: Callable[[Rules], Guide], width: int, reward: str, network: Any = None
    ) -> None:
        self.guide = guide
        self._width = check_int("beam", width, 1, MAX_WIDTH)
        self.reward = check_choice("reward", reward, get_args(RewardName))
        self.network = network
        self._fallback = network or GreedyAgent()
        capabilities = capabilities_of(network)
        self.settings = capabilities.settings
        self.setup = capabilities.setup
        self.training = capabilities.training
        self.policy_and_value = getattr(network, "policy_and_value", None)
        self.counters = Tally("evaluations")
        self.reset()

    def prepare(self, rules: Rules) -> None:
        self.guide(rules)

    def explain(self, game: Game) -> tuple[dict[int, float], None]:
        """No numbers: the search picks the move, and the guide's own opinion may be another."""
        return {}, None

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self._fallback.reset_batch(seeds)
        self.counters.start_batch(len(seeds))
        self._plans: list[Plan] = [{} for _ in seeds]

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked(len(self._plans))
        actions = turns.masks.argmax(1)
        choosing = np.flatnonzero(turns.masks.sum(1) > 1)
        actions[choosing] = self._planned(turns.take(choosing))
        due = np.flatnonzero(actions < 0)
        together = max(1, _MOST_BOARDS // self._width)
        for start in range(0, len(due), together):
            some = turns.take(due[start : start + together])
            ask = partial(self._ask, self.guide(turns.rules))
            for game, plan in zip(
                some.games, plan_rounds(some, ask, self._width, self.reward), strict=True
            ):
                self._plans[game] = plan
            actions[due[start : start + together]] = self._planned(some)
        lost = np.flatnonzero(actions < 0)
        if len(lost):
            actions[lost] = self._fallback.act_batch(turns.take(lost))
        return actions

    def _planned(self, turns: Turns) -> np.ndarray:
        """The plans' actions, or -1."""
        boards = zip(turns.games.tolist(), turns.cards, strict=True)
        actions = np.array(
            [self._plans[game].get(cards.tobytes(), -1) for game, cards in boards], int
        )
        return np.where(turns.masks[np.arange(len(actions)), actions], actions, -1)

    def _ask(
        self, guide: Guide, games: np.ndarray, cards: np.ndarray, masks: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        stop_if_unwanted()
        if not len(cards):
            return None, np.zeros(0)
        self.counters.add("evaluations", games)
        answer = guide(cards.copy(), masks.copy())
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(
                f"a guide returns (logits or None, values), but this gave a {type(answer).__name__}"
            )
        logits = answer[0]
        values = _numbers("values", answer[1], masks.shape[:1])
        if np.isinf(values).any():
            raise InputError("the guide's values must be finite, and belong between about 0 and 1")
        return None if logits is None else _numbers("logits", logits, masks.shape), values


def _numbers(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        numbers = np.asarray(given)
    except ValueError:
        raise InputError(
            f"the guide's {name} must be an array of shape {shape}, not ragged"
        ) from None
    if numbers.shape != shape or numbers.dtype.kind not in "biuf":
        raise InputError(
            f"for {shape[0]} boards, the guide's {name} must be numbers of shape {shape}, "
            f"not {numbers.dtype} of shape {numbers.shape}"
        )
    if np.isnan(numbers).any():
        raise InputError(f"the guide's {name} hold NaN")
    return np.array(numbers, np.float64, order="C")
