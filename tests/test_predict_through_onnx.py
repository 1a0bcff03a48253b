"""`wmmd predict` gives the same rows through ONNX Runtime as through PyTorch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import build, dense, inputs, layer, relative_error, write
from wmmd_caffe_compat.net.onnx import rows, runtime

CONVOLVED = inputs(data=[10, 3, 8, 8]) + layer(
    "Convolution",
    "data",
    "a",
    'convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } }',
)
BY_THE_BATCH = layer("BatchNorm", "a", "b", "batch_norm_param { use_global_stats: false }")


@pytest.fixture
def predict(wmmd, monkeypatch):
    """Returns the blob of 23 random rows, and the number of sessions that have been opened."""
    sessions, real = [], runtime.onnx_session
    monkeypatch.setattr(
        runtime, "onnx_session", lambda x, **options: sessions.append(x) or real(x, **options)
    )
    np.savez("rows", x=np.random.default_rng(0).normal(size=(23, 3, 8, 8)).astype("f4"))

    def run(middle, batch_size):
        build(write("net", CONVOLVED + middle + dense("b", "y", 5)).read_text()).save_weights("w")
        flags = "--batch-size", batch_size, "--output", "y.npy"
        wmmd("predict", "--model", "net", "--weights", Path("w"), *flags, "rows.npz")
        return np.load("y.npy"), len(sessions)

    return run


@pytest.mark.parametrize(("batch_size", "piece_rows"), [(1, 4), (10, 4), (32, 100), (5, 0)])
@pytest.mark.parametrize("threads", [1, 3, 12])
def test_many_rows_go_through_onnx_runtime(batch_size, piece_rows, threads, predict, monkeypatch):
    monkeypatch.setattr(rows.torch, "get_num_threads", lambda: threads)
    expected, sessions = predict(layer("ReLU", "a", "b"), batch_size)
    assert sessions == 0
    monkeypatch.setattr(rows, "REPAYING_VALUES", 0)
    monkeypatch.setattr(rows, "PIECE_VALUES", piece_rows * 3 * 8 * 8)
    found, sessions = predict(layer("ReLU", "a", "b"), batch_size)
    assert sessions == 1
    assert relative_error(found, expected) < 1e-5


@pytest.mark.parametrize(
    ("middle", "switch"),
    [(BY_THE_BATCH, "1"), (layer("LRN", "a", "b"), "1"), (layer("ReLU", "a", "b"), "0")],
    ids=["rows depend on each other", "LRN", "switched off"],
)
def test_other_nets_stay_in_pytorch(middle, switch, predict, monkeypatch):
    monkeypatch.setenv("WMMD_SPEED_PASSES", switch)
    expected, _ = predict(middle, 10)
    monkeypatch.setattr(rows, "REPAYING_VALUES", 0)
    found, sessions = predict(middle, 10)
    assert sessions == 0
    assert np.array_equal(found, expected)


def test_a_few_rows_load_no_library_that_they_do_not_need(predict):
    predict(layer("ReLU", "a", "b"), 10)
    script = (
        "import sys; from wmmd_caffe_compat.cli.main import wmmd\n"
        "assert not wmmd('predict --model net --weights w rows.npz'.split())\n"
        "assert not {'sklearn', 'onnx', 'onnxruntime', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
