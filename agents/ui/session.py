"""One player's game, with no drawing: what the window and the web page both sit on."""

import math
import threading
import time
from collections.abc import Callable

from gaps_env import Game
from gaps_env.cards import GAP, Cell, Move
from gaps_env.formats.moves import describe_move
from gaps_env.records import MAX_ACTIONS

from ..interface import Agent
from ..solver.solving import DEFAULT_SECONDS, Verdict, solve
from .adviser import Advice, Adviser, Resigned
from .dealer import Dealer
from .thinking import Thinker
from .words import count_moves

AUTOPLAY_PAUSE = 0.45  # seconds between an agent's moves

_ONE_SOLVER = threading.Lock()  # a search may take gigabytes, so sessions take turns


def legal_moves(game: Game) -> dict[int, Move]:
    """What each legal action would move. The redeal is left out."""
    return {action: move for action in game.legal_actions() if (move := game.move(action))}


class Session:
    """A front end calls the commands, and `update` for as long as the session `is_busy`.

    No call waits for an agent or the solver, and a command that does not apply does nothing.
    """

    def __init__(
        self,
        game: Game,
        make_agent: Callable[[], Agent] | None = None,
        dealer: Dealer | None = None,
    ) -> None:
        self.dealer = dealer or Dealer(game.rules)
        self._adviser = None if make_agent is None else Thinker(Adviser(make_agent).advise)
        self._solver = Thinker(_decide)
        self.game = game
        self.selected: Cell | None = None  # a 2 or a gap that waits for a choice
        self.choices: dict[Cell, int] = {}  # the cells on offer, and the action that a click plays
        self.advice: Advice | None = None
        self.autoplays = False
        self.message = ""  # takes the place of the usual status, until the next command
        self._wants_advice = self._wants_verdict = False
        self._steps_owed = 0
        self._moved_at = -math.inf

    # What a front end shows.

    @property
    def has_agent(self) -> bool:
        return self._adviser is not None

    @property
    def may_redeal(self) -> bool:
        return self.game.rules.redeal_action in self.game.legal_actions()

    @property
    def is_busy(self) -> bool:
        return self._wants_verdict or self._awaits_advice or self._agent_has_the_move

    @property
    def seconds_since_move(self) -> float:
        """Infinite if no move led to this position, as after an undo."""
        return time.monotonic() - self._moved_at

    @property
    def status(self) -> str:
        game = self.game
        if self.message:
            return self.message
        if game.won:
            return f"You won in {count_moves(game)}."
        if game.over:
            return "The game is lost: no more cards can be locked."
        if self._wants_verdict:
            return "The solver is searching..."
        if self.advice is not None:
            return self._describe(self.advice)
        if self.is_busy:
            return "Thinking..."
        return "Click a card, or a green gap." if legal_moves(game) else "No card can move: redeal."

    # The player's commands.

    def click(self, cell: Cell | None) -> None:
        """Play the one move of a card or a gap, or offer its several. None drops the offer."""
        choices, selected = self.choices, self.selected
        self._drop_choice()
        if cell is None or cell == selected or self.game.over:
            return
        self._stop_agent()
        if cell in choices:
            self.play(choices[cell])
            return
        moves = legal_moves(self.game)
        options = {move.target: action for action, move in moves.items() if move.source == cell}
        options |= {move.source: action for action, move in moves.items() if move.target == cell}
        is_gap = self.game.grid[cell] == GAP
        if len(options) == 1:
            self.play(*options.values())
        elif options:
            self.selected, self.choices = cell, options
            self.message = "Which 2? Click one." if is_gap else "Which row? Click its first gap."
        else:
            self.message = "Nothing fits that gap." if is_gap else "No gap takes that card."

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

    def undo(self) -> None:
        if self.game.history:
            self.game.undo()
            self.open(self.game)

    def restart(self) -> None:
        self.open(self.game.restarted())

    def new_deal(self, number: int | None = None) -> None:
        self.open(self.dealer.deal(number))

    def open(self, game: Game) -> None:
        self.game, self._moved_at = game, -math.inf
        self._stop_agent()
        self._position_changed()

    def hint(self) -> None:
        self._drop_choice()
        self._wants_advice = self._agent_may_move

    def toggle_autoplay(self) -> None:
        self._drop_choice()
        self.autoplays = self._agent_may_move and not self.autoplays

    def step(self) -> None:
        """Let the agent make one move, and then show what it thinks of the next."""
        self._drop_choice()
        self.autoplays = False
        self._steps_owed += self._agent_may_move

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
        if self.advice is None:
            return
        if self._steps_owed:
            self._steps_owed -= 1
            self.play(self.advice.action)
            self._wants_advice = self._agent_may_move
        elif self.autoplays and self.seconds_since_move > AUTOPLAY_PAUSE:
            self.play(self.advice.action)

    @property
    def _agent_may_move(self) -> bool:
        return self.has_agent and not self.game.over

    @property
    def _agent_has_the_move(self) -> bool:
        return self.autoplays or self._steps_owed > 0

    @property
    def _awaits_advice(self) -> bool:
        return self.advice is None and (self._wants_advice or self._agent_has_the_move)

    def _collect_advice(self) -> None:
        assert self._adviser is not None
        try:
            self.advice = self._adviser.answer(self.game)
        except Exception as error:
            self._stop_agent()
            news = "resigns." if isinstance(error, Resigned) else f"failed: {error}"
            self._wants_advice, self.message = False, f"The agent {news}"

    def _collect_verdict(self) -> None:
        try:
            verdict = self._solver.answer(self.game)
        except Exception as error:  # such as running out of memory
            self._wants_verdict, self.message = False, f"The solver failed: {error!r}"
            return
        if verdict is not None:
            self._wants_verdict, self.message = False, self._announce(verdict)

    def _announce(self, verdict: Verdict) -> str:
        if verdict == "winnable":
            return "Yes: this round can still be won."
        if verdict == "unknown":
            return f"The solver could not tell in {DEFAULT_SECONDS:g} seconds."
        way_out = "Lock what you can, then redeal." if self.game.redeals_left else "Try Undo."
        return f"No: this round cannot be won. {way_out}"

    def _describe(self, advice: Advice) -> str:
        words = f"Hint: {describe_move(self.game.move(advice.action))}."
        if advice.value is not None:
            words += f"  Value {advice.value:.2f}."
        if (redeal := advice.probabilities.get(self.game.rules.redeal_action)) is not None:
            words += f"  Redeal {redeal:.0%}."
        return words

    def _stop_agent(self) -> None:
        self.autoplays, self._steps_owed = False, 0

    def _drop_choice(self) -> None:
        self.selected, self.choices, self.message = None, {}, ""

    def _position_changed(self) -> None:
        self._drop_choice()
        self.advice = None
        self._wants_advice = self._wants_verdict = False
        self._solver.position_changed()
        if self._adviser is not None:
            self._adviser.position_changed()


def _decide(game: Game) -> Verdict:
    with _ONE_SOLVER:
        return solve(game).verdict
