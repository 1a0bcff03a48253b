"""Choosing, at many scales, the source rows that together look most like the target."""

from collections.abc import Iterator

import numpy as np
import torch

from .kernels import gaussian_kernels, kernel_ladder, squared_distances
from .landmark_qp import landmark_weights

SCALES = range(-6, 7)  # scale q has 2^q times the median squared distance as its bandwidth
MIN_WEIGHT = 1e-8
MAX_SHARE = 2 / 3  # a scale that selects more of the source than this has selected nothing
MAX_MEDIAN_PAIRS = 200_000


def scale_problems(
    source: np.ndarray, target: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """From narrow to wide: the scale, the source's kernel matrix, and its mean over the target."""
    pooled = torch.from_numpy(np.concatenate([source, target]).astype(np.float64))
    distances = squared_distances(pooled)
    pairs = distances.flatten()
    if len(pairs) > MAX_MEDIAN_PAIRS:
        drawn = np.random.default_rng(0).integers(len(pairs), size=MAX_MEDIAN_PAIRS)
        pairs = pairs[torch.from_numpy(drawn)]
    apart = pairs[pairs > 1e-12 * pairs.max()]
    median = apart.median() if len(apart) else pairs.new_ones(())
    for scale, factor in zip(SCALES, kernel_ladder(len(SCALES), 1 / 2), strict=True):
        kernel = gaussian_kernels(distances[: len(source)], median, factor[None])[0].numpy()
        yield scale, kernel[:, : len(source)], kernel[:, len(source) :].mean(1)


def select_landmarks(
    source: np.ndarray, target: np.ndarray, classes: np.ndarray
) -> dict[int, np.ndarray]:
    """The landmarks' row numbers at each scale that survives."""
    chosen, weights = {}, None
    for scale, kernel, means in scale_problems(source, target):
        weights = landmark_weights(np.ascontiguousarray(kernel), means, classes, weights)
        rows = np.flatnonzero(weights > MIN_WEIGHT)
        if len(rows) <= MAX_SHARE * len(source):
            chosen[scale] = rows
    return chosen
