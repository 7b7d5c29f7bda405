"""Games in a player's words."""

from gaps_env import Game, Rules
from gaps_env.cards import GAP, Cell, Move, name_card, name_cell, rank_and_suit

from .adviser import Advice
from .moves import idle_moves

BARRED = "Locked 2s have changed rows in a loop, or too often, so they stay for this round."
LEFT = "“Last game” brings back the game that you left."
UNPROVEN = "This deal is not on the list of winnable ones, so it may have no win."


def count_moves(game: Game) -> str:
    return "1 move" if len(game.history) == 1 else f"{len(game.history)} moves"


def name_game(game: Game) -> str:
    return "board" if game.deal_number is None else f"deal {game.deal_number}"


def printable(name: object) -> str:
    """A file's name may hold bytes that are not text."""
    return str(name).encode(errors="replace").decode()


def name_move(move: Move | None) -> str:
    return "redeal" if move is None else f"{name_card(move.card)} to {name_cell(*move.target)}"


def describe_advice(game: Game, advice: Advice) -> str:
    words = f"Hint: {name_move(game.move(advice.action))}."
    if advice.probabilities:
        words += " Each % is how much the agent favours that move."
    if (redeal := advice.probabilities.get(game.rules.redeal_action)) is not None:
        words += f" Redeal: {redeal:.0%}."
    if advice.value is not None:
        words += f" Value {advice.value:.2f}: {advice.meaning}."
    return words


def describe_rules(game: Game) -> str:
    """The size, the redeals, and wherever else the rules leave the standard game."""
    rules = game.rules
    redeals = "1 redeal" if rules.redeals == 1 else f"{rules.redeals or 'no'} redeals"
    points = {
        f"2 to {_top_rank(rules)}": True,
        redeals: True,
        "you may redeal at any time": rules.redeals and rules.redeal_anytime,
        "redeals put the gaps anywhere": rules.redeals and rules.redeal_gaps == "random",
        "redeals put the gaps last": rules.redeals and rules.redeal_gaps == "last_column",
        "rows are clubs, diamonds, hearts and spades": rules.fixed_suits,
        "locked 2s stay": not rules.twos_move,
        f"{_top_rank(rules)}s never move": not rules.kings_move,
        "2s may not loop between rows": game.stop_loops,
        "hopeless games go on": not rules.end_when_hopeless,
    }
    return f"Rules: {'; '.join(point for point, holds in points.items() if holds)}."


def why_lost(game: Game) -> str:
    if not Game.from_cards(game.cards, game.rules, stop_loops=False).over:
        return f"{BARRED} No other move can help, and no redeal is left."
    if idle_moves(game):
        return "Cards could still move, but none can ever be locked, and no redeal is left."
    return "No card can move, and no redeal is left."


def why_no_move(game: Game, cell: Cell) -> str:
    """For a cell that no legal move starts from or leads to."""
    rules, card = game.rules, int(game.grid[cell])
    if any(cell in (move.source, move.target) for move in idle_moves(game)):
        return BARRED
    if card == GAP:
        return "Nothing fits that gap."
    rank = rank_and_suit(card)[0]
    if rank == 2 and rules.fixed_suits:
        return "Under these rules, a 2 goes only to the first gap of its suit's row."
    if rank == 2 and cell[1] == 0 and not rules.twos_move:
        return "Under these rules, a locked 2 stays."
    if rank == rules.ranks and not rules.kings_move:
        return f"Under these rules, {_top_rank(rules)}s never move."
    return "No gap takes that card."


def why_not_there(game: Game, source: Cell, target: Cell) -> str:
    """For a card that was dropped where it may not go."""
    card = int(game.grid[source])
    row, column = target
    if card == GAP or game.grid[target] != GAP:
        return "A card can only go into a gap."
    if column == 0:
        is_two = rank_and_suit(card)[0] == 2
        return why_no_move(game, source) if is_two else "A gap in the first column takes only a 2."
    left = int(game.grid[row, column - 1])
    if left == GAP:
        return "Nothing fits a gap that follows another gap."
    if rank_and_suit(left)[0] == game.rules.ranks:
        return f"Nothing fits that gap, as no card follows the {name_card(left)}."
    if card != left + 1:
        return f"That gap takes only the {name_card(left + 1)}, which follows the card on its left."
    return why_no_move(game, source)


def why_no_redeal(game: Game) -> str:
    return (
        "You may redeal only once no card can move." if game.redeals_left else "No redeal is left."
    )


def _top_rank(rules: Rules) -> str:
    return {11: "Jack", 12: "Queen", 13: "King"}.get(rules.ranks, str(rules.ranks))
