import csv
import re
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from support import (
    SHARED,
    build,
    dense,
    inputs,
    layer,
    metrics,
    relative_error,
    sets,
    wdan_task,
    weights,
    write,
    write_images,
)
from wmmd_caffe_compat.net import frozen
from wmmd_caffe_compat.reproduce.measuring import Cell, Reproduction
from wmmd_caffe_compat.reproduce.runs import Outcome, Runner
from wmmd_caffe_compat.reproduce.sweeping import consensus_scores
from wmmd_caffe_compat.reproduce.tables import Check, Row, Table, Task, read_table, shipped_tables
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver

TABLE = """
title: Toy
seeds: 2
figure: curves
tasks:
  - {name: here, source: source.npz, target: target.npz}
  - {name: absent, source: imageclef/bing, target: imageclef/pascal, x: 1}
rows:
  - {name: Quoted, published: [10, 20]}
  - {name: Untrained, published: [99, 99], solver: solver.prototxt, set: [base_lr=0]}
  - {name: WDAN, published: [60, 70], solver: solver.prototxt, given_prior: true}
  - {name: SA, solver: solver.prototxt, given_prior: true, classifier: subspace-alignment}
checks:
  - {row: WDAN, task: here, above: Untrained, by: %d}
  - {row: WDAN, at_least: 99}
"""


def test_reproduce_compares_resumes_and_reports_what_is_missing(wmmd, monkeypatch):
    wdan_task()
    command = ["reproduce", write("toy.yaml", TABLE % 5), "--offline", "--out", "out"]
    step = Solver.step

    def interrupted(solver):
        if solver.context.state.seed == 2 and solver.param.base_lr and solver.iteration == 30:
            solver.snapshot()
            raise KeyboardInterrupt
        step(solver)

    with monkeypatch.context() as patch:
        patch.setattr(Solver, "step", interrupted)
        wmmd(*command, status=1)
    steps = []
    monkeypatch.setattr(Solver, "step", lambda solver: (steps.append(1), step(solver)))
    printed = wmmd(*command)
    assert len(steps) == 30
    assert "| Quoted, published | 10.0 | 20.0 | 15.0 | quoted |" in printed
    assert re.search(r"not measured \| short: -\d+\.\d on here \|", printed)
    assert re.search(r"not measured \| reached: \+\d+\.\d on here \|", printed)
    assert "Check not measured: WDAN reaches 99" in printed
    assert "wmmd data imageclef --from DIR" in printed
    assert Path("out/toy.png").stat().st_size
    write("toy.yaml", TABLE % 100)
    assert "Check FAILED" in wmmd(*command, status=1)
    assert "nothing could be measured" in wmmd(*command, "--task", "absent", status=2)


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ({"above": "low", "share": 0.49}, True),
        ({"above": "low", "share": 0.51}, False),
        ({"above": "low", "share": 0.66, "towards": "high"}, True),
        ({"above": "low", "share": 0.67, "towards": "high"}, False),
        ({"above": "low", "towards": "unmeasured"}, None),
        ({"prior_error": 0.26}, True),
        ({"prior_error": 0.24}, False),
    ],
)
def test_checks_on_gaps_and_proportions(check, passes):
    outcome = Outcome(Path(), np.eye(2), np.array([0, 1]), np.array([0.75, 0.25]))
    accuracies = {"low": 60, "ours": 80, "high": 90}
    cells = {(row, "task"): Cell([x], [outcome]) for row, x in accuracies.items()}
    done = Reproduction(Table("toy", "Toy", [Task("task", "", "")]), None, None, cells=cells)
    assert done.passes(Check("ours", **check)) is passes


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ((90.04, 79.96), "reached: +0.0 on the mean"),
        ((95, 78), "reached: +1.5 on the mean (-2.0 on b)"),
        ((89, 80.4), "short: -0.3 on the mean (-1.0 on a)"),
    ],
)
def test_the_verdict_is_the_distance_from_the_paper_whatever_the_checks_say(ours, verdict):
    tasks, row = [Task(x, "", "") for x in "ab"], Row("WDAN", [90, 80], "solver")
    table = Table("toy", "Toy", tasks, [row], [Check("WDAN", at_least=50)])
    cells = {("WDAN", task): Cell([x]) for task, x in zip("ab", ours, strict=True)}
    printed = Reproduction(table, Runner(Path()), None, cells=cells).markdown()
    assert f"| {verdict} |" in printed
    assert "Check passed" in printed


def test_a_local_file_stands_in_for_a_named_model(wmmd):
    wmmd("train", "--solver", wdan_task(), "--out", "start")
    file, trained = "start/m_iter_60.caffemodel", metrics("start", "summary")[0]["accuracy"]
    table = """
    title: Toy
    seeds: 1
    set: [base_lr=0, max_iter=1]
    tasks: [{name: here, source: source.npz, target: target.npz}]
    rows:
      - {name: One, solver: solver.prototxt, weights: googlenet}
      - {name: Two, solver: solver.prototxt, weights: caffenet}
    """
    command = ["reproduce", write("toy.yaml", table), "--offline", "--weights"]
    for given in ([f"GoogLeNet={file}"], [file, "--row", "One"]):
        printed = wmmd(*command, *given)
        assert f"| **One, ours** | {100 * trained:.1f} |" in printed
        assert "| **Two, ours** | not measured |" in printed
        assert f"The weights of googlenet: {Path(file).absolute()}" in printed
    build(inputs(x=[1, 2]) + dense("x", "other", 2)).save_weights("other.caffemodel")
    for given, message in [
        ([file], f"as in --weights googlenet={file}"),
        ([f"vgg16={file}"], "not vgg16"),
        (["googlenet=absent.caffemodel"], "absent.caffemodel"),
        (["googlenet=other.caffemodel"], "other.caffemodel"),
        ([f"googlenet={file}", "--weights", f"googlenet={file}"], "two files"),
    ]:
        assert message in wmmd(*command, *given, status=2)


def test_a_suite_is_handed_over_whole(wmmd, monkeypatch):
    shifts = Mock(**{"measure.return_value": ("| its table |", False)})
    monkeypatch.setitem(sys.modules, "wmmd_caffe_compat.reproduce.shifts", shifts)
    command = ["reproduce", write("own.yaml", "{title: Own, suite: shifts, floor: 3}")]
    assert "| its table |" in wmmd(*command, "--task", "wine", "--out", "out", status=1)
    shifts.measure.assert_called_once_with(Path("own.yaml"), None, Path("out"), None, ["wine"])
    assert Path("out/own.md").read_text() == "| its table |"
    assert "--row does not apply" in wmmd(*command, "--row", "x", status=2)


def test_every_shipped_tables_settings_apply():
    for table in (x for x in map(read_table, shipped_tables()) if isinstance(x, Table)):
        for solver, settings in {
            (row.solver, (*table.set, *row.set, *table.tasks[0].set)) for row in table.rows
        }:
            assert not solver or read_solver(solver, settings).param.max_iter


@pytest.mark.slow
@pytest.mark.parametrize("net", ["caffenet", "googlenet", "googlenet_top"])
def test_imageclef_recipes_train_on_stand_ins(wmmd, net):
    for domain in ("b", "p"):
        for label in range(12):
            write_images(f"clef/{domain}/{label}", 1, seed=label)
    wmmd("data", "imageclef", "--from", "clef", "--out", ".")
    settings = [f"net={net}.prototxt", "max_iter=2", "display=1", "cem_param.start_iter=1"]
    settings += ["snapshot_after_train=false", "classifier.inner_product_param.num_output=12"]
    for name, domain in (("source", "bing"), ("target", "pascal")):
        settings += [
            f"{name}.image_data_param.{x}" for x in (f"source={domain}.txt", "batch_size=2")
        ]
    wmmd("train", "--solver", "prototxt/photos/solver.prototxt", "--out", "out", *sets(*settings))
    assert len(metrics("out", "cem")[0]["alpha"]) == 12


@pytest.mark.shared
def test_the_svhn_sample_trains_but_never_fills_a_table(wmmd):
    command = ["reproduce", "table3", "--task", "S->M", "--offline", "--data", SHARED / "data"]
    assert "1347 of the 73257" in wmmd(*command, status=2)
    settings = sets(
        "source.array_data_param.source=svhn",
        "target.array_data_param.source=svhn/test",
        "max_iter=2",
    )
    assert "Target accuracy" in wmmd(
        "train", "--solver", "prototxt/digits/solver.prototxt", *settings
    )


@pytest.mark.shared
@pytest.mark.slow
def test_adaptation_still_helps_on_real_digits(wmmd):
    assert "Check passed" in wmmd(
        "reproduce", "table3-short", "--offline", "--data", SHARED / "data"
    )


def test_the_sweep_chooses_without_target_labels(wmmd):
    def chosen(out):
        command = [
            "sweep",
            "--solver",
            "solver.prototxt",
            "--vary",
            "base_lr=0,0.02,0.05,1e9",
            "--out",
            out,
        ]
        return next(
            line for line in wmmd(*command).splitlines() if line.startswith("Chosen")
        ).split(",")[0]

    wdan_task()
    first = chosen("true")
    rows = list(csv.DictReader(Path("true/sweep.csv").read_text().splitlines()))
    assert rows[3]["consensus"] == "diverged"
    assert first.endswith(("=0.02", "=0.05"))
    target = dict(np.load("target.npz"))
    np.savez("target", x=target["x"], y=target["y"][::-1])
    assert chosen("scrambled") == first


def test_consensus_ranks_models_by_their_hidden_accuracy():
    rng = np.random.default_rng(0)
    truth = np.eye(4)[rng.integers(4, size=2000)]
    models = [3 * truth + noise * rng.normal(size=truth.shape) for noise in (2, 1, 4, 3, 1.5)]
    assert np.argsort(-consensus_scores(models)).tolist() == [1, 4, 0, 3, 2]


@pytest.mark.parametrize("then", ["TanH", "BatchNorm"])  # whose statistics move
def test_reusing_frozen_layers_changes_nothing(wmmd, monkeypatch, then):
    wdan_task()
    trunk = dense("data", "trunk", 9, "param { lr_mult: 0 } param { lr_mult: 0 }")
    trunk += layer(then, "trunk", "trunk", name="squash")
    text = Path("net.prototxt").read_text()
    write(
        "net.prototxt",
        text.replace(dense("data", "hidden", 16), trunk + dense("trunk", "hidden", 16)),
    )
    log = wmmd("train", "--solver", "solver.prototxt", "--out", "reused")
    assert (
        log.count("Running the frozen layers once") == 2
    )  # the test net and CEM share the target's
    monkeypatch.setattr(frozen, "MAX_STORED_BYTES", 0)
    assert "Running the frozen" not in wmmd(
        "train", "--solver", "solver.prototxt", "--out", "plain"
    )
    reused, plain = (weights(f"{out}/m_iter_60.caffemodel") for out in ("reused", "plain"))
    assert max(relative_error(reused[key], plain[key]) for key in plain) < 1e-5
    assert metrics("reused", "test") == metrics("plain", "test")
