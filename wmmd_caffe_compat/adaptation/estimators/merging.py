"""Giving back the part of a cluster that an absent class has taken.

A vote that protects small classes also protects one that the target lacks, which then settles
on the side of a real class that looks most like it.
"""

import numpy as np
from scipy import sparse

STEPS = 3
MAX_MIXING = 0.15  # where more of all walks change class, the classes overlap and are no clusters
MIN_CROSSING = 0.04  # of a guest's walks that end in its host
MIN_DOUBT = 0.45  # the host's posterior on a guest's rows, as a share of the guest's own


def merge_split_clusters(
    votes: np.ndarray, posteriors: np.ndarray, graph: sparse.csr_array
) -> np.ndarray:
    """Where two classes share one cluster, the one with the net's majority there gets all votes."""
    members = walked = np.eye(votes.shape[1], dtype=np.float32)[votes.argmax(1)]
    for _ in range(STEPS):
        walked = graph @ walked
    flows, beliefs = members.T @ walked, members.T @ posteriors
    if np.trace(flows) < (1 - MAX_MIXING) * len(votes):
        return votes
    votes = votes.copy()
    while (crossing := _suspect_crossings(flows, beliefs)).max() >= MIN_CROSSING:
        guest, host = np.unravel_index(crossing.argmax(), crossing.shape)
        for sums in (votes.T, flows, flows.T, beliefs):
            sums[host] += sums[guest]
            sums[guest] = 0
    return votes


def _suspect_crossings(flows: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The share of class a's walks that end in b, where the net also half takes a's rows for b.

    Both matrices are sums over a's rows: of the walks that end in b, and of b's posterior.
    Real classes may touch, and a real class may be doubted, but seldom both.
    """
    own, sizes = np.diag(beliefs), flows.sum(1, keepdims=True)
    is_doubted = beliefs > MIN_DOUBT * own[:, None]
    # A net that is unsure of both, as of keyboards and calculators, has no say in joining them.
    has_majority = 2 * (own + beliefs) > sizes + sizes.T
    np.fill_diagonal(has_majority, False)
    return is_doubted * has_majority * flows / np.maximum(sizes, 1e-6)
