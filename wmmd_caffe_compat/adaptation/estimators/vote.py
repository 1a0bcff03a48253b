"""A vote within the target's own clusters."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wmmd_caffe_compat.adaptation.neighbours import neighbour_graph

from .merging import merge_split_clusters
from .registry import register_estimator

MAX_GRAPH_ROWS = 4096  # a larger target is dealt into several graphs, so that time stays linear
ROUNDS = 6
MAX_STEPS = 50  # of one round's walk
MIN_AGREEMENT = 0.4  # Cohen's kappa
PROBES = 32
SIZE_HANDICAP = 0.4
VOTE_SHARE = 0.6  # the vote decides a row's class, and the net's dissent lowers its confidence


def _walk_length(posteriors: np.ndarray, graph: sparse.csr_array) -> int:
    """Steps until the walk has fewer clusters left than classes, or forgets the net's labels.

    Noise survives a walk only as the clusters' means, so its remaining energy counts them.
    """
    rows, classes = posteriors.shape
    labels = walked = np.eye(classes, dtype=np.float32)[posteriors.argmax(1)]
    chance = np.square(labels.mean(0)).sum()
    noise = np.random.default_rng(0).choice([-1, 1], (rows, PROBES)).astype(np.float32)
    for steps in range(MAX_STEPS):
        walked, noise = graph @ walked, graph @ noise
        clusters, agreement = np.square(noise).sum() / PROBES, (walked * labels).sum() / rows
        if clusters <= classes or agreement - chance <= MIN_AGREEMENT * (1 - chance):
            return max(steps, 1)
    return MAX_STEPS


def _vote(posteriors: np.ndarray, graph: sparse.csr_array) -> np.ndarray:
    votes, steps = posteriors, _walk_length(posteriors, graph)
    doubt = min(2 / steps, 0.5)  # a short walk means weak clusters, so the net keeps more say
    for _ in range(ROUNDS):
        for _ in range(steps):
            votes = graph @ votes
        votes = votes + doubt * (posteriors - votes)
        # Unchecked, a large class would swallow a small one next to it.
        votes = np.square(votes / np.maximum(votes.mean(0), 1e-6) ** SIZE_HANDICAP)
        votes /= votes.sum(1, keepdims=True)
    return merge_split_clusters(votes, posteriors, graph)


@register_estimator("neighbours")
def neighbour_vote(scores: Tensor, features: Tensor) -> Tensor:
    """Spreads the posteriors along the target's own neighbour graph until each cluster agrees.

    A misclassified row still lies among its own class. Unlike the net's counts, the clusters'
    sizes are not pulled towards the proportions that MMD has been imposing.
    """
    posteriors, features = scores.softmax(1).cpu(), features.cpu()
    votes, graphs = torch.empty_like(posteriors), -(-len(scores) // MAX_GRAPH_ROWS)
    for rows in (slice(first, None, graphs) for first in range(graphs)):
        graph = neighbour_graph(features[rows])
        votes[rows] = torch.from_numpy(_vote(posteriors[rows].numpy(), graph))
    return posteriors.lerp(votes, VOTE_SHARE).to(scores.device)
