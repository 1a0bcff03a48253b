"""One-versus-all SVMs on a weighted sum of linear kernels, with the weights learned or not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC

MAX_ROUNDS = 30
DUALITY_GAP = 0.01


@dataclass(frozen=True)
class Machine:
    """Linear kernels make the classifier linear: scores = rows @ coefficients + intercepts."""

    kernel_weights: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.coefficients + self.intercepts


def _one_versus_all(
    gram: np.ndarray, classes: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, classes) signed dual variables, and the intercepts."""
    count = int(classes.max()) + 1
    duals, intercepts = np.zeros((len(gram), count)), np.zeros(count)
    for label in range(count == 2, count):
        machine = SVC(C=penalty, kernel="precomputed").fit(gram, classes == label)
        duals[machine.support_, label], intercepts[label] = (
            machine.dual_coef_[0],
            machine.intercept_[0],
        )
    if count == 2:
        duals[:, 0], intercepts[0] = -duals[:, 1], -intercepts[1]
    return duals, intercepts


def train_machine(
    rows: np.ndarray,
    classes: np.ndarray,
    factors: Sequence[np.ndarray],
    penalty: float,
    learn: bool,
) -> Machine:
    """Kernel q is x L_q L_qᵀ x', scaled to unit trace on `rows`."""
    owners = np.repeat(np.arange(len(factors)), [factor.shape[1] for factor in factors])
    joined = np.hstack(factors)
    projected = rows @ joined
    traces = np.maximum(np.bincount(owners, np.square(projected).sum(0)), 1e-30)
    weights = np.full(len(factors), 1 / len(factors))
    for _ in range(MAX_ROUNDS):
        used, scaled = weights, projected * np.sqrt(weights / traces)[owners]
        duals, intercepts = _one_versus_all(scaled @ scaled.T, classes, penalty)
        normals = projected.T @ duals
        sizes = np.bincount(owners, np.square(normals).sum(1)) / traces
        objective = np.abs(duals).sum() - weights @ sizes / 2
        if not learn or (sizes.max() - weights @ sizes) / 2 <= DUALITY_GAP * objective:
            break
        weights = weights * np.sqrt(sizes)
        weights /= weights.sum()
    return Machine(used, joined @ (normals * (used / traces)[owners, None]), intercepts)
