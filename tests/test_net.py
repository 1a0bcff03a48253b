from pathlib import Path

import numpy as np
import pytest
import torch

from support import build, dense, inputs, layer
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb


def test_phase_stage_and_level_rules():
    rules = {
        "always": "",
        "train": "include { phase: TRAIN }",
        "not_train": "exclude { phase: TRAIN }",
        "either": "include { stage: 'a' stage: 'b' } include { min_level: 2 max_level: 3 }",
        "no_a": "include { not_stage: 'a' }",
    }
    text = inputs(x=[1]) + "".join(layer("TanH", "x", name, rule) for name, rule in rules.items())

    def outputs(*arguments, **options):
        return set(build(text, *arguments, **options).graph.outputs)

    assert outputs(pb.TRAIN) == {"always", "train", "no_a"}
    assert outputs(stages=("a",)) == {"always", "not_train"}
    assert outputs(stages=("a", "b")) == {"always", "not_train", "either"}
    assert "either" in outputs(level=3)
    assert "either" not in outputs(level=4)


def test_an_in_place_layer_leaves_earlier_readers_alone():
    net = build(
        inputs(x=[1, 2]) + layer("Flatten", "x", "flat") + layer("ReLU", "x", "x", name="relu")
    )
    given = torch.tensor([[-1.0, 2.0]])
    result = net(given)
    assert result["flat"].tolist() == given.tolist() == [[-1, 2]]
    assert result["x"].tolist() == [[0, 2]]


def test_shared_parameters_add_their_gradients_and_share_multipliers():
    net = build(
        inputs(x=[2, 3])
        + dense("x", "a", 4, "param { name: 'w' } loss_weight: 2")
        + dense("x", "b", 4, "param { name: 'w' lr_mult: 3 } param { lr_mult: 0 } loss_weight: 5"),
        pb.TRAIN,
    )
    net.loss(net.run({0: torch.ones(2, 3)})).backward()
    weight, _, frozen = net.params.learnables
    assert weight.lr_mult == 3
    assert weight.tensor.grad.unique().tolist() == [14]
    assert frozen.tensor.grad is None


def filled(filler, outputs=200, width=50, seed=0):
    settings = f"inner_product_param {{ num_output: {outputs} weight_filler {{ {filler} }} }}"
    net = build(inputs(x=[1, width]) + layer("InnerProduct", "x", "y", settings), seed=seed)
    return net.layers[1].blobs[0].detach().numpy()


@pytest.mark.parametrize(
    ("filler", "mean", "variance"),
    [
        ("", 0, 0),
        ("value: 2", 2, 0),
        ("type: 'uniform' min: 1 max: 4", 2.5, 0.75),
        ("type: 'gaussian' mean: 1 std: 0.5", 1, 0.25),
        ("type: 'gaussian' sparse: 100", 0, 0.5),
        ("type: 'xavier'", 0, 1 / 50),
        ("type: 'xavier' variance_norm: FAN_OUT", 0, 1 / 200),
        ("type: 'msra' variance_norm: AVERAGE", 0, 2 / 125),
        ("type: 'positive_unitball'", 1 / 50, 1 / 7500),
    ],
)
def test_fillers(filler, mean, variance):
    values = filled(filler)
    assert values.mean() == pytest.approx(mean, abs=0.05 * variance**0.5)
    assert values.var() == pytest.approx(variance, rel=0.08)


def test_the_seed_decides_the_fillers():
    first, same, other = (filled("type: 'xavier'", seed=seed) for seed in (1, 1, 2))
    assert (first == same).all()
    assert (first != other).any()


def test_the_bilinear_filler_is_symmetric():
    settings = (
        "convolution_param { num_output: 1 kernel_size: 3 weight_filler { type: 'bilinear' } }"
    )
    net = build(inputs(x=[1, 1, 2, 2]) + layer("Deconvolution", "x", "y", settings))
    assert net.layers[1].blobs[0][0, 0].tolist() == np.outer(*[[0.5, 1, 0.5]] * 2).tolist()


def test_dropout_is_inverted_and_follows_the_phase():
    text = inputs(x=[100, 100]) + layer(
        "Dropout", "x", "y", "dropout_param { dropout_ratio: 0.75 }"
    )
    ones = torch.ones(100, 100)
    dropped = build(text, pb.TRAIN)(ones)["y"]
    assert dropped.unique().tolist() == [0, 4]
    assert dropped.mean() == pytest.approx(1, abs=0.06)
    assert build(text)(ones)["y"].equal(ones)
    assert build(text, pb.TRAIN).eval()(ones)["y"].equal(ones)


def test_weights_are_matched_by_name(caplog):
    first = build(inputs(x=[1, 3]) + dense("x", "a", 2) + dense("a", "b", 2))
    first.save_weights("w.caffemodel")
    given = {"weights": [Path("w.caffemodel")], "seed": 1}
    second = build(inputs(x=[1, 3]) + dense("x", "a", 2) + dense("a", "fresh", 5), **given)
    assert second.layers[1].blobs[0].equal(first.layers[1].blobs[0])
    assert "left at their initial values: fresh" in caplog.text
    with pytest.raises(InputError, match=r"none of its layers \(a, b\) is in the net \(c\)"):
        build(inputs(x=[1, 3]) + dense("x", "c", 2), **given)
    with pytest.raises(InputError, match=r"layer 'a': blob 0 is \(2, 3\).*\(4, 3\).*rename"):
        build(inputs(x=[1, 3]) + dense("x", "a", 4), **given)


def test_layers_of_one_name_keep_their_own_weights():
    text = inputs(x=[1, 3]) + dense("x", "a", 3, name="twin") + dense("a", "b", 3, name="twin")
    first = build(text)
    first.save_weights("w.caffemodel")
    second = build(text, seed=1, weights=[Path("w.caffemodel")])
    assert second(torch.ones(1, 3))["b"].equal(first(torch.ones(1, 3))["b"])


def test_a_block_that_a_layer_ignores_is_reported(caplog):
    build(inputs(x=[1]) + layer("ReLU", "x", "y", "pooling_param { stride: 2 }"))
    assert "does not use its pooling_param" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("ReLU", "xx", "y"), "layer 'y'.*no earlier layer.*'xx'"),
        (layer("Relu", "x", "y"), "type 'Relu' .did you mean 'ReLU'"),
        (layer("ReLU", "x", "y") * 2, "'y' already exists"),
        (layer("ReLU", "x x", "y"), "takes 1 bottoms, not 2"),
        (layer("ReLU", "x", "y", "param {}"), "0 parameter blobs but 1"),
        (layer("ReLU", "x", "y", "include {} exclude {}"), "not both"),
        (layer("Convolution", "x", "y", "convolution_param { num_output: 1 }"), "kernel_size"),
        (layer("Pooling", "x", "y", "pooling_param { kernel_size: 9 }"), "too small"),
        (layer("Slice", "x", "a b"), "cannot cut a length of 3 into 2"),
        (dense("x", "y", 2 * 10**9), "over the limit"),
        (
            dense("x", "a", 2, "param { name: 'w' }") + dense("x", "b", 3, "param { name: 'w' }"),
            "shared 'w'",
        ),
        (layer("SoftmaxWithLoss", "x x", "y"), "need 32 labels"),
    ],
)
def test_faulty_nets_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        build(inputs(x=[2, 3, 4, 4]) + text)


def test_a_loss_weight_waits_and_then_ramps():
    net = build(
        inputs(x=[1])
        + layer("AbsVal", "x", "y", "loss_weight: 2 loss_start_iter: 10 loss_ramp_iter: 100")
    )
    for net.context.state.iteration, expected in ((9, 0), (30, 2 * np.tanh(1)), (900, 2)):
        assert net.loss(net.run({0: torch.ones(1)})).item() == pytest.approx(expected)
