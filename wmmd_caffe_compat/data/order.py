"""Which rows make up a batch, and loading batches ahead of their use.

A batch is a pure function of the seed and its position. That is what lets batches load in any
order, on any thread, and lets a resumed run continue from one stored number.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from .threads import loader_threads


class RowOrder:
    """Batches run through the rows and wrap mid-batch. `shuffle` gives an epoch's permutation."""

    def __init__(
        self,
        rows: int,
        batch_size: int,
        shuffle: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        self._rows, self._batch_size, self._shuffle = rows, batch_size, shuffle

    def batch(self, position: int, skip: int = 0) -> np.ndarray:
        start = skip + position * self._batch_size
        epochs, rows = np.divmod(np.arange(start, start + self._batch_size), self._rows)
        if self._shuffle:
            for epoch in range(epochs[0], epochs[-1] + 1):
                inside = epochs == epoch
                rows[inside] = self._shuffle(epoch)[rows[inside]]
        return rows


class Prefetcher[T]:
    """Calls `load` for the next `depth` positions in the background."""

    def __init__(self, load: Callable[[int], T], depth: int, end: int | None = None) -> None:
        self._load, self._depth, self._end = load, depth, end
        self._pending: dict[int, Future[T]] = {}
        self._process = os.getpid()

    def get(self, position: int) -> T:
        if self._process != os.getpid():  # the parent's threads do not work for a forked child
            self._process, self._pending = os.getpid(), {}
        current = self._pending.pop(position, None)
        if current is None:
            self.cancel()
        for ahead in range(position + 1, position + 1 + self._depth):
            if ahead not in self._pending and (self._end is None or ahead < self._end):
                self._pending[ahead] = loader_threads().submit(self._load, ahead)
        return self._load(position) if current is None else current.result()

    def cancel(self) -> None:
        for future in self._pending.values():
            future.cancel()
        self._pending.clear()
