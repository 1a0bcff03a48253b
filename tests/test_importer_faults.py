"""Faults that other Caffe importers have shipped. The values are real Caffe's."""

from pathlib import Path

import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from support import build, dense, inputs, layer, write, write_images
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.weights import SavedLayer, write_weights


def apply(kind, settings, *bottoms, blobs=()):
    tensors = {f"x{index}": torch.as_tensor(x).float() for index, x in enumerate(bottoms)}
    net = build(
        inputs(**{k: x.shape for k, x in tensors.items()})
        + layer(kind, " ".join(tensors), "y", settings)
    )
    for blob, value in zip(net.layers[-1].blobs, blobs, strict=False):
        blob.detach()[...] = torch.as_tensor(value)
    return net(**tensors)["y"].detach().numpy()


def test_1_pooling_rounds_up():
    window = "kernel_size: 3 stride: 2 pad: 1"
    assert (
        apply("Pooling", f"pooling_param {{ {window} }}", np.ones((1, 1, 112, 112))).shape[2] == 57
    )
    assert (
        apply(
            "Pooling", f"pooling_param {{ {window} round_mode: FLOOR }}", np.ones((1, 1, 112, 112))
        ).shape[2]
        == 56
    )


def test_1_a_window_outside_an_unpadded_image_is_kept():
    settings = "pooling_param {{ pool: {} kernel_size: 1 stride: 2 }}"
    highest, mean = (
        apply("Pooling", settings.format(x), np.ones((1, 1, 4, 4))) for x in ("MAX", "AVE")
    )
    assert highest[0, 0, 0].tolist() == [1, 1, np.finfo(np.float32).min]
    assert np.isnan(mean[0, 0, 0, 2])


def test_2_the_average_counts_declared_padding_only():
    pooled = apply(
        "Pooling",
        "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
        np.ones((1, 1, 4, 4)),
    )
    assert pooled[0, 0, 0] == pytest.approx([4 / 9, 2 / 3, 1 / 3])


@pytest.mark.parametrize(("factor", "expected"), [(2, 2), (0, 1581.14)])
def test_3_batch_norms_third_blob(factor, expected):
    assert apply("BatchNorm", "", [[5]], blobs=(2, 8, factor)).item() == pytest.approx(
        expected, rel=1e-5
    )


def test_4_legacy_shapes_are_decided_for_each_blob():
    def load(bias):
        blobs = [
            pb.BlobProto(shape={"dim": [2, 1]}, data=[1, 2]),
            pb.BlobProto(**bias, data=[3, 4]),
        ]
        Path("w").write_bytes(
            pb.NetParameter(layer=[{"name": "y", "blobs": blobs}]).SerializeToString()
        )
        return build(inputs(x=[1, 1]) + dense("x", "y", 2), weights=[Path("w")])

    assert load({"num": 1, "channels": 1, "height": 1, "width": 2})(torch.ones(1, 1))[
        "y"
    ].tolist() == [[4, 6]]
    with pytest.raises(InputError, match="blob 1"):
        load({"num": 1, "channels": 2, "height": 1, "width": 1})


OLD_NETS = {
    "V1": "layers { name: 'c' type: 4 bottom: 'x' top: 'y' blobs_lr: 3 "
    "convolution_param { num_output: 1 kernel_size: 1 pad: 1 bias_term: false } }",
    "V0": "layers { layer { name: 'p' type: 'padding' pad: 1 } bottom: 'x' top: 'p' } "
    "layers { layer { name: 'c' type: 'conv' num_output: 1 kernelsize: 1 biasterm: false "
    "blobs_lr: 3 } bottom: 'p' top: 'y' }",
}


@pytest.mark.parametrize("net_format", OLD_NETS)
@pytest.mark.parametrize("weights_format", OLD_NETS)
def test_5_old_nets_and_weights_upgrade_separately(net_format, weights_format):
    stored = {
        "name": "c",
        "blobs": [{"num": 1, "channels": 1, "height": 1, "width": 1, "data": [5]}],
    }
    old = pb.NetParameter(layers=[{"layer": stored} if weights_format == "V0" else stored])
    Path("w").write_bytes(old.SerializeToString())
    net = build("input: 'x' input_dim: [1, 1, 1, 1] " + OLD_NETS[net_format], weights=[Path("w")])
    assert net(torch.ones(1, 1, 1, 1))["y"][0, 0].tolist() == [[0, 0, 0], [0, 5, 0], [0, 0, 0]]
    assert net.params.learnables[0].lr_mult == 3


def test_6_two_gigabytes_are_refused_before_writing():
    huge = SavedLayer(pb.LayerParameter(name="a"), [np.broadcast_to(np.float32(0), (2**29,))])
    with pytest.raises(InputError, match="over the 2 GiB.*HDF5"):
        write_weights("w.caffemodel", "net", [huge])
    assert not list(Path().iterdir())


def test_7_in_place_layers_get_the_true_gradient():
    doubled = layer("Power", "y", "y", "power_param { scale: 2 }", "twice")
    write("net", "force_backward: true " + inputs(x=[1]) + layer("Sigmoid", "x", "y") + doubled)
    net = caffe.Net("net", caffe.TEST)
    net.forward()
    assert net.backward(y=np.ones(1))["x"] == 0.5


def test_8_lrn_within_a_channel_ignores_k():
    settings = "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 alpha: 2 beta: 1 k: 5 }"
    assert apply("LRN", settings, np.ones((1, 2, 2, 2))) == pytest.approx(1 / (1 + 2 * 4 / 9))


@pytest.mark.parametrize(("k", "expected"), [(1, 0.75), (2, 0.42857)])
def test_9_lrn_across_channels_uses_k(k, expected):
    settings = f"lrn_param {{ local_size: 3 beta: 1 k: {k} }}"
    assert apply("LRN", settings, np.ones((1, 1, 1, 1))).item() == pytest.approx(expected, rel=1e-5)


def test_10_a_byte_order_mark_and_crlf():
    Path("net").write_bytes(b"\xef\xbb\xbf" + inputs(x=[1, 2]).replace("\n", "\r\n").encode())
    assert caffe.Net("net", caffe.TEST).blobs["x"].shape == (1, 2)


def test_11_spaces_in_listed_paths():
    (path,), _ = write_images("my photos 2", 1)
    write("list", f"{path} 4\n")
    assert build(layer("ImageData", "", "x y", "image_data_param { source: 'list' }"))()["y"] == 4


def test_12_crop_and_eltwise_settings():
    image = np.arange(9).reshape(1, 1, 3, 3)
    assert apply("Crop", "", image, np.ones((1, 1, 1, 1))).item() == 0
    for settings, expected in (
        ("operation: PROD", 6),
        ("operation: MAX", 3),
        ("coeff: [2, -1]", 1),
    ):
        assert apply("Eltwise", f"eltwise_param {{ {settings} }}", [2], [3]).item() == expected


@pytest.mark.parametrize("shape", [(1, 2), (1, 2, 2, 2)])
def test_13_prelu_slopes_follow_the_channel_axis(shape):
    result = apply("PReLU", "", -np.ones(shape), blobs=[[0.5, 2]])
    assert (result[:, 0] == -0.5).all()
    assert (result[:, 1] == -2).all()


def test_14_the_rate_is_inside_the_momentum():
    net = layer("Parameter", "", "w", "loss_weight: 1 parameter_param { shape { dim: 1 } }")
    rates = "base_lr: 0.1 lr_policy: 'step' stepsize: 1 gamma: 0.1 momentum: 0.9"
    solver = caffe.get_solver(write("solver", f"net_param {{ {net} }} {rates}"))
    solver.step(2)
    assert solver.net.params["w"][0].data.item() == pytest.approx(-0.2)


def test_15_other_forks_fields_are_named():
    text = layer("Pooling", "x", "p", "pooling_param { round_down: true }")
    text += layer("BatchNorm", "p", "n", "batch_norm_param { gamma_filler { value: 1 } }")
    with pytest.raises(InputError, match=r"round_down'.* layer 'p'\n.*gamma_filler'.* layer 'n'"):
        build(text)


def test_16_swapped_files_are_recognised():
    text = inputs(x=[1, 1]) + dense("x", "y", 2)
    build(text).save_weights("w.caffemodel")
    with pytest.raises(InputError, match="binary file.*swapped"):
        caffe.Net("w.caffemodel", caffe.TEST, weights=write("net.prototxt", text))


@pytest.mark.parametrize(
    ("kind", "settings", "formula"),
    [
        ("Clip", "clip_param { min: -1 max: 0.5 }", lambda x: x.clip(-1, 0.5)),
        ("Swish", "swish_param { beta: 2 }", lambda x: x / (1 + np.exp(-2 * x))),
    ],
)
def test_layers_that_only_master_has(kind, settings, formula):
    x = np.linspace(-2, 2, 8)
    np.testing.assert_allclose(apply(kind, settings, x), formula(x), rtol=1e-6)
    net = build(inputs(x=[8]) + layer(kind, "x", "y", settings))
    assert torch.autograd.gradcheck(lambda x: net(x)["y"], torch.tensor(x, requires_grad=True))


def test_accuracy_follows_master_on_ties_and_empty_batches():
    assert apply("Accuracy", "", [[1, 1]], [1]) == 0
    assert apply("Accuracy", "accuracy_param { ignore_label: 1 }", [[0, 1]], [1]) == 0


def test_the_softmax_loss_is_capped_and_its_gradient_is_not():
    net = build(inputs(x=[1, 2], y=[1]) + layer("SoftmaxWithLoss", "x y", "loss"))
    scores = torch.tensor([[200.0, 0]], requires_grad=True)
    loss = net(scores, torch.ones(1))["loss"]
    loss.backward()
    assert loss.item() == pytest.approx(87.3365, rel=1e-6)
    assert scores.grad.tolist() == [[1, -1]]


def test_stochastic_pooling():
    image = np.tile([[1.0, 3], [0, 0]], (4000, 1, 1, 1))
    settings = "pooling_param { pool: STOCHASTIC kernel_size: 2 }"
    assert apply("Pooling", settings, image) == pytest.approx(2.5)
    drawn = apply("Pooling", f"phase: TRAIN {settings}", image)
    assert set(drawn.ravel()) == {1, 3}
    assert drawn.mean() == pytest.approx(2.5, abs=0.05)
