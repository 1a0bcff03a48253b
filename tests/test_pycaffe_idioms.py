"""Idioms of published pycaffe scripts. Written-out numbers are what real Caffe 1.0 gives."""

import importlib
import subprocess
import sys
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wmmd_caffe_compat as caffe
from support import dense, inputs, layer, write

FORCE = "force_backward: true\n"
REGRESSION = inputs(x=[2, 3], y=[2, 2]) + dense("x", "fc", 2) + layer("EuclideanLoss", "fc y", "l")
LAYERS = """
import caffe
from caffe._caffe import RawBlobVec

class Source(caffe.Layer):
    def setup(self, bottom, top):
        assert type(top) is RawBlobVec
        self.value = 0
        top[1].reshape(2)
        top[1].data[...] = 4, 5
    def reshape(self, bottom, top): top[0].reshape(1, 2)
    def forward(self, bottom, top): top[0].data[...] = self.value

class Square(caffe.Layer):
    def reshape(self, bottom, top): top[0].reshape(1)
    def forward(self, bottom, top):
        top[0].data[...] = (bottom[0].data ** 2).sum() / 4
        bottom[0].diff[...] = bottom[0].data / 2

class Positive(caffe.Layer):
    def reshape(self, bottom, top): top[0].reshape(0, 2)
    def forward(self, bottom, top):
        kept = bottom[0].data[bottom[0].data[:, 0] > 0]
        top[0].reshape(*kept.shape)
        top[0].data[...] = kept
"""


def ramp(*shape):
    return np.sin(np.arange(np.prod(shape)) + 1.0).reshape(shape).astype(np.float32)


def filled(net):
    rng = np.random.RandomState(0)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        blob.data[...] = rng.uniform(-0.5, 0.5, blob.data.shape)
    return net


def net_of(text):
    return filled(caffe.Net(write("net", text), caffe.TEST))


def solver_of(text=REGRESSION, rest=""):
    write("net", text)
    solver = caffe.SGDSolver(write("solver", f"net: 'net' base_lr: 0.1 lr_policy: 'fixed' {rest}"))
    for name in filled(solver.net).inputs:
        solver.net.blobs[name].data[...] = ramp(*solver.net.blobs[name].shape)
    return solver


def python(kind, bottoms, tops, rest=""):
    write("idiom_layers.py", LAYERS)
    settings = f"python_param {{ module: 'idiom_layers' layer: '{kind}' }} {rest}"
    return layer("Python", bottoms, tops, settings)


def close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, atol=2e-6, rtol=1e-5)


def test_backward_before_any_forward():
    net = net_of(FORCE + inputs(x=[1, 3]) + dense("x", "a", 2))
    close(net.backward(a=ramp(1, 2))["x"], [[0.0818873, 0.111655, 0.219134]])


def test_a_data_layers_top_can_be_reshaped_and_written():
    noise = "dummy_data_param { shape { dim: [4, 3] } data_filler { type: 'gaussian' } }"
    net = net_of(layer("DummyData", "", "x", noise) + dense("x", "a", 2))
    net.blobs["x"].reshape(1, 3)
    net.blobs["x"].data[...] = ramp(1, 3)
    net.reshape()
    close(net.forward(start="a")["a"], [[0.188835, 0.380709]])


def test_a_larger_input_up_to_a_layer():
    kernel = "convolution_param { num_output: 1 kernel_size: 3 }"
    text = inputs(x=[1, 1, 5, 5]) + layer("Convolution", "x", "c", kernel) + dense("c", "fc", 2)
    net = net_of(FORCE + text)
    net.blobs["x"].reshape(1, 1, 4, 7)
    net.blobs["x"].data[...] = ramp(1, 1, 4, 7)
    net.blobs["c"].diff = features = net.forward(end="c")["c"]
    close(features[0, 0, 0], [-0.530881, -0.912324, -0.562144, 0.197705, 0.668622])
    close(net.backward(start="c")["x"][0, 0, 0, :3], [-0.0259141, -0.158774, -0.278318])
    with pytest.raises(caffe.InputError, match="layer 'fc'.*built for 9 inputs"):
        net.forward()


def test_a_splits_tops_show_its_bottom():
    net = net_of(inputs(x=[1, 3]) + dense("x", "a", 3) + layer("Eltwise", "a x", "sum"))
    net.forward()
    net.blobs["x"].data[...] = ramp(1, 3)
    close(net.forward(start="a")["sum"], [[0.976161, 1.18996, 0.539167]])


def test_a_loss_without_a_top():
    net = net_of(inputs(x=[1, 2], y=[1, 2]) + layer("EuclideanLoss", "x y", ""))
    assert net.forward(x=ramp(1, 2), y=np.zeros((1, 2))) == {}
    assert list(net.blobs) == ["x", "y", "(automatic)"]
    close(net.blobs["(automatic)"].data, 0.767448)


def test_a_reshaped_parameter_is_saved():
    net = net_of(inputs(x=[1, 2]) + dense("x", "a", 3))
    for blob in net.params["a"]:
        kept = blob.data[[0, 2]]
        blob.reshape(*kept.shape)
        blob.data[...] = kept
    net.save("pruned")
    weights, bias = (
        caffe.proto.caffe_pb2.NetParameter.FromString(Path("pruned").read_bytes()).layer[1].blobs
    )
    close(caffe.io.blobproto_to_array(weights), [[0.0488135, 0.215189], [-0.0763452, 0.145894]])
    close(caffe.io.blobproto_to_array(bias), [-0.0624128, 0.463663])


def test_passes_by_index_and_their_callbacks():
    net, seen = solver_of().net, []
    net.before_forward(seen.append)
    net.after_backward(seen.append)
    close(net._forward(0, len(net.layers) - 1), 0.561801)
    net._backward(len(net.layers) - 1, 0)
    close(net.params["fc"][1].diff, [-0.564087, 0.309232])
    assert seen == [0, 1, 2, 3, 3, 2, 1, 0]
    assert [net._blob_names[x] for x in net._bottom_ids(3) + net._outputs] == ["fc", "y", "l"]


def test_a_step_leaves_the_inputs_diff():
    solver = solver_of(FORCE + REGRESSION)
    solver.net.blobs["y"].data[...] = 0
    solver.step(1)
    expected = [[0.0131526, 0.00578504, 0.0374743], [0.000595739, -0.0508785, 0.0112845]]
    close(solver.net.blobs["x"].diff, expected)


def test_a_step_starts_from_a_written_diff():
    solver = solver_of(FORCE + inputs(x=[2, 3]) + dense("x", "fc", 2))
    solver.net.forward()
    solver.net.blobs["fc"].diff[...] = ramp(2, 2)
    solver.step(1)
    expected = [[-0.0113138, 0.152207, 0.0948317], [-0.0889066, -0.231599, 0.111916]]
    close(solver.net.params["fc"][0].data, expected)


def test_a_test_net_that_is_never_run():
    solver = solver_of(rest="test_iter: 0 test_interval: 1000000")
    solver.step(1)
    close(solver.test_nets[0].params["fc"][1].data, [-0.00600406, 0.36085])


def test_callbacks_see_and_change_the_gradients():
    solver, seen = solver_of(rest="iter_size: 2"), []
    weights, bias = solver.net.params["fc"]
    before = weights.data.copy(), bias.data.copy()

    def freeze_weights():
        seen.append(bias.diff / 2)
        weights.diff[...] = 0

    solver.add_callback(lambda: seen.append(solver.iter), freeze_weights)
    solver.step(2)
    assert seen[::2] == [0, 1]
    close(seen[1], [-0.564087, 0.309232])
    assert_array_equal(weights.data, before[0])
    close(bias.data, before[1] - 0.1 * (seen[1] + seen[3]))


def test_memory_data_reads_arrays_that_are_refilled():
    sizes = "memory_data_param { batch_size: 2 channels: 3 height: 1 width: 1 }"
    loss = layer("SoftmaxWithLoss", "fc y", "l")
    solver = solver_of(layer("MemoryData", "", "x y", sizes) + dense("x", "fc", 2) + loss)
    x, y = ramp(2, 3, 1, 1), np.zeros(2, np.float32)
    solver.net.set_input_arrays(x, y)
    solver.step(1)
    x *= -1
    y[0] = 1
    solver.step(1)
    close(solver.net.blobs["y"].data, [[[[1]]], [[[0]]]])
    expected = [[0.08122, 0.249128, 0.107031], [0.0124767, -0.110284, 0.141626]]
    close(solver.net.params["fc"][0].data, expected)


def test_sharing_keeps_blobs_and_the_datas_position():
    with h5py.File("d.h5", "w") as file:
        file["x"] = np.arange(8.0).reshape(8, 1)
    write("d.txt", "d.h5\n")
    data = layer("HDF5Data", "", "x", "hdf5_data_param { source: 'd.txt' batch_size: 2 }")
    tests = "test_iter: 1 test_interval: 100 test_initialization: false"
    solver = solver_of(data + dense("x", "a", 1, "loss_weight: 1"), tests)
    (test,) = solver.test_nets
    rows = test.blobs["x"].data
    for first in (0, 2, 4):
        solver.step(1)
        test.share_with(solver.net)
        test.forward()
        assert rows.ravel().tolist() == [first, first + 1]


def test_a_python_layer_is_the_users_object_and_its_tops_last():
    solver = solver_of(python("Source", "", "x kept") + dense("x", "a", 1, "loss_weight: 1"))
    solver.net.layers[0].value = 3
    solver.step(2)
    assert solver.net.blobs["x"].data.tolist() == [[3, 3]]
    assert solver.net.blobs["kept"].data.tolist() == [4, 5]
    assert [x.type for x in solver.net.layers] == ["Python", "InnerProduct"]
    assert all(isinstance(x, caffe.Layer) for x in solver.net.layers)
    assert type(solver.net.params["a"]) is caffe._caffe.BlobVec


def test_a_python_loss_may_write_its_diff_in_forward():
    trunk = inputs(x=[2, 3]) + dense("x", "fc", 2)
    ours = solver_of(trunk + python("Square", "fc", "l", "loss_weight: 1"))
    zeros = layer("DummyData", "", "y", "dummy_data_param { shape { dim: [2, 2] } }")
    stock = solver_of(trunk + zeros + layer("EuclideanLoss", "fc y", "l"))
    for solver in (ours, stock):
        solver.step(3)
    close(ours.net.params["fc"][0].data, stock.net.params["fc"][0].data)


def test_a_layer_computes_with_a_blob_that_is_put_in_its_list():
    net, other = (net_of(inputs(x=[1, 2]) + dense("x", name, 1)) for name in "ab")
    net.params["a"][1] = other.params["b"][1]
    other.params["b"][1].data[...] = 7
    assert net.forward()["a"].item() == 7


def test_a_seed_restarts_the_draws_of_a_net_that_exists():
    net = net_of(inputs(x=[1, 99]) + layer("Dropout", "x", "y", "phase: TRAIN"))
    masks = []
    for seed in (1, 2, 1):
        caffe.set_random_seed(seed)
        masks.append(net.forward(x=np.ones((1, 99)))["y"].tolist())
    assert masks[0] == masks[2] != masks[1]


@pytest.mark.parametrize("picker", ["Python", "Filter"])
def test_a_top_may_be_empty_or_follow_the_data(picker):
    picking = {
        "Python": python("Positive", "x", "rows") + layer("Silence", "keep", ""),
        "Filter": layer("Filter", "x keep", "rows"),
    }
    reshape = layer("Reshape", "a", "b", "reshape_param { shape { dim: [0, -1] } }")
    text = inputs(x=[3, 2], keep=[3]) + picking[picker] + dense("rows", "a", 2) + reshape
    net = net_of(text + layer("Softmax", "b", "prob"))
    weights, bias = (blob.data for blob in net.params["a"])
    for signs in ([1, -1, 1], [-1, -1, -1], [1, 1, 1]):
        x = np.abs(ramp(3, 2)) * np.array(signs)[:, None]
        assert net.forward(x=x, keep=x[:, 0] > 0)["prob"].shape == (signs.count(1), 2)
        close(net.blobs["a"].data, x[x[:, 0] > 0] @ weights.T + bias)


def test_coord_map_finds_a_crops_offset():
    from wmmd_caffe_compat.coord_map import crop

    layers = caffe.layers
    data = layers.Input(shape={"dim": [1, 1, 32, 32]})
    wide = layers.Convolution(data, num_output=1, kernel_size=3, pad=10)
    small = layers.Pooling(wide, kernel_size=2, stride=2)
    big = layers.Deconvolution(small, convolution_param={"kernel_size": 4, "stride": 2})
    settings = crop(big, data).to_proto().layer[-1].crop_param
    assert (settings.axis, settings.offset) == (2, [10])
    with pytest.raises(AssertionError, match="differ in scale"):
        crop(small, data)
    with pytest.raises(AssertionError, match="offsets of 0 or more"):
        crop(data, big)
    with pytest.raises(RuntimeError, match="no map"):
        crop(layers.InnerProduct(big), data)


def test_images_have_scikit_images_values():
    cv2.imwrite("depth.png", np.uint16([[100, 200], [1000, 65535]]))
    close(
        caffe.io.load_image("depth.png", False) * 100, [[[0.15259], [0.30518]], [[1.5259], [100]]]
    )
    image = np.abs(ramp(12, 12, 3))
    close(caffe.io.resize_image(image, (5, 5))[2, 1], [0.583121, 0.688909, 0.62316])
    close(caffe.io.resize_image(image, (20, 20))[9, 9], [0.839191, 0.743699, 0.259922])
    with pytest.raises(caffe.InputError, match="broken.png: not an image"):
        caffe.io.load_image(write("broken.png", "text"))


def test_the_modules_names():
    for name in "io proto.caffe_pb2 net_spec classifier detector pycaffe _caffe draw".split():
        ours = importlib.import_module(f"wmmd_caffe_compat.{name}")
        assert importlib.import_module(f"caffe.{name}") is ours
    assert caffe.pycaffe.Net is caffe._caffe.Net is caffe.Net
    assert (caffe.solver_count(), caffe.solver_rank(), caffe.has_nccl()) == (1, 0, False)
    with pytest.raises(caffe.InputError, match="wmmd-solve --gpu"):
        caffe.set_solver_count(2)
    assert isinstance(solver_of(), caffe.SGDSolver)
    write("adam", "net: 'net' type: 'Adam' base_lr: 0.1 lr_policy: 'fixed'")
    assert type(caffe.get_solver("adam")) is caffe.AdamSolver
    timer = caffe.Timer()
    timer.start()
    assert timer.ms == timer.ms > 0


def test_drawing_needs_no_graphviz():
    from google.protobuf import text_format

    net = text_format.Parse(
        REGRESSION + layer("Unheard", "fc", "a:b", "include { phase: TEST }"),
        caffe.proto.caffe_pb2.NetParameter(),
    )
    assert b"Unheard" in caffe.draw.draw_net(net, "LR", "svg")
    assert b"Unheard" not in caffe.draw.draw_net(net, "BT", "svg", caffe.TRAIN)
    caffe.draw.draw_net_to_file(net, "net.jpg")
    assert cv2.imread("net.jpg").std() > 0
    assert caffe.draw.draw_net(net, "TB", "raw").count(b"->") == 9


@pytest.mark.parametrize(
    ("path", "name"), [("caffe/x.py", "wmmd_caffe_compat"), ("caffe.py", "caffe")]
)
def test_helpers_get_this_package_unless_caffe_is_installed(path, name):
    write(path, "")
    code = "import wmmd_caffe_compat, caffe; print(caffe.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == name


def test_wmmd_python_runs_a_script_as_it_is(wmmd, monkeypatch):
    monkeypatch.setenv("GLOG_minloglevel", "0")
    write("tools/beside.py", "from caffe import layers as L\nfrom caffe.proto import caffe_pb2")
    write(
        "tools/script.py",
        "import os, sys, caffe, beside\ncaffe.log('shown')\nos.environ['GLOG_minloglevel'] = '2'\n"
        "caffe.log('hidden')\nprint(__name__, beside.caffe_pb2.TEST, sys.argv)\nsys.exit(3)",
    )
    printed = wmmd("python", "tools/script.py", "--", "--help", "-x", status=3)
    assert "__main__ 1 ['tools/script.py', '--', '--help', '-x']" in printed
    assert ("shown" in printed, "hidden" in printed) == (True, False)
    assert "no such file" in wmmd("python", "absent.py", status=2)
