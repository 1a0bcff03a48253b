"""Telling a run that has collapsed onto a few classes from a target that really is lopsided."""

from collections.abc import Sequence

import numpy as np
import torch

from wmmd_caffe_compat.adaptation.kernels import squared_distances
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.solver.solver import Solver

COLLAPSE_SHARE = 0.95
WITNESSED_SHARE = 0.75  # of the target, that other evidence must put in the same few classes
SAMPLED_ROWS = 500  # of each domain
SAMPLED_VALUES = 4096  # of each row


def crowded_classes(shares: Sequence[float]) -> np.ndarray:
    """The classes that take nearly all predictions, if they are suspiciously few."""
    order = np.argsort(shares)[::-1]
    used = 1 + int(np.searchsorted(np.cumsum(np.take(shares, order)), COLLAPSE_SHARE))
    return order[: used if len(shares) > 1 and used <= max(len(shares) // 3, 1) else 0]


def collapse_warning(shares: Sequence[float], witnessed: Sequence[float] | None = None) -> str:
    """`witnessed` are the target's proportions by evidence other than the trained net."""
    crowded = crowded_classes(shares)
    if not len(crowded) or (witnessed and np.take(witnessed, crowded).sum() >= WITNESSED_SHARE):
        return ""
    return (
        f"Training may have collapsed: {COLLAPSE_SHARE:.0%} of the target is predicted as only "
        f"{len(crowded)} of the {len(shares)} classes. Unless the target really is so, lower the "
        "loss weights or start the CEM step later."
    )


def witnessed_proportions(solver: Solver) -> list[float]:
    """Those that the user gave, or else by each target row's nearest source row in the input."""
    domains = solver.domains
    assert domains is not None
    if len(given := np.array(solver.param.cem_param.target_prior)) == domains.classes:
        return (given / given.sum()).tolist()
    (source, rows), (target, _) = _sample(domains.source), _sample(domains.target)
    nearest = squared_distances(target, source).argmin(1).cpu().numpy()
    labels = np.asarray(domains.source.dataset.read(rows)[1]).astype(int).ravel()[nearest]
    return [float(np.mean(labels == label)) for label in range(domains.classes)]


def _sample(layer: DatasetLayer) -> tuple[torch.Tensor, np.ndarray]:
    rows = np.sort(np.random.default_rng(0).permutation(len(layer.dataset))[:SAMPLED_ROWS])
    batches = (batch.flatten(1) for batch in layer.plain_batches(rows, 50))
    return torch.cat([x[:, :: -(-x.shape[1] // SAMPLED_VALUES)].clone() for x in batches]), rows
