"""`gaps play`."""

import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from gaps_env import InputError
from gaps_env.deals import is_deals_text
from gaps_env.extras import require_extra
from gaps_env.options import EnvOptions
from gaps_env.puzzles import CANDIDATES, PUZZLE_RANKS, puzzle_deals, puzzle_rules

from .arguments import EnvId, Switch, parse
from .flags import RuleFlags

if TYPE_CHECKING:
    from gaps_env import Game

    from ..core.interface import Agent
    from ..ui.dealer import Dealer


@dataclass
class Play:
    """Play in your browser: a random deal, a numbered one, or a board of your own."""

    board: tyro.conf.Positional[Path | None] = None
    """A board file, or a game record for its last position."""
    deal: int | None = None
    """A deal's number."""
    env: EnvId = None
    deals: str = "train"
    """What new deals are drawn from: train, test, validation, START:STOP, or a survey's file for
    its winnable deals."""
    agent: str = "search"
    """An agent to ask for hints, named as in gaps evaluate."""
    redeals_left: int | None = None
    """For a board file. By default all of them."""
    seed: int | None = None
    """Fixes the redeals of a board file: 0 by default."""
    web: Switch = False
    """Only serve the page and print its address, and open no browser."""
    host: str = "127.0.0.1"
    """The address to listen on. Whoever reaches it can play."""
    port: int | None = None
    """By default 8052, or any free port if that is taken."""
    allow_host: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME [NAME ...]")] = ()
    """More names by which browsers may address the server."""
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Play, "play", args)
    _refuse_clashes(command)
    require_extra("web")
    from ..loading.names import load_spec, parse_agent
    from ..ui.session import Session
    from ..ui.web.server import Server

    spec = parse_agent(command.agent)
    game, dealer = _set_the_table(command, load_spec(spec))

    def new_session() -> Session:
        is_chosen = command.board is not None or command.deal is not None
        make_agent = partial(load_spec, spec)  # Agents keep plans, so tabs share none.
        return Session(game.copy(exact=True) if is_chosen else dealer.deal(), make_agent, dealer)

    server = Server(new_session, str(spec), command.host, command.port, command.allow_host)
    print(f"Play at {server.address} (Ctrl-C stops the server)", flush=True)
    if not command.web:  # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()


def _refuse_clashes(command: Play) -> None:
    if command.board is not None and command.deal is not None:
        raise InputError("give a board file or --deal, not both")
    if command.board is None and command.redeals_left is not None:
        raise InputError("--redeals-left is for a board file; for a deal, use --redeals")


def _set_the_table(command: Play, agent: "Agent") -> tuple["Game", "Dealer"]:
    """The first game, and the dealer of the next ones."""
    from ..core.interface import capabilities_of
    from ..evaluation.choosing import spell_out_deals
    from ..ui.dealer import Dealer
    from .games import game_from_file, setup_for

    setup = setup_for(command, agent)
    rules = setup.rules
    board = None
    if command.board is not None:
        board = game_from_file(
            command, rules, redeals_left=command.redeals_left, seed=command.seed,
            stop_loops=setup.stop_loops,
        )  # fmt: skip
        rules = board.rules
    capabilities_of(agent).prepare(rules)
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
    return {deal for name in CANDIDATES for deal in puzzle_deals(options.rules.ranks, name)}
