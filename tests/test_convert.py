import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file
from wmmd_caffe_compat.converters import onnx_layers, to_onnx

import wmmd_caffe_compat as caffe
from differential.nets import CASES, random_case
from support import (
    CAFFE,
    ZOO,
    build,
    dense,
    inputs,
    layer,
    metrics,
    relative_error,
    wdan_task,
    weights,
    write,
    zoo,
)
from wmmd_caffe_compat.formats.blobs import read_blob, write_mean
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.net.inference import deployment, trained_module
from wmmd_caffe_compat.net.loading import read_net

CONV = "convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: 'msra' } }"


def run_onnx(path, **feed):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    results = session.run(None, {x.name: np.float32(feed[x.name]) for x in session.get_inputs()})
    return {
        output.name: result for output, result in zip(session.get_outputs(), results, strict=True)
    }


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def randomize(net):
    generator = torch.Generator().manual_seed(0)
    for owner in net.layers:
        for blob in (x.detach() for x in owner.blobs):
            if owner.param.type in ("BatchNorm", "Scale"):
                blob.uniform_(0.5, 1, generator=generator)
            else:
                bound = (3 / max(np.prod(blob.shape[1:]), 9)) ** 0.5
                blob.uniform_(-bound, bound, generator=generator)
    return net


def saved(text):
    net = randomize(build(text))
    net.save_weights("w.caffemodel")
    return net, ["--model", write("net.prototxt", text), "--weights", "w.caffemodel"]


def export_with_random_weights(path, blobs=()):
    deployed = deployment(read_net(path), Context(), blobs=blobs)
    net = randomize(trained_module(deployed, Context(), []))
    return to_onnx.export_onnx(net, deployed.outputs, Path("out.onnx"))


def test_the_graph_is_clean_and_its_sizes_free(convert):
    net, model = saved(
        inputs(data=[5, 3, 9, 9])
        + layer("Convolution", "data", "conv", CONV)
        + layer("BatchNorm", "conv", "conv", name="bn")
        + layer("Scale", "conv", "conv", "scale_param { bias_term: true }", "scale")
        + layer("PReLU", "conv", "conv", name="prelu")
        + layer("Dropout", "conv", "conv", name="drop")
        + layer("Pooling", "conv", "pool", "pooling_param { kernel_size: 3 stride: 2 }")
    )
    assert "largest relative error" in convert(*model, "--output", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    graph = onnx.load("out.onnx").graph
    assert [node.op_type for node in graph.node] == [
        "Conv",
        "BatchNormalization",
        "PRelu",
        "MaxPool",
    ]
    assert dims(graph.input[0]) == ["batch", 3, "height", "width"]
    assert dims(graph.output[0]) == ["batch", 4, "pool_2", "pool_3"]
    x = np.random.default_rng(0).standard_normal((3, 3, 14, 21), np.float32)
    assert (
        relative_error(run_onnx("out.onnx", data=x)["pool"], net(torch.tensor(x))["pool"].detach())
        < 1e-5
    )


def test_a_mismatch_names_the_layer_and_leaves_no_file(convert, monkeypatch):
    _, model = saved(
        inputs(x=[1, 4]) + dense("x", "a", 4) + layer("TanH", "a", "b") + dense("b", "c", 2)
    )
    monkeypatch.setitem(onnx_layers.EMITTERS, "TanH", lambda g, at: g.op("Sigmoid", at.x))
    assert "first layer that differs is layer 'b'" in convert(
        *model, "--output", "out/x.onnx", status=1
    )
    assert not list(Path("out").iterdir())


def test_large_models_use_external_data(convert, monkeypatch):
    monkeypatch.setattr("wmmd_caffe_compat.net.onnx.graph.MAX_INLINE_BYTES", 1000)
    net, model = saved(inputs(x=[1, 40]) + dense("x", "y", 40))
    convert(*model, "--output", "out/x.onnx")
    assert Path("out/x.onnx").stat().st_size < 1000 < Path("out/x.onnx.data").stat().st_size
    assert (
        relative_error(
            run_onnx("out/x.onnx", x=np.ones((1, 40)))["y"], net(torch.ones(1, 40))["y"].detach()
        )
        < 1e-5
    )


def test_preprocessing_is_recorded_and_folded_without_the_data(convert):
    trunk = layer("Convolution", "data", "conv", CONV) + dense("conv", "fc", 2)
    net, model = saved(inputs(data=[1, 3, 6, 6]) + trunk)
    data = "data_param { source: 'gone' }"
    data += " transform_param { crop_size: 6 mean_value: [1, 2, 3] scale: 0.01 }"
    write(
        "net.prototxt",
        layer("Data", "", "data label", data)
        + trunk
        + layer("SoftmaxWithLoss", "fc label", "loss"),
    )
    convert(*model, "--output", "out.onnx", "--fold-preprocessing", "--rgb")
    described = json.loads(onnx.load("out.onnx").metadata_props[0].value)
    assert (described["mean"], described["channels"]) == ([1, 2, 3], "RGB")
    rgb = np.random.default_rng(0).integers(256, size=(2, 3, 6, 6))
    given = torch.tensor((rgb[:, ::-1] - np.reshape([1, 2, 3], (3, 1, 1))) / 100).float()
    assert (
        relative_error(run_onnx("out.onnx", data=rgb)["prob"], net(given)["fc"].detach().softmax(1))
        < 1e-5
    )


@pytest.mark.caffe
def test_the_quick_start_model_predicts_the_same_in_onnx_and_stock_caffe(wmmd, convert):
    from wmmd_caffe_compat.data.named import load_arrays

    wmmd(
        "train",
        "--solver",
        "prototxt/quickstart/solver.prototxt",
        "--out",
        "run",
        "--set",
        "max_iter=40",
    )
    model = [
        "--model",
        "prototxt/quickstart/quickstart_net.prototxt",
        "--weights",
        "run/lenet_iter_40.caffemodel",
    ]
    for output in ("model.onnx", "deploy.prototxt"):
        convert(*model, "--output", output)
    target = load_arrays("optdigits@skew-a")
    np.save("x", np.stack([cv2.resize(image, (28, 28))[None] / 256 for image in target.x]))
    script = (
        "import caffe, numpy as np; net = caffe.Net('deploy.prototxt', 1, "
        "weights='run/lenet_iter_40.caffemodel'); "
        "np.save('y', net.forward_all(data=np.load('x.npy'))['prob'])"
    )
    subprocess.run([CAFFE / "bin/python", "-c", script], check=True, capture_output=True)
    in_onnx, in_caffe = run_onnx("model.onnx", data=np.load("x.npy"))["prob"], np.load("y.npy")
    assert relative_error(in_onnx, in_caffe) < 1e-4
    assert (in_caffe.argmax(1) == target.y).mean() == metrics("run", "summary")[0]["accuracy"]


def test_a_program_loads_without_this_package(wmmd, convert):
    wmmd("train", "--solver", wdan_task())
    model = ["--model", "net.prototxt", "--weights", "run/m_iter_60.caffemodel"]
    convert(*model, "--output", "model.pt2")
    script = (
        "import sys, torch, numpy as np; sys.modules['wmmd_caffe_compat'] = None; "
        "d = np.load('target.npz'); "
        "p = torch.export.load('model.pt2').module()(torch.tensor(d['x'])); "
        "print((p['prob'].argmax(1).numpy() == d['y']).mean())"
    )
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert float(printed) == metrics("run", "summary")[0]["accuracy"]


def test_weights_pass_through_every_format_unchanged(convert):
    _, model = saved(
        inputs(x=[1, 3, 5, 5])
        + layer("Convolution", "x", "a/b", CONV)
        + layer("BatchNorm", "a/b", "n")
    )
    convert("--weights", "w.caffemodel", "--output", "w.h5")
    convert("--weights", "w.h5", "--output", "w.safetensors")
    convert(*model[:2], "--weights", "w.safetensors", "--output", "back.caffemodel")
    original, back = weights("w.caffemodel"), weights("back.caffemodel")
    assert set(load_file("w.safetensors")) == {f"{name}.{index}" for name, index in original}
    assert all(np.array_equal(original[key], back[key]) for key in original)


def test_means(convert):
    mean = np.random.default_rng(0).random((3, 4, 5), np.float32)
    write_mean("mean.binaryproto", mean)
    convert("--mean-file", "mean.binaryproto", "--output", "mean.npy")
    convert("--weights", "mean.npy", "--output", "back.binaryproto")
    np.testing.assert_array_equal(np.load("mean.npy"), mean)
    np.testing.assert_array_equal(read_blob(Path("back.binaryproto"))[0], mean)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "x.tflite"], "end the name in"),
        (["--output", "w.caffemodel"], "is also an input"),
        (["--output", "x.h5", "--scale", "2"], "--scale: has no effect"),
        (["--output", "x.onnx", "--rgb"], "--rgb: has no effect"),
        (["--output", "x.onnx", "--blob", "z"], "the top 'z'"),
        (["--output", "x.onnx", "--weights", "model.pth"], "pickles"),
        (["--output", "x.onnx", "--weights", "bad.onnx"], "not a whole ONNX model"),
        (["--output", "x.onnx", "--weights", "bad.safetensors"], "not a safetensors file"),
        (["--output", "x.onnx", "--weights", "resnet19"], "did you mean 'resnet18'"),
        (["--output", "x.onnx", "--input-shape", "1,9"], "rename it"),
    ],
)
def test_bad_input(convert, arguments, message):
    for name in ("model.pth", "bad.onnx", "bad.safetensors"):
        write(name, "not a model")
    assert message in convert(
        *saved(inputs(x=[1, 4]) + dense("x", "y", 2))[1], *arguments, status=2
    )
    assert not list(Path().glob("x.*"))


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in range(65, CASES, 65))]
)
def test_random_nets_convert(first):
    for seed in range(first, first + 65):
        body = random_case(seed)["body"]
        graph = build(body).graph
        blobs = [
            name
            for name, value in graph.outputs.items()
            if graph.producers[value].param.type != "Accuracy"
        ]
        blobs = {random_case(seed)["features"], *blobs} - set(build(body).inputs)
        error = export_with_random_weights(write(f"{seed}.prototxt", body), sorted(blobs))
        # Case 115's whole output is 1.9e-7, behind a saturated gate, and ONNX Runtime gives 0.
        # Errors count against a scale of at least 1e-3, so that is 1.9e-4.
        assert error < (2e-4 if seed == 115 else 1e-4), seed


@pytest.mark.shared
@pytest.mark.parametrize("name", zoo("pair"))
def test_released_models_give_caffes_results(name, convert):
    expected = np.load(ZOO / name / "expected.npz")
    given = {
        key[3:]: expected[key] for key in expected if key.startswith("in:") and key != "in:label"
    }
    model = ["--model", ZOO / name / "net.prototxt", "--weights", *(ZOO / name).glob("weights.*")]
    if "out:loss" in expected:  # a train_val net, whose databases are not here
        model += ["--blob", "ip1", "--input-shape", ",".join(map(str, given["data"].shape))]
    convert(*model, "--output", "out.onnx")
    for copies in (1, 3):
        results = run_onnx(
            "out.onnx", **{blob: np.concatenate([x] * copies) for blob, x in given.items()}
        )
        for blob, result in results.items():
            assert relative_error(result, np.concatenate([expected[f"out:{blob}"]] * copies)) < 1e-4


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", zoo("net"))
def test_released_nets_convert(name):
    recorded = json.loads((ZOO / name / "shapes.json").read_text())
    source, shapes = read_net(ZOO / name / "net.prototxt"), {}
    if recorded["data_layers_replaced"] or name == "fcn8s":  # whose 500 pixels only take longer
        shapes = {
            "": (2, 3, 40, 40)
            if name == "fcn8s"
            else tuple(next(iter(recorded["TEST"]["inputs"].values())))
        }
    deployed = deployment(source, Context(), shapes)
    net = randomize(trained_module(deployed, Context(), []))
    assert to_onnx.export_onnx(net, deployed.outputs, Path("out.onnx")) < 1e-4
    assert "batch" in dims(onnx.load("out.onnx").graph.input[0])
    Path("out.onnx").unlink()


@pytest.mark.shared
@pytest.mark.caffe
def test_upgraded_files_run_in_stock_caffe(convert):
    folder = ZOO / "lenet_v0"
    convert("--model", folder / "net.prototxt", "--upgrade-only", "--output", "net.prototxt")
    convert("--weights", folder / "weights.caffemodel", "--output", "w.h5")
    assert "layers" not in Path("net.prototxt").read_text()
    assert weights("w.h5")["ip2", 0].shape == (10, 500)
    script = (
        f"import caffe, numpy as np; d = np.load('{folder}/expected.npz'); "
        "net = caffe.Net('net.prototxt', 1, weights='w.h5'); "
        "assert abs(net.forward_all(data=d['in:data'])['prob'] - d['out:prob']).max() < 1e-5"
    )
    subprocess.run([CAFFE / "bin/python", "-c", script], check=True, capture_output=True)


def test_convert_is_a_function():
    net, _ = saved(inputs(x=[1, 4]) + dense("x", "a", 3) + dense("a", "y", 2))
    given = {"model": "net.prototxt", "weights": Path("w.caffemodel")}
    assert caffe.convert(**given, output="m.onnx", scale=0.5, fold_preprocessing=True) < 1e-5
    found = run_onnx("m.onnx", x=np.full((2, 4), 2))["y"]
    assert relative_error(found, net(torch.ones(2, 4))["y"].detach()) < 1e-5
    with pytest.raises(ValueError, match="--scale: has no effect"):
        caffe.convert(**given, output="m.h5", scale=0)


def test_a_new_format_is_one_registered_function(convert, monkeypatch):
    from wmmd_caffe_compat.converters import job, to_caffe

    monkeypatch.setitem(job.WRITERS, ".txt", None)
    del job.WRITERS[".txt"]

    @job.writes(".txt")
    def names(work):
        write(work.output, " ".join(x.param.name for x in to_caffe.weights_of(work)))

    convert(*saved(inputs(x=[1, 4]) + dense("x", "fc", 2))[1], "--output", "m.txt")
    assert Path("m.txt").read_text() == "fc"


@pytest.mark.parametrize(
    "shape", ["shape { dim: [1, 2, 1, 3] }", "num: 1 channels: 2 height: 1 width: 3"]
)
def test_dummy_data_is_the_input_of_a_net_without_another(convert, shape):
    dummy = layer("DummyData", "", "data", f"dummy_data_param {{ {shape} }}")
    net, model = saved(inputs(data=[1, 2, 1, 3]) + dense("data", "fc", 2))
    write("net.prototxt", dummy + dense("data", "fc", 2))
    convert(*model, "--output", "m.onnx")
    x = torch.arange(12.0).view(2, 2, 1, 3)
    assert relative_error(run_onnx("m.onnx", data=x.numpy())["fc"], net(x)["fc"].detach()) < 1e-5
    write("net.prototxt", dummy + inputs(x=[1, 2, 1, 3]) + layer("Eltwise", "x data", "y"))
    convert("--model", "net.prototxt", "--output", "m.onnx")
    assert [x.name for x in onnx.load("m.onnx").graph.input] == ["x"]


# A limit on the size of files stands in for the full disk. It needs a process of its own.
ON_A_FULL_DISK = """
import resource, sys
from importlib.metadata import entry_points
convert = entry_points(group="console_scripts")["wmmd-convert"].load()
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
model = ["--model", "net.prototxt", "--weights", "w.caffemodel"]
for name in sys.argv[2:]:
    given = ["--mean-file", "mean.npy"] if name.endswith((".npy", ".binaryproto")) else model
    print(convert([*given, "--minloglevel=1", "--output", name]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_gets_one_line_and_keeps_the_old_file():
    saved(inputs(x=[1, 40]) + dense("x", "y", 40))
    np.save("mean.npy", np.ones((3, 9, 9)))
    suffixes = "onnx pt2 safetensors caffemodel prototxt npy binaryproto h5".split()
    outputs = [write(f"out/m.{suffix}", "old") for suffix in suffixes]
    command = [sys.executable, "-c", ON_A_FULL_DISK, "100", *outputs]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.split()) == (0, ["1"] * len(outputs)), done.stderr
    assert done.stderr.splitlines() == [
        f"wmmd-convert: error: [Errno 27] File too large: '{path}'" for path in outputs
    ]
    assert [path.read_text() for path in Path("out").iterdir()] == ["old"] * len(outputs)


# Stops at the moment of loading, so that the library never runs with its telemetry on.
AT_IMPORT = """
import os, sys
from importlib.metadata import entry_points
library, variable, command, *words = sys.argv[1:]
class Watch:
    def find_spec(self, name, *_):
        if name == library:
            os._exit(42 if os.environ.get(variable) == "1" else 1)
sys.meta_path.insert(0, Watch())
entry_points(group="console_scripts")[command].load()(words)
"""


@pytest.mark.parametrize(
    "case",
    [
        "onnxruntime ORT_DISABLE_TELEMETRY wmmd-convert --model net.prototxt --output m.onnx",
        "huggingface_hub HF_HUB_DISABLE_TELEMETRY wmmd weights get resnet18",
    ],
)
def test_telemetry_is_off_before_a_library_loads(case):
    saved(inputs(x=[1, 4]) + dense("x", "y", 2))
    bare = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, "-c", AT_IMPORT, *case.split()]
    assert subprocess.run(command, env=bare, check=False).returncode == 42
