"""The window in which a session is played."""

from itertools import count
from pathlib import Path

import pygame

from gaps_env import Game, save_record
from gaps_env.cards import CARD_NAMES, Cell, Move
from gaps_env.rendering import art

from ..moves import legal_moves
from ..session import Session
from ..words import name_game
from .frame import Button, Window


class PlayWindow(Window):
    def __init__(self, session: Session, save_to: Path = Path()) -> None:
        super().__init__(session, _title(session.game))
        self._save_to = save_to

    def buttons(self) -> list[Button]:
        session, game = self.session, self.game
        buttons = [
            Button("Undo", pygame.K_u, session.undo, session.may_undo),
            Button(f"Redeal ({game.redeals_left})", pygame.K_r, session.redeal, session.may_redeal),
            Button("Restart", pygame.K_HOME, session.restart, bool(game.history)),
            Button("New deal", pygame.K_n, session.new_deal),
            Button("Last game", pygame.K_l, session.resume, bool(session.shelf.records)),
            Button("Save", pygame.K_s, self._save),
        ]
        if session.has_agent:
            label, press = (
                ("Pause", session.pause) if session.autoplays else ("Play on", session.autoplay)
            )
            buttons.append(Button("Hint", pygame.K_h, session.hint, not game.over))
            buttons.append(Button(label, pygame.K_SPACE, press, not game.over))
        return buttons

    def click(self, cell: Cell | None) -> None:
        self.session.click(cell)

    def update(self) -> None:
        self.session.update()
        if pygame.display.get_caption()[0] != _title(self.game):
            pygame.display.set_caption(_title(self.game))

    def status(self) -> str:
        return self.session.status

    def _save(self) -> None:
        stem = name_game(self.game).replace(" ", "-")
        paths = (self._save_to / f"gaps-{stem}{f'-{n}' * (n > 1)}.json" for n in count(1))
        try:
            path = next(path for path in paths if not path.exists())
            self._save_to.mkdir(parents=True, exist_ok=True)
            save_record(self.game, path)
            self.session.message = f"Saved as {path}"
        except (OSError, ValueError) as error:
            self.session.message = f"Not saved: {error}"

    def decorate(self) -> None:
        session = self.session
        if session.selected is not None:
            self.table.outline(self.surface, session.selected, art.PAPER)
            for cell in session.choices:
                self.table.outline(self.surface, cell, art.CHOICE)
        elif session.advice is not None:
            moves = legal_moves(self.game)
            if hinted := moves.get(session.advice.action):
                self.table.outline(self.surface, hinted.source, art.CHOICE)
                self.table.outline(self.surface, hinted.target, art.CHOICE)
            if session.advice.probabilities:
                self._show_probabilities(moves, session.advice.probabilities)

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
