"""The detection and segmentation forks' layers, against plain restatements of their rules."""

import copy
import math
import sys
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from wmmd_caffe_compat.converters.checking import MismatchError
from wmmd_caffe_compat.converters.to_onnx import onnx_model

import wmmd_caffe_compat as caffe
from support import build, dense, inputs, layer, relative_error, write
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats import custom_fields
from wmmd_caffe_compat.formats.weights import SavedLayer, read_weights, write_weights
from wmmd_caffe_compat.layers import LAYERS, Context, Layer, Options, register
from wmmd_caffe_compat.layers.forks.boxes import suppress
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.layers import detection
from wmmd_caffe_compat.net.onnx.runtime import onnx_session

RANDOM = '{ type: "gaussian" }'
REGIONS = [[0, 1, 2, 14, 11], [1, -3, 0, 5, 30], [1, 6, 5, 6, 5], [0, 40, 40, 50, 50]]


def one(kind, body="", phase=pb.TEST, **shapes):
    return build(inputs(**shapes) + layer(kind, " ".join(shapes), "out", body), phase)


def drawn(net, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return {x: torch.randn(net.shapes[y], generator=generator) for x, y in net.inputs.items()}


def through_onnx(net, given):
    session = onnx_session(onnx_model(net).SerializeToString())
    found = session.run(None, {name: np.asarray(x, np.float32) for name, x in given.items()})
    return dict(zip(net.graph.outputs, found, strict=True))


def convolution(bottom, top, outputs, settings="kernel_size: 1", kind="Convolution", std=0.1):
    filler = f'weight_filler {{ type: "gaussian" std: {std} }}'
    return layer(
        kind, bottom, top, f"convolution_param {{ num_output: {outputs} {settings} {filler} }}"
    )


IMAGES, VIDEO = {"x": [2, 4, 5, 6]}, {"x": [2, 2, 3, 5, 4]}
CONVOLVES = f"num_output: 4 weight_filler {RANDOM} bias_filler {RANDOM}"
WITH_GRADIENTS = [
    ("Permute", "permute_param { order: [0, 3] }", IMAGES),
    ("Normalize", "norm_param { scale_filler { value: 3 } }", IMAGES),
    ("Normalize", "norm_param { across_spatial: false }", {"x": [3, 4]}),
    ("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.4 }", IMAGES),
    (
        "PSROIPooling",
        "psroi_pooling_param { output_dim: 1 group_size: 2 spatial_scale: 0.4 }",
        IMAGES,
    ),
    ("Interp", "interp_param { zoom_factor: 2 pad_beg: -1 }", IMAGES),
    ("Interp", "interp_param { height: 1 width: 4 }", IMAGES),
    ("Upsample", "upsample_param { scale: 2.0 }", IMAGES),
    ("BN", f"bn_param {{ scale_filler {RANDOM} shift_filler {RANDOM} }}", IMAGES),
    ("BN", f"bn_param {{ scale_filler {RANDOM} bn_mode: INFERENCE }}", IMAGES),
    ("BN", f"bn_param {{ slope_filler {RANDOM} bias_filler {RANDOM} }}", IMAGES),
    ("BatchNorm", f"batch_norm_param {{ scale_filler {RANDOM} }}", IMAGES),
    (
        "DepthwiseConvolution",
        f"convolution_param {{ {CONVOLVES} kernel_size: 3 group: 2 }}",
        IMAGES,
    ),
    ("ConvolutionDepthwise", f"convolution_param {{ {CONVOLVES} kernel_size: 3 }}", IMAGES),
    (
        "NdConvolution",
        f"convolution_param {{ {CONVOLVES} kernel_shape {{ dim: [2, 3, 1] }} }}",
        VIDEO,
    ),
    (
        "NdPooling",
        "pooling_param { kernel_shape { dim: 2 } stride_shape { dim: [1, 2, 2] } }",
        VIDEO,
    ),
    (
        "NdPooling",
        "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad_shape { dim: 1 } }",
        VIDEO,
    ),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", IMAGES),
    ("Axpy", "", {"a": [2, 4], **IMAGES, "y": IMAGES["x"]}),
    ("ReLU6", "", IMAGES),
    ("ReLU6", "relu6_param { negative_slope: 0.1 }", IMAGES),
    ("Mish", "", IMAGES),
]
NAMES = [kind for kind, _, _ in WITH_GRADIENTS]


def case(kind, body, shapes, phase):
    net = one(kind, body, phase, **shapes, **({"regions": [4, 5]} if "ROI" in kind else {}))
    given = {name: 4 * x for name, x in drawn(net).items()}
    return net, given | ({"regions": torch.tensor(REGIONS).float()} if "ROI" in kind else {})


def assert_true_gradients(net, given, fixed=("regions",)):
    subject = net.double().layers[-1]
    bottoms = [x.double().requires_grad_(name not in fixed) for name, x in given.items()]
    learned = [x for x in subject.own_parameters() if x.requires_grad]
    assert torch.autograd.gradcheck(
        lambda *_: 1.7 * subject(*bottoms), (*bottoms, *learned), fast_mode=True
    )


@pytest.mark.parametrize(("kind", "body", "shapes"), WITH_GRADIENTS, ids=NAMES)
def test_gradients_match_finite_differences(kind, body, shapes):
    assert_true_gradients(*case(kind, body, shapes, pb.TRAIN))


@pytest.mark.parametrize(("kind", "body", "shapes"), WITH_GRADIENTS, ids=NAMES)
def test_onnx_runtime_agrees(kind, body, shapes):
    net, given = case(kind, body, shapes, pb.TEST)
    assert relative_error(through_onnx(net, given)["out"], net(**given)["out"].detach()) < 1e-5


def test_normalize_has_the_forks_gradient():
    settings = f"across_spatial: false channel_shared: false scale_filler {RANDOM}"
    net = one("Normalize", f"norm_param {{ {settings} }}", **IMAGES)
    x, g, (s,) = drawn(net)["x"].requires_grad_(), drawn(net, 1)["x"], net.layers[-1].blobs
    net(x)["out"].backward(g)
    with torch.no_grad():
        n = (x * x).sum(1, keepdim=True).sqrt()
        expected = s[:, None, None] * (g - x * (x * g).sum(1, keepdim=True) / n**2) / n
        assert relative_error(x.grad, expected) < 1e-5
        assert relative_error(s.grad, (g * x / n).sum((0, 2, 3))) < 1e-5


def test_the_first_maximum_of_a_bin_takes_the_gradient():
    net = one(
        "ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", x=[1, 1, 3, 3], r=[1, 5]
    )
    x = torch.ones(1, 1, 3, 3, requires_grad=True)
    net(x, torch.tensor([[0.0, 0.5, 1, 2, 2]]))["out"].sum().backward()
    assert x.grad.flatten().tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]


def test_unpooling_lets_the_last_write_win_and_every_writer_learn():
    body = "upsample_param { scale_h: 2 scale_w: 2 pad_out_w: true }"
    net = one("Upsample", body, x=[1, 1, 1, 2], mask=[1, 1, 1, 2])
    x, mask = torch.tensor([[[[5.0, 7.0]]]], requires_grad=True), torch.full((1, 1, 1, 2), 4.0)
    top = net(x, mask)["out"]
    (top * torch.arange(6).view(2, 3)).sum().backward()
    assert top.tolist() == through_onnx(net, {"x": x.detach(), "mask": mask})["out"].tolist()
    assert (top.tolist(), x.grad.tolist()) == ([[[[0, 0, 0], [0, 7, 0]]]], [[[[4, 4]]]])


def test_video_pooling_is_stock_pooling_on_each_frame():
    for method in ("MAX", "AVE"):
        shapes = "kernel_shape { dim: [1, 3, 3] } stride_shape { dim: [1, 2, 2] }"
        settings = f"pool: {method} {shapes} pad_shape {{ dim: [0, 1, 1] }}"
        video = one("NdPooling", f"pooling_param {{ {settings} }}", **VIDEO)
        settings = f"pool: {method} kernel_size: 3 stride: 2 pad: 1"
        frames, x = one("Pooling", f"pooling_param {{ {settings} }}", **IMAGES), drawn(video)["x"]
        assert relative_error(video(x)["out"].flatten(1, 2), frames(x.flatten(1, 2))["out"]) < 1e-6


def test_smooth_l1_loss():
    shapes = dict.fromkeys(["x", "target", "inside", "outside"], [3, 8])
    net = one("SmoothL1Loss", "smooth_l1_loss_param { sigma: 1.5 }", **shapes)
    x, target, inside, outside = (given := drawn(net)).values()
    d = (inside * (x - target)).abs()
    terms = torch.where(d < 1 / 2.25, 2.25 * d * d / 2, d - 1 / 4.5)
    assert net(**given)["out"].item() == pytest.approx((outside * terms).sum().item() / 3, rel=1e-5)
    assert_true_gradients(net, given, fixed=("inside", "outside"))


def test_centres_learn_without_the_loss_weight():
    body = f"loss_weight: 0.1 center_loss_param {{ num_output: 3 center_filler {RANDOM} }}"
    net = one("CenterLoss", body, pb.TRAIN, x=[4, 5], label=[4])
    x, labels, (centres,) = drawn(net)["x"].requires_grad_(), [2, 0, 2, 2], net.layers[-1].blobs
    (loss := net.loss(net.run({0: x, 1: torch.tensor(labels).float()}))).backward()
    d = (x - centres[labels]).detach()
    assert loss.item() == pytest.approx(0.1 * d.square().sum().item() / 8)
    assert relative_error(x.grad, 0.1 * d / 4) < 1e-6
    expected = torch.stack([-d[1] / 2, torch.zeros(5), -d[[0, 2, 3]].sum(0) / 4])
    assert relative_error(centres.grad, expected) < 1e-6


def test_fork_dropout():
    x, body = torch.ones(40, 50), "dropout_param { dropout_ratio: 0.75 %s }"
    unscaled = one("Dropout", body % "scale_train: false", pb.TRAIN, x=[40, 50])(x)["out"]
    sampled = one("Dropout", body % "sample_weights_test: true", x=[40, 50])(x)["out"]
    assert (unscaled.unique().tolist(), sampled.unique().tolist()) == ([0, 1], [0, 4])
    assert sampled.mean().item() == pytest.approx(1, abs=0.15)


def test_pspnet_bn_keeps_moving_statistics_unless_frozen():
    body = "param { lr_mult: 1 } bn_param { momentum: 0.75 slope_filler { value: 1 } %s }"
    net = one("BN", body % "", pb.TRAIN, **IMAGES)
    net(x := drawn(net)["x"])
    mean, variance = (blob.flatten() for blob in net.layers[-1].blobs[2:])
    assert relative_error(mean, x.mean((0, 2, 3)) / 4) < 1e-5
    assert relative_error(variance, x.var((0, 2, 3), correction=0) / 4) < 1e-5
    assert len(net.context.state.moving_blobs) == 2
    frozen = one("BN", body % "frozen: true", pb.TRAIN, **IMAGES)
    assert not frozen(x)["out"].requires_grad
    assert not frozen.layers[-1].blobs[2].any()


def stored(name, *blobs):
    arrays = [np.array(blob, np.float32) for blob in blobs]
    write_weights("w.caffemodel", "", [SavedLayer(pb.LayerParameter(name=name), arrays)])
    return [Path("w.caffemodel")]


def test_a_bn_that_does_not_tell_its_fork_asks_for_the_dialect():
    text = inputs(x=[1, 1, 1, 2]) + layer("BN", "x", "out")
    weights = stored("out", *np.reshape([2, 1, 3, 4], (4, 1, 1, 1, 1)))
    with pytest.raises(InputError, match="--dialect pspnet"):
        build(text, weights=weights)
    top = build(f'dialect: "pspnet" {text}', weights=weights)(torch.tensor([[[[3.0, 5.0]]]]))["out"]
    assert top.flatten().tolist() == pytest.approx([1, 3], abs=1e-4)
    with pytest.raises(InputError, match="Keep to one"):
        one("BN", "bn_param { bn_mode: LEARN frozen: true }", **IMAGES)


def test_nvidia_batch_norm_reads_both_orders_of_its_blobs():
    mean, variance, scale, bias = [1, 2], [4, 9], [2, 3], [5, 6]
    body = "forward_type: FLOAT16 batch_norm_param { scale_bias: true eps: 0 engine: CUDNN }"
    text = "default_forward_type: FLOAT16 " + inputs(x=[1, 2]) + layer("BatchNorm", "x", "y", body)
    for blobs in ((mean, variance, [7], scale, bias), (scale, bias, mean, variance, [7])):
        top = build(text, weights=stored("y", *blobs))(torch.tensor([[3.0, 8.0]]))["y"]
        assert top[0].tolist() == pytest.approx([7, 12], abs=1e-4)


def test_raw_weights_of_each_width():
    net = pb.NetParameter()
    blobs = net.layer.add(name="a").blobs
    for kind, width in enumerate((8, 4, 2)):
        data = np.array([1.5, -2], f"<f{width}").tobytes()
        raw = bytes([10 << 3, kind, 12 << 3 | 2, len(data)]) + data  # fields 10 and 12
        blobs.add(shape={"dim": [2]}).MergeFromString(raw)
    blobs.add(shape={"dim": [2]}, data=[1.5, -2])
    (path := Path("w.caffemodel")).write_bytes(net.SerializeToString())
    assert [x.values.tolist() for x in read_weights(path)[0].blobs.values()] == [[1.5, -2]] * 4
    blobs[0].MergeFromString(bytes([10 << 3, 3]))
    path.write_bytes(net.SerializeToString())
    with pytest.raises(InputError, match="raw_data_type 3"):
        read_weights(path)


def test_a_crop_that_may_be_stock_caffes_stays_so(caplog):
    text = inputs(x=[1, 1, 4, 4]) + convolution("x", "small", 1, "kernel_size: 2 stride: 2")
    text += convolution("small", "up", 1, "kernel_size: 4 stride: 2", "Deconvolution")
    text += layer("Crop", "up x", "out")
    assert build(text).layers[-1].offsets == [0, 0]
    assert "--dialect hed" in caplog.text
    assert build(f'dialect: "hed" {text}').layers[-1].offsets == [1, 1]


def overlap(a, b, extra=0):
    sides = [min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + extra for i in range(2)]
    areas = [(x[2] - x[0] + extra) * (x[3] - x[1] + extra) for x in (a, b)]
    return math.prod(sides) / (sum(areas) - math.prod(sides)) if min(sides) > 0 else 0


def greedy(boxes, threshold, eta=1.0, extra=0):
    kept = []
    for index, box in enumerate(boxes):
        if all(overlap(box, boxes[other], extra) <= threshold for other in kept):
            kept.append(index)
            threshold *= eta if threshold > 0.5 else 1
    return kept


@pytest.mark.parametrize("seed", range(6))
def test_suppression_is_greedy(seed):
    rng = np.random.default_rng(seed)
    low = 20 * rng.random((300, 2))
    boxes = np.hstack([low, low + rng.uniform(-1, 12, (300, 2))]).astype(np.float32)
    threshold, eta, extra = rng.uniform(0.2, 0.9), (1, 0.99)[seed % 2], seed // 3
    expected = greedy(boxes.tolist(), threshold, eta, extra)
    assert suppress(boxes, threshold, None, eta, extra).tolist() == expected
    assert suppress(boxes, threshold, 5, eta, extra).tolist() == expected[:5]


def centre_size(box, d, extra=0):
    w, h = box[2] - box[0] + extra, box[3] - box[1] + extra
    x, y = box[0] + w / 2 + d[0] * w, box[1] + h / 2 + d[1] * h
    w, h = w * math.exp(d[2]), h * math.exp(d[3])
    return [x - w / 2, y - h / 2, x + w / 2, y + h / 2]


def test_refinedet_refines_its_priors_and_drops_the_empty_ones():
    rng = np.random.default_rng(0)
    shapes = {"d": [2, 80], "p": [2, 60], "priors": [1, 2, 80], "object": [2, 40], "first": [2, 80]}
    given = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
    boxes, variances = given["priors"].reshape(2, 20, 4)
    boxes[:, 2:] += boxes[:, :2]
    settings = (
        "num_classes: 3 code_type: CENTER_SIZE confidence_threshold: 0.2 objectness_score: 0.4"
    )
    net, expected = one("DetectionOutput", f"detection_output_param {{ {settings} }}", **shapes), []
    for image, label in product(range(2), (1, 2)):
        d, p, objectness, first = (given[x][image].reshape(20, -1) for x in shapes if x != "priors")
        order = [
            i for i in np.argsort(-p[:, label]) if p[i, label] > 0.2 and objectness[i, 1] >= 0.4
        ]
        refined = (centre_size(boxes[i], first[i] * variances[i]) for i in order)
        found = [centre_size(x, d[i] * variances[i]) for i, x in zip(order, refined, strict=True)]
        expected += [[image, label, p[order[k], label], *found[k]] for k in greedy(found, 0.3)]
    assert relative_error(net(*map(torch.tensor, given.values()))["out"][0, 0], expected) < 1e-5
    assert relative_error(through_onnx(net, given)["out"][0, 0], expected) < 1e-5


def test_pvanet_proposals_keep_small_boxes_with_no_score():
    rng = np.random.default_rng(0)
    given = {"p": rng.random((1, 4, 3, 4)), "d": rng.normal(0, 0.5, (1, 8, 3, 4))}
    given["info"] = np.array([[40, 60, 1, 2, 1, 2]])
    body = "proposal_param { ratio: 0.5 scale: [1, 2] min_size: 10 nms_thresh: 0.5 }"
    shapes = {name: x.shape for name, x in given.items()}
    net, rows = build(inputs(**shapes) + layer("Proposal", "p d info", "rois scores", body)), []
    for y, x, a in product(range(3), range(4), range(2)):
        half = (np.array([23, 12]) * (a + 1) - 1) / 2
        anchor = [*(7.5 - half + (16 * x, 16 * y)), *(7.5 + half + (16 * x, 16 * y))]
        box = np.clip(centre_size(anchor, given["d"][0, 4 * a :, y, x], 1), 0, [59, 39] * 2)
        is_large = box[2] - box[0] + 1 >= 20 and box[3] - box[1] + 1 >= 10
        rows.append([given["p"][0, 2 + a, y, x] * is_large, 0, *box])
    rows = np.array(sorted(rows, key=lambda row: -row[0]))
    rows = rows[greedy(rows[:, 2:], 0.5, extra=1)]
    assert rows[-1, 0] == 0
    for found in (
        net(*(torch.tensor(x).float() for x in given.values())),
        through_onnx(net, given),
    ):
        assert relative_error(found["rois"], rows[:, 1:]) < 1e-5
        assert relative_error(found["scores"], rows[:, :1]) < 1e-5


def region_net(pooling="ROIPooling"):
    python = "module: 'rpn.proposal_layer' layer: 'ProposalLayer' param_str: 'feat_stride: 16'"
    settings = {
        "ROIPooling": "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: 0.0625 }",
        "PSROIPooling": "psroi_pooling_param { output_dim: 2 group_size: 2 spatial_scale: 0.0625 }",
    }
    return (
        "input: ['data', 'im_info'] input_shape { dim: [1, 3, 64, 96] } input_shape { dim: [1, 3] }"
        + convolution("data", "map", 8, "kernel_size: 16 stride: 16", std=0.001)
        + convolution("map", "p", 18)
        + convolution("map", "d", 36, std=0.01)
        + layer("Python", "p d im_info", "rois", f"python_param {{ {python} }}")
        + layer(pooling, "map rois", "pooled", settings[pooling])
        + dense("pooled", "scores", 3)
        + layer("Softmax", "scores", "cls_prob")
        + layer("InnerProduct", "pooled", "bbox_pred", "inner_product_param { num_output: 12 }")
    )


@pytest.mark.parametrize("pooling", ["ROIPooling", "PSROIPooling"])
def test_a_region_net_runs_with_any_number_of_regions(pooling):
    net = build(region_net(pooling))
    script, counts = caffe.Net(write("net.prototxt", region_net(pooling)), caffe.TEST), []
    net.save_weights("w.caffemodel")
    script.copy_from("w.caffemodel")
    for scale in (1, 100, 4):  # at 100, every region is too small
        given = {"data": 50 * drawn(net)["data"], "im_info": torch.tensor([[64.0, 96, scale]])}
        found = net(**given)["cls_prob"]
        found.square().sum().backward()
        others = (
            through_onnx(net, given),
            script.forward(**{x: y.numpy() for x, y in given.items()}),
        )
        for other in others:
            np.testing.assert_allclose(other["cls_prob"], found.detach(), atol=1e-5)
        counts.append(len(found))
    assert min(counts[0], counts[2]) > counts[1] == 0
    assert net.layers[1].blobs[0].grad.any()


def test_a_users_own_proposal_module_runs_where_python_is_allowed():
    code = "import caffe\nclass ProposalLayer(caffe.Layer):\n"
    code += "  def reshape(s, b, t): t[0].reshape(7, 5)"
    write("rpn/proposal_layer.py", code)
    assert build(region_net()).layers[4].param.type == "ProposalLayer"
    try:
        assert caffe.Net(write("net.prototxt", region_net())).blobs["rois"].shape == (7, 5)
    finally:
        for name in ("rpn", "rpn.proposal_layer"):
            sys.modules.pop(name, None)


def ssd_net(threshold=0.3):
    text = inputs(data=[1, 3, 16, 16])
    for name, outputs in (("d", 4), ("p", 3)):
        text += convolution("data", name, outputs, "kernel_size: 4 stride: 4", std=0.001)
        text += layer("Permute", name, f"{name}2", "permute_param { order: [0, 2, 3, 1] }")
    saving = 'save_output_param { label_map_file: "x" resize_param { resize_mode: WARP } }'
    settings = f"num_classes: 3 keep_top_k: 9 confidence_threshold: {threshold} {saving}"
    return (
        text
        + layer("Softmax", "p2", "scores", "softmax_param { axis: 3 }")
        + layer("PriorBox", "d data", "priors", "prior_box_param { min_size: 6 }")
        + layer(
            "DetectionOutput", "d2 scores priors", "out", f"detection_output_param {{ {settings} }}"
        )
    )


def test_an_onnx_detector_takes_any_batch_and_size():
    net = build(ssd_net())
    data = 100 * torch.randn(3, 3, 24, 40, generator=torch.Generator().manual_seed(0))
    found = through_onnx(net, {"data": data})["out"]
    assert found[0, 0, :, 0].tolist() == [0] * 9 + [1] * 9 + [2] * 9
    assert relative_error(found, net(data)["out"]) < 1e-5


def test_a_wrong_decoding_is_caught_though_noise_shows_nothing(monkeypatch):
    net = build(ssd_net(threshold=0.9))
    assert net(30 * drawn(net)["data"])["out"].flatten().tolist() == [0] + [-1] * 6
    monkeypatch.setattr(detection, "_decoded", lambda g, _, a, __, b: g.op("Add", a, b))
    with pytest.raises(MismatchError, match="layer 'out'"):
        onnx_model(net)


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("Permute", "permute_param { order: [1, 1] }", "at most once"),
        ("Interp", "", "give zoom_factor"),
        ("Interp", "interp_param { zoom_factor: 2 pad_end: 1 }", "can only crop"),
        ("Upsample", "upsample_param { upsample_h: 3 }", "second bottom"),
        ("Upsample", "upsample_param { scale: 1.5 }", "whole number"),
        (
            "Pooling",
            "pooling_param { kernel_size: 2 ceil_mode: false round_mode: CEIL }",
            "disagree",
        ),
        ("Convolution", "convolution_param { kernel_shape { dim: 3 } }", "only in a NdConvolution"),
        ("ShuffleChannel", "shuffle_channel_param { group: 3 }", "must divide"),
        (
            "Yolov3DetectionOutput",
            "yolov3_detection_output_param { gaussian_box: true }",
            "gaussian",
        ),
        ("Python", "python_param { module: 'rpn.proposal_layer' }", "feat_stride"),
        ("Python", "python_param { module: 'rpn.anchor_target_layer' }", "trains or scores"),
    ],
)
def test_bad_settings_are_refused(kind, body, message):
    with pytest.raises(InputError, match=f"layer 'out'.*{message}"):
        one(kind, body, **IMAGES)


@pytest.fixture
def own_layers():
    layers, blocks = dict(LAYERS), dict(custom_fields._declared)
    yield
    for registry, before in ((LAYERS, layers), (custom_fields._declared, blocks)):
        registry.clear()
        registry.update(before)
    custom_fields._pool.cache_clear()


@pytest.mark.usefixtures("own_layers")
def test_a_users_layer_has_nested_blocks_and_enums_and_replaces_a_forks():
    class Mode(IntEnum):
        ADD = 1
        MULTIPLY = 2

    @dataclass
    class Stage:
        amount: float = 1.0
        mode: Mode = Mode.MULTIPLY

    @dataclass
    class Settings:
        stage: list[Stage] = field(default_factory=list)

    @register("Normalize", norm_param=Settings)
    class Stages(Layer):
        def forward(self, x):
            for stage in self.settings("norm_param").stage:
                x = x + stage.amount if stage.mode == Mode.ADD else x * stage.amount
            return x

    net = one("Normalize", "norm_param { stage { mode: ADD } stage { amount: 3 } }", x=[1, 1])
    assert net(torch.ones(1, 1))["out"].item() == 6
    with pytest.raises(InputError, match="ONNX has no form"):
        onnx_model(net)


def test_repeated_passes_of_a_script_show_what_single_ones_do(monkeypatch):
    text = ssd_net().replace(
        'layer { name: "d2"', layer("ReLU", "d", "d", name="r") + 'layer { name: "d2"'
    )
    build(text).save_weights("w.caffemodel")
    fast, slow = (caffe.Net(write("net.prototxt", text), "w.caffemodel", caffe.TEST) for _ in "ab")
    slow.before_forward(lambda _: None)  # which needs every layer to run on its own
    monkeypatch.setattr("wmmd_caffe_compat.net.shortcut.PATIENCE", 1)
    stepped, forward = [], fast._engine.forward
    monkeypatch.setattr(fast._engine, "forward", lambda *x: (stepped.append(1), forward(*x)))
    rng, views = np.random.default_rng(0), []

    def passes(size=16):
        """Five on new data. The last ones take the shortcut."""
        for index in range(5):
            stepped.clear()
            data = 100 * rng.standard_normal((1, 3, size, size))
            for net in (fast, slow):
                net.blobs["data"].reshape(*data.shape)
            assert relative_error(*(net.forward(data=data)["out"] for net in (fast, slow))) < 1e-4
            assert not views or relative_error(*views) < 1e-5
            assert index < 4 or not stepped

    passes()
    views += [net.blobs["p"].data for net in (fast, slow)]
    passes()
    for net in (fast, slow):  # the blobs still show the pass, though its input and weights go
        net.blobs["data"].data[...] = 0
        net.params["d"][0].data[...] *= -2
    assert relative_error(fast.blobs["d"].data, slow.blobs["d"].data) < 1e-5
    passes()
    views.clear()
    passes(size=24)
    fast = copy.deepcopy(fast)
    for name, blob in slow.blobs.items():
        assert relative_error(fast.blobs[name].data, blob.data) < 1e-4, name


def test_net_spec_finds_the_forks_blocks():
    top = caffe.layers.Normalize(caffe.layers.ReLU6(negative_slope=0.5), eps=0.25)
    first, second = top.to_proto().layer
    assert (first.relu6_param.negative_slope, second.norm_param.eps) == (0.5, 0.25)


def test_a_solver_fine_tunes_through_the_forks_layers():
    data = f"dummy_data_param {{ shape {{ dim: [4, 2, 6, 6] }} data_filler {RANDOM} }}"
    write(
        "net.prototxt",
        layer("DummyData", "", "x", data)
        + convolution("x", "a", 2, "kernel_size: 1", "ConvolutionDepthwise", std=1)
        + layer("BN", "a", "a", "bn_param { slope_filler { value: 0.1 } }", name="bn")
        + layer("Upsample", "a", "b", "upsample_param { scale: 2 }")
        + layer("Interp", "b", "c", "interp_param { shrink_factor: 2 }")
        + layer("SmoothL1Loss", "c x", "loss"),
    )
    settings = "net: 'net.prototxt' base_lr: 0.01 lr_policy: 'fixed' random_seed: 1 max_iter: 99"
    solver = caffe.get_solver(write("solver.prototxt", f"{settings} solver_mode: CPU"))
    before = float(solver.net.forward()["loss"])
    solver.step(60)
    assert solver.net.forward()["loss"] < before / 2
    assert solver.net.params["bn"][3].data.all()


def test_a_gpu_gives_the_cpus_results(any_gpu):
    unpooling = inputs(data=[1, 3, 6, 6])
    unpooling += layer("Pooling", "data", "p mask", "pooling_param { kernel_size: 3 stride: 2 }")
    unpooling += layer("Upsample", "p mask", "out")
    for text in (ssd_net(), region_net(), region_net("PSROIPooling"), unpooling):
        net = build(text)
        given = {name: 50 * x for name, x in drawn(net).items()}
        given |= {"im_info": torch.tensor([[64.0, 96, 1]])} if "im_info" in given else {}
        context = Context(Options(any_gpu), net.context.state)
        found = NetModule(net.source, context)(**{x: y.to(any_gpu) for x, y in given.items()})
        for name, expected in net(**given).items():
            assert relative_error(found[name].detach().cpu(), expected.detach()) < 1e-4


def test_preprocessing_folds_into_a_region_detectors_image_alone():
    write("net.prototxt", region_net())
    settings = {"mean_value": [1, 2, 3], "scale": 0.5, "fold_preprocessing": True}
    assert caffe.convert(model="net.prototxt", output="m.onnx", **settings) < 1e-4
