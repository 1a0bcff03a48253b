"""Standardising columns in a way that a few wild cells cannot upset."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MAX_DEVIATIONS = 5.0
FENCE = 10  # a cell this many times the bulk's range outside the bulk is wild
TAIL = 0.1  # at each end, as a share of the cells that are not the median, which is often zero
MIN_UNUSUAL = 8  # fewer such cells have no bulk to compare with
BLOCK_COLUMNS = 256


@dataclass(frozen=True)
class Scaling:
    """clip((x - mean) · gain, ±limit). Constant columns become zero."""

    mean: np.ndarray
    gain: np.ndarray
    limit: float = MAX_DEVIATIONS

    @classmethod
    def of(cls, *domains: np.ndarray, limit: float = MAX_DEVIATIONS) -> Self:
        """From all the domains together: separate means would move with the class proportions."""
        blocks = [
            _moments(np.concatenate([x[:, at : at + BLOCK_COLUMNS] for x in domains], dtype=float))
            for at in range(0, domains[0].shape[1], BLOCK_COLUMNS)
        ]
        mean, spread = np.concatenate(blocks, axis=1)
        return cls(mean, 1 / np.where(spread > 1e-30, spread, np.inf), limit)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = rows - self.mean
        scaled *= self.gain
        return scaled.clip(-self.limit, self.limit, out=scaled).astype(np.float32)


def _moments(columns: np.ndarray) -> np.ndarray:
    """The mean and the standard deviation of each column's cells that are not wild."""
    ordered = np.sort(columns.T, axis=1)
    count, each = len(columns), np.arange(len(ordered))
    unusual = (ordered != ordered[:, [count // 2]]).sum(1)
    left_out = np.ceil(TAIL * unusual).astype(int).clip(max=(count - 1) // 2)
    first, last = ordered[each, left_out], ordered[each, -1 - left_out]
    reach = np.where((first < last) & (unusual >= MIN_UNUSUAL), FENCE * (last - first), np.inf)
    tame = ((first - reach)[:, None] <= ordered) & (ordered <= (last + reach)[:, None])
    varies = ordered[:, 0] < ordered[:, -1]
    return np.stack([ordered.mean(1, where=tame), ordered.std(1, where=tame) * varies])
