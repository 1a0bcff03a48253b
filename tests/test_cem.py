import os
from pathlib import Path

import numpy as np
import pytest

from support import layer, metrics, sets, wdan_task, weights, write
from wmmd_caffe_compat.data.dataset import ArrayDataset
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.text import read_prototxt
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import solver_spec
from wmmd_caffe_compat.solver.summary import summarize


def train(wmmd, out, *settings, extra=(), status=0):
    return wmmd(
        "train", "-solver=solver.prototxt", "--out", out, *sets(*settings), *extra, status=status
    )


def model(out, iteration=60):
    return Path(out, f"m_iter_{iteration}.caffemodel").read_bytes()


def test_alpha_finds_the_target_proportions(wmmd):
    wdan_task()
    printed = train(wmmd, "a")
    updates = metrics("a", "cem")
    assert [update["iteration"] for update in updates] == [20, 27, 34, 41, 48, 55]
    np.testing.assert_allclose(updates[-1]["alpha"], [2.25, 0.5, 0.25], atol=0.2)
    assert printed.count("alpha = ") == 6
    assert "True proportions:      0.750 0.167 0.083" in printed
    assert metrics("a", "summary")[0]["accuracy"] > 0.9
    pseudo = [record["outputs"]["pseudo"] for record in metrics("a", "train")]
    assert pseudo[:2] == [0, 0]
    assert min(pseudo[2:]) > 0


@pytest.mark.parametrize("solver", ["", "iter_size: 2 snapshot_format: HDF5 type: 'Adam'"])
def test_a_resumed_run_is_bit_identical(wmmd, solver):
    wdan_task(mmd="learn_kernel_weights: true kernel_weight_interval: 9", solver=solver)
    suffix = ".h5" if solver else ""
    train(wmmd, "whole", "cem_param.damping=0.5")
    train(wmmd, "parts", "cem_param.damping=0.5", "max_iter=31")
    Path("parts").rename("moved")
    resume = ["--snapshot", f"moved/m_iter_31.solverstate{suffix}"]
    train(wmmd, "moved", "cem_param.damping=0.5", "random_seed=-1", extra=resume)
    whole, parts = (weights(f"{out}/m_iter_60.caffemodel{suffix}") for out in ("whole", "moved"))
    assert all(whole[key].tobytes() == parts[key].tobytes() for key in whole)
    for kind in ("cem", "train", "test"):
        assert metrics("moved", kind) == metrics("whole", kind)


def test_target_labels_change_no_weight(wmmd):
    wdan_task()
    net = Path("net.prototxt")
    write(net, net.read_text() + layer("Accuracy", "t guess", "seen", "include { phase: TRAIN }"))
    train(wmmd, "true")
    target = dict(np.load("target.npz"))
    np.savez("target", x=target["x"], y=np.random.default_rng(0).permutation(target["y"]))
    train(wmmd, "scrambled")
    assert model("true") == model("scrambled")
    true, scrambled = (metrics(out, "summary")[0]["accuracy"] for out in ("true", "scrambled"))
    assert scrambled < 0.75 < true
    assert metrics("true", "train")[-1]["outputs"]["seen"] > 0.8


def test_an_unlabelled_target_trains_the_same(wmmd):
    wdan_task()
    train(wmmd, "labelled")
    np.savez("target", x=np.load("target.npz")["x"])
    printed = train(wmmd, "unlabelled", "test_iter=", "test_interval=0")
    assert model("labelled") == model("unlabelled")
    assert "Estimated proportions" in printed
    assert "accuracy" not in printed.lower()


@pytest.mark.parametrize("estimator", ["LINEAR", "QUADRATIC"])
def test_missing_classes_give_no_nan(wmmd, estimator):
    wdan_task((60, 0, 60, 2), (80, 30, 0, 0), mmd=f"estimator: {estimator}")
    train(wmmd, "a")
    assert all(np.isfinite(blob).all() for blob in weights("a/m_iter_60.caffemodel").values())
    assert all(update["alpha"][1] == 0 for update in metrics("a", "cem"))


def test_methods_equal_their_definitions(wmmd):
    wdan_task()
    plain = ["pseudo.loss_weight=0", "cem_param.start_iter=1000"]
    definitions = {
        "source": [*plain, "wmmd.loss_weight=0"],
        "ddc": [*plain, "wmmd.weighted_mmd_param.num_kernels=1"],
        "dan": plain,
        "wdan": [],
    }
    results = set()
    for method, definition in definitions.items():
        train(wmmd, method, f"method={method}")
        train(wmmd, "spelled", *definition)
        named, spelled = (
            weights(f"{x}/m_iter_60.caffemodel")["scores", 0] for x in (method, "spelled")
        )
        np.testing.assert_array_equal(named, spelled)
        results.add(named.tobytes())
    assert len(results) == 4


def test_a_given_prior_fixes_alpha(wmmd):
    wdan_task()
    train(wmmd, "a", "cem_param.target_prior=9,2,1")
    for update in metrics("a", "cem"):
        np.testing.assert_allclose(update["alpha"], [2.25, 0.5, 0.25], rtol=1e-6)
    assert "each of 3 classes" in train(wmmd, "b", "cem_param.target_prior=1,2", status=2)


def test_the_resolved_solver_repeats_the_run(wmmd):
    wdan_task()
    train(wmmd, "first", "random_seed=-1", "wmmd.loss_weight=0.7")
    wmmd("train", "--solver", "first/resolved_solver.prototxt", "--out", "again")
    assert model("first") == model("again")


def test_a_partial_e_step_still_labels_every_row_that_trains(wmmd):
    wdan_task()
    fixed = "cem_param.target_prior=9,2,1"
    train(wmmd, "all", fixed)
    train(wmmd, "next", fixed, "cem_param.max_rows=10")
    assert model("all") == model("next")


def test_training_from_messages_and_datasets_touches_no_file(wmmd):
    param = read_prototxt(wdan_task(), pb.SolverParameter)
    train(wmmd, "files", "base_lr=0.04")
    expected = weights("files/m_iter_60.caffemodel")["scores", 0]
    updates = metrics("files", "cem")
    net = read_prototxt(Path("net.prototxt"), pb.NetParameter)
    datasets = {x: ArrayDataset(x, *np.load(x).values()) for x in ("source.npz", "target.npz")}
    Path("empty").mkdir()
    os.chdir("empty")
    records = []

    def solved(*settings, start=None):
        solver = Solver(
            solver_spec(param, net, settings),
            context=Context(Options(datasets=datasets)),
            keeps_records=False,
            record=lambda kind, at, **fields: records.append(
                {"kind": kind, "iteration": at, **fields}
            ),
        )
        if start:
            solver.cem.start_from(start)
        solver.solve()
        summarize(solver)
        return solver

    scores = next(x for x in solved("base_lr=0.04").net.layers if x.param.name == "scores")
    np.testing.assert_array_equal(scores.blobs[0].detach(), expected)
    assert [x for x in records if x["kind"] == "cem"] == updates
    assert (records[0]["kind"], records[-1]["kind"]) == ("start", "summary")
    held = solved("cem_param.damping=1", start=[2, 1, 1]).cem
    assert held.class_weights.tolist() == [1.5, 0.75, 0.75]
    assert (held.pseudo_labels.numpy() == datasets["target.npz"].labels()).mean() > 0.9
    assert os.listdir() == []
    assert param.base_lr == pytest.approx(0.05)
