"""What a domain's own rows say, with no labels: neighbours and clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .probabilities import normalized

DIMENSIONS = 64
NEIGHBOURS = 10
BLOCK_ROWS = 1024
WALK_STEPS, WALK_SHARE = 15, 0.7
CLUSTER_ROUNDS = 10
LEAST_LOG_LIKELIHOOD = -27.0


@dataclass(frozen=True)
class Clustering:
    """The weights of the terms that decide a row's class in `Structure.clustered`."""

    start: float  # the probabilities that it started from
    distance: float  # from the class's centre in this domain
    size: float  # the class's share
    neighbours: float  # their classes
    shrinkage: float  # of the classes' common covariance towards a sphere
    sharpness: float = 1  # a power of the starting probabilities, for the first centres


class Structure:
    def __init__(self, scaled: np.ndarray, seed: int) -> None:
        size = min(DIMENSIONS, *scaled.shape)
        centred = scaled - scaled.mean(0)
        axes = randomized_svd(centred, size, n_iter=3, random_state=seed)[2].T
        # Directions only, since a shift of domain often changes the rows' lengths.
        self.points = normalize(centred @ axes).astype(np.float32)

    @cached_property
    def walk(self) -> sparse.csr_array:
        """One step of a random walk between nearest neighbours."""
        rows = len(self.points)
        count, nearest = max(min(NEIGHBOURS, rows - 1), 1), []
        for first in range(0, rows, BLOCK_ROWS):
            likeness = torch.from_numpy(self.points[first : first + BLOCK_ROWS] @ self.points.T)
            likeness.diagonal(first).fill_(-2)
            nearest.append(likeness.topk(count).indices.numpy().ravel())
        ones, starts = np.ones(rows * count, np.float32), count * np.arange(rows + 1)
        links = sparse.csr_array((ones, np.concatenate(nearest), starts), shape=(rows, rows))
        links = links + links.T
        return sparse.csr_array(links.multiply(1 / links.sum(1)[:, None]))

    def agreement(self, probabilities: np.ndarray) -> float:
        """The correlation of neighbours' classes: 0 by chance, and 1 in perfect clusters."""
        spread = probabilities - probabilities.mean(0)
        return float(np.vdot(self.walk @ spread, spread) / max(np.vdot(spread, spread), 1e-9))

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """Each row's values, blended with those of the rows around it."""
        result = values
        for _ in range(WALK_STEPS):
            result = WALK_SHARE * (self.walk @ result) + (1 - WALK_SHARE) * values
        return result

    def clustered(self, probabilities: np.ndarray, weights: Clustering) -> np.ndarray:
        """Moves each class's centre to where its rows lie here, and assigns the rows again."""
        points = self.points - self.points.mean(0)
        points /= max(points.std(), 1e-6)
        anchor = weights.start * np.log(probabilities + 1e-4)
        members, floor = normalized(probabilities**weights.sharpness), 0.05 / anchor.shape[1]
        for _ in range(CLUSTER_ROUNDS):
            sizes = normalized(members.sum(0) + 1)
            likelihoods = _log_likelihoods(points, members, weights.shrinkage)
            scores = anchor + weights.distance * likelihoods + weights.size * np.log(sizes)
            if weights.neighbours:
                around = self.walk @ (self.walk @ members)
                scores += weights.neighbours * np.log((around + floor) / (sizes + floor))
            members = softmax(scores, axis=1)
        return members


def _log_likelihoods(points: np.ndarray, members: np.ndarray, shrinkage: float) -> np.ndarray:
    """Under Gaussian classes with one covariance. A row is left out of the centres it is
    compared with, or a small class would only confirm its own members."""
    (rows, width), sizes = points.shape, members.sum(0) + 1
    centres = members.T @ points / sizes[:, None]
    within = (points.T @ points - (centres.T * sizes) @ centres).astype(float) / rows
    sphere = (shrinkage * np.trace(within) / width + 1e-4) * np.eye(width)
    whitening = np.linalg.inv(np.linalg.cholesky((1 - shrinkage) * within + sphere)).T
    points, centres = (x @ whitening.astype(np.float32) for x in (points, centres))
    distances = np.square(points).sum(1)[:, None] - 2 * points @ centres.T
    distances = (distances + np.square(centres).sum(1)) * np.square(sizes / (sizes - members))
    return np.maximum(log_softmax(-distances / 2, axis=1), LEAST_LOG_LIKELIHOOD)
