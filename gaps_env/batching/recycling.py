"""Large arrays without the cost of fresh pages from the system."""

import weakref
from collections import deque
from typing import Any

import numpy as np

_LARGE = 1 << 24  # below this, malloc keeps freed memory by itself


class Recycler:
    """Makes unfilled `uint8` arrays. Memory is used again only once nothing refers to it."""

    def __init__(self, rows: int, columns: int) -> None:
        self._shape = (rows, columns)
        self._is_large = rows * columns >= _LARGE
        self._unused: deque[np.ndarray] = deque(maxlen=2)

    def new(self) -> np.ndarray:
        """An unfilled `uint8 (rows, columns)`."""
        if not self._is_large:
            return np.empty(self._shape, np.uint8)
        memory = self._unused.pop() if self._unused else np.empty(self._shape, np.uint8)
        # NumPy's views stop following their bases at a memoryview, so all of them hold `lease`.
        lease = np.frombuffer(memory.data, np.uint8)
        weakref.finalize(lease, self._unused.append, memory)
        return lease.reshape(self._shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, self._shape
