import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from support import clusters
from wmmd_caffe_compat import (
    Adapter,
    GFKClassifier,
    InputError,
    LandmarkClassifier,
    SubspaceAlignmentClassifier,
)

QUICK = ["max_iter=100", "cem_param.start_iter=50"]


def test_fitting_leaves_torchs_threads_as_they_were():
    before, (rows, labels) = torch.get_num_threads(), clusters([30, 30])
    torch.set_num_threads(3)
    try:
        Adapter(overrides=QUICK).fit(rows, labels, X_target=rows)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        Adapter(overrides=("max_iter=30",)),
        LandmarkClassifier(),
        GFKClassifier(),
        SubspaceAlignmentClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert not {x["check_name"]: x["exception"] for x in results if x["status"] == "failed"}
    assert sum(x["status"] == "passed" for x in results) > 45


@pytest.fixture
def task():
    (source, classes), (target, truth) = clusters([60] * 3), clusters([90, 30, 10], 0.5, seed=1)
    names = np.array(["ant", "bee", "fly"])
    return source, names[classes], target, names[truth]


@pytest.mark.parametrize("method", ["auto", "source", "dan", "wdan", "wdan-plus"])
def test_it_fits_without_a_file_and_saves_when_asked(task, method):
    source, labels, target, truth = task
    model = Adapter(method, overrides=QUICK).fit(source, labels, X_target=target)
    assert not list(Path().iterdir())
    assert model.score(target, truth) > 0.95
    true = np.array([90, 30, 10]) / 130
    low, high = model.proportions_interval_.T
    assert ((low <= true) & (true <= high)).all()
    model.save("result")
    for twin in (Adapter.load("result"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict_proba(target), model.predict_proba(target))
        np.testing.assert_array_equal(twin.proportions_, model.proportions_)
        assert twin.classes_.tolist() == ["ant", "bee", "fly"]


def test_a_pipeline_marks_the_target(task):
    source, labels, target, truth = task
    rows = np.vstack([source, target])
    marked = np.r_[np.unique(labels, return_inverse=True)[1], np.full(len(target), -1)]
    with pytest.raises(InputError, match="target_label=-1"):
        Adapter().fit(rows, marked)
    pipeline = make_pipeline(StandardScaler(), Adapter(target_label=-1, overrides=QUICK))
    pipeline.fit(rows, marked)
    assert pipeline[-1].proportions_ == pytest.approx([0.69, 0.23, 0.08], abs=0.02)
    as_a_class = Adapter(target_label=None, overrides=QUICK).fit(rows, marked)
    assert as_a_class.classes_.tolist() == [-1, 0, 1, 2]


def test_data_frames_are_matched_by_name(task):
    source, labels, target, truth = task
    source, target = (pd.DataFrame(x, columns=list("abcdef")) for x in (source, target))
    source["town"], target["town"] = np.resize(["Ur", "Kish", None], len(source)), "Uruk"
    model = Adapter(overrides=QUICK).fit(source, pd.Series(labels), X_target=target)
    assert model.feature_names_in_.tolist() == [*"abcdef", "town"]
    assert model.score(target[target.columns[::-1]], truth) > 0.95
    with pytest.raises(InputError, match="'c'|: c"):
        model.predict(target.drop(columns="c"))


def test_a_torch_module_is_a_backbone(task):
    source, labels, target, truth = task
    torch.manual_seed(0)
    model = Adapter(net=torch.nn.Linear(6, 12), overrides=QUICK).fit(source, labels, target)
    model.save("result")
    assert Adapter.load("result").score(target, truth) > 0.95


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({"method": "wdna"}, {}, "no method 'wdna'"),
        ({"overrides": "max_iter=5"}, {}, "a list of texts"),
        ({"method": "wdan"}, {"X_target": None}, "needs a target"),
        ({}, {"labelled": {500: "ant"}}, "no row 500"),
        ({}, {"labelled": {5: "gnu"}}, "no class gnu"),
        ({}, {"proportions": [0.5, 0.5]}, "each of the classes"),
        ({}, {"proportions": {"ant": 1}}, "each of the classes"),
        ({}, {"X_target": np.zeros((5, 2))}, "same features"),
    ],
)
def test_wrong_arguments_are_named(task, settings, given, message):
    with pytest.raises(InputError, match=message):
        Adapter(**settings).fit(*task[:2], **{"X_target": task[2]} | given)


def test_a_damaged_or_newer_model_is_refused(task):
    Adapter(overrides=QUICK).fit(*task[:2]).save("result")
    description = Path("result/model.json")
    text = description.read_text()
    for changed, message in (
        (text.replace('"format": 2', '"format": 3'), "newer release"),
        (text[:200], "model.json: cannot be read"),
    ):
        description.write_text(changed)
        with pytest.raises(InputError, match=message):
            Adapter.load("result")
    description.unlink()
    with pytest.raises(InputError, match="no saved model"):
        Adapter.load("result")
