"""Seeded random nets over the layers of Caffe 1.0, with odd geometries.

They steer clear of the differences that docs/caffe.md lists, such as Caffe's in-place faults.
"""

import math
import random
from functools import cache

from support import build, inputs, layer

CASES = 520


class Draft:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.text, self.inputs, self.count = "", {}, 0
        self.may_force_backward = True

    def pick(self, *options):
        return self.rng.choice(options)

    def number(self, least, most):
        return self.rng.randint(least, most)

    def real(self, least, most):
        return round(self.rng.uniform(least, most), 2)

    def flag(self):
        return self.pick("true", "false")

    def maybe(self, text):
        return self.pick(text, "")

    def axis(self, rank, least=0):
        """An axis, and one of its two spellings."""
        axis = self.number(least, rank - 1)
        return axis, self.pick(axis, axis - rank)

    def name(self):
        self.count += 1
        return f"b{self.count}"

    def input(self, shape, classes=0, name=None):
        name = name or self.name()
        self.text += inputs(**{name: shape})
        self.inputs[name] = classes
        return name

    def add(self, kind, bottoms, body="", tops=1):
        names = [self.name() for _ in range(tops)]
        self.text += layer(kind, bottoms, " ".join(names), body, f"{kind}_{self.name()}")
        return names[0] if tops == 1 else names

    def learned(self, shape):
        if self.number(0, 4):
            return self.add("Bias", self.input(shape), "bias_param { axis: 0 num_axes: -1 }")
        return self.add("Parameter", "", f"parameter_param {{ shape {{ dim: {list(shape)} }} }}")

    def multipliers(self):
        return self.maybe(f"param {{ lr_mult: {self.pick(0.5, 2)} decay_mult: {self.pick(0, 3)} }}")

    def shape(self, blob):
        net = build(self.text)
        return net.shapes[net.graph.value(blob)]

    def reshaped(self, blob, shape):
        return self.add("Reshape", blob, f"reshape_param {{ shape {{ dim: {list(shape)} }} }}")

    def as_image(self, blob, shape):
        if len(shape) == 4:
            return blob, shape
        shape = (*shape, 1, 1, 1)[:3] + (math.prod(shape[3:]),)
        return self.reshaped(blob, shape), shape

    def weigh(self, blob):
        """Make the loss depend on every value of `blob`, each in its own way."""
        shape = self.shape(blob)
        product = self.add(
            "Eltwise", f"{blob} {self.input(shape)}", "eltwise_param { operation: PROD }"
        )
        self.add(
            "TanH", product, f"loss_weight: {self.real(0.2, 1.5) / math.prod(shape) ** 0.5:.4f}"
        )


def pointwise(d, x, shape):
    base = d.pick(-1, 2, 0.5)
    kind, body = d.pick(
        ("ReLU", f"relu_param {{ negative_slope: {d.pick(0, 0.1, -0.5)} }}"),
        ("ELU", f"elu_param {{ alpha: {d.real(0, 2)} }}"),
        ("Power", f"power_param {{ power: {d.pick(0, 1, 2)} scale: {d.pick(0, 0.7)} shift: 0.3 }}"),
        ("Exp", f"exp_param {{ base: {base} scale: 0.3 shift: {d.pick(0, -0.5)} }}"),
        ("Dropout", "phase: TEST"),
        *((kind, "") for kind in ("Sigmoid", "TanH", "BNLL", "AbsVal")),
    )
    return d.add(kind, x, body)


def of_positive(d, x, shape):
    kind, body = d.pick(
        ("Log", f"log_param {{ base: {d.pick(-1, 10)} scale: 2 shift: 0.5 }}"),
        ("Power", f"power_param {{ power: {d.pick(-1.5, 0.5, 3)} scale: 0.5 shift: 0.7 }}"),
    )
    return d.add(kind, d.add("Sigmoid", x), body)


def in_place(d, x, shape):
    y = d.add("Bias", x, "bias_param { axis: 0 num_axes: 0 }")
    d.text += layer(d.pick("ReLU", "TanH", "Sigmoid", "ELU"), y, y, name=d.name())
    return y


def prelu(d, x, shape):
    x, _ = (x, shape) if 1 < len(shape) < 5 else d.as_image(x, shape)
    return d.add("PReLU", x, f"prelu_param {{ channel_shared: {d.flag()} }}")


def convolution(d, x, shape):
    if len(shape) < 3 or d.number(0, 2):
        x, shape = d.as_image(x, shape)
    kind = d.pick("Convolution", "Convolution", "Deconvolution", "Im2col")
    axis = 1 if kind == "Im2col" else d.pick(1, 1, 1, *range(len(shape) - 1))
    sides = []
    for size in shape[axis + 1 :]:
        while True:
            k, s, p, dilation = d.number(1, 3), d.number(1, 3), d.number(0, 2), d.pick(1, 1, 2)
            extent = dilation * (k - 1) + 1
            grown = s * (size - 1) + extent - 2 * p
            if 0 < grown <= size + 6 if kind == "Deconvolution" else size + 2 * p - extent > -s:
                sides.append((k, s, p, dilation))
                break
    kernel, stride, pad, dilation = map(list, zip(*sides, strict=True))
    if len(sides) == 2 and d.number(0, 1):
        pairs = {"kernel": kernel, "stride": stride, "pad": pad}
        body = " ".join(f"{name}_h: {h} {name}_w: {w}" for name, (h, w) in pairs.items())
    else:
        body = f"kernel_size: {kernel} stride: {stride} pad: {pad}"
    body += f" dilation: {dilation} axis: {axis}"
    if kind == "Im2col":
        return d.add(kind, x, f"convolution_param {{ {body} }}")
    group = d.pick(*(g for g in (1, 2, 3) if shape[axis] % g == 0))
    body += f" group: {group} num_output: {group * d.number(1, 2)} bias_term: {d.flag()}"
    body = f"convolution_param {{ {body} }} {d.multipliers()}"
    if d.number(0, 5):
        return d.add(kind, x, body)
    first, second = d.add(kind, f"{x} {d.learned(shape)}", body, tops=2)
    d.weigh(second)
    return first


def pooling(d, x, shape):
    x, shape = d.as_image(x, shape)
    method = d.pick("MAX", "AVE")
    if not d.number(0, 6):
        return d.add("Pooling", x, f"pooling_param {{ pool: {method} global_pooling: true }}")
    body, padded = f"pool: {method}", d.number(0, 1)
    for side, size in zip("hw", shape[2:], strict=True):
        kernel = d.number(1, min(size, 4))
        stride, pad = d.number(1, kernel), d.number(0, kernel - 1) * padded
        if pad:  # with padding Caffe drops a window that would be empty, so strides may be longer
            stride += d.number(0, 1)
        body += f" kernel_{side}: {kernel} stride_{side}: {stride} pad_{side}: {pad}"
    if method == "MAX" and not d.number(0, 3):
        return d.add("Pooling", x, f"pooling_param {{ {body} }}", tops=2)[0]
    return d.add("Pooling", x, f"pooling_param {{ {body} }}")


def pyramid(d, x, shape):
    x, shape = d.as_image(x, shape)
    height = 1 if min(shape[2:]) < 2 else d.pick(1, 2, 3 if min(shape[2:]) > 6 else 2)
    return d.add("SPP", x, f"spp_param {{ pyramid_height: {height} pool: {d.pick('MAX', 'AVE')} }}")


def lrn(d, x, shape):
    region = d.pick("ACROSS_CHANNELS", "WITHIN_CHANNEL")
    body = f"local_size: {d.pick(1, 3, 5)} alpha: {d.real(0.1, 2)} beta: {d.pick(0.75, 0.75, 0.4)}"
    body += f" k: {d.pick(1, 2)} norm_region: {region}"
    return d.add("LRN", d.as_image(x, shape)[0], f"lrn_param {{ {body} }}")


def standardize(d, x, shape):
    # Noise keeps every group from being constant, where rounding would decide the result.
    x = d.add("Eltwise", f"{x} {d.input(shape)}")
    if len(shape) == 4 and shape[2] * shape[3] > 4 and d.number(0, 1):
        body = f"normalize_variance: {d.flag()} across_channels: {d.flag()}"
        return d.add("MVN", x, f"mvn_param {{ {body} }}")
    stored = d.maybe(f"use_global_stats: {d.flag()}")
    y = d.add(
        "BatchNorm", x, f"batch_norm_param {{ {stored} eps: 0.05 moving_average_fraction: 0.9 }}"
    )
    return d.add("Scale", y, "scale_param { bias_term: true }") if len(shape) > 1 else y


def inner_product(d, x, shape):
    body = f"num_output: {d.number(1, 5)} axis: {d.axis(len(shape))[1]}"
    body = f"inner_product_param {{ {body} transpose: {d.flag()} bias_term: {d.flag()} }}"
    if d.number(0, 2):
        return d.add("InnerProduct", x, f"{body} {d.multipliers()}")
    body += f" param {{ name: '{d.name()}' }}"
    d.weigh(d.add("InnerProduct", d.input(shape), body))
    return d.add("InnerProduct", x, body)


def softmax(d, x, shape):
    return d.add("Softmax", x, f"softmax_param {{ axis: {d.axis(len(shape))[1]} }}")


def eltwise(d, x, shape):
    bottoms = [x, *(d.learned(shape) for _ in range(d.number(1, 2)))]
    operation = d.pick("SUM", "PROD", "MAX")
    coefficients = d.maybe(f"coeff: {[d.real(-2, 2) for _ in bottoms]}") * (operation == "SUM")
    bottoms[1] = d.pick(bottoms[1], bottoms[1], x)  # which makes every MAX a tie
    return d.add(
        "Eltwise", " ".join(bottoms), f"eltwise_param {{ operation: {operation} {coefficients} }}"
    )


def broadcast(d, x, shape):
    kind, (axis, spelled) = d.pick("Scale", "Bias"), d.axis(len(shape))
    count = d.number(0, len(shape) - axis)
    bias = f"bias_term: {d.flag()}" * (kind == "Scale")
    if count and d.number(0, 1):
        x += " " + d.learned(shape[axis : axis + count])
    elif count == len(shape) - axis:
        count = d.pick(count, -1)
    return d.add(kind, x, f"{kind.lower()}_param {{ axis: {spelled} num_axes: {count} {bias} }}")


def reduction(d, x, shape):
    axis, spelled = d.axis(len(shape))
    operation = d.pick("SUM", "ASUM", "SUMSQ", "MEAN")
    scale = round(1 / math.prod(shape[axis:]), 4)
    y = d.add(
        "Reduction",
        x,
        f"reduction_param {{ operation: {operation} axis: {spelled} coeff: {scale} }}",
    )
    return y if axis else d.reshaped(y, [1, 1])


def reshape(d, x, shape):
    (start, spelled), rank = d.axis(len(shape)), len(shape)
    end, spelled_end = d.axis(rank, start)
    if d.number(0, 1):
        return d.add("Flatten", x, f"flatten_param {{ axis: {spelled} end_axis: {spelled_end} }}")
    dims = d.pick([-1], [0, -1], [1, -1], [-1, shape[end]])
    body = f"shape {{ dim: {dims} }} axis: {d.pick(start, start - rank - 1)}"
    return d.add("Reshape", x, f"reshape_param {{ {body} num_axes: {end - start + 1} }}")


def rearrange(d, x, shape):
    axis, spelled = d.axis(len(shape))
    if shape[axis] > 1 and d.number(0, 1):
        points = f"slice_point: {d.number(1, shape[axis] - 1)}"
        points = points if shape[axis] % 2 else d.maybe(points)
        first, second = d.add("Slice", x, f"slice_param {{ axis: {spelled} {points} }}", tops=2)
        return d.add("Concat", f"{second} {first}", f"concat_param {{ concat_dim: {axis} }}")
    if d.number(0, 1):
        return d.add("Tile", x, f"tile_param {{ axis: {spelled} tiles: {d.number(1, 3)} }}")
    kept, dropped = d.add("Split", x, tops=2)
    d.add("Silence", dropped, tops=0)
    return d.add("Concat", f"{kept} {d.learned(shape)}", f"concat_param {{ axis: {spelled} }}")


def crop(d, x, shape):
    axis, spelled = d.axis(len(shape))
    like = [d.number(1, size) for size in shape]
    offsets = [d.number(0, size - part) for size, part in zip(shape, like, strict=True)][axis:]
    offsets = d.pick(offsets, [min(offsets)], [])
    return d.add(
        "Crop", f"{x} {d.input(like)}", f"crop_param {{ axis: {spelled} offset: {offsets} }}"
    )


def indexing(d, x, shape):
    d.may_force_backward = False
    kind = d.pick("BatchReindex", "Embed", "Filter")
    if kind == "BatchReindex":
        return d.add(kind, f"{x} {d.input([d.number(1, 4)], shape[0])}")
    if kind == "Filter":
        # Its batch size depends on the data, so nothing of a fixed size may follow.
        selector = d.input([shape[0] + 1], 2)
        padded = d.add("Concat", f"{x} {d.learned((1, *shape[1:]))}", "concat_param { axis: 0 }")
        d.add("Silence", d.add(kind, f"{padded} {selector}"), tops=0)
        return x
    body = f"embed_param {{ input_dim: 4 num_output: {shape[-1]} bias_term: {d.flag()} }}"
    rows = d.add(kind, d.input(shape[:-1] or [1], 4), body)
    return d.add("Eltwise", f"{x} {d.reshaped(rows, shape)}")


def readout(d, x, shape):
    """These have no backward pass in Caffe, so they read the input."""
    d.may_force_backward = False
    shape = d.shape("x")
    steps = d.add("Threshold", "x", f"threshold_param {{ threshold: {d.real(-1, 1)} }}")
    axis, spelled = d.axis(len(shape))
    along = d.maybe(f"axis: {spelled}")
    most = shape[axis] if along else math.prod(shape[1:])
    body = f"{along} top_k: {d.number(1, min(most, 3))} out_max_val: {d.flag()}"
    d.add("ArgMax", d.pick("x", steps), f"argmax_param {{ {body} }}")
    labels = d.input([math.prod(shape) // shape[axis]], shape[axis])
    body = f"axis: {spelled} top_k: {d.number(1, shape[axis])} {d.maybe('ignore_label: 99')}"
    d.add("Accuracy", f"x {labels}", f"accuracy_param {{ {body} }}", tops=d.number(1, 2))
    constant = "dummy_data_param { shape { dim: 2 } data_filler { value: 3 } }"
    d.add("DummyData", "", constant)
    return x


def recurrent(d, x, shape):
    d.may_force_backward = False
    x, shape = (x, shape) if len(shape) > 2 else d.as_image(x, shape)
    kind, width, streams = d.pick("LSTM", "RNN", "LSTMUnit"), d.number(1, 3), shape[1]
    if kind == "LSTMUnit":
        cell = (1, math.prod(shape[:2]), math.prod(shape[2:]))
        gates = d.learned((*cell[:2], 4 * cell[2]))
        cell, hidden = d.add(kind, f"{d.reshaped(x, cell)} {gates} {d.input(cell[:2], 2)}", tops=2)
        d.weigh(cell)
        return hidden
    bottoms = [x, d.input(shape[:2], 2), *([d.learned((streams, 2))] * d.number(0, 1))]
    states = d.number(0, 1) * (1 + (kind == "LSTM"))
    bottoms += [d.input((1, streams, width)) for _ in range(states)]
    body = f"recurrent_param {{ num_output: {width} expose_hidden: {str(bool(states)).lower()} }}"
    tops = d.add(kind, " ".join(bottoms), body, tops=1 + states)
    return tops[0] if states else tops


def loss(d, x, shape):
    kind = d.pick(
        *("SoftmaxWithLoss", "SoftmaxWithLoss", "InfogainLoss", "SigmoidCrossEntropyLoss"),
        *("EuclideanLoss", "HingeLoss", "MultinomialLogisticLoss", "ContrastiveLoss"),
    )
    weight = f"loss_weight: {d.real(0.2, 2) / math.prod(shape) ** 0.5:.4f}"
    modes = [f"normalization: {mode}" for mode in ("FULL", "VALID", "BATCH_SIZE", "NONE")]
    old_modes = ["normalize: false", "normalize: true"] * (kind != "InfogainLoss")
    mode = d.pick("", *old_modes, *modes)
    settings = f"{weight} loss_param {{ {mode} {d.maybe('ignore_label: 0')} }}"
    rows, width = shape[0], math.prod(shape[1:])
    if len(shape) > 4:  # which Caffe 1.0's losses refuse
        x, shape = d.as_image(x, shape)
    if kind in ("SoftmaxWithLoss", "InfogainLoss"):
        axis, spelled = d.axis(len(shape))
        x = d.reshaped(x, (1, *shape))
        bottoms = f"{x} {d.input([1, math.prod(shape) // shape[axis]], shape[axis])}"
        spelled += spelled >= 0
        if kind == "InfogainLoss":
            d.may_force_backward = False
            bottoms += " " + d.input([shape[axis]] * 2)
        block = "infogain_loss" if kind == "InfogainLoss" else "softmax"
        d.add(kind, bottoms, f"{settings} {block}_param {{ axis: {spelled} }}")
    elif kind == "SigmoidCrossEntropyLoss":
        d.add(kind, f"{x} {d.input(shape, 2)}", settings)
    elif kind == "EuclideanLoss":
        d.add(kind, f"{x} {d.learned((rows, width))}", weight)
    elif kind == "ContrastiveLoss":
        pair = f"{d.reshaped(x, (rows, width))} {d.learned((rows, width))} {d.input([rows], 2)}"
        body = f"margin: {d.real(1, 2) * width**0.5:.2f} legacy_version: {d.flag()}"
        d.add(kind, pair, f"{weight} contrastive_loss_param {{ {body} }}")
    else:
        x = d.reshaped(x, (rows, width))
        x = x if kind == "HingeLoss" else d.add("Softmax", x)
        norm = f"hinge_loss_param {{ norm: {d.pick('L1', 'L2')} }}" * (kind == "HingeLoss")
        d.add(kind, f"{x} {d.input([rows], width)}", f"{weight} {norm}")


STAGES = [
    *(pointwise, pointwise, of_positive, in_place, prelu, convolution, convolution, convolution),
    *(pooling, pooling, pyramid, lrn, standardize, inner_product, softmax, eltwise, broadcast),
    *(reduction, reshape, rearrange, crop, indexing, readout, recurrent),
]


@cache
def random_case(seed):
    d = Draft(seed)
    rank = d.pick(4, 4, 4, 4, 2, 3, 5, 6)
    shape = [
        d.number(1, 3),
        d.number(1, 4),
        *(d.number(2, 8 if rank < 5 else 3) for _ in range(rank - 2)),
    ]
    x = d.add("Bias", d.input(shape, name="x"), "bias_param { axis: 0 num_axes: -1 }")
    for _ in range(d.number(2, 4)):
        shape = d.shape(x)
        if math.prod(shape) < 1500:
            x = d.pick(*STAGES)(d, x, shape)
    body, features = d.text, x
    d.weigh(x)
    loss(d, x, d.shape(x))
    policy = d.pick(
        "'fixed'",
        "'step' gamma: 0.5 stepsize: 3",
        "'multistep' gamma: 0.3 stepvalue: [2, 7]",
        "'exp' gamma: 0.9",
        "'inv' gamma: 0.2 power: 0.75",
        "'poly' power: 2",
        "'sigmoid' gamma: 0.5 stepsize: 4",
    )
    # Caffe's Parameter and Scale layers can overwrite a gradient that they should add to.
    passes = 1 if '"Parameter"' in d.text or '"Scale"' in d.text else d.pick(1, 2)
    solver = [
        f"base_lr: 0.01 lr_policy: {policy} max_iter: 12 weight_decay: 0.02 solver_mode: CPU",
        f"regularization_type: '{d.pick('L2', 'L2', 'L1')}' iter_size: {passes}",
        d.maybe("clip_gradients: 0.5"),
    ]
    force = d.maybe("force_backward: true\n") * d.may_force_backward
    return {
        "seed": seed,
        "net": force + d.text,
        "inputs": d.inputs,
        "solver": " ".join(solver),
        "body": body,  # the net without its final losses
        "features": features,
    }
