"""`gaps replay`."""

import tempfile
import webbrowser
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from gaps_env.checks import InputError, check_positive, check_real
from gaps_env.extras import require_extra

from .arguments import EnvId, Switch, check_output_file, parse
from .flags import RuleFlags, given

if TYPE_CHECKING:
    from gaps_env import Game

    from ..core.interface import Agent


@dataclass
class Replay:
    """Step through a record, or an agent's game of a deal: in your browser, or as a file."""

    record: tyro.conf.Positional[Path | None] = None
    """A record, from gaps play or from gaps evaluate --save-lost."""
    deal: int | None = None
    """In place of a record: the deal that --agent plays."""
    agent: str | None = None
    """Named as in gaps evaluate. The web page shows what it thinks of each position."""
    html: Path | None = None
    """Write this web page, which needs no server, and open no browser."""
    analyse: Switch = False
    """Ask the solver for each round's fatal move, and mark it on the web page."""
    seconds: float | None = None
    """The time for --analyse. By default as in gaps analyse."""
    gif: Path | None = None
    """Write this file, and open no browser."""
    fps: float = 4.0
    """Moves a second, in the GIF."""
    env: EnvId = None
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Replay, "replay", args)
    fps = check_real("fps", command.fps, 0.1, 50)
    _refuse_clashes(command)
    if command.gif is not None:
        require_extra("render")
    from gaps_env import load_record

    from ..loading.names import load_spec, parse_agent

    check_output_file(command.gif, ".gif")
    check_output_file(command.html, ".html", ".htm")
    game = None if command.record is None else load_record(command.record)
    spec = None if command.agent is None else parse_agent(command.agent)
    agent = None if spec is None else load_spec(spec)
    game = game or _play_deal(command, agent)
    opens_a_browser = command.html is None and command.gif is None
    if opens_a_browser:  # The file stays, since nothing tells when the browser has read it.
        command.html = Path(tempfile.mkdtemp(prefix="gaps-"), "replay.html")
    if command.html is not None:
        _write_page(command, command.html, game, agent, str(spec))
    if command.gif is not None:
        from gaps_env.rendering import write_gif

        write_gif([position.scene() for position in game.positions()], command.gif, fps)
    written = [str(path) for path in (command.html, command.gif) if path is not None]
    print(f"{game}\nWrote {' and '.join(written)}", flush=True)
    if opens_a_browser and command.html is not None:
        webbrowser.open(command.html.as_uri())


def _refuse_clashes(command: Replay) -> None:
    if (command.record is None) == (command.deal is None):
        raise InputError("give either a record, or --deal and --agent")
    if command.record is not None and (command.env or given(command.rules)):
        raise InputError("a record has its own rules; --env and the rule flags go with --deal")
    is_for_the_page = command.analyse or (command.record and command.agent)
    if command.gif is not None and command.html is None and is_for_the_page:
        raise InputError(f"{'--analyse' if command.analyse else '--agent'} needs --html FILE")
    if command.seconds is not None and not command.analyse:
        raise InputError("--seconds goes with --analyse")
    if command.seconds is not None:
        check_positive("seconds", command.seconds)


def _play_deal(command: Replay, agent: "Agent | None") -> "Game":
    from ..evaluation.playing import play_deal
    from .games import setup_for

    if agent is None or command.deal is None:
        raise InputError("--deal needs an --agent to play it")
    setup = setup_for(command, agent)
    return play_deal(command.deal, agent, env=setup.env, rules=setup.rules)


def _write_page(
    command: Replay, path: Path, game: "Game", agent: "Agent | None", name: str
) -> None:
    from ..analysis.fatal_moves import analyse
    from ..core.interface import capabilities_of
    from ..ui.web import replay

    replay.check_length(game)  # before the solver spends its time
    title = command.record.name if command.record else f"Deal {command.deal}, by {name}"
    is_shown = command.record is not None or capabilities_of(agent).explain
    replay.Replay(
        game,
        agent if is_shown else None,  # in its own game, what it would play is what it played
        analysis=analyse(game, command.seconds) if command.analyse else None,
        title=title,
        agent_name=name,
    ).save(path)
