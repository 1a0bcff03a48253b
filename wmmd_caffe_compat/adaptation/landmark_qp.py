"""The quadratic programme that picks landmarks.

    minimise βᵀKβ - 2hᵀβ  with β ≥ 0 and each class's β summing to its share of the source

Both methods here keep a set of free rows and solve the equality-constrained problem on it.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

RIDGE = 1e-10  # duplicate rows make K singular
GRADIENT_TOLERANCE = 1e-13
MAX_PIVOT_ROUNDS = 60


class _Problem:
    def __init__(self, kernel: np.ndarray, means: np.ndarray, classes: np.ndarray) -> None:
        self.kernel, self.means, self.classes = kernel, means, classes
        self.shares = np.bincount(classes) / len(classes)

    def solve_on(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The minimiser that is zero outside `free`, and every row's reduced gradient."""
        rows = np.flatnonzero(free)
        block = self.kernel.take(rows, axis=0).take(rows, axis=1)
        block.flat[:: len(rows) + 1] += RIDGE
        members = np.eye(len(self.shares))[self.classes[rows]]
        factor = cho_factor(block.T, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, np.column_stack([self.means[rows], members]), check_finite=False)
        sums = members.T @ solved
        multipliers = np.linalg.solve(sums[:, 1:], self.shares - sums[:, 0])
        weights = np.zeros(len(free))
        weights[rows] = solved[:, 0] + solved[:, 1:] @ multipliers
        return weights, self.kernel @ weights - self.means - multipliers[self.classes]


def landmark_weights(
    kernel: np.ndarray, means: np.ndarray, classes: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """β. `classes` numbers the classes from 0, and `start` is β at a neighbouring bandwidth."""
    problem = _Problem(kernel, means, classes)
    feasible = np.full(len(means), 1 / len(means)) if start is None else start
    free = feasible > 0
    # Block pivoting swaps all offending rows at once. It is fast, but it can cycle.
    for _ in range(MAX_PIVOT_ROUNDS):
        weights, gradient = problem.solve_on(free)
        swapped = np.where(free, weights > 0, gradient < -GRADIENT_TOLERANCE)
        if (swapped == free).all():
            return weights
        free = swapped
    return _active_set(problem, feasible.copy())


def _active_set(problem: _Problem, weights: np.ndarray) -> np.ndarray:
    """Changes one row at a time and never raises the objective, from a feasible start."""
    free = weights > 0
    for _ in range(10 * len(weights)):
        wanted, gradient = problem.solve_on(free)
        blocking = np.flatnonzero(wanted < 0)
        if blocking.size:
            reach = weights[blocking] / (weights[blocking] - wanted[blocking])
            weights = np.maximum(weights + reach.min() * (wanted - weights), 0)
            free[blocking[reach.argmin()]] = False
            continue
        weights, gradient[free] = wanted, 0
        if gradient.min() >= -GRADIENT_TOLERANCE:
            break
        free[gradient.argmin()] = True
    return weights
