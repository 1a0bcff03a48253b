"""Released detectors and segmenters, and single layers, against their recordings."""

import json

import numpy as np
import pytest
import torch
from wmmd_caffe_compat.converters.to_onnx import onnx_model

import wmmd_caffe_compat as caffe
from support import SHARED, relative_error
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.runtime import onnx_session

pytestmark = pytest.mark.shared

MODELS = SHARED / "detectors"
QUICK_TO_CONVERT = ("mobilenet_yolov3", "shufflenet_g3")


def having(pattern):
    return sorted(str(path.parent.relative_to(MODELS)) for path in MODELS.glob(pattern))


def files(name):
    weights = MODELS / name / "weights.caffemodel"
    return MODELS / name / "net.prototxt", weights if weights.exists() else None


def recording(name):
    stored = np.load(MODELS / name / "expected.npz")
    given, expected = (
        {key.removeprefix(kind): stored[key] for key in stored if key.startswith(kind)}
        for kind in ("in:", "out:")
    )
    if "pixels" in stored:
        given[str(stored["input"])] = (stored["pixels"] - stored["mean"]) * stored["scale"]
    return {name: x.astype(np.float32) for name, x in given.items()}, expected


def assert_same(found, expected):
    for name, values in expected.items():
        assert relative_error(found[name], values) < 1e-4, name


@pytest.mark.parametrize("name", having("*/expected.npz") + having("layers/*/expected.npz"))
def test_recordings_match_in_pycaffe_and_onnx_runtime(name):
    (model, weights), (given, expected) = files(name), recording(name)
    net = caffe.Net(model, caffe.TEST, weights=weights)
    for blob, values in given.items():
        net.blobs[blob].reshape(*values.shape)
    assert_same(net.forward(blobs=list(expected), **given), expected)

    module = net.module.requires_grad_(False)
    module.reshape({module.inputs[blob]: values.shape for blob, values in given.items()})
    converted = onnx_model(module, list(expected))
    assert {node.domain for node in converted.graph.node} == {""}
    found = onnx_session(converted.SerializeToString()).run(None, given)
    assert_same(dict(zip(expected, found, strict=True)), expected)

    module.has_fixed_weights = True  # which turns on the last of the speed passes
    values = [module.graph.value(blob) for blob in expected]
    found = module.run({module.inputs[x]: torch.tensor(y) for x, y in given.items()}, values)
    assert_same({x: found[y] for x, y in zip(expected, values, strict=True)}, expected)


@pytest.mark.parametrize("name", having("*/shapes.json"))
def test_nets_without_weights_have_the_recorded_shapes(name, monkeypatch):
    monkeypatch.setattr("wmmd_caffe_compat.net.parameters.fill", lambda tensor, *_: tensor)
    recorded = json.loads((MODELS / name / "shapes.json").read_text())
    net = NetModule(read_net(files(name)[0]).in_phase(pb.TEST))
    assert sorted(net.graph.outputs) == sorted(recorded["outputs"])
    assert {x: list(net.shapes[net.graph.value(x)]) for x in recorded["blobs"]} == recorded["blobs"]
    params = {x.param.name: [list(y.shape) for y in x.blobs] for x in net.layers if x.blobs}
    assert params == recorded["params"]


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK_TO_CONVERT else pytest.param(name, marks=pytest.mark.slow)
        for name in [*having("*/shapes.json"), "c3d"]
    ],
)
def test_nets_without_weights_convert(name):
    assert caffe.convert(model=files(name)[0], output="m.onnx") < 1e-3


def test_hed_is_cropped_where_its_fork_crops():
    def offsets(source):
        layers = source.in_phase(pb.TEST).param.layer
        return [layer.crop_param.offset[-1] for layer in layers if layer.type == "Crop"]

    assert offsets(source := read_net(files("hed")[0])) == [34, 35, 36, 38, 42]
    source.param.dialect = "caffe"
    assert offsets(source) == [0] * 5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("faceboxes_original", ["priors", "FaceBoxes"]),
        ("mobilenet_ssd_train", ["'AnnotatedData'", "'MultiBoxLoss'", "trains or scores"]),
        ("da_faster_rcnn_train", ["'GradientSilent'", "rpn.anchor_target_layer", "scale_factor"]),
    ],
)
def test_what_cannot_run_is_refused_by_name(name, words):
    with pytest.raises(InputError) as refusal:
        caffe.Net(files(name)[0], caffe.TRAIN if "train" in name else caffe.TEST)
    assert [word for word in words if word not in str(refusal.value)] == []


def test_the_centre_loss_net_builds_on_inputs():
    source = read_net(files("center_loss_train")[0]).in_phase(pb.TRAIN)
    net = NetModule(source.with_inputs({"data": (2, 3, 112, 96), "label": (2,)}))
    assert net.layers[-1].blobs[0].shape == (10572, 512)
