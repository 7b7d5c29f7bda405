"""The wires' names, and the compiled code that finds them for one board."""

import numpy as np

from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, inline, local_array, routine

# Each card has a place in a table. The places before a 2 and after a King stay empty.
SUIT_PLACES = 14
# Wires come in pairs that undo each other, after the one from a cell to itself.
WIRES = (
    "own",
    "left",
    "right",
    "successor",
    "predecessor",
    "wanted",
    "destination",
    "wanted_later",
    "destination_later",
)
INVERSES = (0, 2, 1, 4, 3, 6, 5, 8, 7)
WANTED, DESTINATION = WIRES.index("wanted"), WIRES.index("destination")
_WIRES, _CELLS = len(WIRES), 64


@routine
def find_cards(planes: np.ndarray, places: np.ndarray, cell_at: np.ndarray) -> bool:
    """Each cell's place in a table of the cards, with 0 for a gap. Return whether all is well."""
    count, gaps, is_well = planes.shape[1], 0, True
    heights, suits = local_array(_CELLS, np.uint8), local_array(_CELLS, np.uint8)
    for cell in range(_CELLS):
        heights[cell] = suits[cell] = cell_at[cell] = 0
    for plane in range(1, GAP_PLANE):
        sums, value = (
            (heights, plane) if plane < FIRST_SUIT_PLANE else (suits, plane - FIRST_SUIT_PLANE)
        )
        for cell in range(np.uint64(count)):
            sums[cell] += planes[np.uint64(plane), cell] * value
    for cell in range(count):
        is_gap = planes[GAP_PLANE, cell] != 0
        is_well &= (heights[cell] < count // 4 - 1) & (suits[cell] < 4)
        place = 0 if is_gap or not is_well else suits[cell] * SUIT_PLACES + heights[cell] + 1
        places[cell + 1], cell_at[place], gaps = place, cell + 1, gaps + is_gap
    cell_at[0] = 0
    return is_well and gaps == 4


@routine
def write_wires(
    ranks: int, places: np.ndarray, cell_at: np.ndarray, numbers: np.ndarray, wires: np.ndarray
) -> None:
    left, right = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    after, before = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    left[0] = right[0] = after[0] = before[0] = 0
    for row in range(4):
        for column in range(ranks):
            cell = 1 + row * ranks + column
            left[cell], right[cell] = (cell - 1) * (column > 0), (cell + 1) * (column < ranks - 1)
            place = places[cell]
            after[cell], before[cell] = cell_at[place + (place > 0)], cell_at[max(place - 1, 0)]
    for cell in range(1, 1 + 4 * ranks):
        if numbers[cell]:
            to_left, to_before = _at(left, cell), _at(before, cell)
            wanted, destination = _at(after, to_left), _at(right, to_before)
            wanted_later = _at(after, _at(after, _at(left, to_left)))
            destination_later = _at(right, _at(right, _at(before, to_before)))
            ends = (
                cell,
                to_left,
                _at(right, cell),
                _at(after, cell),
                to_before,
                wanted,
                destination,
                wanted_later,
                destination_later,
            )
            for wire in range(_WIRES):
                wires[np.uint64(numbers[cell]), np.uint64(wire)] = _at(numbers, ends[wire])


@inline
def _at(array: np.ndarray, index: int) -> int:
    return int(array[np.uint64(index)])  # unsigned, which never wraps around
