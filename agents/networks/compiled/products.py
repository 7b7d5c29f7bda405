"""The kernels of a fused layer, which is for each row:

    out[row] = relu(concatenate(inputs[taps[row]]) @ weight.T + bias + sum(table[picks[row]]))

All three products work on tiles of four rows of lanes, which stay in registers. A tile at the edge
repeats its last row. Widths are multiples of `LANES`, and nothing is checked.
"""

from typing import Any

import numpy as np

from gaps_env.compiled import borrow, inline, kernel, routine

from .lanes import LANES, add, add_scaled, load, store, where_positive, zeros

CHUNK = 64  # rows that stay in the first cache through all of their work
Arrays = tuple[np.ndarray, ...]
Four = tuple[int, int, int, int]


@inline
def _four(first: int, stop: int) -> Four:
    return first, min(first + 1, stop - 1), min(first + 2, stop - 1), min(first + 3, stop - 1)


@inline
def _scaled(rows: Four, scale: int, shift: int) -> Four:
    a, b, c, d = rows
    return a * scale + shift, b * scale + shift, c * scale + shift, d * scale + shift


@inline
def _ends(taps: np.ndarray, rows: Four, tap: int) -> Four:
    a, b, c, d = rows
    return _at(taps, a, tap), _at(taps, b, tap), _at(taps, c, tap), _at(taps, d, tap)


@inline
def _at(indices: np.ndarray, row: int, column: int) -> int:
    return int(indices[np.uint64(row), np.uint64(column)])  # unsigned, which never wraps around


@inline
def add_outer(tile: Any, lanes: Any, scales: np.ndarray, offsets: Four, shift: int) -> Any:
    return (
        add_scaled(tile[0], lanes, scales, offsets[0] + shift),
        add_scaled(tile[1], lanes, scales, offsets[1] + shift),
        add_scaled(tile[2], lanes, scales, offsets[2] + shift),
        add_scaled(tile[3], lanes, scales, offsets[3] + shift),
    )


@inline
def _add_rows(tile: Any, array: np.ndarray, offsets: Four) -> Any:
    return (
        add(tile[0], load(array, offsets[0])),
        add(tile[1], load(array, offsets[1])),
        add(tile[2], load(array, offsets[2])),
        add(tile[3], load(array, offsets[3])),
    )


@inline
def _add_to(array: np.ndarray, offsets: Four, tile: Any, count: int) -> None:
    """The first `count` rows of a tile, one by one, as two may go to the same place."""
    for index in range(4):
        if index < count:
            store(array, offsets[index], add(load(array, offsets[index]), tile[index]))


@kernel
def forward(arrays: Arrays) -> None:
    """`residual`, unless it is empty, gets `inputs + out`. The weight is rearranged in `strips`."""
    inputs, taps, weight, bias, table, picks, strips, out, residual = borrow(arrays)
    depth, (count, width) = inputs.shape[1], out.shape
    for column in range(np.uint64(width)):
        strip = strips[column // np.uint64(LANES), :, column % np.uint64(LANES)]
        for unit in range(np.uint64(len(strip))):
            strip[unit] = weight[column, unit]
    for start in range(0, count, CHUNK):
        for column in range(0, width, LANES):
            for first in range(start, min(start + CHUNK, count), 4):
                rows, lanes = _four(first, count), load(bias, column)
                tile = lanes, lanes, lanes, lanes
                for pick in range(picks.shape[1]):
                    tile = _add_rows(tile, table, _scaled(_ends(picks, rows, pick), width, column))
                for tap in range(taps.shape[1]):
                    sources = _scaled(_ends(taps, rows, tap), depth, 0)
                    offset = (column * taps.shape[1] + tap * LANES) * depth
                    for unit in range(depth):
                        lanes = load(strips, offset + unit * LANES)
                        tile = add_outer(tile, lanes, inputs, sources, unit)
                for index in range(4):
                    lanes = where_positive(tile[index], tile[index])
                    place = rows[index] * width + column
                    store(out, place, lanes)
                    if len(residual):
                        store(residual, place, add(load(inputs, place), lanes))


@kernel
def backward(arrays: Arrays, gradients: Arrays) -> None:
    """Add to the gradients. That of the inputs may be empty, and `of_matrix` is transposed."""
    inputs, taps, weight, picks, out = borrow(arrays)
    of_out, of_sums, of_inputs, of_matrix, of_bias, of_table = borrow(gradients)
    count, width = out.shape
    for start in range(0, count, CHUNK):
        stop = min(start + CHUNK, count)
        for row in range(start, stop):
            for column in range(0, width, LANES):
                place = row * width + column
                lanes = where_positive(load(out, place), load(of_out, place))
                store(of_sums, (row - start) * width + column, lanes)
                store(of_bias, column, add(load(of_bias, column), lanes))
                for pick in range(picks.shape[1]):
                    place = _at(picks, row, pick) * width + column
                    store(of_table, place, add(load(of_table, place), lanes))
        _to_matrix(inputs, taps[start:stop], of_sums, of_matrix)
        if len(of_inputs):
            _to_inputs(weight, taps[start:stop], of_sums, of_inputs)


@routine
def _to_matrix(inputs: np.ndarray, taps: np.ndarray, of_sums: np.ndarray, out: np.ndarray) -> None:
    depth, width = inputs.shape[1], of_sums.shape[1]
    for tap in range(taps.shape[1]):
        for first in range(0, depth, 4):
            units = _four(first, depth)
            for column in range(0, width, LANES):
                tile = zeros(), zeros(), zeros(), zeros()
                for row in range(len(taps)):
                    lanes = load(of_sums, row * width + column)
                    tile = add_outer(tile, lanes, inputs, units, _at(taps, row, tap) * depth)
                _add_to(
                    out, _scaled(units, width, tap * depth * width + column), tile, depth - first
                )


@routine
def _to_inputs(weight: np.ndarray, taps: np.ndarray, of_sums: np.ndarray, out: np.ndarray) -> None:
    depth, (width, stride) = out.shape[1], weight.shape
    for tap in range(taps.shape[1]):
        for column in range(0, depth, LANES):
            for first in range(0, len(taps), 4):
                rows, tile = _four(first, len(taps)), (zeros(), zeros(), zeros(), zeros())
                sources = _scaled(rows, width, 0)
                for unit in range(width):
                    lanes = load(weight, unit * stride + tap * depth + column)
                    tile = add_outer(tile, lanes, of_sums, sources, unit)
                _add_to(
                    out, _scaled(_ends(taps, rows, tap), depth, column), tile, len(taps) - first
                )
