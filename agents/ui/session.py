"""One player's game, as the play page shows it."""

import math
import secrets
import threading
import time
from collections.abc import Callable

from gaps_env import Game
from gaps_env.cards import GAP, Cell
from gaps_env.records import MAX_ACTIONS

from ..core.interface import RESIGN, Agent
from .adviser import Advice, Adviser
from .dealer import Dealer
from .judging import judge_round
from .moves import idle_moves, legal_moves
from .shelf import Shelf
from .thinking import Thinker
from .words import (
    BARRED,
    LEFT,
    UNPROVEN,
    count_moves,
    describe_advice,
    describe_rules,
    why_lost,
    why_no_move,
    why_no_redeal,
    why_not_there,
)

AUTOPLAY_PAUSE = 0.45  # seconds between an agent's moves

# A search may take gigabytes, so sessions take turns.
_AGENT_TURNS, _SOLVER_TURNS = threading.Semaphore(2), threading.Semaphore(1)


class Session:
    """A front end calls the commands, and `update` for as long as the session `is_busy`.

    No call waits for an agent or the solver, and a command that does not apply does nothing.
    """

    def __init__(
        self,
        game: Game,
        make_agent: Callable[[], Agent],
        dealer: Dealer | None = None,
    ) -> None:
        self.dealer = dealer or Dealer(game.rules)
        self._adviser = Thinker(Adviser(make_agent).advise, _AGENT_TURNS)
        self._solver = Thinker(judge_round, _SOLVER_TURNS)
        self.game = game
        self.shelf = Shelf()
        self.revision = _new_revision()  # changes with every move made or asked for
        self.selected: Cell | None = None  # a 2 or a gap that waits for a choice
        self.choices: dict[Cell, int] = {}  # the cells on offer, and the action that a click plays
        self.landed: Cell | None = None  # where a clicked card went, which many click next
        self.advice: Advice | None = None
        self.autoplays = False
        self.message = ""  # takes the place of the usual status, until the next command
        self._verdict = ""
        self._wants_advice = self._wants_verdict = False
        self._has_new_rules = False
        self._steps_owed = 0
        self._moved_at = -math.inf

    # What a front end shows.

    @property
    def may_undo(self) -> bool:
        return bool(self.game.history)

    @property
    def may_redeal(self) -> bool:
        return self.game.rules.redeal_action in self.game.legal_actions()

    @property
    def is_busy(self) -> bool:
        return self._wants_verdict or self._awaits_advice or self._agent_has_the_move

    @property
    def status(self) -> str:
        """What was said of this position stays for as long as the position does."""
        news = [
            self.message,
            "The solver is searching..." if self._wants_verdict else self._verdict,
        ]
        if self.game.over:  # Nothing may take the place of the ending.
            news.insert(0, self._prompt())
        elif self.autoplays:  # A text of changing length would move Pause from under a finger.
            news.append("The agent is playing.")
        elif self.advice is not None:
            news.append(describe_advice(self.game, self.advice))
        elif self._awaits_advice:
            news.append("Thinking...")
        return " ".join(filter(None, news)) or self._prompt()

    # The player's commands.

    def click(self, cell: Cell | None) -> None:
        """Play the one move of a card or a gap, or offer its several.

        While an offer stands, a click on anything but one of its choices only drops it.
        """
        choices = self.choices
        is_second_half = cell is not None and cell == self.landed
        self._drop_choice()
        if is_second_half:
            self.message = (
                "" if self.game.over else "The card has moved there. One click is enough."
            )
            return
        if cell in choices:
            self.play(choices[cell])
        if cell is None or choices or self.game.over:
            return
        self._stop_agent()
        moves = legal_moves(self.game)
        options = {move.target: action for action, move in moves.items() if move.source == cell}
        options |= {move.source: action for action, move in moves.items() if move.target == cell}
        if len(options) == 1:
            is_card = self.game.grid[cell] != GAP
            self.play(*options.values())
            if is_card:
                (self.landed,) = options
        elif options:
            self.selected, self.choices = cell, options
            is_gap = self.game.grid[cell] == GAP
            question = "Which 2? Click one" if is_gap else "Which row? Click its first gap"
            self.message = f"{question}, or elsewhere to cancel."
        else:
            self.message = why_no_move(self.game, cell)

    def move(self, source: Cell, target: Cell) -> None:
        self._stop_agent()
        self._drop_choice()
        for action, move in legal_moves(self.game).items():
            if (move.source, move.target) == (source, target):
                return self.play(action)
        if not self.game.over:
            self.message = why_not_there(self.game, source, target)

    def play(self, action: int) -> None:
        if len(self.game.history) >= MAX_ACTIONS:
            self._stop_agent()
            self.message = f"A game holds up to {MAX_ACTIONS:,} moves. Undo or restart."
            return
        self.game.play(action)
        self._moved_at = time.monotonic()
        self._position_changed()
        if self.game.over:
            self._stop_agent()

    def redeal(self) -> None:
        if self.may_redeal:
            self._stop_agent()
            self.play(self.game.rules.redeal_action)
        elif not self.game.over:
            self._drop_choice()
            self.message = why_no_redeal(self.game)

    def undo(self) -> None:
        if self.game.history:
            self.game.undo()
            self.open(self.game)
        else:
            self._drop_choice()
            self.message = "There is no move to undo."
            if self.shelf.records:
                self.message += f" {LEFT}"

    def restart(self) -> None:
        self.switch_to(self.game.restarted())

    def new_deal(self, number: int | None = None) -> None:
        self.switch_to(self.dealer.deal(number))

    def switch_to(self, game: Game) -> None:
        """Set this game aside, and open another."""
        self.shelf.put(self.game, game)
        self.open(game)

    def resume(self) -> None:
        """Open the last game that was set aside."""
        if self.shelf.records:
            self.open(self.shelf.swap(self.game))

    def open(self, game: Game) -> None:
        rules, rules_before = describe_rules(game), describe_rules(self.game)
        self.game, self._moved_at = game, -math.inf
        self._stop_agent()
        self._position_changed()
        self._has_new_rules = rules != rules_before

    def hint(self) -> None:
        self._drop_choice()
        self._wants_advice = not self.game.over

    def autoplay(self) -> None:
        self._drop_choice()
        self.autoplays = not self.game.over

    def pause(self) -> None:
        self._drop_choice()
        self._stop_agent()

    def step(self) -> None:
        """Let the agent make one move, and then show what it thinks of the next."""
        self._drop_choice()
        self.autoplays = False
        self._steps_owed += not self.game.over
        self.revision = _new_revision()

    def ask_solver(self) -> None:
        """Can this round still be won?"""
        self._drop_choice()
        self._stop_agent()
        self._wants_verdict = not self.game.over

    def update(self) -> None:
        """Collect the answers that are ready, and make the agent's move if one is due."""
        if self._wants_verdict:
            self._collect_verdict()
        if self._awaits_advice:
            self._collect_advice()
        else:
            self._adviser.cancel()
        if self.advice is None:
            return
        if self._steps_owed:
            self._steps_owed -= 1
            self.play(self.advice.action)
            self._wants_advice = not self.game.over
        elif self.autoplays and time.monotonic() - self._moved_at > AUTOPLAY_PAUSE:
            self.play(self.advice.action)

    @property
    def _agent_has_the_move(self) -> bool:
        return self.autoplays or self._steps_owed > 0

    @property
    def _awaits_advice(self) -> bool:
        return self.advice is None and (self._wants_advice or self._agent_has_the_move)

    def _collect_advice(self) -> None:
        try:
            advice = self._adviser.answer(self.game)
        except Exception as error:
            self._give_up_advice(f"The agent failed: {error}")
            return
        if advice is not None and advice.action == RESIGN:
            self._give_up_advice("The agent resigns.")
        else:
            self.advice = advice

    def _give_up_advice(self, message: str) -> None:
        self._stop_agent()
        self._wants_advice, self.message = False, message

    def _collect_verdict(self) -> None:
        try:
            self._verdict = self._solver.answer(self.game) or ""
        except Exception as error:  # such as running out of memory
            self._verdict = f"The solver failed: {error!r}"
        self._wants_verdict = not self._verdict

    def _prompt(self) -> str:
        game = self.game
        if game.won:
            return f"You won in {count_moves(game)}."
        if game.over:
            return f"The game is lost. {why_lost(game)}"
        news = {
            describe_rules(game): self._has_new_rules,
            UNPROVEN: not game.history and self.dealer.is_unproven(game),
            LEFT: not game.history and self.shelf.records,
            BARRED: idle_moves(game),
            "No card can move: redeal.": not legal_moves(game),
        }
        told = " ".join(words for words, holds in news.items() if holds)
        return told or "Click a card, or a green gap."

    def _stop_agent(self) -> None:
        self.autoplays, self._steps_owed = False, 0

    def _drop_choice(self) -> None:
        self.selected = self.landed = None
        self.choices = {}
        self.message = ""

    def _position_changed(self) -> None:
        self._drop_choice()
        self.advice, self._verdict, self.revision = None, "", _new_revision()
        self._wants_advice = self._wants_verdict = self._has_new_rules = False
        self._solver.cancel()
        self._adviser.cancel()


def _new_revision() -> str:
    """No count, which a restarted server would repeat."""
    return secrets.token_hex(6)
