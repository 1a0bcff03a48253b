"""Estimating the target's labels and class proportions from a classifier's view of it.

An estimator maps (scores, features) to class posteriors for the same rows. The pseudo-labels are
their most probable classes, and the proportions are those labels' shares.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

NEIGHBOURS = 8
PROPAGATION_STEPS = 12
MAX_GRAPH_ROWS = 4096  # a larger target is dealt into several graphs, so that time stays linear


def own_scores(scores: Tensor, features: Tensor) -> Tensor:
    """The paper's: the net's own softmax."""
    return scores.softmax(1)


def nearest_neighbours(features: Tensor, count: int) -> Tensor:
    """(rows, count) indices of the most similar other rows, by cosine about the mean."""
    unit = functional.normalize(features - features.mean(0))
    return (unit @ unit.T).fill_diagonal_(-2).topk(count).indices


def neighbour_vote(scores: Tensor, features: Tensor) -> Tensor:
    """Half the net's posterior, and half its average along the target's nearest-neighbour graph.

    A misclassified row still lies among its own class, whose vote takes away its confidence. The
    vote alone would let a large class swallow a small one next to it.
    """
    votes = posteriors = scores.softmax(1)
    if len(scores) <= NEIGHBOURS:
        return posteriors
    graphs = -(-len(scores) // MAX_GRAPH_ROWS)
    neighbours = scores.new_empty((len(scores), NEIGHBOURS), dtype=torch.long)
    for first in range(graphs):
        found = nearest_neighbours(features[first::graphs], NEIGHBOURS)
        neighbours[first::graphs] = first + graphs * found
    for _ in range(PROPAGATION_STEPS):
        votes = functional.embedding_bag(neighbours, votes, mode="mean")
    return (posteriors + votes) / 2


ESTIMATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "COUNTS": own_scores,
    "NEIGHBOURS": neighbour_vote,
}
