"""LeNet trained here and by real Caffe, from the same weights and batches."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ROOT, caffe, layer, relative_error, sets, weights, write, write_lmdb
from wmmd_caffe_compat.data.named import load_arrays
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.text import read_prototxt, to_prototxt

pytestmark = pytest.mark.caffe


@pytest.fixture(autouse=True)
def _lenet(wmmd):
    # 25 batches, so that a run resumed at 25 reads on where Caffe's restarts.
    digits = load_arrays("mnist5k")
    rows = np.random.default_rng(0).permutation(5000)[: 25 * 16]
    write_lmdb("db", [cv2.resize(x, (28, 28))[None] for x in digits.x[rows]], digits.y[rows])
    recipe = read_prototxt(ROOT / "prototxt/digits/lenet.prototxt", pb.NetParameter)
    trunk = pb.NetParameter(layer=[x for x in recipe.layer if not x.include])
    data = "data_param { source: 'db' backend: LMDB batch_size: 16 }"
    data += " transform_param { scale: 0.00390625 }"
    loss = layer("SoftmaxWithLoss", "ip2 label", "loss")
    write("net.prototxt", layer("Data", "", "data label", data) + to_prototxt(trunk) + loss)
    write(
        "solver.prototxt",
        "net: 'net.prototxt' base_lr: 0.01 lr_policy: 'multistep' stepvalue: [20, 40] gamma: 0.3 "
        "momentum: 0.9 weight_decay: 0.0005 max_iter: 50 snapshot: 25 snapshot_prefix: 'm' "
        "solver_mode: CPU random_seed: 1",
    )
    wmmd("train", "--solver", "solver.prototxt", "--out", "start", *sets("max_iter=0"))
    start = ["-solver=solver.prototxt", "-weights=start/m_iter_0.caffemodel"]
    wmmd("train", *start, "--out", "ours")
    caffe("caffe", "train", *start)


def assert_agree(first, second):
    first, second = weights(first), weights(second)
    assert first.keys() == second.keys()
    assert max(relative_error(first[key], second[key]) for key in first) < 1e-4


def test_fifty_steps_agree_and_each_resumes_the_other(wmmd):
    assert_agree("ours/m_iter_50.caffemodel", "m_iter_50.caffemodel")
    wmmd("train", "-solver=solver.prototxt", "-snapshot=m_iter_25.solverstate", "--out", "resumed")
    assert_agree("resumed/m_iter_50.caffemodel", "m_iter_50.caffemodel")
    Path("m_iter_50.caffemodel").unlink()
    caffe("caffe", "train", "-solver=solver.prototxt", "-snapshot=ours/m_iter_25.solverstate")
    assert_agree("ours/m_iter_50.caffemodel", "m_iter_50.caffemodel")
