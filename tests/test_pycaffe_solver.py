"""A script's solver: its fast routes against the plain one, and nets on a GPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import wmmd_caffe_compat as caffe
from support import dense, inputs, layer, wdan_task, weights, write
from wmmd_caffe_compat.layers.memory import Memory
from wmmd_caffe_compat.net.stepwise import Stepwise

FROZEN = "param { lr_mult: 0 } param { lr_mult: 0 }"
NET = (
    inputs(x=[4, 2, 3], y=[4, 2])
    + dense("x", "a", 6, "param { name: 'first' }")
    + layer("BatchNorm", "a", "a", name="norm")
    + layer("Sigmoid", "a", "a", name="squash")
    + layer("Dropout", "a", "a", name="drop")
    + layer("Reshape", "a", "cube", "reshape_param { shape { dim: [0, 2, 3] } }")
    + layer("Flatten", "cube", "flat")
    + layer("TanH", "flat", "b", "loss_weight: 0.1 loss_ramp_iter: 9")
    + dense("b", "c", 2)
    + layer("EuclideanLoss", "c y", "loss")
)


def small_solver():
    write("net", NET)
    settings = "base_lr: 0.1 lr_policy: 'fixed' momentum: 0.9 iter_size: 2 random_seed: 1"
    tests = "test_iter: 2 test_interval: 2 average_loss: 3 display: 1"
    solver = caffe.get_solver(write("solver", f"net: 'net' {settings} {tests}"))
    for blob in (solver.net.blobs[name] for name in "xy"):
        blob.data[...] = np.random.default_rng(0).normal(size=blob.shape)
    return solver


def everything(net):
    blobs = [*net.blobs.values(), *(blob for blobs in net.params.values() for blob in blobs)]
    return np.concatenate([x.ravel() for blob in blobs for x in (blob.data, blob.diff)])


def adapting_solver():
    return caffe.get_solver(wdan_task())


def solver_with_frozen_layers():
    path, net = wdan_task(), Path("net.prototxt")
    write(net, net.read_text().replace('top: "hidden" inner', f'top: "hidden" {FROZEN} inner'))
    return caffe.get_solver(path)


@pytest.mark.parametrize("make", [small_solver, adapting_solver, solver_with_frozen_layers])
def test_blobs_computed_late_are_those_of_the_step(make, caplog):
    fast, plain = make(), make()
    plain.net.before_forward(lambda index: None)  # which makes it run layer by layer
    for solver in (fast, plain):
        solver.step(23)
        for blobs in solver.net.params.values():  # none of this may reach the step's blobs
            blobs[0].data[...] *= 0.5
    assert ("frozen layers once" in caplog.text) == (make is solver_with_frozen_layers)
    assert_allclose(everything(fast.net), everything(plain.net), atol=2e-4)
    for solver in (fast, plain):
        solver.step(1)
        solver.step(1)
        solver.net.backward()
    assert_allclose(everything(fast.net), everything(plain.net), atol=2e-4)


def test_steps_that_show_few_blobs_run_no_layer_twice_and_train_as_the_command(wmmd, monkeypatch):
    path = wdan_task()
    wmmd("train", "--solver", path, "--out", "command", "--set", "test_interval=0")
    solver = caffe.get_solver(
        write("script", path.read_text().replace("interval: 20", "interval: 0"))
    )
    compute, computed = Stepwise._compute, set()
    monkeypatch.setattr(
        Stepwise, "_compute", lambda self, x: (computed.add(x.entry.kind), compute(self, x))
    )
    held = solver.net.blobs["scores"].data
    for _ in range(60):
        before = held.copy()
        solver.step(1)
        assert solver.net.blobs["loss"].data > 0
        assert (held != before).any()
    assert computed == {"ArrayData"}
    for (name, index), values in weights("command/m_iter_60.caffemodel").items():
        assert_allclose(solver.net.params[name][index].data, values, atol=1e-5)


def test_forward_copies_only_what_is_read(monkeypatch):
    net, copied = caffe.Net(write("net", NET), caffe.TEST), []
    gathered = Memory._gathered
    net.forward(x=np.ones((4, 2, 3)), y=np.ones((4, 2)))
    assert net.blobs["a"].data.any()
    monkeypatch.setattr(Memory, "_gathered", lambda *x: (copied.append(x[0]), gathered(*x))[1])
    net.forward()
    assert net.blobs["loss"].values in copied
    assert not {net.blobs[name].values for name in "xac"} & set(copied)


def test_choosing_the_gpu_late_moves_nets_and_keeps_their_arrays(any_gpu):
    caffe.set_mode_cpu()
    text = "net: 'net' base_lr: 0.1 lr_policy: 'fixed' momentum: 0.9 average_loss: 3 display: 1"
    write("net", NET.replace("Dropout", "TanH"))
    results = []
    for modes in ([caffe.set_mode_cpu] * 3, [caffe.set_mode_cpu, caffe.set_mode_gpu] * 2):
        caffe.set_random_seed(0)
        caffe.set_mode_cpu()
        solver, net = caffe.get_solver(write("solver", text)), caffe.Net("net", caffe.TEST)
        held = solver.net.params["c"][0].data
        solver.net.blobs["x"].data[...] = np.arange(24).reshape(4, 2, 3) % 5
        for choose in modes[:3]:
            choose()
            held *= 0.9
            solver.step(2)
            net.forward()
            on_gpu = choose is caffe.set_mode_gpu
            for module in (solver.net.module, net.module):
                assert {x.device.type for x in module.parameters()} == {
                    any_gpu.type if on_gpu else "cpu"
                }
        results.append(np.concatenate([held.ravel(), everything(solver.net)]))
    assert_allclose(*results, atol=1e-4)


def test_sharing_on_a_gpu_never_brings_back_old_weights(any_gpu):
    caffe.set_mode_gpu()
    solver, other = small_solver(), caffe.Net("net", caffe.TEST)
    other.share_with(solver.net)
    held = other.params["c"][0].data
    before = held.copy()
    solver.step(3)
    trained = solver.net.module.layers[-2].blobs[0]
    expected = trained.detach().cpu().numpy().copy()
    assert trained.device == any_gpu
    assert (expected != before).all()
    other.forward()
    other.share_with(solver.net)
    assert_array_equal(trained.detach().cpu(), expected)
    assert_array_equal(held, expected)
    held[...] = 0
    other.forward()
    assert not torch.any(trained)
