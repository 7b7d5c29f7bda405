"""A redeal as a chance node: the mean of a value over imagined shuffles."""

from collections.abc import Callable

import numpy as np

from gaps_env import Simulator
from gaps_env.cards import rank_and_suit

_SHUFFLES = 48
_LOCKED_PLANE = 17


class RedealValues:
    """What follows a redeal depends only on the lengths of the runs, so each case is sampled once.

    A network that was trained with `skip_forced` has never seen a stuck board, so it cannot judge
    one itself.
    """

    def __init__(self, sim: Simulator) -> None:
        self._sim = sim
        self._known: dict[tuple[int, ...], float] = {}

    def of(self, stuck: np.ndarray, value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The mean `value` of the states that a redeal makes of each of the `stuck` ones."""
        sim = self._sim
        runs = sim.observe(stuck)[:, _LOCKED_PLANE].sum(2, np.int64)
        cases = list(map(tuple, np.column_stack([np.sort(runs), stuck[:, -1]]).tolist()))
        new = {case: index for index, case in enumerate(cases) if case not in self._known}
        if new:
            ordered = [self._in_order(stuck[index], runs[index]) for index in new.values()]
            cards = np.repeat(ordered, _SHUFFLES, axis=0)
            seeds = np.arange(len(cards)) % _SHUFFLES
            out = sim.step(cards, np.full(len(cards), sim.rules.redeal_action), seeds)
            values = np.where(out.terminated, out.won, value(out.cards))
            self._known.update(zip(new, values.reshape(len(new), -1).mean(1), strict=True))
        return np.array([self._known[case] for case in cases])

    def _in_order(self, cards: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Rows and suits by the length of their runs, so that a case has one redeal a seed."""
        rules = self._sim.rules
        rows = np.argsort(np.argsort(runs))
        row_of_suit = {
            rank_and_suit(cards[row * rules.ranks])[1]: rows[row] for row in np.flatnonzero(runs)
        }
        free = iter(rows[runs == 0])
        suits = [row_of_suit[suit] if suit in row_of_suit else next(free) for suit in range(4)]
        return self._sim.permute(cards[None], rows.tolist(), suits)[0][0]
