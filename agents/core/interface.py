"""What an agent is."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_index, check_int
from gaps_env.compiled import check_cards
from gaps_env.deals import hash_words

from ..settings import Settings
from .setup import Setup

RESIGN = -100
"""What an agent returns in place of an action to give a game up, which counts as a loss."""

# From batches of `cards` and masks to logits, or None for equal ones, and values.
Guide = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray | None, np.ndarray]]


class Agent(Protocol):
    """What picks the actions of a game. Anything with these two methods can be evaluated."""

    def reset(self, seed: int | None = None) -> None:
        """Get ready for a new game.

        Args:
            seed: For the agent's own randomness. An evaluation gives each game its own.
        """

    def act(self, game: Game) -> int:
        """Choose an action.

        Args:
            game: An unfinished game. Leave it as you found it, and plan on `game.copy()`.

        Returns:
            One of `game.legal_actions()`, or `RESIGN`.
        """


def is_agent(candidate: object) -> bool:
    return all(callable(getattr(candidate, method, None)) for method in ("reset", "act"))


def require_agent(agent: Any) -> Agent:
    if not is_agent(agent):
        raise InputError(
            f"a {type(agent).__name__} is not an agent. `load` makes one from a name, "
            "and `as_agent` from an SB3 model or a function"
        )
    return agent


class Training(NamedTuple):
    """What a report must say of a run's weights."""

    steps: int | None  # at which they were taken
    parents_steps: int  # of the runs that it was started from
    caveats: tuple[str, ...]  # such as "trained on test deals"
    beam: int | None  # with which they were validated


class Capabilities(NamedTuple):
    """What an agent may have beside `reset` and `act`, under these names."""

    prepare: Callable[[Rules], object] = lambda rules: None  # refuses rules that it cannot play
    act_batch: Callable[["Turns"], Any] | None = None  # with `reset_batch`, as in `BatchedAgent`
    plans_rounds: bool = False  # if so, the games of a batch start each round together
    explain: Callable[[Game], tuple[dict[int, float], float | None]] | None = None  # and a value
    guide: Callable[[Rules], Guide] | None = None  # what a beam can ask in its place
    counters: Mapping[str, float] | None = None  # running totals of its costs, by name
    settings: Settings | None = None  # of the run that trained it
    setup: Setup | None = None  # the game that it was made for
    training: Training | None = None


_KINDS: Any = {
    "settings": Settings,
    "setup": Setup,
    "training": Training,
    "counters": Mapping,
    "plans_rounds": bool,
}


def capabilities_of(agent: object) -> Capabilities:
    """An attribute of another kind is the agent's own business."""
    found: dict[str, Any] = {name: getattr(agent, name, None) for name in Capabilities._fields}
    return Capabilities(
        **{k: v for k, v in found.items() if isinstance(v, _KINDS.get(k, Callable))}
    )


class Tally(dict[str, int]):
    """A batched agent's `counters`, if it knows what each game of the batch has cost."""

    def __init__(self, *names: str) -> None:
        super().__init__(dict.fromkeys(names, 0))
        self._names = names  # whatever a user adds is only a total
        self.start_batch(1)

    def start_batch(self, games: int) -> None:
        self.by_game = {name: np.zeros(games, np.int64) for name in self._names}

    def add(self, name: str, games: np.ndarray) -> None:
        """Count one for each entry of `games`, which are indices as in `Turns`."""
        self[name] += len(games)
        np.add.at(self.by_game[name], games, 1)


class Turns(NamedTuple):
    """A batch of positions that wait for an action. They say nothing of future shuffles."""

    rules: Rules
    """The rules, which are the same for all the games."""
    cards: np.ndarray
    """`uint8 (turns, 4 * ranks + 1)`: `cards` observations."""
    masks: np.ndarray
    """`int8 (turns, actions)`: 1 for each legal action."""
    games: np.ndarray
    """`int64 (turns,)`: which game each is, as an index into `reset_batch`'s seeds."""
    setup: Setup | None = None
    """The env's id and the limit on steps. It is None outside an evaluation."""

    @classmethod
    def of(cls, game: Game) -> "Turns":
        """Make a batch of one turn.

        Args:
            game: An unfinished game.

        Returns:
            Its position, as that of game 0.
        """
        require_unfinished(game)
        return cls(game.rules, game.cards[None], game.mask[None], np.zeros(1, np.int64))

    def take(self, chosen: np.ndarray) -> "Turns":
        """Pick some of the turns.

        Args:
            chosen: Their indices, `int64 (n,)`.

        Returns:
            Those turns, which keep their entries of `games`.
        """
        return self._replace(
            cards=self.cards[chosen], masks=self.masks[chosen], games=self.games[chosen]
        )

    def checked(self, batch_size: int) -> "Turns":
        """Check that the arrays fit each other and the rules, before compiled code reads them.

        Args:
            batch_size: The number of seeds that `reset_batch` got, which bounds `games`.

        Returns:
            The same turns, with a copy of `cards`.

        Raises:
            InputError: If an array does not fit.
        """
        cards = check_cards(self.cards, self.rules)
        masks = np.asarray(self.masks)
        games = np.asarray(self.games)
        are_indices = games.shape == (len(cards),) and games.dtype.kind in "iu"
        if masks.shape != (len(cards), self.rules.num_actions) or not are_indices:
            raise InputError(
                f"{len(cards)} turns need masks of shape {(len(cards), self.rules.num_actions)} "
                f"and as many indices, not {masks.shape} and {games.dtype} {games.shape}"
            )
        if ((games < 0) | (games >= batch_size)).any():
            raise InputError(f"turns.games must be indices of the {batch_size} games of the batch")
        return self._replace(cards=cards, masks=masks, games=games)


class BatchedAgent(ABC):
    """The base class of agents that move in many games at once, which is faster.

    A subclass writes `reset_batch` and `act_batch`. No game's actions may depend on the other games
    of its batch.
    """

    @abstractmethod
    def reset_batch(self, seeds: Sequence[int]) -> None:
        """Get ready for a new batch of games.

        Args:
            seeds: A seed for each game, for the agent's own randomness.
        """

    @abstractmethod
    def act_batch(self, turns: Turns) -> np.ndarray:
        """Choose an action in each of several games.

        Args:
            turns: The positions of the games that wait for an action.

        Returns:
            `int64 (turns,)`, a legal action or `RESIGN` for each.
        """

    def reset(self, seed: int | None = None) -> None:
        """Start a batch of one game.

        Args:
            seed: For the agent's own randomness. By default a random one.
        """
        self.reset_batch([secrets.randbits(63) if seed is None else check_int("seed", seed, 0)])

    def act(self, game: Game) -> int:
        """Choose an action in the one game that `reset` started.

        Args:
            game: The game, which must be unfinished.

        Returns:
            What `act_batch` chooses for it.
        """
        return int(self.act_batch(Turns.of(game))[0])


class SeededAgent(BatchedAgent):
    """A batched agent with a stream of random words for each game."""

    def __init__(self) -> None:
        self.reset()

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self._batch_size = len(seeds)
        self._streams = np.array([hash_words("agent", seed) for seed in seeds], np.uint64)

    def random_fractions(self, turns: Turns) -> np.ndarray:
        """A number in [0, 1) for each turn, from Knuth's MMIX linear congruential generator."""
        words = self._streams[turns.games] * 6364136223846793005 + 1442695040888963407
        self._streams[turns.games] = words
        return (words >> 11) / 2**53


def require_unfinished(game: Game) -> None:
    if game.over:
        raise InputError("the game is over, so there is no action to choose")


def check_actions(answer: Any, count: int, num_actions: int) -> np.ndarray:
    actions = np.asarray(answer)
    if actions.shape != (count,):
        raise InputError(f"the agent gave actions of shape {actions.shape}, not {(count,)}")
    if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= num_actions:
        for action in actions.tolist():
            if type(action) is not int or action != RESIGN:
                check_index("the agent's action", action, 0, num_actions - 1)
    return actions
