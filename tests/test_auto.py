"""The method auto, on data whose right answers are known by construction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from wmmd_caffe_compat import Adapter
from wmmd_caffe_compat.adaptation.auto import doubt, feedback
from wmmd_caffe_compat.adaptation.auto.probabilities import (
    calibration,
    one_hot,
    under_label_shift,
    with_proportions,
)
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.adapting.encoding import fair_sample

QUICK = ["max_iter=300", "cem_param.start_iter=100"]


def gaussians(counts, width=8, distance=6.0, seed=0):
    centres = np.random.default_rng(0).normal(size=(len(counts), width))
    centres *= distance / np.linalg.norm(centres, axis=1, keepdims=True)
    classes = np.repeat(np.arange(len(counts)), counts)
    return centres[classes] + np.random.default_rng(seed + 1).normal(
        size=(len(classes), width)
    ), classes


def overlapping(share, rows, seed):
    """One column, with unit Gaussians at -1 and 1. Also the true scores under even classes."""
    rng = np.random.default_rng(seed)
    classes = (rng.random(rows) < share).astype(int)
    x = rng.normal(2 * classes - 1.0)
    return x[:, None], classes, np.column_stack([-x, x])


@pytest.mark.parametrize("seed", range(5))
def test_label_shift_is_undone_exactly_where_it_is_the_only_shift(seed):
    share = np.random.default_rng(seed).uniform(0.1, 0.9)
    _, classes, scores = overlapping(share, 20_000, seed)
    found = under_label_shift(softmax(scores, axis=1), np.array([0.5, 0.5]), damping=0)
    bayes = softmax(scores + np.log([1 - share, share]), axis=1)
    assert np.abs(found - bayes).max() < 0.03
    told = with_proportions(softmax(scores, axis=1), np.bincount(classes) / len(classes))
    assert told[:, 1].mean() == pytest.approx(classes.mean(), abs=1e-4)


def test_calibration_finds_a_planted_temperature_and_offset():
    _, classes, scores = overlapping(0.5, 20_000, 0)
    found = calibration(5 * scores + [2, -2], one_hot(classes, 2))
    assert found.scale == pytest.approx(0.2, rel=0.05)
    assert found.offsets == pytest.approx([-0.4, 0.4], abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_wild_cells_leave_the_scaling_alone_and_sparse_columns_keep_theirs(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(500, 3)) * rng.uniform(0.01, 5, 3)
    rows[:, 2] = rng.exponential(size=500) * (rng.random(500) < 0.11)
    spoiled = rows.copy()
    spoiled[rng.choice(500, 20), 0], spoiled[3, 1] = -9999, 1e30
    np.testing.assert_allclose(Scaling.of(spoiled).gain, 1 / rows.std(0), rtol=0.03)
    assert np.abs(Scaling.of(spoiled)(spoiled)).max() == 5
    assert not Scaling.of(np.full((9, 2), 0.1))(rows[:, :2]).any()


def test_a_sample_keeps_proportions_and_rare_classes():
    classes = np.repeat([0, 1, 2], [9000, 990, 10])
    assert np.bincount(classes[fair_sample(classes, 1000, 0)]).tolist() == [900, 99, 10]


def test_a_skewed_target_gains_and_is_calibrated():
    (source, classes, _), (target, truth, scores) = (
        overlapping(0.5, 2000, 1),
        overlapping(0.1, 2000, 2),
    )
    model = Adapter(overrides=QUICK).fit(source, classes, target)
    assert model.score(target, truth) > np.mean(scores.argmax(1) == truth) + 0.04
    low, high = model.proportions_interval_[1]
    assert low < 0.1 < high
    confidence = model.predict_proba(target).max(1)
    assert confidence.mean() == pytest.approx(model.score(target, truth), abs=0.07)


def test_labels_correct_a_shift_that_looks_like_other_proportions():
    (source, classes, _), (target, truth, _) = overlapping(0.5, 1000, 1), overlapping(0.5, 1000, 2)
    blind = Adapter(overrides=QUICK).fit(source, classes, target + 1.2)
    assert len(set(blind.review_)) == 30
    answers = {row: truth[row] for row in blind.review_}
    told = Adapter(overrides=QUICK).fit(source, classes, target + 1.2, labelled=answers)
    before, best = blind.score(target + 1.2, truth), np.mean((target[:, 0] > 0) == truth)
    assert told.score(target + 1.2, truth) - before > 0.6 * (best - before) > 0.08
    assert told.proportions_[1] == pytest.approx(0.5, abs=0.12)
    assert not set(told.review_) & set(answers)


def test_more_labels_narrow_the_intervals_around_the_truth():
    x, classes, scores = overlapping(0.3, 1000, 0)
    widths, guess = [], softmax(scores + [0, 1], axis=1)
    for count in (10, 100, 1000):
        labels = np.where(np.arange(1000) < count, classes, -1)
        found = feedback.corrected(guess, [guess], np.sign(x), labels)
        _, low, high = doubt.DOUBT.proportions(found, [guess], 0.5, count)
        assert low[1] - 1e-9 <= classes.mean() <= high[1] + 1e-9
        widths.append(high[1] - low[1])
    assert widths == sorted(widths, reverse=True)


def test_classes_that_no_line_parts():
    rng = np.random.default_rng(0)
    source, target = rng.uniform(-1, 1, (2, 800, 2))
    model = Adapter().fit(source, source.prod(1) > 0, target)
    assert model.score(target, target.prod(1) > 0) > 0.93


@pytest.mark.parametrize("method", ["auto", "wdan-plus"])
def test_a_class_that_is_rare_in_the_source_survives(method):
    target, truth = gaussians([300] * 3, seed=1)
    model = Adapter(method).fit(*gaussians([490, 490, 20]), target)
    assert model.score(target, truth) > 0.95


@pytest.mark.slow
def test_hundreds_of_classes_train_longer():
    target, truth = gaussians([6] * 250, 64, 7, seed=1)
    model = Adapter("wdan-plus").fit(*gaussians([8] * 250, 64, 7), target)
    assert model.score(target, truth) > 0.85


def test_a_wild_cell_spoils_only_its_row():
    target, truth = gaussians([150, 150], seed=1)
    target[7, 0] = -9999
    model = Adapter(overrides=QUICK).fit(*gaussians([150, 150]), target)
    assert model.score(target, truth) > 0.99


def test_unknown_classes_are_unfamiliar_unsure_and_uncounted():
    rows, classes = gaussians([120] * 7, 64, 9)
    known, is_source = classes < 5, np.arange(len(rows)) % 2 == 0
    target, is_new = rows[~is_source] + 0.2, ~known[~is_source]
    model = Adapter(overrides=QUICK)
    model.fit(rows[known & is_source], classes[known & is_source], target)
    flagged = model.unfamiliar(target) > 0.5
    assert flagged[is_new].mean() > 0.9
    assert flagged[~is_new].mean() < 0.02
    assert model.predict_proba(target[is_new]).max() < 0.9
    assert model.proportions_ == pytest.approx([0.2] * 5, abs=0.02)
    assert model.score(target[~is_new], classes[~is_source][~is_new]) == 1


def test_a_rare_category_of_the_source_is_familiar():
    (source, classes), (target, _) = gaussians([30, 30], 3), gaussians([30, 30], 3, seed=1)
    source, target = (np.column_stack([x, np.arange(60) == 7]) for x in (source, target))
    assert Adapter(overrides=QUICK).fit(source, classes, target).unfamiliar(target).max() < 0.5


def test_codes_that_only_the_target_shows_make_a_column_categories():
    source = pd.DataFrame({"diagnosis": [f"{400 + x % 150}.5" for x in range(1500)]})
    target = pd.DataFrame({"diagnosis": ["V57", "400.5", "401.5", "402.5"] * 20})
    model = Adapter(overrides=QUICK).fit(source, np.arange(1500) % 2, target)
    assert model.predict(target)[1:4].tolist() == [0, 1, 0]


def test_a_model_that_does_not_carry_over_falls_back_on_logistic_regression():
    (source, classes), (target, _) = gaussians([200, 200], 8, 3), gaussians([200, 200], 8, 3, 1)
    target = source.mean(0) + (target - target.mean(0)) / 20
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(source, classes)
    model = Adapter(overrides=QUICK).fit(source, classes, target)
    assert model.score(target, plain.predict(target)) > 0.95
    assert model.predict_proba(target).max() < 0.7
