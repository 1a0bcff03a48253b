"""A few target labels: which rows to ask for, and how the answers correct the rest."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from .probabilities import logarithm, one_hot

PLACE_WEIGHT = 0.5  # of where a row lies, against its probabilities, in choosing rows
MAX_CANDIDATES = 5000
MAX_BASIS_ROWS = 300
NEARNESS = 2.0  # the kernel is exp(NEARNESS · (cosine - 1))
TEMPERING = 0.9


@dataclass(frozen=True)
class Freedom:
    """Prior deviations of the corrections to the scores. scripts/tune_auto.py fits these."""

    all_rows: float = 1.0
    near_rows: float = 2.04
    same_prediction: float = 2.62
    sharpness: float = 0.4
    other_opinion: float = 0.29


FREEDOM = Freedom()


def rows_to_review(
    probabilities: np.ndarray, points: np.ndarray, known: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Typical rows of `count` groups that cover the target, more finely where it is in doubt.

    `known` marks the rows that have labels already. The most telling rows come first.
    """
    free = np.random.default_rng(seed).permutation(np.flatnonzero(~known))[:MAX_CANDIDATES]
    if len(free) <= count:
        return np.sort(free)
    places = np.hstack([PLACE_WEIGHT * points[free], np.sqrt(probabilities[free])])
    doubt = 1.02 - probabilities[free].max(1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated rows
        groups = KMeans(count, n_init=1, max_iter=20, random_state=seed)
        distances = groups.fit_transform(places, sample_weight=doubt)
    chosen = []
    for group in np.argsort(-np.bincount(groups.labels_, doubt, count), kind="stable"):
        chosen.append(row := distances[:, group].argmin())
        distances[row] = np.inf
    return free[chosen]


def corrected(
    probabilities: np.ndarray,
    others: Sequence[np.ndarray],
    points: np.ndarray,
    labels: np.ndarray,
    freedom: Freedom = FREEDOM,
) -> np.ndarray:
    """The most probable correction of all rows, given `labels`, which are -1 where unknown.

    It may shift a class everywhere, near a labelled row, or among rows with the same prediction.
    It may also sharpen the probabilities, or move them towards one of the `others`.
    """
    known, count = np.flatnonzero(labels >= 0), probabilities.shape[1]
    scores = TEMPERING * logarithm(probabilities)
    pulls = [freedom.other_opinion * (logarithm(x, 0.05) - scores) for x in others]
    pulls.append(freedom.sharpness * scores)
    directions, basis = np.stack(pulls, axis=2), _basis(probabilities, points, known, freedom)
    truth = one_hot(labels[known], count)

    def moved(point: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        towards, shifts = point[: len(pulls)], point[len(pulls) :].reshape(-1, count)
        return scores[rows] + directions[rows] @ towards + basis[rows] @ shifts

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(moved(point, known), axis=1)
        errors = np.exp(logs) - truth
        gradient = np.r_[np.tensordot(errors, directions[known]), (basis[known].T @ errors).ravel()]
        return point @ point / 2 - np.vdot(logs, truth), gradient + point

    start = np.zeros(len(pulls) + basis.shape[1] * count)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    result = softmax(moved(best, slice(None)), axis=1).astype(np.float32)
    result[known] = truth
    return result


def _basis(
    probabilities: np.ndarray, points: np.ndarray, known: np.ndarray, freedom: Freedom
) -> np.ndarray:
    """Features in which a Gaussian process on the rows is a linear model with a unit prior."""
    centres = known[:: -(-len(known) // MAX_BASIS_ROWS)]
    kernel = (
        freedom.all_rows**2
        + freedom.near_rows**2 * np.exp(NEARNESS * (points @ points[centres].T - 1))
        + freedom.same_prediction**2 * probabilities @ probabilities[centres].T
    ).astype(float)
    sizes, vectors = np.linalg.eigh(kernel[centres])
    return kernel @ (vectors[:, sizes > 1e-3] / np.sqrt(sizes[sizes > 1e-3]))
