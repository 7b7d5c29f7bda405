"""The solver's answer to a player: can this round still be won, and if not, what may help?"""

from gaps_env import Game

from ..planning.solver.solving import DEFAULT_SECONDS, solve
from .moves import legal_moves

_LOOKING_BACK = 2.0  # seconds


def judge_round(game: Game) -> str:
    solution = solve(game)
    if solution.barred:
        return (
            "The only win that the solver found moves a locked 2 to another row, "
            "which is barred once 2s have looped or changed rows too often."
        )
    if solution.verdict == "winnable":
        return "Yes: this round can still be won."
    if solution.verdict == "unwinnable":
        return f"No: this round cannot be won. {_way_out(game)}"
    return f"The solver could not tell, given {DEFAULT_SECONDS:g} seconds."


def _way_out(game: Game) -> str:
    if game.redeals_left:
        return "Lock what you can, then redeal." if legal_moves(game) else "Redeal."
    start, redeal = game.restarted(), game.rules.redeal_action
    while start.redeals_left:
        start.play(game.history[len(start.history)])
    is_at_start = start.history == game.history
    verdict = "unwinnable" if is_at_start else solve(start, _LOOKING_BACK).verdict
    if verdict == "winnable":
        return "It could be at its start, so try Undo."
    if verdict == "unknown":
        return "The solver could not tell whether an earlier position could be."
    had_a_say = set(start.history) - {redeal}  # other runs would have led to another layout
    return f"It was lost as dealt. {'Restart, or take' if had_a_say else 'Take'} a new deal."
