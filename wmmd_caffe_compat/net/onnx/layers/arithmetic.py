"""Activations, products and normalisation."""

from functools import reduce

import torch
from torch import Tensor

from wmmd_caffe_compat.formats.caffe_pb2 import EltwiseParameter, LRNParameter

from ..builder import Builder
from .registry import Site, emits

_UNARY = {"Sigmoid": "Sigmoid", "TanH": "Tanh", "AbsVal": "Abs", "BNLL": "Softplus"}


@emits(*_UNARY)
def unary(g: Builder, at: Site) -> str:
    return g.op(_UNARY[at.layer.param.type], at.x)


@emits("ReLU")
def relu(g: Builder, at: Site) -> str:
    slope = at.layer.param.relu_param.negative_slope
    return g.op("LeakyRelu", at.x, alpha=slope) if slope else g.op("Relu", at.x)


@emits("PReLU")
def prelu(g: Builder, at: Site) -> str:
    # ONNX aligns the slope with the last axes, and Caffe with axis 1.
    return g.op("PRelu", at.x, at.layer.blobs[0].view(-1, *[1] * (at.rank - 2)))


@emits("ELU")
def elu(g: Builder, at: Site) -> str:
    return g.op("Elu", at.x, alpha=at.layer.param.elu_param.alpha)


@emits("Swish")
def swish(g: Builder, at: Site) -> str:
    return g.op("Mul", at.x, g.op("Sigmoid", g.affine(at.x, at.layer.param.swish_param.beta)))


@emits("Clip")
def clip(g: Builder, at: Site) -> str:
    return g.op("Clip", at.x, at.layer.param.clip_param.min, at.layer.param.clip_param.max)


@emits("Threshold")
def threshold(g: Builder, at: Site) -> str:
    return g.cast(g.op("Greater", at.x, at.layer.param.threshold_param.threshold))


@emits("Power")
def power(g: Builder, at: Site) -> str:
    settings = at.layer.param.power_param
    base = g.affine(at.x, settings.scale, settings.shift)
    return base if settings.power == 1 else g.op("Pow", base, settings.power)


@emits("Exp")
def exp(g: Builder, at: Site) -> str:
    settings, factor = at.layer.param.exp_param, at.layer.log_base
    return g.op("Exp", g.affine(at.x, settings.scale * factor, settings.shift * factor))


@emits("Log")
def log(g: Builder, at: Site) -> str:
    settings = at.layer.param.log_param
    natural = g.op("Log", g.affine(at.x, settings.scale, settings.shift))
    return g.affine(natural, 1 / at.layer.log_base)


@emits("Softmax")
def softmax(g: Builder, at: Site) -> str:
    return g.op("Softmax", at.x, axis=at.layer.axis)


@emits("InnerProduct")
def inner_product(g: Builder, at: Site) -> str:
    (weight, *bias), axis = at.layer.blobs, at.layer.axis
    transposed = at.layer.param.inner_product_param.transpose
    if axis == 1:
        rows = at.x if at.rank == 2 else g.op("Flatten", at.x, axis=1)
        return g.op("Gemm", rows, weight, *bias, transB=int(not transposed))
    rows = at.x if at.rank == axis + 1 else g.reshape(at.x, [0] * axis + [-1])
    product = g.op("MatMul", rows, weight if transposed else weight.T)
    return g.op("Add", product, *bias) if bias else product


@emits("Embed")
def embed(g: Builder, at: Site) -> str:
    weight, *bias = at.layer.blobs
    rows = g.op("Gather", weight, g.indices(at.x))
    return g.op("Add", rows, *bias) if bias else rows


@emits("OuterProduct")
def outer_product(g: Builder, at: Site) -> str:
    return g.op("Mul", g.reshape(at.x, [0, 1, -1, 1]), g.reshape(at.bottoms[1], [0, 1, 1, -1]))


@emits("Eltwise")
def eltwise(g: Builder, at: Site) -> str:
    operation = at.layer.param.eltwise_param.operation
    if operation == EltwiseParameter.MAX:
        return g.op("Max", *at.bottoms)
    if operation == EltwiseParameter.PROD:
        return reduce(lambda x, y: g.op("Mul", x, y), at.bottoms)
    terms = map(g.affine, at.bottoms, at.layer.coefficients, strict=True)
    return reduce(lambda x, y: g.op("Add", x, y), terms)


@emits("Scale", "Bias")
def broadcast(g: Builder, at: Site) -> str:
    spare = at.rank - at.layer.axis
    given = [
        g.unsqueezed(x, len(s), spare - len(s))
        for x, s in zip(at.bottoms[1:], at.shapes[1:], strict=True)
    ]
    own = [
        x.reshape((*x.shape, *[1] * (spare - x.dim()))) if x.dim() else x for x in at.layer.blobs
    ]
    result, kinds = at.x, ["Mul", "Add"] if at.layer.param.type == "Scale" else ["Add"]
    for kind, operand in zip(kinds, [*given, *own], strict=False):
        result = g.op(kind, result, operand)
    return result


@emits("Reduction")
def reduction(g: Builder, at: Site) -> str:
    settings = at.layer.param.reduction_param
    kinds = {
        "SUM": "ReduceSum",
        "ASUM": "ReduceL1",
        "SUMSQ": "ReduceSumSquare",
        "MEAN": "ReduceMean",
    }
    kind = kinds[settings.ReductionOp.Name(settings.operation)]
    return g.affine(
        g.op(kind, at.x, list(range(at.layer.axis, at.rank)), keepdims=0), settings.coeff
    )


@emits("LRN")
def lrn(g: Builder, at: Site) -> str:
    settings = at.layer.param.lrn_param
    size, alpha, beta = settings.local_size, settings.alpha, settings.beta
    if settings.norm_region == LRNParameter.ACROSS_CHANNELS:
        return g.op("LRN", at.x, size=size, alpha=alpha, beta=beta, bias=settings.k)
    window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "count_include_pad": 1}
    mean = g.op("AveragePool", g.op("Mul", at.x, at.x), **window)
    return g.op("Mul", at.x, g.op("Pow", g.affine(mean, alpha, 1), -beta))


def moments(g: Builder, x: str, axes: list[int]) -> tuple[str, str]:
    """The centred values and their variance."""
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes))
    return centred, g.op("ReduceMean", g.op("Mul", centred, centred), axes)


@emits("MVN")
def mvn(g: Builder, at: Site) -> str:
    settings, x = at.layer.param.mvn_param, g.unsqueezed(at.x, at.rank, 4 - at.rank)
    axes = [1, 2, 3] if settings.across_channels else [2, 3]
    if not settings.normalize_variance:
        return g.op("Sub", x, g.op("ReduceMean", x, axes))
    centred, variance = moments(g, x, axes)
    return g.op("Div", centred, g.op("Add", g.op("Sqrt", variance), settings.eps))


@emits("BatchNorm")
def batch_norm(g: Builder, at: Site) -> str:
    if at.layer.uses_stored_statistics:
        return stored_batch_norm(g, at)
    centred, variance = moments(g, at.x, [axis for axis in range(at.rank) if axis != 1])
    return g.op(
        "Div", centred, g.op("Sqrt", g.op("Add", variance, at.layer.param.batch_norm_param.eps))
    )


def stored_batch_norm(
    g: Builder, at: Site, scale: Tensor | None = None, shift: Tensor | None = None
) -> str:
    """`scale` and `shift` are those of a Scale layer that follows."""
    mean, variance = at.layer.statistics()
    scale = torch.ones_like(mean) if scale is None else scale
    shift = torch.zeros_like(mean) if shift is None else shift
    epsilon, x = at.layer.param.batch_norm_param.eps, g.unsqueezed(at.x, 1, 2 - at.rank)
    y = g.op("BatchNormalization", x, scale, shift, mean, variance, epsilon=epsilon)
    return g.op("Squeeze", y, [1]) if at.rank == 1 else y
