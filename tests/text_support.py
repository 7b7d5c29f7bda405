"""What the tests for language models share."""

import itertools
import re

from gaps_agents import solve
from gaps_env import Game, Rules, text, write_moves

_SWITCHES = ("twos_move", "fixed_suits", "kings_move", "redeal_anytime", "end_when_hopeless")


def every_prompt(ranks):
    for redeals, gaps, stop_loops, *on in itertools.product(
        (0, 2), ("after_run", "random", "last_column"), *[(False, True)] * (1 + len(_SWITCHES))
    ):
        switches = dict(zip(_SWITCHES, on, strict=True))
        rules = Rules(ranks=ranks, redeals=redeals, redeal_gaps=gaps, **switches)
        yield text.prompt(Game.deal(1, rules, stop_loops=stop_loops))


def board_in(prompt):
    return re.search(r"The board:\n(.*?)\n\n", prompt, re.DOTALL)[1]


def winning_reply(prompt, moves=None):
    """From a puzzle's prompt alone: a winning line, or its first `moves`."""
    game = text.game_of(board_in(prompt))
    line = write_moves(game, solve(game).actions[:moves])
    return f"<think>Easy.</think><answer>{line}</answer>"
