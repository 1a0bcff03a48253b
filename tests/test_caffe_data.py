"""Data layers, data tools and file formats, against real Caffe's."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import (
    CAFFE,
    build,
    caffe,
    dense,
    layer,
    relative_error,
    sets,
    weights,
    write,
    write_images,
)
from wmmd_caffe_compat.formats.blobs import read_blob

pytestmark = pytest.mark.caffe

BATCHES = """
import caffe, numpy as np
net = caffe.Net("net.prototxt", caffe.TEST)
np.savez("batches", **{k + str(i): v.copy() for i in range(3) for k, v in net.forward().items()})
"""


def assert_same_batches(text, tolerance=1e-4):
    write("net.prototxt", text)
    subprocess.run(
        [CAFFE / "bin/python", "-c", BATCHES],
        check=True,
        env=os.environ | {"GLOG_minloglevel": "2"},
    )
    theirs, net = np.load("batches.npz"), build(text)
    for number in range(3):
        for name, ours in net().items():
            np.testing.assert_allclose(ours, theirs[f"{name}{number}"], atol=tolerance)


@pytest.fixture(autouse=True)
def _images():
    paths, _ = write_images("images", 5, size=(20, 17))
    write("list.txt", "".join(f"{Path(path).name} {row}\n" for row, path in enumerate(paths)))


@pytest.mark.parametrize(
    "flags",
    [[], ["--gray"], ["--encoded=true"], ["--backend=leveldb"], ["--encode_type=png", "--gray"]],
)
def test_databases_and_means_are_interchangeable(wmmd, flags):
    backend = "leveldb" if "--backend=leveldb" in flags else "lmdb"
    if backend == "leveldb":
        pytest.importorskip("plyvel")
    arguments = ["--resize_height=11", "--resize_width=9", *flags, "images/", "list.txt"]
    caffe("convert_imageset", *arguments, "theirs")
    caffe("compute_image_mean", f"--backend={backend}", "theirs", "their_mean")
    wmmd("data", "convert_imageset", *arguments, "ours")
    wmmd("data", "compute_image_mean", "ours", "our_mean")
    assert relative_error(read_blob(Path("our_mean")), read_blob(Path("their_mean"))) < 1e-6
    assert_same_batches(
        "".join(
            layer(
                "Data",
                "",
                f"{name} {name}_label",
                f"data_param {{ source: '{name}' batch_size: 3 backend: {backend.upper()} }} "
                "transform_param { crop_size: 6 scale: 0.5 mean_file: 'our_mean' }",
            )
            for name in ("ours", "theirs")
        )
    )


def test_image_data():
    source = "source: 'list.txt' root_folder: 'images/' batch_size: 2 new_height: 31 new_width: 12"
    body = (
        f"image_data_param {{ {source} }} transform_param {{ crop_size: 9 mean_value: [1, 2, 3] }}"
    )
    assert_same_batches(layer("ImageData", "", "data label", body))


@pytest.mark.parametrize(
    "settings", ["", "context_pad: 2", "context_pad: 3 crop_mode: 'square' scale: 0.5"]
)
def test_window_data(settings):
    write("windows", "# 0\nimages/0.png\n3 20 17\n2\n4 0.9 0 2 9 18\n7 0.1 6 1 16 8\n")
    body = f"window_data_param {{ source: 'windows' batch_size: 4 {settings} }}"
    assert_same_batches(
        layer(
            "WindowData",
            "",
            "data label",
            body + " transform_param { crop_size: 13 mean_value: 9 }",
        )
    )


def write_hdf5_files():
    rng = np.random.default_rng(0)
    for name, rows in (("a.h5", 3), ("b.h5", 5)):
        with h5py.File(name, "w") as file:
            file["data"], file["label"] = rng.normal(size=(rows, 2, 3)), rng.integers(2, size=rows)
    write("files.txt", "a.h5\nb.h5\n")
    return layer(
        "HDF5Data", "", "data label", "hdf5_data_param { source: 'files.txt' batch_size: 4 }"
    )


def test_hdf5_data():
    assert_same_batches(write_hdf5_files())


def test_hdf5_snapshots_several_test_nets_and_the_test_command(wmmd):
    tests = layer("Accuracy", "fc label", "accuracy", "include { stage: 'scored' }")
    write(
        "net.prototxt",
        write_hdf5_files()
        + dense("data", "fc", 2)
        + layer("SoftmaxWithLoss", "fc label", "loss")
        + tests,
    )
    write(
        "solver.prototxt",
        "net: 'net.prototxt' type: 'Adam' base_lr: 0.01 momentum: 0.9 lr_policy: 'fixed' "
        "max_iter: 8 "
        "snapshot: 4 snapshot_format: HDF5 snapshot_prefix: 'm' solver_mode: CPU test_interval: 8 "
        "test_iter: [2, 4] test_state {} test_state { stage: 'scored' } display: 2 average_loss: 1",
    )
    wmmd("train", "-solver=solver.prototxt", "--out", "ours", *sets("max_iter=4"))
    theirs = caffe(
        "caffe", "train", "-solver=solver.prototxt", "-snapshot=ours/m_iter_4.solverstate.h5"
    )
    ours = wmmd("train", "-solver=solver.prototxt", "--out", "ours", "--snapshot", "latest")
    wmmd(
        "train",
        "-solver=solver.prototxt",
        "--out",
        "back",
        "-snapshot=m_iter_8.solverstate.h5",
        *sets("max_iter=9"),
    )
    first, second = weights("ours/m_iter_8.caffemodel.h5"), weights("m_iter_8.caffemodel.h5")
    assert max(relative_error(first[key], second[key]) for key in second) < 1e-5
    scoring = [
        "test",
        "-model=net.prototxt",
        "-weights=m_iter_8.caffemodel.h5",
        "-iterations=3",
        "-stage=scored",
    ]
    for marks, logs in (
        (("net output", "Testing net"), (ours, theirs)),
        (("Batch", "Loss:"), (wmmd(*scoring), caffe("caffe", *scoring))),
    ):
        words = [
            [
                word
                for line in log.splitlines()
                if any(x in line for x in marks)
                for word in line.partition("] ")[2].split()
            ]
            for log in logs
        ]
        assert len(words[0]) == len(words[1]) > 20
        assert all(
            a == b or float(a) == pytest.approx(float(b), rel=1e-4)
            for a, b in zip(*words, strict=True)
        )
