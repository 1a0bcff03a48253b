"""Every command answers bad input with status 2 and a message that names the cause."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import build, dense, inputs, layer, wdan_task, write, write_images

TRAIN = "train --solver solver.prototxt"
MODEL = "--model deploy.prototxt --weights w.caffemodel"
SOURCE = "--source source.npz --out out"

CASES = [
    ("train", "required"),
    ("train --solver gone.prototxt", "cannot find 'gone.prototxt'"),
    ("train --solver images", "images: cannot be read"),
    ("train --solver empty", "name the train net"),
    ("train --solver net.prototxt", "net.prototxt"),
    ("train --solver w.caffemodel", "binary file"),
    ("train --solver utf16.prototxt", "UTF-16"),
    ("train --solver huge.prototxt", "over the limit"),
    ("train --solver deep.prototxt", "deep"),
    (f"{TRAIN} --set max_iters=1", "did you mean 'max_iter'"),
    (f"{TRAIN} --set max_iter=ten", "ten"),
    (f"{TRAIN} --set max_iter", "KEY=VALUE"),
    (f"{TRAIN} --set base_lr=nan", "base_lr is nan"),
    (f"{TRAIN} --set base_lr=1e30", "layer"),
    (f"{TRAIN} --set lr_policy=cosine", "cosine"),
    (f"{TRAIN} --set type=Lion", "Lion"),
    (f"{TRAIN} --set cem_param.interval=0", "interval"),
    (f"{TRAIN} --set cem_param.scores=gone", "gone"),
    (f"{TRAIN} --set source.array_data_param.batch_size=0", "batch_size"),
    (f"{TRAIN} --set source.array_data_param.source=nan.npz", "NaN or infinity in row 2"),
    (f"{TRAIN} --set scores.inner_product_param.num_output=2", "source.npz, row"),
    (f"{TRAIN} --set hidden.inner_product_param.num_output=2000000000", "over the limit"),
    (f"{TRAIN} --weights w.caffemodel", "none of its layers"),
    (f"{TRAIN} --weights cut.caffemodel", "cut.caffemodel"),
    (f"{TRAIN} --weights net.prototxt", "net.prototxt"),
    (f"{TRAIN} --snapshot w.caffemodel", "w.caffemodel"),
    (f"{TRAIN} --snapshot empty --weights w.caffemodel", "not both"),
    (f"{TRAIN} --out empty", "empty"),
    (f"{TRAIN} --gpu 99", "--gpu 99"),
    (f"{TRAIN} --gpu first", "give numbers"),
    (f"{TRAIN} --dialect klingon", "klingon"),
    (f"{TRAIN} --layers gone", "gone"),
    (f"{TRAIN} --precision int8", "invalid choice"),
    ("test --model deploy.prototxt --weights empty", "holds no weights"),
    (f"test {MODEL} --iterations 0", "at least 1"),
    ("test --model solver.prototxt --weights w.caffemodel", "solver.prototxt"),
    ("time --model empty", "empty"),
    ("time --model python.prototxt", "--allow-python"),
    ("device_query --gpu -1", "--gpu -1"),
    (f"predict {MODEL} gone.jpg", "gone.jpg"),
    (f"predict {MODEL} text.jpg", "not an image"),
    (f"predict {MODEL} nothing", "holds no images"),
    (f"predict {MODEL} source.npz", "source.npz"),
    (f"predict {MODEL} images --blob gone", "gone"),
    (f"predict {MODEL} images --labels list.txt", "3 names for 2 classes"),
    (f"predict {MODEL} images --mean-value 1,2", "mean_value"),
    (f"predict {MODEL} images --output out.xlsx", "end the name in"),
    (f"predict {MODEL} source.npz --output source.npz", "also an input"),
    (f"adapt {SOURCE} --target images", "images and the other feature rows"),
    (f"adapt {SOURCE} --target narrow.npz", "the same features"),
    (f"landmarks {SOURCE} --target nan.npz", "NaN"),
    (f"adapt {SOURCE} --target pickled.npz", "pickled.npz"),
    (f"adapt {SOURCE} --target holes.csv", "line 3"),
    (f"adapt {SOURCE} --target book.xlsx", "book.xlsx"),
    (f"adapt {SOURCE} --target target.npz --net lenet", "takes images"),
    (f"adapt {SOURCE} --target target.npz --seed -1", "whole number"),
    ("adapt --source narrow.npz --target target.npz --out out", "needs labels"),
    ("adapt --source missing.txt --target images --out out", "line 2: gone.png"),
    ("landmarks --source list.txt --target images --out out", "need a net"),
    (f"landmarks {SOURCE} --target target.npz --blob fc", "needs --model"),
    (f"landmarks {SOURCE} --target target.npz --precision bfloat16", "needs --model"),
    (f"landmarks {SOURCE} --target text.mat", "MATLAB"),
    ("data mnist --from images", "no training split"),
    ("data usps --from text.jpg", "USPS"),
    ("data svhn --from text.mat", "MATLAB"),
    ("data office31 --from images", "images"),
    ("data convert_imageset ./ missing.txt db", "gone.png"),
    ("data convert_imageset ./ list.txt images", "images"),
    ("data convert_imageset ./ list.txt db --resize_height 9", "both a height and a width"),
    ("data compute_image_mean images", "images"),
    ("weights get lenet5", "lenet5"),
    ("sweep --solver solver.prototxt --vary base_lr", "base_lr"),
    ("sweep --solver solver.prototxt --vary gone.loss_weight=1,2", "gone"),
    ("reproduce table9", "choose from"),
    ("reproduce bad.yaml", "bad.yaml"),
    ("reproduce typed.yaml", "typed.yaml"),
    ("reproduce skew-a --offline", "wmmd data mnist"),
    ("reproduce skew-a --row gone", "no row is named"),
    ("report images", "no metrics.jsonl"),
    ("report spoiled", "metrics.jsonl"),
    ("report hollow", "metrics.jsonl"),
    ("draw --model gone --output net.svg", "cannot find"),
    ("draw --model net.prototxt --output images", "is a folder"),
    (f"convert {MODEL} --output model.tflite", "end the name in"),
    (f"convert {MODEL} --output w.caffemodel", "also an input"),
    (f"convert {MODEL} --output m.onnx --input-shape 1,3", "fc"),
    (f"convert {MODEL} --output m.pt2 --rgb", "no effect"),
    ("convert --weights w.caffemodel --output m.onnx", "needs --model"),
    ("convert --model deploy.prototxt --weights m.pth --output m.caffemodel", "pickles"),
    ("convert --model deploy.prototxt --weights m.onnx --output m.caffemodel", "m.onnx"),
    ("convert --model deploy.prototxt --weights m.safetensors --output m.h5", "m.safetensors"),
    ("convert --mean-file text.jpg --output mean.npy", "text.jpg"),
]


@pytest.fixture
def files():
    """Good and bad inputs, and what each holds."""
    solver = wdan_task().read_text()
    deploy = inputs(data=[1, 3, 4, 4]) + dense("data", "fc", 2)
    build(write("deploy.prototxt", deploy).read_text()).save_weights("w.caffemodel")
    paths, _ = write_images("images", 3)
    texts = {
        "empty": "",
        "list.txt": "".join(f"{path} {row % 2}\n" for row, path in enumerate(paths)),
        "missing.txt": f"{paths[0]} 0\ngone.png 1\n",
        "deep.prototxt": "net_param { layers { layer {" + " x {" * 5000,
        "python.prototxt": layer("Python", "", "x", "python_param { module: 'm' layer: 'L' }"),
        "holes.csv": "a,b,c,d,e,f\n1,2,3,4,5,6\n1,2,4,5,6\n",
        "book.xlsx": "PK\3\4\0\0",
        "bad.yaml": "title: [",
        "typed.yaml": "title: t\ntasks: [{name: a, source: 1, target: 2}]\n"
        "rows: [{name: r, classifier: linear-svm}]",
        "spoiled/metrics.jsonl": "{]\n",
        "hollow/metrics.jsonl": '{"kind": "train", "iteration": 1}\n',
    }
    stubs = ("text.jpg", "text.mat", "m.pth", "m.onnx", "m.safetensors")
    for name, text in (texts | dict.fromkeys(stubs, "some words")).items():
        write(name, text)
    Path("nothing").mkdir()
    Path("utf16.prototxt").write_text(solver, encoding="utf-16")
    Path("cut.caffemodel").write_bytes(Path("w.caffemodel").read_bytes()[:-50])
    np.savez("nan", x=[[0] * 6, [np.nan] * 6], y=[0, 1])
    np.savez("narrow", x=np.ones((4, 5)))
    np.savez("pickled", x=np.array([{}]))
    contents = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    os.truncate(write("huge.prototxt", ""), 1 << 31)
    return contents


@pytest.mark.parametrize(("command", "cause"), CASES, ids=[command for command, _ in CASES])
def test_is_refused(wmmd, convert, files, command, cause):
    words = shlex.split(command)
    printed = convert(*words[1:], status=2) if words[0] == "convert" else wmmd(*words, status=2)
    assert printed.count("error: ") == 1
    assert cause in printed.partition("error: ")[2]
    assert all(path.read_bytes() == content for path, content in files.items())


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_limits_hold_under_a_memory_cap(files):
    os.truncate(write("huge.caffemodel", ""), 3 << 30)
    write("wide.prototxt", inputs(x=[1, 30_000]) + dense("x", "y", 30_000))
    commands = {
        "train --solver huge.prototxt": "over the limit",
        "train --solver deep.prototxt": "deep",
        f"{TRAIN} --weights huge.caffemodel": "over the limit",
        f"predict {MODEL} huge.prototxt": "over the limit",
        "time --model wide.prototxt": "2.0 GiB is the limit here",
    }
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))\n"
        "from wmmd_caffe_compat.cli.main import wmmd\n"
        f"assert {{wmmd(command.split()) for command in {list(commands)}}} == {{2}}"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    for cause, message in zip(commands.values(), done.stderr.split("error: ")[1:], strict=True):
        assert cause in message
