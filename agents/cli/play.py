"""`gaps play`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from gaps_env.checks import InputError
from gaps_env.deals import ORDERED_SETS, is_deals_text
from gaps_env.extras import require_extra
from gaps_env.options import EnvOptions
from gaps_env.puzzles import PUZZLE_RANKS, puzzle_deals, puzzle_rules

from .arguments import EnvId, Switch, parse
from .flags import RuleFlags

if TYPE_CHECKING:
    from gaps_env import Game

    from ..core.interface import Agent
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
    seed: int | None = None
    """Fixes the redeals of a board file: 0 by default."""
    save_to: Path | None = None
    """The folder for the window's saved games: by default this one."""
    web: Switch = False
    """Serve the game to a browser, and print its address."""
    host: str | None = None
    """With --web, the address to listen on: 127.0.0.1 by default. Whoever reaches it can play."""
    port: int | None = None
    """With --web. By default 8052, or any free port if that is taken."""
    allow_host: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME [NAME ...]")] = ()
    """With --web, more names by which browsers may address the server."""
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Play, "play", args)
    _refuse_clashes(command)
    require_extra("web" if command.web else "render")
    from ..loading.names import as_shown, load_from_text
    from ..ui.session import Session

    name = as_shown(command.agent or (_WEB_AGENT if command.web else ""))
    agents = {name: load_from_text(name)} if name else {}
    game, dealer = _set_the_table(command, agents)
    if not command.web:
        from ..ui.window.play_window import PlayWindow

        session = Session(game, (lambda: agents[name]) if name else None, dealer)
        PlayWindow(session, command.save_to or Path()).run()
        return
    from ..ui.web.server import Server

    def new_session() -> Session:
        is_chosen = command.board is not None or command.deal is not None
        make_agent = partial(load_from_text, name)  # agents keep plans, so tabs share none
        return Session(game.copy(exact=True) if is_chosen else dealer.deal(), make_agent, dealer)

    host = "127.0.0.1" if command.host is None else command.host
    server = Server(new_session, name, host, command.port, command.allow_host)
    print(f"Play at {server.address} (Ctrl-C stops the server)", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()


def _refuse_clashes(command: Play) -> None:
    if command.board is not None and command.deal is not None:
        raise InputError("give a board file or --deal, not both")
    if command.board is None and command.redeals_left is not None:
        raise InputError("--redeals-left is for a board file; for a deal, use --redeals")
    if command.web and command.save_to is not None:
        raise InputError("--save-to is for the window; a browser saves games as downloads")
    for flag in ("host", "port", "allow-host"):
        if getattr(command, flag.replace("-", "_")) not in (None, ()) and not command.web:
            raise InputError(f"--{flag} goes with --web")


def _set_the_table(command: Play, agents: dict[str, "Agent"]) -> tuple["Game", "Dealer"]:
    """The first game, and the dealer of the next ones."""
    from ..core.interface import offers_of
    from ..evaluation.choosing import spell_out_deals
    from ..ui.dealer import Dealer
    from .games import game_from_file, setup_for

    setup = setup_for(command, *agents.values())
    rules = setup.rules
    board = None
    if command.board is not None:
        board = game_from_file(
            command, rules, redeals_left=command.redeals_left, seed=command.seed,
            stop_loops=setup.stop_loops,
        )  # fmt: skip
        rules = board.rules
    for agent in agents.values():
        offers_of(agent).prepare(rules)
    options = setup.options(rules=rules, deals=spell_out_deals(command.deals, rules))
    numbers = options.numbers
    winnable = _puzzles(options) if is_deals_text(command.deals) else numbers  # a survey's
    dealer = Dealer(rules, numbers, options.stop_loops, winnable)
    return board or dealer.deal(command.deal), dealer


def _puzzles(options: EnvOptions) -> set[int] | None:
    """For a puzzle's id, the deals that its lists prove winnable under these rules."""
    if options.puzzle is None:
        return None
    if options.rules not in map(puzzle_rules, PUZZLE_RANKS):
        return set()
    return {deal for name in ORDERED_SETS for deal in puzzle_deals(options.rules.ranks, name)}
