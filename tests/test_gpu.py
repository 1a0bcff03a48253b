"""The same results on a GPU as on the CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from differential import compare
from differential.nets import random_case
from differential.probe import probe
from support import metrics, relative_error, sets, wdan_task, weights
from test_steps import RECIPES, solver_of
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.net.devices import use_gpu

pytestmark = pytest.mark.gpu
TRAIN = ["train", "--solver", "solver.prototxt", *sets("drop.dropout_param.dropout_ratio=0")]


def assert_same_run(first, second):
    ours, theirs = (weights(Path(out, "m_iter_60.caffemodel")) for out in (first, second))
    assert max(relative_error(ours[key], theirs[key]) for key in ours) < 1e-3
    np.testing.assert_allclose(
        *(metrics(out, "cem")[-1]["alpha"] for out in (first, second)), atol=0.03
    )


@pytest.mark.parametrize("mmd", ["", "estimator: LINEAR learn_kernel_weights: true"])
def test_wdan_trains_and_resumes_as_on_the_cpu(wmmd, mmd):
    wdan_task(mmd=mmd)
    wmmd(*TRAIN, "--out", "cpu")
    wmmd(*TRAIN, "--out", "gpu", "--gpu", "0", *sets("max_iter=30"))
    wmmd(*TRAIN, "--out", "gpu", "--gpu", "0", "--snapshot", "latest", report=True)
    assert_same_run("gpu", "cpu")
    assert torch.cuda.get_device_name(0) in wmmd("device_query", "-gpu", "0")


def test_random_nets_give_the_cpus_results():
    for seed in range(100):
        solvers = [compare.recorded_solver(seed)]
        on_cpu = probe(caffe, random_case(seed), solvers)
        caffe.set_mode_gpu()
        try:
            faults = compare.disagreements(probe(caffe, random_case(seed), solvers), on_cpu)
        finally:
            caffe.set_mode_cpu()
        assert not [fault for fault in faults if fault[2] > 1e-3], seed


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_never_waits_for_the_gpu(recipe):
    solver = solver_of(recipe, Context(Options(use_gpu(0))))
    solver.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        solver.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(solver.smoothed_loss())


@pytest.mark.parametrize("flag", ["--compile", "--precision=tf32", "--precision=bfloat16"])
def test_faster_arithmetic_learns_the_same(wmmd, flag):
    wdan_task()
    wmmd(*TRAIN, "--out", "plain", "--gpu", "0")
    wmmd(*TRAIN, "--out", "fast", "--gpu", "0", flag)
    plain, fast = (weights(f"{out}/m_iter_60.caffemodel")["hidden", 0] for out in ("plain", "fast"))
    assert relative_error(fast, plain) < 0.05
