"""`Game`: the checked, copyable Python face of the engine."""

from dataclasses import replace
from typing import Self

import numpy as np

from .cards import (
    CARD_NAMES,
    GAP,
    SUIT_NAMES,
    Move,
    Scene,
    board_text,
    card_number,
    name_cell,
    rank_and_suit,
)
from .checks import InputError, check_bool, check_index, check_int
from .counting import boards
from .deals import check_deal, hash_words, unnumbered_key
from .engine import rounds as engine
from .engine.board import ROW
from .engine.loops import blank_trails
from .engine.numbering import MAX_RANKS, MAX_REDEALS, MIN_RANKS, read_fill
from .extras import MissingExtraError
from .features.slots import slot_actions_of
from .formats.boards import read_board, read_redeals_left
from .rules import Rules, check_rules

_STANDARD = Rules()


class Game:
    """One game of Gaps, without Gymnasium.

    Make it with `Game.deal`, `Game.from_text` or `Game.from_cards`. With the `render` extra, it
    draws itself in a notebook.

    Examples:
        >>> from gaps_env import Game
        >>> game = Game.deal(17)
        >>> game.play(game.legal_actions()[0])
        >>> len(game.history), game.redeals_left, game.over
        (1, 2, False)
    """

    def __init__(
        self,
        rules: Rules,
        state: np.ndarray,
        deal_number: int | None = None,
        trail: np.ndarray | None = None,
    ) -> None:
        if not isinstance(state, np.ndarray) or state.dtype != engine.GAME or state.shape != (1,):
            raise InputError("make a game with Game.deal, Game.from_text or Game.from_cards")
        self._rules = rules
        self._deal_number = deal_number
        self._state = state  # one engine GAME, which an env steps in place
        self._trail = blank_trails(int(self.stop_loops)) if trail is None else trail
        self._start, self._start_trail = state.tobytes(), self._trail.copy()
        self._actions: list[int] = []
        self._copies = 0
        self._last_round_start: tuple[int, bytes, np.ndarray] | None = None

    @classmethod
    def deal(cls, number: int, rules: Rules | None = None, *, stop_loops: bool = True) -> Self:
        """Start a numbered deal, which fixes the first layout and every redeal's shuffle.

        Args:
            number: The deal's number, from 0 to 2**63 - 1.
            rules: The rules to play under. By default those of the standard game.
            stop_loops: Bar the moves of 2s within the first column once they repeat a board, as
                `Gaps-v1` does.

        Returns:
            The game before its first move.
        """
        rules = _STANDARD if rules is None else check_rules(rules)
        number = check_deal(number)
        state = engine.blank_games(rules, 1, check_bool("stop_loops", stop_loops))
        engine.start_deal(state, number)
        return cls(rules, state, number)

    @classmethod
    def from_text(
        cls,
        text: str | bytes,
        rules: Rules | None = None,
        redeals_left: int | None = None,
        seed: int = 0,
        *,
        stop_loops: bool = True,
    ) -> Self:
        """Start a game from a written board.

        Args:
            text: Four rows of cards, such as `to_text` writes, as text or as a file's bytes.
            rules: The rules to play under. By default the standard ones, with the board's `ranks`.
            redeals_left: By default what the text says if it is a printed game, or else all.
            seed: Fixes the shuffles of the redeals. No seed gives those of a numbered deal.
            stop_loops: Bar the moves of 2s within the first column once they repeat a board, as
                `Gaps-v1` does.

        Returns:
            The game at that board, with no history.

        Raises:
            InputError: If the text cannot be read, or shows an impossible board.
        """
        rows = read_board(text, None if rules is None else check_rules(rules).ranks)
        said = read_redeals_left(text)
        if rules is None:
            redeals = min(max(said or 0, _STANDARD.redeals), MAX_REDEALS)
            rules = replace(_STANDARD, ranks=len(rows[0]), redeals=redeals)
        if redeals_left is None:
            redeals_left = rules.redeals if said is None else min(said, rules.redeals)
        redeals_left = check_int("redeals_left", redeals_left, 0, rules.redeals)
        cards = np.append(rows, redeals_left).astype(np.uint8)
        return cls.from_cards(cards, rules, seed, stop_loops=stop_loops)

    @classmethod
    def from_cards(
        cls,
        cards: np.ndarray,
        rules: Rules | None = None,
        seed: int = 0,
        *,
        stop_loops: bool = True,
    ) -> Self:
        """Start a game from one `cards` observation.

        Args:
            cards: `uint8 (4 * ranks + 1,)`, the cells row by row and then the redeals left.
            rules: The rules to play under. By default the standard ones, with the board's `ranks`.
            seed: Fixes the shuffles of the redeals. No seed gives those of a numbered deal.
            stop_loops: Bar the moves of 2s within the first column once they repeat a board, as
                `Gaps-v1` does.

        Returns:
            The game at that board, with no history.
        """
        cards = np.array(cards)
        if rules is None:
            rules = replace(_STANDARD, ranks=min(max(cards.size // 4, MIN_RANKS), MAX_RANKS))
        shape = (4 * check_rules(rules).ranks + 1,)
        if cards.dtype != np.uint8 or cards.shape != shape:
            raise InputError(
                f"with ranks={rules.ranks}, cards must be uint8 of shape {shape}, "
                f"not {cards.dtype} of shape {cards.shape}"
            )
        state = engine.blank_games(rules, 1, check_bool("stop_loops", stop_loops))
        state["key"] = unnumbered_key(seed)
        if not engine.start_position(
            state, cards, check_int("redeals_left", int(cards[-1]), 0, rules.redeals)
        ):
            raise InputError("these cards are not a possible position")
        return cls(rules, state)

    @property
    def rules(self) -> Rules:
        """The rules that the game is played under."""
        return self._rules

    @property
    def stop_loops(self) -> bool:
        """Whether moves of 2s within the first column are barred once they repeat a board."""
        return self._state["stop_loops"].item()

    @property
    def deal_number(self) -> int | None:
        """The deal's number. It is None for a given board, and for a copy with other shuffles."""
        return self._deal_number

    @property
    def history(self) -> tuple[int, ...]:
        """The actions played so far."""
        return tuple(self._actions)

    @property
    def grid(self) -> np.ndarray:
        """`uint8 (4, ranks)`: the cards, numbered as in the `cards` observation."""
        cells = self._state["board"]["cells"].reshape(4, ROW)
        return cells[:, : self._rules.ranks].astype(np.uint8)

    @property
    def cards(self) -> np.ndarray:
        """`uint8 (4 * ranks + 1,)`: the `cards` observation."""
        return np.append(self.grid, self.redeals_left).astype(np.uint8)

    @property
    def mask(self) -> np.ndarray:
        """`int8 (actions,)`, with 1 for each legal action. A finished game marks the redeal."""
        mask = np.zeros(self._rules.num_actions, np.int8)
        mask[self.legal_actions() or self._rules.redeal_action] = 1
        return mask

    @property
    def runs(self) -> tuple[int, ...]:
        """The number of locked cards in each row, from the top."""
        return tuple(self._state["board"]["runs"][0].tolist())

    @property
    def locked(self) -> int:
        """The number of locked cards in all rows."""
        return self._state["board"]["locked"].item()

    @property
    def redeals_left(self) -> int:
        """The number of redeals still allowed, which is 0 in the last round."""
        return self._state["redeals_left"].item()

    @property
    def won(self) -> bool:
        """Whether every card is locked."""
        return self._state["status"].item() == engine.WON

    @property
    def over(self) -> bool:
        """Whether the game is won or lost."""
        return self._state["status"].item() != engine.PLAYING

    @property
    def last_move(self) -> Move | None:
        """The latest move of a card. It is None at the start, and after a redeal."""
        source, target = (
            divmod(self._state[f"last_{end}"].item(), ROW) for end in ("source", "target")
        )
        return None if source == target else Move(int(self.grid[target]), source, target)

    @property
    def slot_actions(self) -> list[int]:
        """The action that each slot of the `features` observation stands for."""
        return slot_actions_of(self._state)[0].tolist()

    def scene(self) -> Scene:
        """Return what a picture of the position shows."""
        live = {move.target for move in map(self.move, self.legal_actions()) if move}
        ending = "won" if self.won else "lost" if self.over else None
        return Scene(self.grid, self.runs, live, self.last_move, self.redeals_left, ending)

    def to_text(self) -> str:
        """Return the board as four lines of cards, which `from_text` reads."""
        return board_text(self.grid.tolist())

    def legal_actions(self) -> list[int]:
        """Return the legal actions in rising order. There are none once the game is over."""
        actions = np.empty(engine.REDEAL + 1, np.int64)
        return sorted(actions[: engine.list_actions(self._state, actions)].tolist())

    def move(self, action: int) -> Move | None:
        """Say what a legal action would move, without playing it.

        Args:
            action: One of `legal_actions()`.

        Returns:
            The card and its two cells, or None for the redeal.
        """
        action = self._check_action(action)
        if action not in self.legal_actions():
            raise InputError(self.why_illegal(action))
        if action == self._rules.redeal_action:
            return None
        row, column, suit = read_fill(self._rules.ranks, action)
        grid = self.grid
        card = int(grid[row, column - 1]) + 1 if column else card_number(2, suit)
        source_row, source_column = np.argwhere(grid == card)[0].tolist()
        return Move(card, (source_row, source_column), (row, column))

    def play(self, action: int) -> None:
        """Play an action, which changes this game.

        Args:
            action: One of `legal_actions()`.

        Raises:
            InputError: If the action is illegal. The message says why.
        """
        action = self._check_action(action)
        if not engine.try_action(self._state, self._trail, action):
            raise InputError(self.why_illegal(action))
        self._actions.append(action)
        boards.total += 1

    def undo(self) -> None:
        """Take back the last action, even one that ended the game.

        A redeal that is taken back and played again gives the same shuffle.
        """
        if not self._actions:
            raise InputError("there is nothing to undo")
        self._actions.pop()
        self._last_round_start = None
        self._state[:], self._trail[:] = self._replayed(self._actions)

    def restarted(self) -> Self:
        """Return a new game at this one's first position, with the same shuffles."""
        return type(self)(
            self._rules, engine.copy_games(self._start), self._deal_number, self._start_trail.copy()
        )

    def positions(self) -> list[Self]:
        """Return a new game for the position before each action of `history`, and for the last.

        The history of each holds only the action that led to it.
        """
        positions = [self.restarted()]
        for action in self._actions:
            positions.append(positions[-1].with_shuffle_key(self.shuffle_key))
            positions[-1].play(action)
        return positions

    def copy(self, seed: int | None = None, *, exact: bool = False) -> Self:
        """Copy the game, by default with other future shuffles, so that it is fair to plan on.

        Args:
            seed: Fixes the copy's shuffles, and leaves it no history. By default each copy gets new
                shuffles, and its history goes back to the last redeal.
            exact: Keep the real shuffles, the deal's number and the whole history, as `deepcopy`
                and pickle do. It cannot be given with `seed`.

        Returns:
            A game with the same position and the same legal actions.
        """
        if check_bool("exact", exact):
            if seed is not None:
                raise InputError("an exact copy keeps the shuffles, so it takes no seed")
            return self._twin(self._deal_number, self._start, self._start_trail, self._actions)
        if seed is not None:
            return self.with_shuffle_key(unnumbered_key(seed))
        # Each copy draws anew, and yet a program repeats.
        self._copies += 1
        key = unnumbered_key(hash_words("copy", self.shuffle_key, self._copies))
        played, start, trail = self._round_start()
        first = engine.copy_games(start)
        twin = self._twin(None, start, trail, self._actions[played:])
        twin._state["key"] = first["key"] = key
        twin._start = first.tobytes()
        return twin

    def _twin(self, deal: int | None, start: bytes, trail: np.ndarray, actions: list[int]) -> Self:
        twin = type(self)(self._rules, engine.copy_games(self._state), deal, self._trail.copy())
        twin._start, twin._start_trail = start, trail
        twin._actions = actions.copy()
        return twin

    def _round_start(self) -> tuple[int, bytes, np.ndarray]:
        """The number of actions up to the last redeal, and the state and the trail after it."""
        redeal = self._rules.redeal_action
        if redeal not in self._actions:
            return 0, self._start, self._start_trail
        played = len(self._actions) - self._actions[::-1].index(redeal)
        if self._last_round_start is None or self._last_round_start[0] != played:
            state, trail = self._replayed(self._actions[:played])
            self._last_round_start = played, state.tobytes(), trail
        return self._last_round_start

    def _replayed(self, actions: list[int]) -> tuple[np.ndarray, np.ndarray]:
        state = engine.copy_games(self._start)
        trail = self._start_trail.copy()
        for action in actions:
            engine.try_action(state, trail, action)
        return state, trail

    @property
    def shuffle_key(self) -> int:
        """The 64 bits that fix every redeal, for records."""
        return self._state["key"].item()

    def with_shuffle_key(self, key: int) -> Self:
        """Copy the position, and give the copy certain shuffles.

        Args:
            key: A game's `shuffle_key`, from 0 to 2**64 - 1.

        Returns:
            A game with the same position and the same legal actions, and no history.
        """
        state = engine.copy_games(self._state)
        state["key"] = check_int("a shuffle key", key, 0, 2**64 - 1)
        engine.forget_past(state)
        return type(self)(self._rules, state, None, self._trail.copy())

    def engine_board(self) -> np.ndarray:
        """Return the position alone as a new `BOARD (1,)`, the record that compiled agents read."""
        return self.with_shuffle_key(0)._state["board"].copy()

    def __copy__(self) -> Self:
        return self.copy()

    def why_illegal(self, action: int) -> str:
        """Explain an illegal action in a whole message.

        Args:
            action: An action that is not among `legal_actions()`.

        Returns:
            Text such as "action 64 is illegal: cards can still move".
        """
        return f"action {action} is illegal: {self.obstacle(action)}"

    def obstacle(self, action: int) -> str:
        """Say what stands in the way of an illegal action.

        Args:
            action: An action that is not among `legal_actions()`.

        Returns:
            The reason alone, such as "cards can still move".
        """
        rules, grid = self._rules, self.grid
        if self.over:
            return f"the game is over ({'won' if self.won else 'lost'})"
        if action == rules.redeal_action:
            return "cards can still move" if self.redeals_left else "no redeal is left"
        row, column, suit = read_fill(rules.ranks, action)
        place = name_cell(row, column)
        if grid[row, column] != GAP:
            return f"{place} is not a gap; it holds {CARD_NAMES[grid[row, column]]}"
        if column == 0:
            if rules.fixed_suits:
                return f"with fixed_suits, {place} takes only 2{SUIT_NAMES[row]}"
            if rules.twos_move:
                return "stop_loops has barred the shuttling of 2s until this round ends"
            return f"2{SUIT_NAMES[suit]} is locked, and twos_move is off"
        left = int(grid[row, column - 1])
        if left == GAP:
            return f"the gap at {place} is right of another gap"
        if rank_and_suit(left)[0] == rules.ranks:
            return f"the gap at {place} is right of {CARD_NAMES[left]}, which nothing follows"
        return f"the gap at {place} needs {CARD_NAMES[left + 1]}, and kings_move is off"

    def _check_action(self, action: int) -> int:
        return check_index("an action", action, 0, self._rules.redeal_action)

    def __str__(self) -> str:
        ending = "" if not self.over else ", won" if self.won else ", lost"
        locked = f"locked {self.locked}/{self._rules.num_cards}"
        return f"{self.to_text()}\n{locked}, redeals left {self.redeals_left}{ending}"

    def __repr__(self) -> str:
        return f"<Game\n{self}>"

    def _repr_png_(self) -> bytes | None:
        """Show the table in a notebook. Without the `render` extra, the notebook shows text."""
        try:
            from .rendering import to_png
        except MissingExtraError:
            return None
        return to_png(self.scene())


def check_game(function: str, game: object) -> Game:
    if not isinstance(game, Game):
        raise InputError(
            f"{function} takes a Game, not a {type(game).__name__}; see Game.from_text"
        )
    return game
