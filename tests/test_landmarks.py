import csv
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
from cvxopt import matrix, solvers
from scipy.integrate import quad_vec
from scipy.io import savemat
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from support import SHARED, build, clusters, dense, inputs, write
from wmmd_caffe_compat import GFKClassifier, LandmarkClassifier, SubspaceAlignmentClassifier
from wmmd_caffe_compat.adaptation import landmark_qp, landmark_selection
from wmmd_caffe_compat.adaptation.kernel_learning import train_machine
from wmmd_caffe_compat.adaptation.subspaces import geodesic_flow_factor, principal_axes

CLASSIFIERS = pytest.mark.parametrize(
    "kind", [LandmarkClassifier, GFKClassifier, SubspaceAlignmentClassifier]
)


def domains(width=30):
    source, labels = clusters([40, 30, 30], width=width)
    target, truth = clusters([30, 40, 30], shift=-3, seed=1, width=width)
    return source, labels, 2 * target, truth


@pytest.mark.parametrize(("width", "count"), [(12, 3), (5, 4), (4, 4)])
def test_gfk_matches_numerical_integration(width, count):
    rng = np.random.default_rng(width)
    start, end = (np.linalg.qr(rng.normal(size=(width, count)))[0] for _ in range(2))
    # The Grassmann logarithm, which is another route to the geodesic than the closed form's.
    left, tangents, right = np.linalg.svd(
        (end - start @ start.T @ end) @ np.linalg.inv(start.T @ end), full_matrices=False
    )

    def projector(t):
        basis = start @ right.T * np.cos(t * np.arctan(tangents)) + left * np.sin(
            t * np.arctan(tangents)
        )
        return basis @ basis.T

    np.testing.assert_allclose(projector(1), end @ end.T, atol=1e-10)
    factor = geodesic_flow_factor(start, end)
    np.testing.assert_allclose(factor @ factor.T, quad_vec(projector, 0, 1)[0], atol=1e-10)


@pytest.mark.parametrize("shape", [(50, 20), (20, 50), (400, 300), (300, 400)])
def test_principal_axes_match_the_svd(shape):
    rows = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1) + 5
    expected = np.linalg.svd(rows - rows.mean(0), full_matrices=False)[2][:5].T
    assert subspace_angles(principal_axes(rows, 5), expected).max() < 1e-3


@pytest.mark.parametrize("pivot_rounds", [60, 0], ids=["pivoting", "fallback"])
def test_the_qp_matches_cvxopt(pivot_rounds, monkeypatch):
    monkeypatch.setattr(landmark_qp, "MAX_PIVOT_ROUNDS", pivot_rounds)
    source, labels, target, _ = domains()
    members, rows, weights = np.eye(3)[labels].T, len(labels), None
    options = {"show_progress": False, "abstol": 1e-14, "reltol": 1e-14, "feastol": 1e-14}
    for _, kernel, means in landmark_selection.scale_problems(source, target / 2 + 3):
        weights = landmark_qp.landmark_weights(kernel, means, labels, weights)
        problem = (kernel.copy(), -means, -np.eye(rows), np.zeros(rows), members, members.mean(1))
        reference = np.ravel(solvers.qp(*map(matrix, problem), options=options)["x"])
        objectives = [x @ kernel @ x - 2 * means @ x for x in (weights, reference)]
        assert objectives[0] == pytest.approx(objectives[1], abs=1e-11)
        np.testing.assert_array_equal(weights > 1e-8, reference > 1e-8)


def test_landmarks_are_the_rows_that_look_like_the_target():
    rng = np.random.default_rng(0)
    source, labels = clusters([80, 80], width=8)
    is_odd = rng.random(len(source)) < 0.6
    chosen = landmark_selection.select_landmarks(
        source + 9 * is_odd[:, None], clusters([50, 50], seed=1, width=8)[0], labels
    )
    assert chosen
    assert is_odd[np.concatenate(list(chosen.values()))].mean() < is_odd.mean() / 2


def test_kernel_learning_prefers_the_informative_kernel():
    rows, labels = clusters([30, 30], width=6)
    machine = train_machine(rows, labels, [np.eye(6)[:, :2], np.eye(6)[:, 2:]], 100, learn=True)
    assert machine.kernel_weights[0] > 0.9
    assert (machine.scores(rows).argmax(1) == labels).all()


@CLASSIFIERS
def test_estimators_in_a_pipeline_on_signed_features(kind):
    source, labels, target, truth = domains(width=6)
    pipeline = clone(make_pipeline(StandardScaler(), kind()))
    pipeline.fit(np.vstack([source, target[:70]]), np.concatenate([labels, [-1] * 70]))
    assert pickle.loads(pickle.dumps(pipeline)).score(target[70:], truth[70:]) > 0.9
    named = kind().fit(source, np.array(list("abc"))[labels], X_target=target)
    assert named.predict(target[:1]) == "abc"[truth[0]]


@CLASSIFIERS
def test_faults_are_named(kind):
    source, labels, target, _ = domains()
    for arguments, message in (
        ((source, labels, target[:, :5]), "30 features and target rows 5"),
        ((source, labels, target * np.nan), "NaN"),
        ((source, labels * 0, target), "one class"),
    ):
        with pytest.raises(ValueError, match=message):
            kind().fit(*arguments)


@pytest.mark.parametrize("options", [{}, {"learn_weights": True, "C": None}, {"max_rows": 60}])
def test_duplicates_tiny_classes_and_constant_columns(options):
    source, labels, target, truth = domains(width=6)
    source = np.vstack([source, source[:20], np.full((1, 6), 5.0)])
    labels = np.concatenate([labels, labels[:20], [3]])
    source[:, 5] = target[:, 5] = 1
    model = LandmarkClassifier(**options).fit(source, labels, X_target=target)
    assert model.score(target, truth) > 0.9
    assert all(len(source) - 1 in rows for rows in model.landmarks_.values())


@CLASSIFIERS
def test_without_a_target_they_fit_the_source(kind):
    source, labels, _, _ = domains(width=6)
    model = kind().fit(source[::2], labels[::2])
    assert model.score(source[1::2], labels[1::2]) > 0.9
    assert model.predict_proba(source).argmax(1).tolist() == model.predict(source).tolist()


@CLASSIFIERS
def test_a_wild_cell_spoils_only_its_row(kind):
    source, labels, target, truth = domains(width=6)
    clean = kind().fit(source, labels, target).score(target, truth)
    target[7, 0] = -9999
    assert kind().fit(source, labels, target).score(target, truth) > clean - 0.04


def test_no_scale_survives(caplog):
    source, labels, _, _ = domains()
    model = LandmarkClassifier().fit(source, labels, X_target=source)
    assert model.landmarks_ == {}
    assert "No scale selects landmarks" in caplog.text
    assert model.score(source, labels) > 0.95


def predictions(out):
    return list(csv.DictReader(Path(out, "predictions.csv").read_text().splitlines()))


def test_the_command_on_feature_files(wmmd):
    source, labels, target, truth = domains(width=6)
    savemat("source.mat", {"fts": source, "labels": labels[:, None] + 1})
    np.savez("target", x=target, y=truth + 1)
    assert "Target accuracy: 100.0%" in wmmd(
        "landmarks", "--source", "source.mat", "--target", "target.npz", "--out", "a"
    )
    assert [row["label"] for row in predictions("a")] == list(map(str, truth + 1))
    assert Path("a/landmarks.csv").read_text().startswith("dimension,scale,id,label\n10,")
    np.savez("target", x=target[:, :4])
    assert "same features" in wmmd(
        "landmarks", "--source", "source.mat", "--target", "target.npz", "--out", "b", status=2
    )


def test_the_command_on_images(wmmd):
    rng = np.random.default_rng(0)
    for number in range(60):
        folder = Path("target") if number < 20 else Path("source", ("=blue", "green")[number % 2])
        folder.mkdir(parents=True, exist_ok=True)
        image = rng.integers(60 + number, size=(8, 8, 3)) + 130 * np.eye(3)[number % 2]
        cv2.imwrite(str(folder / f"{number:02}.png"), image.astype(np.uint8))
    text = inputs(data=[1, 3, 4, 4]) + dense("data", "fc", 8)
    build(text).save_weights("w")
    command = ["landmarks", "--source", "source", "--target", "target", "--out", "out"]
    assert "images need a net" in wmmd(*command, status=2)
    wmmd(*command, "--model", write("net", text), "--weights", "w", "--blob", "fc")
    assert [row["label"] for row in predictions("out")] == ["'=blue", "green"] * 10
    assert cv2.imread("out/landmarks.png").shape[1] > 500


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("table", ["landmarks-objects", "landmarks-sentiment"])
def test_the_published_tables(wmmd, table):
    assert "Check passed" in wmmd(
        "reproduce", table, "--row", "default", "--offline", "--data", SHARED / "data"
    )
