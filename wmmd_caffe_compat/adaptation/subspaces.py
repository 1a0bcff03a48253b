"""Principal subspaces, and the geodesic flow kernel between two of them (Gong et al., 2012)."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

MAX_DENSE_SIZE = 200  # up to here a full eigensolver is the faster one
MAX_FORMED_SIZE = 1500  # beyond it, forming the matrix costs more than applying it in two halves
NEGLIGIBLE_VARIANCE = 1e-6  # relative to the largest; float32 cannot tell less from none


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """(features, up to count) orthonormal directions of most variance, the largest first."""
    centred = (rows - rows.mean(0)).astype(np.float32, copy=False)
    is_wide = centred.shape[0] < centred.shape[1]
    data = centred.T if is_wide else centred  # so that dataᵀ data is the smaller of the two
    size = data.shape[1]
    count = min(count, size)
    if size <= MAX_DENSE_SIZE or 4 * count > size or not data.any():
        values, vectors = eigh(data.T @ data, subset_by_index=(size - count, size - 1))
    else:
        halves = LinearOperator((size, size), lambda v: data.T @ (data @ v), dtype=data.dtype)
        matrix = data.T @ data if size <= MAX_FORMED_SIZE else halves
        start = np.random.default_rng(0).standard_normal(size, np.float32)
        values, vectors = eigsh(matrix, count, which="LA", v0=start, tol=1e-5)
    vectors = vectors[:, ::-1][:, : max((values > NEGLIGIBLE_VARIANCE * values[-1]).sum(), 1)]
    return np.linalg.qr((data @ vectors if is_wide else vectors).astype(np.float64))[0]


def geodesic_flow_factor(source_axes: np.ndarray, target_axes: np.ndarray) -> np.ndarray:
    """L with LLᵀ = ∫ Φ(t)Φ(t)ᵀ dt, along the geodesic Φ from one subspace to the other."""
    count = min(source_axes.shape[1], target_axes.shape[1])
    source_axes, target_axes = source_axes[:, :count], target_axes[:, :count]
    left, cosines, right = np.linalg.svd(source_axes.T @ target_axes)
    starts = source_axes @ left
    away = target_axes @ right.T - starts * cosines
    sines = np.linalg.norm(away, axis=0)
    away /= np.where(sines > 1e-12, sines, np.inf)
    angles = np.arctan2(sines, cosines)
    # The 2x2 form [[along, across], [across, 1 - along]] of each plane, by its Cholesky factor.
    along = (1 + np.sinc(2 * angles / np.pi)) / 2
    across = np.sin(angles) * np.sinc(angles / np.pi) / 2
    rest = np.sqrt(np.maximum(1 - along - across**2 / along, 0))
    return np.hstack([(starts * along + away * across) / np.sqrt(along), away * rest])


def flow_factor_of(source: np.ndarray, target: np.ndarray, dimension: int) -> np.ndarray:
    return geodesic_flow_factor(
        principal_axes(source, dimension), principal_axes(target, dimension)
    )
