"""`gaps play`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tyro

from gaps_env.checks import InputError
from gaps_env.extras import require_extra
from gaps_env.rules import Rules

from .arguments import RuleFlags, parse


@dataclass
class Play:
    """Play in a window: a random deal, a numbered one, or a board of your own."""

    board: tyro.conf.Positional[Path | None] = None
    """A board file."""
    deal: int | None = None
    """A deal's number."""
    agent: str | None = None
    """An agent to ask for hints, named as in gaps evaluate."""
    redeals_left: int | None = None
    """For a board file. By default all of them."""
    seed: int = 0
    """Fixes the redeals of a board file."""
    save_to: Path = Path()
    """The folder for saved games."""
    rules: RuleFlags = field(default_factory=Rules)


def run(args: Sequence[str]) -> None:
    command = parse(Play, "play", args)
    if command.board is not None and command.deal is not None:
        raise InputError("give a board file or --deal, not both")
    if command.board is None and command.redeals_left is not None:
        raise InputError("--redeals-left is for a board file; for a deal, use --redeals")
    require_extra("render")
    from ..loading import load_from_text
    from ..ui.dealer import Dealer
    from ..ui.session import Session
    from ..ui.window.play import PlayWindow
    from .boards import game_from_file

    if command.board is not None:
        game = game_from_file(
            command.board, command.rules, args, command.redeals_left, command.seed
        )
    else:
        game = Dealer(command.rules).deal(command.deal)
    agent = None if command.agent is None else load_from_text(command.agent)
    if agent is not None and hasattr(agent, "prepare"):
        agent.prepare(game.rules)
    PlayWindow(Session(game, None if agent is None else lambda: agent), command.save_to).run()
