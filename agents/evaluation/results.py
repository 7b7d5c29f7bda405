"""What an agent's games came to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import numpy.rec  # until it is imported, cloudpickle copies the class of a record array by value

from gaps_env import Game, InputError, Rules
from gaps_env.ids import options_of

from ..core.statistics import wilson_interval
from ..jobs.running import map_jobs
from .choosing import DEFAULT_ENV

Result = TypeVar("Result")

OUTCOME = np.dtype(
    [
        ("deal", np.int64),
        ("won", np.bool_),
        ("locked", np.int64),
        ("steps", np.int64),
        ("round", np.int64),  # the one in which the game ended, from 1
        ("truncated", np.bool_),
        ("illegal_actions", np.int64),
    ]
)


@dataclass(frozen=True)
class Results:
    """What `evaluate` returns: how one agent did on numbered deals."""

    rules: Rules
    """The rules that the games were played under."""
    games: np.ndarray
    """Records `(games,)`, in the order of the deals. `won` and `truncated` are `bool`. `deal`,
    `locked`, `steps`, `round` and `illegal_actions` are `int64`."""
    cpu_seconds: float
    """The CPU time of all the games together."""
    actions: list[list[int]] | None = None
    """The legal actions that were played in each game, or None without `keep_actions`."""
    env: str = DEFAULT_ENV
    """The id that gave the deals and the mask."""
    wall_seconds: float = 0.0
    """The wall time of all the games. Like `cpu_seconds`, it is summed over the workers, and leaves
    out compiling."""
    counts: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What each game added to each of the agent's `counters`: `float64 (games,)`."""

    @property
    def counters(self) -> dict[str, float]:
        """The mean of each of the agent's counters, for a game."""
        return {name: float(counts.mean()) for name, counts in self.counts.items()}

    @property
    def costs(self) -> dict[str, Any]:
        """The CPU time, the wall time and the counters for a game, as in the commands' JSON."""
        return {
            "cpu_seconds_per_game": self.cpu_seconds / len(self.games),
            "wall_seconds_per_game": self.wall_seconds / len(self.games),
            "counters": self.counters,
        }

    @property
    def wins(self) -> int:
        """The number of games won."""
        return int(self.games["won"].sum())

    @property
    def win_rate(self) -> float:
        """The share of the games that were won, from 0 to 1. Truncated games count as lost."""
        return self.wins / len(self.games)

    @property
    def interval(self) -> tuple[float, float]:
        """The win rate's 95% Wilson interval."""
        return wilson_interval(self.wins, len(self.games))

    def take(self, places: Sequence[int] | np.ndarray) -> "Results":
        """Pick some of the games.

        Args:
            places: Their indices in `games`, as a list or `int64 (n,)`.

        Returns:
            The results of those games. The times are scaled by their share of all the games.
        """
        return replace(
            self,
            games=self.games[list(places)],
            cpu_seconds=self.cpu_seconds * len(places) / len(self.games),
            wall_seconds=self.wall_seconds * len(places) / len(self.games),
            counts={name: counts[list(places)] for name, counts in self.counts.items()},
            actions=self.actions and [self.actions[place] for place in places],
        )

    def game(self, index: int) -> Game:
        """Replay one of the games. That needs `evaluate(..., keep_actions=True)`.

        Args:
            index: Its index in `games`, which is not its deal's number.

        Returns:
            The game after its last action.
        """
        if self.actions is None:
            raise InputError("these results hold no actions; evaluate with keep_actions=True")
        stop_loops = options_of(self.env).stop_loops
        game = Game.deal(self.games["deal"][index], self.rules, stop_loops=stop_loops)
        for action in self.actions[index]:
            game.play(action)
        return game


def joined(parts: Sequence[Results]) -> Results:
    has_actions = parts[0].actions is not None
    return replace(
        parts[0],
        games=np.concatenate([part.games for part in parts]).view(numpy.rec.recarray),
        cpu_seconds=sum(part.cpu_seconds for part in parts),
        wall_seconds=sum(part.wall_seconds for part in parts),
        counts={
            name: np.concatenate(
                [part.counts.get(name, np.zeros(len(part.games))) for part in parts]
            )
            for name in sorted({name for part in parts for name in part.counts})
        },
        actions=[line for part in parts for line in part.actions or []] if has_actions else None,
    )


def wins_by_seed(by_seed: Sequence[Results]) -> np.ndarray:
    """`bool (training seeds, deals)`."""
    return np.stack([results.games["won"] for results in by_seed])


def for_each_game(
    work: Callable[[Game], Result],
    results: Results,
    workers: int | None = 1,
    ray: str | None = None,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[Result]:
    """`work` on each game, in the order of the deals."""
    jobs = [results.take([index]) for index in range(len(results.games))]
    return map_jobs(lambda job: work(job.game(0)), jobs, workers, ray, lambda _: on_progress(1))
