import math
import re
from pathlib import Path

import numpy as np
import pytest

from support import layer, metrics, sets, wdan_task, weights, write
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver


def constant_gradient_solver(settings, param=""):
    """One parameter, whose gradient is 2."""
    net = layer(
        "Parameter", "", "w", f"loss_weight: 2 parameter_param {{ shape {{ dim: 1 }} }} {param}"
    )
    path = write("solver.prototxt", f"net_param {{ {net} }} base_lr: 0.1 display: 1 {settings}")
    return Solver(read_solver(path), Path("out"))


def trained_value(solver):
    solver.solve()
    return solver.net.layers[0].blobs[0].item()


@pytest.mark.parametrize(
    ("policy", "factor"),
    [
        ("'fixed'", lambda i: 1),
        ("'step' gamma: 0.5 stepsize: 2", lambda i: 0.5 ** (i // 2)),
        ("'exp' gamma: 0.9", lambda i: 0.9**i),
        ("'inv' gamma: 0.1 power: 0.75", lambda i: (1 + 0.1 * i) ** -0.75),
        ("'poly' power: 2", lambda i: (1 - i / 6) ** 2),
        ("'sigmoid' gamma: -1 stepsize: 3", lambda i: 1 / (1 + math.exp(i - 3))),
        ("'multistep' gamma: 0.5 stepvalue: [2, 2, 5]", lambda i: 0.5 ** [0, 0, 1, 2, 2, 3][i]),
    ],
)
def test_rate_policies(policy, factor):
    constant_gradient_solver(f"max_iter: 6 lr_policy: {policy}").solve()
    rates = [record["lr"] for record in metrics("out", "train")]
    assert rates == pytest.approx([0.1 * factor(i) for i in range(6)], rel=1e-6)


def test_clipping_sees_the_undivided_sum():
    solver = constant_gradient_solver(
        "max_iter: 1 lr_policy: 'fixed' iter_size: 4 clip_gradients: 6"
    )
    assert trained_value(solver) == pytest.approx(-0.1 * 6 / 4)


@pytest.mark.parametrize("rate", [0.1, 1e-9])
def test_multipliers_decay_and_momentum(rate):
    solver = constant_gradient_solver(
        "max_iter: 3 lr_policy: 'fixed' momentum: 0.5 weight_decay: 0.1",
        f"param {{ lr_mult: {rate * 10} decay_mult: 3 }}",
    )
    value = velocity = 0
    for _ in range(3):
        velocity = 0.5 * velocity + rate * (2 + 0.3 * value)
        value -= velocity
    assert trained_value(solver) == pytest.approx(value, rel=1e-5, abs=0)


def test_the_log_has_caffes_lines(wmmd):
    log = wmmd("train", "--solver", wdan_task())
    prefix = r"^I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] "
    for line in [
        "Solving ",
        r"Iteration 0, Testing net \(#0\)$",
        r"    Test net output #0: accuracy = [\d.]+$",
        r"Iteration 10 \([\d.]+ iter/s, [\d.]+s/10 iters\), loss = [\d.]+$",
        r"    Train net output #2: wmmd = [\d.]+ \(\* 0.4 = [\d.]+ loss\)$",
        r"Iteration 10, lr = 0.05$",
        r"Snapshotting to binary proto file run/m_iter_60.caffemodel$",
        r"Iteration 60, loss = ",
        r"Optimization Done\.$",
    ]:
        assert re.search(prefix + line, log, re.MULTILINE), line
    assert [record["iteration"] for record in metrics("run", "test")] == [0, 20, 40, 60]


def test_debug_info_logs_magnitudes(wmmd):
    log = wmmd("train", "--solver", wdan_task(solver="debug_info: true"), *sets("max_iter=1"))
    assert re.search(r"\[Backward\] Layer scores, param blob 0 diff: 0\.\d+", log)


def test_paths_also_resolve_from_the_file_that_names_them(wmmd, monkeypatch, tmp_path):
    wdan_task()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    wmmd("train", "--solver", "../solver.prototxt", *sets("max_iter=1", "solver_mode=gpu"))
    assert weights("run/m_iter_1.caffemodel")
    error = wmmd("train", "--solver", "../solver.prototxt", *sets("net=gone"), status=2)
    assert f"{tmp_path}/elsewhere/gone and {tmp_path}/gone" in error


def test_a_new_run_keeps_the_earlier_one(wmmd):
    wmmd("train", "--solver", wdan_task())
    before = {path.name: path.read_bytes() for path in Path("run").iterdir()}
    assert "earlier-1" in wmmd("train", "--solver", "solver.prototxt", *sets("random_seed=4"))
    for name, content in before.items():
        assert content in [path.read_bytes() for path in Path("run").rglob(name)]


def test_weights_given_as_input_are_never_overwritten(wmmd):
    wmmd("train", "--solver", wdan_task())
    start = Path("run/m_iter_60.caffemodel")
    before = start.read_bytes()
    assert "is an input" in wmmd(
        "train", "--solver", "solver.prototxt", "--weights", start, status=2
    )
    wmmd("train", "--solver", "solver.prototxt", "--weights", start, *sets("max_iter=5"))
    assert start.read_bytes() == before


def test_divergence_names_the_layer_and_keeps_snapshots(wmmd):
    settings = sets("lr_policy=exp", "gamma=10", "snapshot=2")
    error = wmmd("train", "--solver", wdan_task(), *settings, status=2)
    assert re.search(r"not finite.*layer '\w+'|layer '\w+'.*not finite", error)
    kept = list(Path("run").glob("*.caffemodel"))
    assert kept
    assert all(np.isfinite(blob).all() for path in kept for blob in weights(path).values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (sets("max_itr=3"), "did you mean 'max_iter'"),
        (sets("max_iter=many"), "'many' is no value for max_iter"),
        (sets("max_iter"), "KEY=VALUE"),
        (sets("method=best"), "choose from WDAN, DAN"),
        (sets("wmmd.weighted_mmd_param.num_kernel=3"), "did you mean 'num_kernels'"),
        (sets("wmmd.weighted_mmd_param.num_kernels=0"), "num_kernels must be positive"),
        (sets("lr_policy=cosine"), "choose from fixed"),
        (sets("type=AdaGrad"), "takes no momentum"),
        (sets("iter_size=0"), "at least 1"),
        (sets("scores.inner_product_param.num_output=2"), "source.npz, row"),
        (sets("pseudo.loss_param.ignore_label="), "ignore_label: -1"),
        (sets("target@TEST.array_data_param.source=gone.npz"), "cannot find 'gone.npz'"),
        (["--gpu", "99"], "--gpu 99"),
        (["--weights", "net.prototxt"], "not a .caffemodel"),
        (["--snapshot", "net.prototxt"], "not a .solverstate"),
        (["--weights", "a", "--snapshot", "b"], "not both"),
        (["--out", "net.prototxt/x"], "cannot write there"),
        (["--solver", "net.prototxt"], "Give the solver prototxt"),
        (["--solver", "source.npz"], "binary file"),
        (["--solver", "."], "cannot be read"),
        (["--solvr", "x"], "unrecognized"),
    ],
)
def test_bad_input_gets_one_message(wmmd, arguments, message):
    printed = wmmd("train", "--solver", wdan_task(), *arguments, status=2)
    assert message in printed
    assert printed.count("error:") == 1
    assert not list(Path().rglob("*.caffemodel"))
