"""How sure a result is: calibrated probabilities, and intervals for proportions and accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .committee import Evidence
from .probabilities import logarithm, normalized

Z = 1.645  # for 90%
MOST_SPREAD = 1.5
SHIFT_PER_DRIFT = 2.5


class Proportions(NamedTuple):
    """For each class an estimate and its 90% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Doubt:
    """How far results on real shifts were from the truth. scripts/tune_auto.py fits these."""

    sharpness: float = 0.23  # the logarithm of the power that calibrates pooled opinions
    blunting: float = 1.03  # what each unit of the evidence's `spread` takes off that
    reach: float = 1.04  # of the doubt about the shift
    label_noise: float = 0.8  # a label's variance, relative to a random row's

    def calibrated(self, pooled: np.ndarray, evidence: Evidence) -> np.ndarray:
        """The less the source model carries over, the less its certainty is worth."""
        power = np.exp(self.sharpness - self.blunting * min(abs(evidence.spread), MOST_SPREAD))
        return softmax(np.float32(power) * logarithm(pooled, 1e-3), axis=1)

    def proportions(
        self, probabilities: np.ndarray, opinions: Sequence[np.ndarray], drift: float, labelled: int
    ) -> Proportions:
        """Intervals are set on the scale arcsin √p, where an error hardly depends on the share.

        The doubt about the shift has two parts: how far the opinions differ, and how far an unseen
        shift of a class's score would move its share. Labels are a second measurement.
        """
        rows, estimate = len(probabilities), normalized(probabilities.mean(0, dtype=float))
        whole = np.maximum(estimate * (1 - estimate), 1e-9)
        unsettled = (probabilities * (1 - probabilities)).mean(0) / whole
        variance = np.var([_angle(x.mean(0)) for x in opinions], axis=0)
        # The more the classes overlap, the less of a shift shows as drift.
        shift = np.hypot(SHIFT_PER_DRIFT * drift, unsettled)
        variance = self.reach**2 * (variance + (shift * unsettled) ** 2 * whole / 4) + 1e-9
        if labelled:
            noise = self.label_noise * np.maximum(unsettled, 0.05) / (4 * labelled)
            variance = 1 / (1 / variance + 1 / noise)
        # Even with the right probabilities, the rows' own classes are a draw from them.
        variance += (unsettled + 1 / 4) / (4 * rows)
        return Proportions(estimate, *_interval(estimate, variance * (1 - labelled / rows)))


DOUBT = Doubt()


def accuracy_interval(accuracy: float, labelled: int) -> tuple[float, float]:
    low, high = _interval(np.array(accuracy), np.array(1 / (4 * labelled)))
    return float(low), float(high)


def _angle(shares: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(shares.clip(0, 1)))


def _interval(shares: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    reach = Z * np.sqrt(variance)
    return [np.sin((_angle(shares) + x).clip(0, np.pi / 2)) ** 2 for x in (-reach, reach)]
