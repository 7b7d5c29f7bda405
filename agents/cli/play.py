"""`gaps play`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from gaps_env.checks import InputError
from gaps_env.extras import require_extra
from gaps_env.ids import options_of
from gaps_env.rules import Rules

from .arguments import EnvId, RuleFlags, Switch, parse, rules_from, was_given

if TYPE_CHECKING:
    from gaps_env import Game

    from ..interface import Agent
    from ..ui.dealer import Dealer

_WEB_AGENT = "search"  # strong, and it needs no extra


@dataclass
class Play:
    """Play in a window or a browser: a random deal, a numbered one, or a board of your own."""

    board: tyro.conf.Positional[Path | None] = None
    """A board file, or a game record for its last position."""
    deal: int | None = None
    """A deal's number."""
    env: EnvId = None
    deals: str = "train"
    """What new deals are drawn from: train, test, validation, START:STOP, or a survey's file for
    its winnable deals."""
    agent: str | None = None
    """An agent to ask for hints, named as in gaps evaluate. With --web, by default search."""
    redeals_left: int | None = None
    """For a board file. By default all of them."""
    seed: int = 0
    """Fixes the redeals of a board file."""
    save_to: Path = Path()
    """The folder for the window's saved games."""
    web: Switch = False
    """Serve the game to a browser, and print its address."""
    host: str = "127.0.0.1"
    """With --web, the address to listen on. Whoever can reach it can play."""
    port: int | None = None
    """With --web. By default 8052, or any free port if that is taken."""
    allow_host: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME [NAME ...]")] = ()
    """With --web, more names by which browsers may address the server."""
    rules: RuleFlags = field(default_factory=Rules)


def run(args: Sequence[str]) -> None:
    command = parse(Play, "play", args)
    _refuse_clashes(command, args)
    require_extra("web" if command.web else "render")
    from ..loading import load_from_text
    from ..ui.session import Session

    name = command.agent or (_WEB_AGENT if command.web else None)
    agent = None if name is None else load_from_text(name)
    game, dealer = _set_the_table(command, args, agent)
    if agent is not None and hasattr(agent, "prepare"):
        agent.prepare(game.rules)
    if not command.web:
        from ..ui.window.play_window import PlayWindow

        session = Session(game, None if agent is None else lambda: agent, dealer)
        PlayWindow(session, command.save_to).run()
        return
    from ..ui.web.server import Server

    def new_session() -> Session:
        is_chosen = command.board is not None or command.deal is not None
        make_agent = partial(load_from_text, str(name))  # agents keep plans, so tabs share none
        return Session(game.copy() if is_chosen else dealer.deal(), make_agent, dealer)

    server = Server(new_session, str(name), command.host, command.port, command.allow_host)
    print(f"Play at {server.address} (Ctrl-C stops the server)", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()


def _refuse_clashes(command: Play, args: Sequence[str]) -> None:
    if command.board is not None and command.deal is not None:
        raise InputError("give a board file or --deal, not both")
    if command.board is None and command.redeals_left is not None:
        raise InputError("--redeals-left is for a board file; for a deal, use --redeals")
    if command.web and was_given("save-to", args):
        raise InputError("--save-to is for the window; a browser saves games as downloads")
    for flag in ("host", "port", "allow-host"):
        if was_given(flag, args) and not command.web:
            raise InputError(f"--{flag} goes with --web")


def _set_the_table(
    command: Play, args: Sequence[str], agent: "Agent | None"
) -> tuple["Game", "Dealer"]:
    """The first game, and the dealer of the next ones."""
    from ..deal_sets import spell_out_deals
    from ..evaluation.playing import DEFAULT_ENV, home_of
    from ..ui.dealer import Dealer
    from .boards import game_from_file

    usual_env, usual_rules = (DEFAULT_ENV, None) if agent is None else home_of(agent)
    rules, board = rules_from(command.rules, args, command.env, usual_rules), None
    if command.board is not None:
        board = game_from_file(command.board, rules, args, command.redeals_left, command.seed)
        rules = board.rules
    options = options_of(command.env or usual_env, deals=spell_out_deals(command.deals, rules))
    dealer = Dealer(rules, options.numbers, options.stop_loops)
    return dealer.deal(command.deal) if board is None else dealer.adopt(board), dealer
