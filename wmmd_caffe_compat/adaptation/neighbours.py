"""A graph whose edges stay within the clusters of a set of feature rows."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

NEIGHBOURS = 12
DIMENSIONS = 64
MIN_SPREAD = 0.25  # of the first component's. Weaker ones are raised no further, as they are noisy


def _whitened(features: Tensor) -> Tensor:
    """A classifier's features stress its own decisions, mistakes included. This levels them."""
    centred = features - features.mean(0)
    size, seed = min(DIMENSIONS, *centred.shape), torch.Generator().manual_seed(0)
    sketch = torch.randn(len(centred), 2 * size, generator=seed)
    for _ in range(2):  # subspace iteration, whose cost is linear in the width
        basis = torch.linalg.qr(centred.T @ sketch).Q
        sketch = centred @ basis
    components, spreads, _ = torch.linalg.svd(sketch, full_matrices=False)
    floor = (MIN_SPREAD * spreads[0]).clamp_min(1e-30)
    return (components * (spreads / spreads.clamp_min(floor)))[:, :size]


def neighbour_graph(features: Tensor) -> sparse.csr_array:
    """A random walk's steps. An edge weighs more the more neighbours its two ends share."""
    unit, rows = functional.normalize(_whitened(features)), len(features)
    count = min(NEIGHBOURS, rows)
    # A row is its own last neighbour only where there are too few others.
    nearest = (unit @ unit.T).fill_diagonal_(-2).topk(count).indices.numpy()
    links = sparse.csr_array(
        (np.ones(nearest.size, np.float32), nearest.ravel(), count * np.arange(rows + 1)),
        shape=(rows, rows),
    )
    weights = ((links @ links.T).multiply(links) / count + 0.01 * links).power(2)
    weights = weights + weights.T
    return sparse.csr_array(weights.multiply(1 / weights.sum(1)[:, None]), dtype=np.float32)
