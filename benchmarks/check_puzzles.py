"""Check the puzzles' lists, and the deals left out of them, by visiting every reachable board.

It shares no code with the solver or the engine's moves. A deal with more boards than the limit is
out of reach.
"""

from collections import Counter

import numba
import numpy as np

from gaps_env import Game
from gaps_env.deals import ORDERED_SETS
from gaps_env.puzzles import PUZZLE_RANKS, puzzle_deals, puzzle_rules

GAP = 48  # a card is 12 * suit + rank - 2
LIMIT = 100_000  # boards
MOST_DEALS = {9: 200, 13: 30}  # of each set; the smaller sizes are checked whole
LOST, WON, OUT_OF_REACH = range(3)


@numba.njit
def fits(cells: np.ndarray, source: int, target: int, ranks: int) -> bool:
    card = cells[source]
    if card % 12 == 0:
        return card != GAP and target % ranks == 0 and source % ranks != 0
    return target % ranks != 0 and cells[target - 1] == card - 1


@numba.njit
def is_won(cells: np.ndarray, ranks: int) -> bool:
    for cell in range(len(cells)):
        column = cell % ranks
        if column < ranks - 1 and (cells[cell] == GAP or cells[cell] % 12 != column):
            return False
        if 0 < column < ranks - 1 and cells[cell] != cells[cell - 1] + 1:
            return False
    return True


@numba.njit
def key_of(cells: np.ndarray) -> tuple[int, ...]:
    """The whole board, as numbers in base 61."""
    words = np.zeros(6, np.int64)
    for cell, card in enumerate(cells):
        words[cell // 10] = words[cell // 10] * 61 + card
    return words[0], words[1], words[2], words[3], words[4], words[5]


@numba.njit
def brute_force(first: np.ndarray, ranks: int, limit: int) -> int:
    seen, waiting = {key_of(first): True}, [first]
    while len(waiting) > 0 and len(seen) <= limit:
        cells = waiting.pop()
        if is_won(cells, ranks):
            return WON
        for target in np.flatnonzero(cells == GAP):
            for source in range(len(cells)):
                if fits(cells, source, int(target), ranks):
                    child = cells.copy()
                    child[source], child[target] = GAP, cells[source]
                    key = key_of(child)
                    if key not in seen:
                        seen[key] = True
                        waiting.append(child)
    return OUT_OF_REACH if len(waiting) > 0 else LOST


def main() -> None:
    print("| ranks | deals | wins confirmed | losses confirmed | out of reach | wrong |")
    for ranks in PUZZLE_RANKS:
        counts: Counter[object] = Counter()
        for name, deals in ORDERED_SETS.items():
            listed = set(puzzle_deals(ranks, name))
            for deal in range(deals.start, max(listed) + 1)[: MOST_DEALS.get(ranks)]:
                cells = Game.deal(deal, puzzle_rules(ranks)).grid.ravel()
                found, claimed = brute_force(cells, ranks, LIMIT), WON if deal in listed else LOST
                counts[found if found in (claimed, OUT_OF_REACH) else "wrong"] += 1
        row = counts.total(), *(counts[key] for key in (WON, LOST, OUT_OF_REACH, "wrong"))
        print(f"| {ranks} | " + " | ".join(f"{number:,}" for number in row) + " |", flush=True)


if __name__ == "__main__":
    main()
