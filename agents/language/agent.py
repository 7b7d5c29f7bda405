"""A language model as an agent."""

import warnings
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gaps_env import Game, Rules, text
from gaps_env.checks import InputError, check_int
from gaps_env.options import STEP_LIMIT
from gaps_env.text.replies import NO_TEXT

from ..core.interface import RESIGN, BatchedAgent, Tally, Turns, capabilities_of, require_unfinished
from ..core.setup import Setup

Replier = Callable[[list[str]], Sequence[Any]]


def as_text_agent(function: Replier, *, patience: int = 3) -> "TextAgent":
    """Make an agent of a language model.

    Args:
        function: Takes a list of prompts, and returns a reply for each. If it has a dict
            `counters`, such as `{"tokens": 0}`, the agent reports those too.
        patience: The agent resigns after this many replies in a row that lead to no new board.

    Returns:
        An agent that plays the legal part of each reply, and counts the `replies`.
    """
    if not callable(function):
        kind = type(function).__name__
        raise InputError(f"as_text_agent takes a function from prompts to replies, not a {kind}")
    return TextAgent(function, check_int("patience", patience, 1))


class _Round:
    """One game as far as the model has played it, which may be ahead of the real one."""

    def __init__(self, game: Game, patience: int, steps_left: int) -> None:
        self.game, self.steps_left = game, steps_left  # its shuffles are not the real ones
        self.line: deque[tuple[bytes, int]] = deque()  # positions, and their actions
        self.error: str | None = None
        self._patience = self._tries_left = patience
        self._seen, self._is_redealt = {game.cards.tobytes()}, False

    def expects(self, cards: np.ndarray) -> bool:
        if self.line:
            return self.line[0][0] == cards.tobytes()
        return not self._is_redealt and np.array_equal(self.game.cards, cards)

    @property
    def wants_reply(self) -> bool:
        is_open = not (self.game.over or self._is_redealt) and self._tries_left > 0
        return is_open and (not self.line or self.steps_left > 0)

    def take(self, reply: Any) -> None:
        _, _, moves, self.error = text.score(self.game, reply)
        for action in moves:
            self.line.append((self.game.cards.tobytes(), action))
            self.game.play(action)
        self.steps_left -= len(moves)
        self._is_redealt = self.game.rules.redeal_action in moves
        position = self.game.cards.tobytes()
        if position in self._seen:
            self._tries_left -= 1
            self.error = self.error or "it led back to an earlier board"
        else:
            self._tries_left = self._patience
        self._seen.add(position)


class TextAgent(BatchedAgent):
    """What `as_text_agent` returns: a `BatchedAgent` that asks a language model for its moves.

    Once any game needs a reply, all are asked for their next, so that batches stay full.
    """

    plans_rounds = True

    def __init__(self, function: Replier, patience: int) -> None:
        self._function, self._patience = function, patience
        self.counters = Tally("replies")
        self._copy_counters()
        self.reset()

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self.counters.start_batch(len(seeds))
        self._batch_size = len(seeds)
        self._rounds: dict[int, _Round] = {}

    def act(self, game: Game) -> int:
        require_unfinished(game)
        if not self._expects(0, game.rules, game.cards):
            self._begin_round(0, game.copy(seed=0), STEP_LIMIT)
        return int(self._next_actions([0])[0])

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked(self._batch_size)
        setup = turns.setup or Setup("Gaps-v0", turns.rules)
        for index, cards in zip(turns.games.tolist(), turns.cards, strict=True):
            if not self._expects(index, turns.rules, cards):
                game = Game.from_cards(cards, turns.rules, stop_loops=setup.stop_loops)
                self._begin_round(index, game, setup.max_steps)
        return self._next_actions(turns.games.tolist())

    def _expects(self, index: int, rules: Rules, cards: np.ndarray) -> bool:
        known = self._rounds.get(index)
        return known is not None and known.game.rules == rules and known.expects(cards)

    def _begin_round(self, index: int, game: Game, max_steps: int) -> None:
        steps_left = self._rounds[index].steps_left if index in self._rounds else max_steps
        self._rounds[index] = _Round(game, self._patience, steps_left)

    def _next_actions(self, games: list[int]) -> np.ndarray:
        rounds = [self._rounds[index] for index in games]
        while any(round_.wants_reply and not round_.line for round_ in rounds):
            self._ask([index for index in games if self._rounds[index].wants_reply])
        return np.array(
            [round_.line.popleft()[1] if round_.line else RESIGN for round_ in rounds], np.int64
        )

    def _ask(self, games: list[int]) -> None:
        rounds = [self._rounds[index] for index in games]
        replies = self._function([text.prompt(round_.game, round_.error) for round_ in rounds])
        is_list = isinstance(replies, list | tuple | np.ndarray)
        if not is_list or len(replies) != len(rounds):
            given = f"{len(replies)}" if is_list else f"a {type(replies).__name__}"
            raise InputError(
                f"the function must return a list of {len(rounds)} replies, not {given}"
            )
        self.counters.add("replies", np.array(games))
        self._copy_counters()
        for round_, reply in zip(rounds, replies, strict=True):
            round_.take(reply)
        if all(round_.error == NO_TEXT for round_ in rounds):
            warnings.warn("the function's replies have no text, so they play no move", stacklevel=1)

    def _copy_counters(self) -> None:
        theirs: Any = capabilities_of(self._function).counters or {}
        self.counters.update({name: theirs[name] for name in theirs if name != "replies"})
