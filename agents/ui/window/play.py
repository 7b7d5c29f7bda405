"""Playing by hand, with an agent's help if there is one."""

import secrets
from itertools import count
from pathlib import Path

import pygame

from gaps_env import Game, save_record
from gaps_env.cards import CARD_NAMES, GAP
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.game import Cell, Move
from gaps_env.rendering import art

from ...interface import Agent
from ..adviser import Advice, Adviser
from .frame import Button, Window

_AUTOPLAY_PAUSE = 0.45


def random_deal() -> int:
    return FIRST_TRAINING_DEAL + secrets.randbelow(10**9)


class PlayWindow(Window):
    def __init__(self, game: Game, agent: Agent | None = None, save_to: Path = Path()) -> None:
        super().__init__(game, _title(game))
        self._adviser = None if agent is None else Adviser(agent)
        self._save_to = save_to
        self.autoplays = False
        self.selected: Cell | None = None
        self.choices: dict[Cell, int] = {}  # the lit cells, and the action that a click plays
        self.advice: Advice | None = None
        self._wants_advice = False
        self._message = ""

    def buttons(self) -> list[Button]:
        game = self.game
        may_redeal = game.rules.redeal_action in game.legal_actions()
        buttons = [
            Button("Undo", pygame.K_u, self._undo, bool(game.history)),
            Button(f"Redeal ({game.redeals_left})", pygame.K_r, self._redeal, may_redeal),
            Button("Restart", pygame.K_HOME, self._restart, bool(game.history)),
            Button("New deal", pygame.K_n, self._new_deal),
            Button("Save", pygame.K_s, self._save),
        ]
        if self._adviser is not None:
            autoplay = "Pause" if self.autoplays else "Play on"
            buttons.append(Button("Hint", pygame.K_h, self._ask_for_hint, not game.over))
            buttons.append(Button(autoplay, pygame.K_SPACE, self._toggle_autoplay, not game.over))
        return buttons

    def click(self, cell: Cell | None) -> None:
        choices, selected = self.choices, self.selected
        self.choices, self.selected, self._message = {}, None, ""
        if cell is None or cell == selected or self.game.over:
            return
        self.autoplays = False
        if cell in choices:
            self.play(choices[cell])
            return
        moves = self._moves()
        options = {move.target: action for action, move in moves.items() if move.source == cell}
        options |= {move.source: action for action, move in moves.items() if move.target == cell}
        is_gap = self.game.grid[cell] == GAP
        if len(options) == 1:
            self.play(*options.values())
        elif options:
            self.selected, self.choices = cell, options
            self._message = "Which 2? Click one." if is_gap else "Which row? Click its first gap."
        else:
            self._message = "Nothing fits that gap." if is_gap else "No gap takes that card."

    def _moves(self) -> dict[int, Move]:
        game = self.game
        return {action: move for action in game.legal_actions() if (move := game.move(action))}

    def play(self, action: int) -> None:
        super().play(action)
        self._position_changed(action)

    def _position_changed(self, action: int | None = None) -> None:
        self.choices, self.selected, self._message = {}, None, ""
        self.advice, self._wants_advice = None, False
        self.autoplays &= action is not None and not self.game.over
        if self._adviser is not None:
            self._adviser.position_changed(action)

    def _undo(self) -> None:
        self.take_back()
        self._position_changed()

    def _redeal(self) -> None:
        self.play(self.game.rules.redeal_action)

    def _restart(self) -> None:
        self.game = self.game.restarted()
        self._position_changed()

    def _new_deal(self) -> None:
        self.game = Game.deal(random_deal(), self.game.rules)
        pygame.display.set_caption(_title(self.game))
        self._position_changed()

    def _save(self) -> None:
        stem = "board" if self.game.deal_number is None else f"deal-{self.game.deal_number}"
        paths = (self._save_to / f"gaps-{stem}{f'-{n}' * (n > 1)}.json" for n in count(1))
        try:
            path = next(path for path in paths if not path.exists())
            self._save_to.mkdir(parents=True, exist_ok=True)
            save_record(self.game, path)
            self._message = f"Saved as {path}"
        except (OSError, ValueError) as error:
            self._message = f"Not saved: {error}"

    def _ask_for_hint(self) -> None:
        self._wants_advice, self._message = True, ""

    def _toggle_autoplay(self) -> None:
        self.autoplays, self._message = not self.autoplays, ""

    def update(self) -> None:
        if self._adviser is None or not (self._wants_advice or self.autoplays):
            return
        try:
            self.advice = self._adviser.advice(self.game)
        except Exception as error:
            self._wants_advice = self.autoplays = False
            self._message = f"The agent failed: {error}"
        if self.advice and self.autoplays and self.seconds_since_move > _AUTOPLAY_PAUSE:
            self.play(self.advice.action)

    def status(self) -> str:
        game = self.game
        if self._message:
            return self._message
        if game.over:
            return f"You won in {len(game.history)} moves." if game.won else "The game is lost."
        if self.advice is not None:
            return self._describe(self.advice)
        if self._wants_advice or self.autoplays:
            return "Thinking..."
        return "Click a card, or a green gap." if self._moves() else "No card can move: redeal."

    def _describe(self, advice: Advice) -> str:
        move = self.game.move(advice.action)
        words = "Hint: redeal."
        if move is not None:
            card = CARD_NAMES[move.card].replace("T", "10")
            words = f"Hint: {card} to row {move.target[0] + 1}, column {move.target[1] + 1}."
        if advice.value is not None:
            words += f"  Value {advice.value:.2f}."
        if (redeal := advice.probabilities.get(self.game.rules.redeal_action)) is not None:
            words += f"  Redeal {redeal:.0%}."
        return words

    def decorate(self) -> None:
        if self.selected is not None:
            self.table.outline(self.surface, self.selected, art.PAPER)
            for cell in self.choices:
                self.table.outline(self.surface, cell, art.CHOICE)
        elif self.advice is not None:
            moves = self._moves()
            if hinted := moves.get(self.advice.action):
                self.table.outline(self.surface, hinted.source, art.CHOICE)
                self.table.outline(self.surface, hinted.target, art.CHOICE)
            if self.advice.probabilities:
                self._show_probabilities(moves, self.advice.probabilities)

    def _show_probabilities(self, moves: dict[int, Move], chances: dict[int, float]) -> None:
        """Each gap lists the cards that fit it."""
        for target in {move.target for move in moves.values()}:
            entries = [
                (CARD_NAMES[move.card].replace("T", "10"), f"{chances.get(action, 0):.0%}")
                for action, move in moves.items()
                if move.target == target
            ]
            several = len(entries) > 1
            lines = "\n".join((" " if several else "\n").join(entry) for entry in entries)
            label = art.text(lines, 19 if several else 26, art.BLACK)
            self.surface.blit(label, label.get_rect(center=self.table.rect(target).center))


def _title(game: Game) -> str:
    return "Gaps" if game.deal_number is None else f"Gaps: deal {game.deal_number}"
