"""What the exhaustive search takes for granted.

Verdicts alone would miss most faults here, since a winnable board has so many winning lines.
"""

import itertools
import random
from collections import defaultdict

import numba
import numpy as np
import pytest

from gaps_agents.planning import floating, reduction
from gaps_agents.planning.solver import visited
from gaps_agents.planning.solver.exhaustive import FOUND_WIN, SEARCHING, ExhaustiveSearch
from gaps_env import Game, Rules
from gaps_env.engine.board import GAP, ROW, SUIT

pytestmark = pytest.mark.slow  # its helpers are compiled afresh
variants = pytest.mark.parametrize(
    "options", [{}, {"twos_move": False}, {"fixed_suits": True}], ids=str
)


@numba.njit
def start(position):
    floating.float_twos(position[0])


@numba.njit
def moves_of(position):
    return floating.moves_of(position[0])


@numba.njit
def play(position, move):
    """Returns the card."""
    card = floating.moving_card(position[0].board, move)
    floating.play(position[0], move >> 2, card)
    return card


@numba.njit
def still_asleep(position, asleep, move, card):
    return reduction.still_asleep(position[0].board, asleep, move >> 2, card)


@numba.njit
def is_doomed(position, moves, asleep):
    return reduction.relaxed_effort(position[0], moves, asleep, True) == reduction.DOOMED


@numba.njit
def visit(table, position, key, asleep):
    return visited.visit(table, position[0], key, asleep)


def name_of(position):
    """All that the future depends on: the cells, and last the floating 2s."""
    cells = position["board"]["cells"][0].tolist()
    if position["has_floated"][0]:
        cells[::ROW] = ["2 or gap" if card % SUIT == 0 else card for card in cells[::ROW]]
    return (*cells, position["floating"].item())


def branches(position):
    """{move: (card, child)}"""
    moves, found = moves_of(position), {}
    for move in range(16):
        if moves >> move & 1:
            child = position.copy()
            found[move] = play(child, move), child
    return found


def root_of(deal, ranks, options):
    root = np.zeros(1, floating.POSITION)
    root["board"] = Game.deal(deal, Rules(ranks=ranks, **options)).engine_board()
    start(root)
    return root


@variants
def test_a_move_that_sleeps_could_as_well_have_come_first(options):
    rng, slept = random.Random(0), 0
    for deal in range(40):
        position = root_of(deal, 4 + deal % 4, options)
        for _ in range(15):
            children = branches(position)
            onward = {move: branches(child) for move, (_, child) in children.items()}
            for sleeper, move in itertools.permutations(children, 2):
                if still_asleep(position, 1 << sleeper, move, children[move][0]):
                    (card, late), (_, early) = onward[move][sleeper], onward[sleeper][move]
                    assert card == children[sleeper][0]
                    assert name_of(early)[:-1] == name_of(late)[:-1]
                    assert name_of(late)[-1] & ~name_of(early)[-1] == 0
                    slept += 1
            position = rng.choice([child for _, child in children.values()] or [position])
    assert slept > 500


@variants
def test_a_winning_line_is_not_doomed_by_sleeping_moves_that_it_wakes(options):
    with_sleepers = 0
    for deal in range(150):
        search = ExhaustiveSearch(root_of(deal, 4 + deal % 2, options)["board"], 10**7)
        search.run(10**4, lambda: True)
        path = search.path() if search.status == FOUND_WIN else []
        woken = 0
        for index in reversed(range(len(path) - 1)):
            position, after = path[index : index + 1].copy(), path[index + 1]["board"]["cells"]
            children = branches(position)
            move = next(m for m, (_, c) in children.items() if (c["board"]["cells"] == after).all())
            moves = moves_of(position)
            woken |= ~still_asleep(position, moves, move, children[move][0])
            woken &= moves & ~(1 << move)
            assert not is_doomed(position, moves, woken)
            with_sleepers += woken != 0
    assert with_sleepers > 100


@variants
def test_the_table_knows_a_position_and_its_sleeping_moves_by_any_path(options):
    revisits = 0
    for deal in range(12):
        root = root_of(deal, (4, 5, 13)[deal % 3], options)
        codes = visited.cell_codes(root["board"][0])
        table, seen, waiting = np.zeros((1000, visited.WORDS), np.int64), set(), [root]
        for position in itertools.islice(waiting, 300):
            children = {move: child for move, (_, child) in branches(position).items()}
            names = {move: str(name_of(child)) for move, child in children.items()}
            asleep = sum(1 << move for move in names if names[move] == min(names.values()))
            key = codes[range(GAP), position["board"]["cell_of"][0]].reshape(4, 3, 4).sum((0, 2))
            if name_of(position) in seen:
                assert visit(table, position, key, asleep) == asleep
                revisits += 1
            else:
                assert visit(table, position, key, asleep) == visited.NEW
                seen.add(name_of(position))
                waiting += children.values()
    assert revisits > 500


def test_the_table_keeps_the_moves_that_slept_through_every_visit():
    table, key = np.zeros((4, visited.WORDS), np.int64), np.zeros(visited.WORDS, np.int64)
    slept = [visit(table, root_of(0, 13, {}), key, moves) for moves in (0x8110, 0x8011, 0, 0)]
    assert slept == [visited.NEW, 0x8110, 0x8010, 0]


def visits(root, count):
    """Each position as the search enters it, with its moves that sleep on arrival."""
    search = ExhaustiveSearch(root["board"], 10**7)
    search.run(1, lambda: True)
    while search.status == SEARCHING and search.nodes < count:
        depth = len(search.path()) - 1
        parent = search._stack[depth : depth + 1].copy()
        search.run(search.nodes + 1, lambda: True)
        move = int(parent["untried"][0] ^ search._stack["untried"][depth]).bit_length() - 1
        card = play(parent["position"].copy(), move)
        asleep = still_asleep(parent["position"].copy(), int(parent["asleep"][0]), move, card)
        yield search._stack[depth + 1 : depth + 2].copy(), asleep


def test_a_revisit_tries_the_moves_that_had_slept_until_then():
    """Round a cycle, the sibling that a sleeping move relies on may not have been finished."""
    tried_late = left_asleep = 0
    for deal in range(30):
        tried, always_asleep = defaultdict(set), {}
        for frame, asleep in visits(root_of(deal, 6, {}), 400):
            position = frame["position"].copy()
            name, moves = name_of(position), moves_of(position)
            leads_to = {move: name_of(child) for move, (_, child) in branches(position).items()}
            awake, sleeping, to_try, sleeping_on = (
                {leads_to[move] for move in leads_to if chosen >> move & 1}
                for chosen in (~asleep, asleep, frame["untried"].item(), frame["asleep"].item())
            )
            if is_doomed(position, moves, asleep & moves):
                continue
            tried_late += len(to_try & always_asleep.get(name, set()))
            tried[name] |= to_try
            assert awake <= tried[name]
            if len(awake) > 1:  # or the search may not note the visit
                always_asleep[name] = always_asleep.get(name, sleeping) & sleeping
                assert sleeping_on <= always_asleep[name]
                left_asleep += len(sleeping - sleeping_on)
    assert min(tried_late, left_asleep) > 5
