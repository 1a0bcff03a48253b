"""Telling the rows that are like nothing in the source."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import normalize

from wmmd_caffe_compat.adaptation.scaling import Scaling

from .probabilities import one_hot

FAR, FAR_SOFTNESS = 4.0, 0.6  # deviations of the logarithm of the distance
LEAST_DEVIATION, RARE = 0.05, 0.99
UNLIKE, UNLIKE_SOFTNESS = 0.45, 0.08  # the cosine, as a share of a familiar row's
# With fewer columns any row points somewhat towards a class, and below this cosine none does.
MIN_COLUMNS, MIN_COSINE = 32, 0.3
NORMAL_QUARTILES = 1.349  # their distance in deviations


@dataclass(frozen=True)
class Novelty:
    """A row is unfamiliar if it is very far from every class's centre, or points towards none.

    Both are judged against the target's own nearer rows, since all of it may lie further out.
    """

    scaling: Scaling
    centres: np.ndarray
    distance: float  # the logarithm of a familiar row's
    deviation: float  # of that logarithm
    cosine: float  # of a familiar row, or 0 where angles say nothing

    @classmethod
    def of(
        cls, scaling: Scaling, source: np.ndarray, classes: np.ndarray, target: np.ndarray | None
    ) -> Self:
        scaled, members = scaling(source), one_hot(classes, classes.max() + 1)
        sizes = members.sum(0)
        centres = members.T @ scaled / sizes[:, None]
        # A row pulls its own centre towards itself, so it is measured as if it were left out.
        own = centres[classes] + (centres[classes] - scaled) / (sizes[classes, None] - 1).clip(1)
        middle = centres.mean(0)
        cosines = (normalize(scaled - middle) * normalize(own - middle)).sum(1)
        distances = np.log1p(np.square(scaled - own).sum(1)) / 2
        near, distance, far = np.quantile(distances, [0.25, 0.5, 0.75])
        tail = np.quantile(distances, RARE, method="higher") - distance
        cosine, close = np.quantile(cosines, [0.5, 0.75])
        if target is not None:
            distances, cosines = _measures(scaling(target), centres)
            distance += max(np.quantile(distances, 0.25) - near, 0)
            cosine *= np.clip(np.quantile(cosines, 0.75) / max(close, MIN_COSINE), 0, 1)
        cosine *= cosine >= MIN_COSINE and scaled.shape[1] >= MIN_COLUMNS
        # A rare category puts a few of the source's own rows far out, and those are familiar.
        deviation = max((far - near) / NORMAL_QUARTILES, tail / (FAR - 1), LEAST_DEVIATION)
        return cls(scaling, centres, float(distance), float(deviation), float(cosine))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """From 0 to 1 for each row. Above a half it is unfamiliar."""
        distances, cosines = _measures(self.scaling(rows), self.centres)
        excess = (distances - self.distance) / self.deviation
        odds = (excess - FAR) / FAR_SOFTNESS
        if self.cosine:
            # A row between two classes points towards neither, but it is not far from them.
            unlike = np.minimum((UNLIKE - cosines / self.cosine) / UNLIKE_SOFTNESS, 3 * excess)
            odds = np.maximum(odds, unlike)
        return expit(odds).astype(np.float32)


def _measures(scaled: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of the distance to the nearest centre, and the largest cosine with one."""
    scaled, centres = scaled - centres.mean(0), centres - centres.mean(0)
    products = scaled @ centres.T
    lengths, centre_lengths = (np.linalg.norm(x, axis=1) + 1e-9 for x in (scaled, centres))
    squared = lengths**2 + (centre_lengths**2 - 2 * products).min(1)
    return np.log1p(squared.clip(0)) / 2, (products / centre_lengths).max(1) / lengths
