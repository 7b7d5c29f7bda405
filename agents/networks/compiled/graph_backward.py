"""The gradients of the graph network's cells, compiled. The head is left to torch.

With them, PPO on `graph` makes 9,000 steps a second on one core of a Zen 5, and with torch's own
gradients 800. It repeats each board's forward pass, which costs less than fetching a stored one
from memory.
"""

import numpy as np

from gaps_env.compiled import borrow, inline, kernel, routine, uint32

from ..wires.graph_kernel import FACTS, read_graphs
from ..wires.layout import INVERSES
from .graph_forward import Arrays, add_outer, convolve, look_up, products_of
from .lanes import LANES, add, add_product, load, store, subtract, where_positive, zeros

_FACTS, _WIRES, _INVERSES = len(FACTS), len(INVERSES), np.array(INVERSES)


@kernel
def add_gradients(planes: np.ndarray, weights: Arrays, graph: Arrays, work: Arrays) -> None:
    planes, weights, graph, work = borrow(planes), borrow(weights), borrow(graph), borrow(work)
    table, mixes, matrices, transposed = weights
    wires, facts = graph[:2]
    of_pooled, of_table, of_mixes, of_matrices, cells, mixed, spare = work
    of_cells, of_sums, of_mixed, top = spare[0], spare[1], spare[2], len(mixes)
    for board in range(len(planes)):
        if not of_pooled[board].any():  # as for a stuck board, or the one after a forced move
            continue
        count = read_graphs(planes[board : board + 1], graph)
        look_up(count, facts, table, cells[0])
        for at in range(top):
            _clear(cells[at + 1], count, count + 3)
            convolve(count, wires, mixes[at], matrices[at], cells[at], mixed[at], cells[at + 1])
        _clear(of_cells, 0, count + 3)
        for at in range(top, top + 2):
            of_half = load(of_pooled[board], (at - top) * LANES)
            for first in range(1, count, 4):
                tile = products_of(cells[top], first, matrices[at])
                for index in range(4):
                    store(of_sums, (first + index) * LANES, where_positive(tile[index], of_half))
            _through_matrix(count, cells[top], transposed[at], of_sums, of_cells, of_matrices[at])
        for at in range(top - 1, -1, -1):
            for place in range(LANES, count * LANES, LANES):
                risen = subtract(load(cells[at + 1], place), load(cells[at], place))
                store(of_sums, place, where_positive(risen, load(of_cells, place)))
            _clear(of_mixed, 0, count + 3)
            _through_matrix(count, mixed[at], transposed[at], of_sums, of_mixed, of_matrices[at])
            _through_wires(count, wires, cells[at], mixes[at], of_mixed, of_cells, of_mixes[at])
        for cell in range(1, count):
            of_sum = where_positive(load(cells[0], cell * LANES), load(of_cells, cell * LANES))
            for fact in range(_FACTS):
                place = uint32(facts[uint32(cell), fact]) * LANES
                store(of_table, place, add(load(of_table, place), of_sum))


@routine
def _through_matrix(
    count: int,
    inputs: np.ndarray,
    transposed: np.ndarray,
    of_sums: np.ndarray,
    of_inputs: np.ndarray,
    of_matrix: np.ndarray,
) -> None:
    for first in range(1, count, 4):
        _add_tile(of_inputs, first, products_of(of_sums, first, transposed))
    for unit in range(0, LANES, 4):
        tile, units = (zeros(), zeros(), zeros(), zeros()), (unit, unit + 1, unit + 2, unit + 3)
        for place in range(LANES, count * LANES, LANES):
            tile = add_outer(tile, load(of_sums, place), inputs, units, place)
        _add_tile(of_matrix, unit, tile)


@routine
def _through_wires(
    count: int,
    wires: np.ndarray,
    cells: np.ndarray,
    mix: np.ndarray,
    of_mixed: np.ndarray,
    of_cells: np.ndarray,
    of_mix: np.ndarray,
) -> None:
    """What a cell gave along a wire comes back along its inverse, so nothing is scattered."""
    for cell in range(1, count):
        own, total = load(cells, cell * LANES), load(of_cells, cell * LANES)
        for wire in range(_WIRES):
            back = load(of_mixed, uint32(wires[uint32(cell), _INVERSES[wire]]) * LANES)
            total = add_product(total, back, load(mix, wire * LANES))
            store(of_mix, wire * LANES, add_product(load(of_mix, wire * LANES), back, own))
        store(of_cells, cell * LANES, total)


@inline
def _add_tile(array: np.ndarray, first: int, tile: tuple[object, ...]) -> None:
    for index in range(4):
        place = (first + index) * LANES
        store(array, place, add(load(array, place), tile[index]))


@inline
def _clear(cells: np.ndarray, first: int, stop: int) -> None:
    for cell in range(first, stop):
        store(cells, cell * LANES, zeros())
