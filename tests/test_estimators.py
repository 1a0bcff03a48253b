import numpy as np
import pytest
import torch

from support import clusters
from wmmd_caffe_compat.adaptation.estimators import neighbour_vote


def vote(guesses, features, classes=3):
    return neighbour_vote(3 * torch.eye(classes)[guesses], torch.tensor(features).float())


@pytest.mark.parametrize("rows", [300, 9000])
def test_scattered_errors_are_outvoted_and_lose_their_confidence(rows):
    features, labels = clusters([rows // 2, rows // 3, rows // 6])
    guesses = np.where(np.arange(len(labels)) % 4, labels, 2)
    confidence, voted = vote(guesses, features).max(1)
    assert (guesses == labels).mean() < 0.85
    assert (voted.numpy() == labels).mean() > 0.99
    assert ((confidence.numpy() > 0.8) == (guesses == labels)).mean() > 0.99


def test_a_class_that_the_target_lacks_gets_no_share():
    features, labels = clusters([500, 300, 0])
    guesses = np.where(np.arange(len(labels)) % 5, labels, 2)
    assert np.bincount(vote(guesses, features).argmax(1), minlength=3).tolist() == [500, 300, 0]


@pytest.mark.parametrize(("rows", "classes"), [(2000, 2), (100, 20), (40, 10)])
def test_features_without_clusters_leave_the_nets_labels(rows, classes):
    rng = np.random.default_rng(0)
    guesses = rng.choice(classes, rows, p=rng.dirichlet([2] * classes))
    voted = vote(guesses, rng.normal(size=(rows, 100)), classes).argmax(1)
    assert (voted.numpy() == guesses).mean() > 0.9


@pytest.mark.parametrize("seed", range(30))
def test_any_size_gives_distributions(seed):
    rng = np.random.default_rng(seed)
    rows, width, classes = rng.choice([1, 2, 3, 12, 13, 70], 3).tolist()
    features = rng.integers(rng.integers(1, 4), size=(rows, width))  # also all alike, or repeated
    posteriors = vote(rng.integers(classes, size=rows), features, classes)
    assert posteriors.min() >= 0
    np.testing.assert_allclose(posteriors.sum(1), np.ones(rows), rtol=1e-5)
