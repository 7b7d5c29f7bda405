"""A played game as one HTML file, which needs no server and no network."""

import html
import os
import re
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from gaps_env import Game
from gaps_env.checks import InputError
from gaps_env.deals import hash_words
from gaps_env.formats.files import write_atomically
from gaps_env.formats.moves import describe_move
from gaps_env.game import check_game

from ...analysis.fatal_moves import Analysis, RoundAnalysis
from ...interface import Agent, offers_of, require_agent
from ..adviser import Adviser, Resigned
from ..words import count_moves, name_game, printable
from .views import View, ends_of, position_view

MAX_MOVES = 1000  # an episode's limit, and few enough to keep any page under 1 MB

_STATIC = Path(__file__).with_name("static")
_VERDICTS = {"winnable": "could be won", "unwinnable": "could not be won", "unknown": "undecided"}


class Replay:
    """A page that steps through `game.history`. As the value of a notebook's cell, it shows inline.

    A network as `agent` adds its probabilities and values, and any other agent the moves that it
    would have made. `analysis`, from `analyse(game)`, marks the fatal moves.
    """

    def __init__(
        self,
        game: Game,
        agent: Agent | None = None,
        *,
        analysis: Analysis | None = None,
        title: str | None = None,
        agent_name: str = "the agent",
    ) -> None:
        check_length(game)
        if agent is not None:
            require_agent(agent)
        if analysis is not None and not _is_analysis_of(game, analysis):
            raise InputError("analysis must be what analyse(game) returns for this game")
        positions, rounds = game.positions(), analysis.rounds if analysis else ()
        self._data = {
            "title": name_game(game).capitalize() if title is None else printable(title),
            "agent": printable(agent_name),
            "frames": _frames(game, agent),
            "rounds": [_round_view(one, positions) for one in rounds],
        }

    @property
    def html(self) -> str:
        # No `<` is left to end the script early, whatever a name holds.
        data = msgspec.json.encode(self._data).decode().replace("<", "\\u003c")
        return Template(_read("replay.html")).substitute(
            styles=_read("board.css", "page.css", "replay.css"),
            # The modules become one, in which each finds what it would have imported.
            script=re.sub(r"(?m)^import .*\n", "", _read("cards.js", "board.js", "replay.js")),
            data=data,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, self.html)

    def _repr_html_(self) -> str:
        """The frame keeps the page's styles and keys apart from the notebook's."""
        return (
            f'<iframe title="A game of Gaps" sandbox="allow-scripts" width="100%" height="720" '
            f'style="border: 0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def check_length(game: Game) -> None:
    check_game("Replay", game)
    if len(game.history) > MAX_MOVES:
        raise InputError(f"a replay holds up to {MAX_MOVES:,} moves, not {len(game.history):,}")


def _is_analysis_of(game: Game, analysis: Analysis) -> bool:
    return isinstance(analysis, Analysis) and analysis.rounds[-1].end == len(game.history)


def _frames(last: Game, agent: Any) -> list[View]:
    """Each position, with the move that was then played and what the agent thought there."""
    explain, game = offers_of(agent).explain, last.restarted()
    adviser = None if agent is None or explain else Adviser(lambda: agent)
    frames = []
    for action in [*last.history, None]:
        chances, value = (
            explain(game.copy(seed=hash_words("hint"))) if explain and not game.over else ({}, None)
        )
        frame: View = {"position": position_view(game, chances, value)}
        if action is not None:
            frame["played"] = _action_view(game, action)
            try:
                if adviser and (preferred := adviser.advise(game).action) != action:
                    frame["preferred"] = _action_view(game, preferred)
            except Resigned:
                frame["preferred"] = {"words": "resign", "ends": None}
            game.play(action)
        frames.append(frame)
    ending = "Won in" if last.won else "Lost after" if last.over else "Unfinished after"
    frames[-1]["outcome"] = f"{ending} {count_moves(last)}."
    return frames


def _round_view(analysed: RoundAnalysis, positions: list[Game]) -> View:
    verdict = "won" if analysed.won else _VERDICTS[analysed.verdict]
    view: View = {"text": f"Round {analysed.number}: {verdict}", "start": analysed.start}
    if analysed.fatal_move is not None:
        view["text"] += f"; fatal move {analysed.fatal_move + 1}"
        view["fatal"] = analysed.fatal_move
        game, better = positions[analysed.fatal_move], analysed.better_action
        if better is not None and better in game.legal_actions():  # `stop_loops` may bar it
            view["better"] = _action_view(game, better)
    elif analysed.last_winnable is not None and analysed.first_unwinnable is not None:
        view["text"] += (
            f"; lost in moves {analysed.last_winnable + 1} to {analysed.first_unwinnable}"
        )
    return view


def _action_view(game: Game, action: int) -> View:
    move = game.move(action)
    return {"words": describe_move(move), "ends": ends_of(game, move)}


def _read(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)
