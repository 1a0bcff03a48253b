"""An absent class gives back what it took, and real classes are left alone."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from wmmd_caffe_compat.adaptation.estimators import neighbour_vote
from wmmd_caffe_compat.adaptation.estimators.merging import merge_split_clusters
from wmmd_caffe_compat.adaptation.neighbours import neighbour_graph


def doubted_side(seed, gap):
    """Three clusters. On a side of the first, `gap` away, the net leans to a fourth class."""
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], 400)
    features = 12 * np.eye(5)[labels] + rng.normal(size=(1200, 5)) * [1, 1, 1, 3, 1]
    side = (labels == 0) & (features[:, 3] > 1)
    features[side, 4] += gap
    posteriors = 0.96 * np.eye(4)[labels] + 0.01
    posteriors[side] = [0.38, 0.01, 0.01, 0.6]
    voted = neighbour_vote(torch.tensor(posteriors).float().log(), torch.tensor(features).float())
    return voted.argmax(1).numpy(), labels, side


@pytest.mark.parametrize("seed", range(4))
def test_an_absent_class_keeps_no_side_of_a_cluster(seed):
    voted, labels, _ = doubted_side(seed, gap=0)
    assert (voted == labels).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_doubted_class_with_a_cluster_of_its_own_stays(seed):
    voted, labels, side = doubted_side(seed, gap=12)
    assert (voted == np.where(side, 3, labels)).all()


@pytest.mark.parametrize(("softness", "kept"), [(0, False), (0.6, True)])
def test_a_net_that_is_unsure_of_everything_erases_no_class(softness, kept):
    features = np.random.default_rng(0).normal(size=(600, 3))
    side = features[:, 0] > 1
    posteriors = np.where(side[:, None], [0.4, 0.6, 0, 0], [1, 0, 0, 0])
    posteriors = (1 - softness) * posteriors + softness * np.array([0, 0, 0.5, 0.5])
    graph = neighbour_graph(torch.tensor(features).float())
    merged = merge_split_clusters(np.eye(4)[side.astype(int)], posteriors, graph)
    assert (merged.argmax(1) == side * kept).all()


@pytest.mark.parametrize("seed", range(12))
def test_real_classes_that_overlap_stay_apart(seed):
    """Two of five overlap, and the net's posteriors are the true ones."""
    rng = np.random.default_rng(seed)
    means = 12 * np.eye(8)[[0, 0, 1, 2, 3]]
    means[1, 4] = rng.uniform(1.2, 3)
    features = means[rng.integers(5, size=800)] + rng.normal(size=(800, 8))
    posteriors = softmax(-np.square(features[:, None] - means).sum(2) / 2, axis=1)
    graph = neighbour_graph(torch.tensor(features).float())
    np.testing.assert_array_equal(merge_split_clusters(posteriors, posteriors, graph), posteriors)
