import csv
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import cv2
import h5py
import numpy as np
import pytest
import torch

from support import build, dense, inputs, layer, metrics, wdan_task, write, write_images


def test_help_does_not_import_torch_or_numpy():
    script = (
        "import sys, contextlib; from wmmd_caffe_compat.cli.main import wmmd\n"
        "with contextlib.suppress(SystemExit): wmmd(['--help'])\n"
        "assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    assert (
        b"device_query"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    )


def test_a_users_script_keeps_pythons_own_collector():
    write("script.py", "import gc; print(gc.get_threshold())")
    printed = [
        subprocess.run(
            [sys.executable, *words, "script.py"], check=True, capture_output=True
        ).stdout
        for words in ([], ["-m", "wmmd_caffe_compat", "python"])
    ]
    assert printed[0] == printed[1]


def test_predict_takes_its_preprocessing_from_a_train_val_net(wmmd):
    paths, _ = write_images("images", 3)
    write("list.txt", "".join(f"{path} 0\n" for path in paths))
    data = "image_data_param { source: 'list.txt' batch_size: 3 new_height: 9 new_width: 9 }"
    data += " transform_param { crop_size: 7 mean_value: 100 scale: 0.01 }"
    text = layer("ImageData", "", "data label", data) + dense("data", "fc", 2)
    net = build(text)
    net.save_weights("w")
    expected = net()["fc"].detach()
    write("net", text + layer("SoftmaxWithLoss", "fc label", "loss"))
    write("names", "\ufeff=cat\r\n\r\n-1\r\n")
    Path("list.txt").rename("moved.txt")
    model = ["predict", "--model", "net", "--weights", "w"]
    wmmd(*model, "images", "--labels", "names", "--output", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ["0.png", "1.png", "2.png"]
    assert [row["label"] for row in rows] == [["'=cat", "-1"][x] for x in expected.argmax(1)]
    assert [float(row["confidence"]) for row in rows] == pytest.approx(
        expected.softmax(1).amax(1).tolist(), abs=1e-5
    )
    wmmd(
        *model, "moved.txt", *paths[:2], "--blob", "fc", "--output", "out.npz", "--batch-size", "2"
    )
    np.testing.assert_allclose(np.load("out.npz")["x"], expected[[0, 1, 2, 0, 1]], atol=1e-5)


def test_predict_with_a_deploy_net_and_flags(wmmd):
    (path,), (image,) = write_images("images", 1)
    text = inputs(data=[10, 3, 4, 6]) + dense("data", "fc", 2)
    net = build(text)
    net.save_weights("w")
    command = ["predict", "--model", write("net", text), "--weights", "w", path]
    wmmd(*command, "--mean-value", "1,2,3", "--scale", "0.5", "--output", "out.npy")
    given = (cv2.resize(image, (6, 4)) - [1, 2, 3]).transpose(2, 0, 1)[None] / 2
    np.testing.assert_allclose(
        np.load("out.npy"), net(torch.tensor(given).float())["fc"].detach(), rtol=1e-4
    )
    write("net", text + dense("fc", "untrained", 2))
    assert "lacks the layers untrained" in wmmd(*command, status=2)


def test_a_runs_deploy_net_gives_its_accuracy(wmmd):
    wmmd("train", "--solver", wdan_task())
    printed = wmmd(
        "predict",
        "--model",
        "run/resolved_deploy.prototxt",
        "--weights",
        "run/m_iter_60.caffemodel",
        "target.npz",
    )
    predicted = [int(line.split(",")[1]) for line in printed.split("confidence\n")[1].splitlines()]
    assert (
        np.mean(predicted == np.load("target.npz")["y"]) == metrics("run", "summary")[0]["accuracy"]
    )


def test_draw_keeps_names_as_text(wmmd):
    name = "<script>$x$&"
    write("net", inputs(x=[1]) + layer("TanH", "x", "y", name=name) + layer("Eltwise", "x y", "z"))
    wmmd("draw", "--model", "net", "--output", "net.svg")
    assert {name, "Eltwise"} <= set(ElementTree.parse("net.svg").getroot().itertext())
    assert "end the name in" in wmmd("draw", "--model", "net", "--output", "net.doc", status=2)


def test_time_and_device_query(wmmd):
    write("net", inputs(x=[2, 3]) + dense("x", "fc", 2, "loss_weight: 1"))
    printed = wmmd("time", "-model", "net", "-iterations", "2")
    assert "        fc\tbackward: " in printed
    assert "Average Forward-Backward: " in printed
    assert "--gpu 99" in wmmd("device_query", "-gpu", "99", status=2)


def test_hdf5_shuffles_every_row_once_and_output_appends():
    for name, rows in (("a b.h5", range(3)), ("c.h5", range(3, 8))):
        with h5py.File(name, "w") as file:
            file["data"] = file["label"] = np.array(rows)
    write("files", "a b.h5\r\nc.h5\r\n")
    net = build(
        layer(
            "HDF5Data",
            "",
            "data label",
            "hdf5_data_param { source: 'files' batch_size: 4 shuffle: true }",
        )
        + layer("HDF5Output", "data label", "", "hdf5_output_param { file_name: 'out.h5' }")
    )
    for _ in range(2):
        net()
    with h5py.File("out.h5") as file:
        written = file["data"][:, 0, 0, 0].tolist()
    assert sorted(written) == list(range(8)) != written


def test_time_takes_weights(wmmd):
    text = inputs(x=[2, 3]) + dense("x", "fc", 2)
    build(text).save_weights("w")
    command = ["time", "-model", write("net", text), "-iterations=1", "-weights", "w"]
    assert "Loaded 2 parameter blobs" in wmmd(*command)


@pytest.mark.parametrize(
    ("words", "is_on"),
    [
        *((f"--shuffle{x}", True) for x in ("", "=1", "=t", "=TRUE", "=y", "=Yes")),
        *((f"--shuffle -shuffle={x}", False) for x in ("0", "f", "False", "n", "no")),
        ("--shuffle --noshuffle", False),
        ("-noshuffle -shuffle", True),
        ("", False),
    ],
)
def test_switches_take_every_gflags_spelling(wmmd, words, is_on):
    paths, _ = write_images("images", 6)
    write("list.txt", "".join(f"{path} {label}\n" for label, path in enumerate(paths)))
    wmmd("data", "convert_imageset", *words.split(), "./", "list.txt", "db")
    net = build(layer("Data", "", "data label", "data_param { source: 'db' batch_size: 6 }"))
    assert (net()["label"].tolist() != list(range(6))) == is_on


def test_a_switch_refuses_other_values(wmmd):
    assert "true or false" in wmmd("data", "convert_imageset", "--gray=2", "a", "b", "c", status=2)


def test_glogs_flags(wmmd):
    train = ["train", "--solver", wdan_task(), "--set", "max_iter=1"]
    printed = wmmd(*train, "-log_dir=logs")
    logged = Path("logs/wmmd.INFO").read_text()
    assert "Iteration 0" in logged
    assert logged in printed
    time = ["time", "-model", "net.prototxt", "-iterations", "1"]
    assert not wmmd("-log_dir", "test", "-noalsologtostderr", *time)
    assert "Benchmark ends" in Path("test/wmmd.INFO").read_text()
    assert "Benchmark" in wmmd(*time, "--log_dir", "unused", "--logtostderr=1")
    assert not Path("unused").exists()
    assert not wmmd(*time, "--minloglevel=1")


@pytest.mark.parametrize(
    ("error", "message", "status"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to"), "the GPU is out of memory", 1),
        (RuntimeError("CUDA error: device-side assert triggered"), "label or index", 2),
        (None, "error: out of memory. Lower the batch size", 1),
    ],
)
def test_torchs_errors_get_one_line(wmmd, monkeypatch, error, message, status):
    def fail(*_):
        if error:
            raise error
        torch.empty(1 << 60, dtype=torch.uint8)

    monkeypatch.setattr("wmmd_caffe_compat.net.module.NetModule.__init__", fail)
    (line,) = wmmd("time", "-model", write("net", inputs(x=[1])), status=status).splitlines()
    assert message in line
