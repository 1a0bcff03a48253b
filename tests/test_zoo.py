"""Released models, against results recorded from Caffe."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from support import ZOO, relative_error, sets, weights, write, write_lmdb, zoo
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule

pytestmark = pytest.mark.shared


@pytest.mark.parametrize("name", zoo("pair"))
def test_pairs_give_caffes_results(name):
    expected = np.load(ZOO / name / "expected.npz")
    given = {key[3:]: expected[key] for key in expected if key.startswith("in:")}
    source = read_net(ZOO / name / "net.prototxt").in_phase(caffe.TEST)
    source = source.with_inputs({blob: x.shape for blob, x in given.items()})
    module = NetModule(source, weights=list((ZOO / name).glob("weights.*")))
    net = caffe.Net.around(module)
    net.forward(**given)
    with torch.no_grad():
        fast = module(**{blob: torch.tensor(x) for blob, x in given.items()})
    for blob in (key[4:] for key in expected if key.startswith("out:")):
        for ours in (net.blobs[blob].data, fast.get(blob, net.blobs[blob].data)):
            assert relative_error(ours, expected[f"out:{blob}"]) < 1e-4


@pytest.mark.parametrize("name", zoo("net"))
def test_nets_have_caffes_shapes(name, monkeypatch):
    monkeypatch.setattr("wmmd_caffe_compat.net.parameters.Parameters.fill_rest", lambda *_: None)
    recorded = json.loads((ZOO / name / "shapes.json").read_text())
    source = read_net(ZOO / name / "net.prototxt")
    for phase in {"TRAIN", "TEST"} & set(recorded):
        expected = recorded[phase]
        selected = source.in_phase(getattr(caffe, phase), stages=tuple(expected["stages"]))
        if recorded["data_layers_replaced"]:
            selected = selected.with_inputs(expected["inputs"])
        net = caffe.Net.around(NetModule(selected))
        assert [[x, y.type] for x, y in zip(net._layer_names, net.layers, strict=True)] == expected[
            "layers"
        ]
        assert {x: list(blob.shape) for x, blob in net.blobs.items()} == expected["blobs"]
        assert {x: [list(y.shape) for y in blobs] for x, blobs in net.params.items()} == expected[
            "params"
        ]
        assert net.outputs == expected["outputs"]


def test_a_byte_order_mark_is_accepted():
    assert (
        caffe.Net(ZOO / "bom_mobilenet_v2/net.prototxt", caffe.TEST).blobs["prob"].shape[1] == 1000
    )


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("fork_mobilenet_ssd", {"Permute", "PriorBox", "DetectionOutput"}),
        ("fork_faster_rcnn", {"ROIPooling"}),
        ("fork_senet_axpy", {"Axpy"}),
        ("fork_densenet121", {"Pooling"}),
    ],
)
def test_other_forks_nets_run(name, kinds):
    net = caffe.Net(ZOO / name / "net.prototxt", caffe.TEST)
    assert kinds <= {layer.type for layer in net.layers}
    outputs = net.forward()
    assert outputs
    assert all(np.isfinite(values).all() for values in outputs.values())


def test_a_v1_solver_state_resumes(wmmd):
    folder = ZOO / "cifar10_quick_v1"
    write_lmdb("db", np.zeros((2, 3, 32, 32), np.uint8), [0, 1])
    for original, copy in (
        ("snapshot.solverstate", "state"),
        ("weights.caffemodel", "cifar10_quick_iter_4000"),
    ):
        Path(copy).write_bytes((folder / original).read_bytes())
    write("solver.prototxt", (folder / "solver.prototxt").read_text())
    settings = [
        f"train_net={folder}/train.prototxt",
        "test_net=",
        "test_iter=",
        "max_iter=4001",
        "base_lr=0",
    ]
    settings += [
        "cifar.data_param.source=db",
        f"cifar.transform_param.mean_file={folder}/mean.binaryproto",
    ]
    wmmd(
        "train",
        "--solver",
        "solver.prototxt",
        "--snapshot",
        "state",
        "--out",
        "out",
        *sets(*settings),
    )
    before, after = (
        weights(folder / "weights.caffemodel"),
        weights(*Path("out").glob("*4001.caffemodel")),
    )
    velocity = (
        caffe.proto.caffe_pb2.SolverState.FromString(Path("state").read_bytes()).history[0].data
    )
    expected = before["conv1", 0] - 0.9 * np.reshape(velocity, before["conv1", 0].shape)
    assert (
        relative_error(after["conv1", 0], expected)
        < 1e-6
        < relative_error(before["conv1", 0], expected)
    )
