"""Small operations on (rows, classes) arrays of scores and probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

MAX_ROUNDS = 200
SETTLED = 1e-5
LEAST_SHARE = 1e-6


def shares(classes: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(classes, minlength=count) / len(classes)


def one_hot(classes: np.ndarray, count: int) -> np.ndarray:
    return (classes[:, None] == np.arange(count)).astype(np.float32)


def normalized(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(-1, keepdims=True)


def logarithm(probabilities: np.ndarray, floor: float = 0.01) -> np.ndarray:
    """Centred scores. `floor`, shared among the classes, keeps a certain row finite."""
    return centred(np.log(probabilities + floor / probabilities.shape[-1]))


def total_variation(first: np.ndarray, second: np.ndarray) -> float:
    """Between two distributions, or its mean over rows of them."""
    return float(np.abs(first - second).sum(-1).mean() / 2)


def with_proportions(probabilities: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Reweights the classes until the mean probability is `proportions`."""
    base, wanted = probabilities.astype(float) + 1e-12, np.maximum(proportions, LEAST_SHARE)
    weights = np.ones(len(wanted))
    for _ in range(MAX_ROUNDS):
        found = weights * (base.T @ (1 / (base @ weights))) / len(base)
        if total_variation(found, wanted) < SETTLED:
            break
        weights = normalized(weights * wanted / found)
    return normalized(base * weights).astype(probabilities.dtype)


def under_label_shift(
    probabilities: np.ndarray, source_prior: np.ndarray, damping: float
) -> np.ndarray:
    """Probabilities for a target that differs in its proportions alone (Saerens et al., 2002).

    The source's proportions count as `damping` times the target's rows.
    """
    likelihoods, prior = probabilities / source_prior, source_prior
    for _ in range(MAX_ROUNDS):
        counted = prior * (likelihoods.T @ (1 / (likelihoods @ prior))) / len(likelihoods)
        prior, previous = (counted + damping * source_prior) / (1 + damping), prior
        if total_variation(prior, previous) < SETTLED:
            break
    return normalized(likelihoods * prior).astype(probabilities.dtype)


class Calibration(NamedTuple):
    """scale · scores + offsets"""

    scale: float
    offsets: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return centred(self.scale * scores + self.offsets).astype(np.float32)


def calibration(scores: np.ndarray, wanted: np.ndarray, with_offsets: bool = True) -> Calibration:
    """The most likely one, given the probabilities or one-hot labels `wanted`."""
    rows, count = scores.shape
    # As in Platt's scaling, the labels are doubted a little, or separable scores would diverge.
    wanted = wanted + (1 / count - wanted) / (rows + 1)
    unit = max(float(centred(scores).std()), 1e-12)
    scores = centred(scores) / unit

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = point[1:]
        logs = log_softmax(point[0] * scores + offsets, axis=1)
        errors = np.exp(logs) - wanted
        gradient = np.r_[np.vdot(errors, scores), (errors.sum(0) + offsets) * with_offsets]
        return (offsets @ offsets / 2 - np.vdot(logs, wanted)) / rows, gradient / rows

    bounds = [(1e-3, None), *[(None, None)] * count]
    found = minimize(loss, np.r_[1, np.zeros(count)], jac=True, bounds=bounds, tol=1e-7).x
    return Calibration(found[0] / unit, found[1:])
