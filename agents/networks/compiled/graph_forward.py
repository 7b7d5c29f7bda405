"""The graph network's values in one compiled pass, for a width of `LANES`.

A beam spends most of its time here. Board by board, all the work stays in the first cache.
Matrices have a row for each input. After those of the layers come the halves of the wide one.
"""

from typing import Any

import numpy as np

from gaps_env.compiled import borrow, inline, kernel, local_array, routine, uint32

from ..wires.graph_kernel import FACTS, read_graphs
from ..wires.layout import WIRES
from .lanes import LANES, add, add_product, add_scaled, load, store, where_positive, zeros

Arrays = tuple[np.ndarray, ...]

_FACTS, _WIRES, _WIDE = len(FACTS), len(WIRES), 2 * LANES


@kernel
def write_values(planes: np.ndarray, weights: Arrays, graph: Arrays, out: Arrays) -> bool:
    """It also writes what the head reads. Planes that show no position give False."""
    planes, weights, graph = borrow(planes), borrow(weights), borrow(graph)
    table, mixes, matrices, kinds, position, head, stuck_kinds = weights
    wires, facts, _, rows, live_gaps = graph
    values, pooled, all_rows, all_live_gaps, cells, mixed = borrow(out)
    for board in range(len(planes)):
        count = read_graphs(planes[board : board + 1], graph)
        if count == 0:
            return False
        all_live_gaps[board] = live_gaps[0]
        for row in range(4):
            all_rows[board, row] = rows[0, row]
        if live_gaps[0]:
            look_up(count, facts, table, cells)
            for layer in range(len(mixes)):
                convolve(count, wires, mixes[layer], matrices[layer], cells, mixed, cells)
            for half in range(2):
                _pool(count, cells, matrices[len(mixes) + half], pooled[board, half * LANES :])
        own_kinds = kinds if live_gaps[0] else stuck_kinds
        values[board] = _judge(pooled[board], rows[0], own_kinds, position, head)
    return True


@routine
def look_up(count: int, facts: np.ndarray, table: np.ndarray, cells: np.ndarray) -> None:
    for spare in (0, count, count + 1, count + 2):
        store(cells, spare * LANES, zeros())
    for cell in range(1, count):
        total = zeros()
        for fact in range(_FACTS):
            total = add(total, load(table, uint32(facts[uint32(cell), fact]) * LANES))
        store(cells, cell * LANES, _relu(total))


@routine
def convolve(
    count: int,
    wires: np.ndarray,
    mix: np.ndarray,
    matrix: np.ndarray,
    cells: np.ndarray,
    mixed: np.ndarray,
    out: np.ndarray,
) -> None:
    for spare in range(count, count + 3):
        store(mixed, spare * LANES, zeros())
    for cell in range(1, count):
        even, odd = zeros(), zeros()  # two sums, so that neither waits for the last product
        for wire in range(_WIRES):
            lanes = load(cells, uint32(wires[uint32(cell), wire]) * LANES)
            even, odd = odd, add_product(even, lanes, load(mix, wire * LANES))
        store(mixed, cell * LANES, add(even, odd))
    for first in range(1, count, 4):
        tile = products_of(mixed, first, matrix)
        for index in range(4):
            place = (first + index) * LANES
            store(out, place, add(load(cells, place), _relu(tile[index])))


@routine
def _pool(count: int, cells: np.ndarray, matrix: np.ndarray, pooled: np.ndarray) -> None:
    total = zeros()
    for first in range(1, count, 4):
        for lanes in products_of(cells, first, matrix):
            total = add(total, _relu(lanes))
    store(pooled, 0, total)


@routine
def _judge(
    pooled: np.ndarray, rows: np.ndarray, kinds: np.ndarray, matrix: np.ndarray, head: np.ndarray
) -> float:
    hidden, value = local_array(_WIDE, np.float32), np.float32(0)
    for column in range(0, _WIDE, LANES):
        total = zeros()
        for row in rows:
            total = add(total, load(kinds, row * _WIDE + column))
        for unit in range(_WIDE):
            total = add_scaled(total, load(matrix, unit * _WIDE + column), pooled, unit)
        store(hidden, column, _relu(total))
    for unit in range(_WIDE):
        value += hidden[unit] * head[unit]
    return float(value)


@inline
def products_of(cells: np.ndarray, first: int, matrix: np.ndarray) -> Any:
    """Four cells times a matrix."""
    tile = zeros(), zeros(), zeros(), zeros()
    offsets = first * LANES, (first + 1) * LANES, (first + 2) * LANES, (first + 3) * LANES
    for unit in range(LANES):
        tile = add_outer(tile, load(matrix, unit * LANES), cells, offsets, unit)
    return tile


@inline
def _relu(lanes: Any) -> Any:
    return where_positive(lanes, lanes)


@inline
def add_outer(tile: Any, lanes: Any, scales: np.ndarray, offsets: Any, shift: int) -> Any:
    """A tile is four rows of lanes, which stay in registers."""
    return (
        add_scaled(tile[0], lanes, scales, offsets[0] + shift),
        add_scaled(tile[1], lanes, scales, offsets[1] + shift),
        add_scaled(tile[2], lanes, scales, offsets[2] + shift),
        add_scaled(tile[3], lanes, scales, offsets[3] + shift),
    )
