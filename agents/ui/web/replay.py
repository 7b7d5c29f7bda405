"""A played game as one HTML file, which needs no server and no network."""

import html
import os
import re
from pathlib import Path
from string import Template

import msgspec

from gaps_env import Game, InputError
from gaps_env.formats.files import write_atomically
from gaps_env.game import check_game
from gaps_env.lines import play_legal_part

from ...analysis.fatal_moves import Analysis, RoundAnalysis
from ...core.interface import RESIGN, Agent, require_agent
from ..adviser import Adviser
from ..words import count_moves, describe_rules, name_game, name_move, printable, why_lost
from .views import View, ends_of, position_view

MAX_MOVES = 1000  # an episode's limit, and few enough to keep their frames under 1 MB

_STATIC = Path(__file__).with_name("static")
_MODULES = ("cards.js", "board.js", "chart.js", "replay.js")
_VERDICTS = {"winnable": "could be won", "unwinnable": "could not be won", "unknown": "undecided"}


class Replay:
    """A web page that steps through a played game. A notebook shows it inline.

    Args:
        game: The game, with up to 1,000 actions in its `history`.
        agent: An agent whose opinion of each position is shown. A network adds its probabilities
            and values, and any other agent the moves that it would have made.
        analysis: What `analyse(game)` returned. It adds the fatal moves and the winning lines.
        title: The page's heading. By default it names the deal.
        agent_name: What the page calls the agent.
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
        if analysis is not None and not (isinstance(analysis, Analysis) and analysis.is_of(game)):
            raise InputError("analysis must be what analyse(game) returns for this game")
        positions, rounds = game.positions(), analysis.rounds if analysis else ()
        self._data = {
            "title": name_game(game).capitalize() if title is None else printable(title),
            "agent": printable(agent_name),
            "rules": describe_rules(game),
            "frames": _frames(game, agent),
            "rounds": [_round_view(round_, positions) for round_ in rounds],
        }

    @property
    def html(self) -> str:
        # No `<` is left to end the script early, whatever a name holds.
        """The whole page, which needs no server and no network."""
        data = msgspec.json.encode(self._data).decode().replace("<", "\\u003c")
        return Template(_read("replay.html")).substitute(
            styles=_read("board.css", "page.css", "replay.css"),
            # The modules become one, in which each finds what it would have imported.
            script=re.sub(r"(?m)^import .*\n", "", _read(*_MODULES)),
            data=data,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file.

        Args:
            path: The file, such as `"game.html"`. One that exists is replaced.
        """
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


def _frames(last: Game, agent: Agent | None) -> list[View]:
    """Each position, with the move that was then played and what the agent thought there."""
    game = last.restarted()
    adviser = None if agent is None else Adviser(lambda: agent)
    frames = []
    meaning = ""
    for action in [*last.history, None]:
        advice = adviser.advise(game) if adviser and not game.over else None
        chances, value = (advice.probabilities, advice.value) if advice else ({}, None)
        frame: View = {"position": position_view(game, chances, value)}
        if advice and advice.value is not None:
            meaning = advice.meaning
        if action is not None:
            frame["played"] = _action_view(game, action)
            if advice and advice.action != action and not chances:  # or else they show it
                frame["preferred"] = _action_view(game, advice.action)
            game.play(action)
        frames.append(frame)
    frames[0]["meaningOfValue"] = meaning
    ending = "Won in" if last.won else "Lost after" if last.over else "Unfinished after"
    reason = f" {why_lost(last)}" if last.over and not last.won else ""
    frames[-1]["outcome"] = f"{ending} {count_moves(last)}.{reason}"
    return frames


def _round_view(round_: RoundAnalysis, positions: list[Game]) -> View:
    """`focus` is the position worth a look, and `blamed` spans the moves that may be fatal."""
    text = f"Round {round_.number}: {'won' if round_.won else _VERDICTS[round_.verdict]}"
    view: View = {
        "number": round_.number,
        "start": round_.start,
        "end": round_.end,
        "focus": round_.start,
    }
    alive, dead = round_.last_winnable, round_.first_unwinnable
    if dead is None and (round_.end + 1 < len(positions) or positions[round_.end].over):
        dead = min(round_.end + 1, len(positions) - 1)  # the round ended without a win
    if alive is None and round_.verdict == "unknown" and round_.first_unwinnable is not None:
        text += f"; no win after move {dead}"
        view["focus"] = dead
    elif alive is not None and not round_.won:
        view["focus"] = alive
        line = positions[alive].copy(seed=0)
        if round_.winning_line and play_legal_part(line, round_.winning_line):
            view["line"] = _frames(line, None)
        if dead is not None:
            view["blamed"] = alive, dead - 1
            is_found = dead == alive + 1
            text += f"; fatal move {dead}" if is_found else f"; lost in moves {alive + 1} to {dead}"
    return view | {"text": text}


def _action_view(game: Game, action: int) -> View:
    if action == RESIGN:
        return {"words": "resign", "ends": None}
    move = game.move(action)
    return {"words": name_move(move), "ends": ends_of(game, move)}


def _read(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)
