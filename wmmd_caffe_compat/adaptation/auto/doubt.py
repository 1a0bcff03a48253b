"""How sure a result is: calibrated probabilities, and intervals for proportions and accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .committee import Evidence
from .probabilities import logarithm

Z = 1.645  # for 90%
# The logarithm of the power that calibrates pooled opinions, as a line in the evidence.
SHARPNESS, PER_DISPUTE, PER_DOUBT = 0.0, 0.0, 0.0
# Deviations: of the shift of a class's score, and per unit of the opinions' own spread.
SCORE_SHIFT, OPINION_SPREAD = 1.0, 1.0
LABEL_NOISE = 1.0


class Proportions(NamedTuple):
    """For each class an estimate and its 90% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def calibrated(pooled: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Opinions that share one source model agree more often than they are right."""
    power = np.exp(SHARPNESS + PER_DISPUTE * evidence.dispute + PER_DOUBT * abs(evidence.spread))
    return softmax(np.float32(power) * logarithm(pooled, 1e-3), axis=1)


def proportions(
    probabilities: np.ndarray, opinions: Sequence[np.ndarray], labelled: int
) -> Proportions:
    """Intervals are set on the scale arcsin √p, where a share's error hardly depends on its size.

    The doubt about the shift has two parts: how far the opinions differ, and how far an unseen
    shift of a class's score would move its share. Labels are a second, independent measurement.
    """
    rows, estimate = len(probabilities), probabilities.mean(0, dtype=float)
    estimate /= estimate.sum()
    whole = np.maximum(estimate * (1 - estimate), 1e-9)
    unsettled = (probabilities * (1 - probabilities)).mean(0) / whole
    spread = np.var([_angle(x.mean(0)) for x in opinions], axis=0)
    variance = OPINION_SPREAD**2 * spread + SCORE_SHIFT**2 * unsettled**2 * whole / 4 + 1e-9
    if labelled:
        variance = 1 / (1 / variance + 4 * labelled / (LABEL_NOISE * np.maximum(unsettled, 0.05)))
    # Even with the right probabilities, the rows' own classes are a draw from them.
    return Proportions(estimate, *_interval(estimate, variance + (unsettled + 1 / 4) / (4 * rows)))


def accuracy_interval(accuracy: float, labelled: int) -> tuple[float, float]:
    low, high = _interval(np.array(accuracy), np.array(1 / (4 * labelled)))
    return float(low), float(high)


def _angle(shares: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(shares.clip(0, 1)))


def _interval(shares: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    reach = Z * np.sqrt(variance)
    return [np.sin((_angle(shares) + x).clip(0, np.pi / 2)) ** 2 for x in (-reach, reach)]
