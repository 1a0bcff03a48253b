"""The forks' activations, normalisations and resizing layers."""

import numpy as np
import torch

from wmmd_caffe_compat.errors import require

from ..builder import END, Builder, Operand
from .arithmetic import moments
from .registry import Site, emits


@emits("ReLU6")
def relu6(g: Builder, at: Site) -> str:
    if slope := at.layer.param.relu6_param.negative_slope:
        return g.op("Min", g.op("LeakyRelu", at.x, alpha=slope), 6.0)
    return g.op("Clip", at.x, 0.0, 6.0)


@emits("Mish")
def mish(g: Builder, at: Site) -> str:
    return g.op("Mul", at.x, g.op("Tanh", g.op("Softplus", at.x)))


@emits("Dropout", "ForkDropout")
def dropout(g: Builder, at: Site) -> str:
    require(
        at.layer.is_rowwise(), "it drops values at random; use TEST without sample_weights_test"
    )
    return g.affine(at.x, at.layer.gain) if at.layer.param.type == "ForkDropout" else at.x


@emits("Permute")
def permute(g: Builder, at: Site) -> str:
    return g.op("Transpose", at.x, perm=at.layer.order)


@emits("ShuffleChannel")
def shuffle(g: Builder, at: Site) -> str:
    order = np.arange(at.shapes[0][1]).reshape(at.layer.groups, -1).T
    return g.op("Gather", at.x, order.ravel(), axis=1)


@emits("Axpy")
def axpy(g: Builder, at: Site) -> str:
    (a, x, y), rank = at.bottoms, len(at.shapes[1])
    a = a if at.rank == rank else g.reshape(a, [0, 0] + [1] * (rank - 2))
    return g.op("Add", g.op("Mul", x, a), y)


def _by_channel(values: torch.Tensor, at: Site) -> torch.Tensor:
    return values.view(-1, *[1] * (at.rank - 2))


@emits("Normalize")
def normalize(g: Builder, at: Site) -> str:
    squares = g.op("ReduceSum", g.op("Mul", at.x, at.x), at.layer.axes)
    norm = g.op("Sqrt", g.op("Add", squares, at.layer.param.norm_param.eps))
    return g.op("Mul", g.op("Div", at.x, norm), _by_channel(at.layer.blobs[0], at))


@emits("BN", "ScaledBatchNorm")
def affine_norm(g: Builder, at: Site) -> str:
    layer = at.layer
    if layer.uses_stored_statistics:
        gain, offset = layer.gain_and_offset()
        unit = torch.zeros_like(gain), torch.full_like(gain, 0.5)  # with epsilon, a variance of 1
        return g.op("BatchNormalization", at.x, gain, offset, *unit, epsilon=0.5)
    centred, variance = moments(g, at.x, [0, *range(2, at.rank)])
    scale, shift = (_by_channel(x, at) for x in layer.parts()[:2])
    standard = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, layer.eps)))
    return g.op("Add", g.op("Mul", standard, scale), shift)


def _top_shape(g: Builder, at: Site) -> str:
    layer, size = at.layer, at.layer.size
    if not size:
        shrunk = g.op("Div", g.op("Add", g.sizes(at.x, 2), [layer.before]), [layer.shrink])
        size = g.op("Add", g.op("Mul", shrunk, layer.zoom), layer.after)
    return g.op("Concat", g.sizes(at.x, 0, 2), size, axis=0)


@emits("Interp")
def interp(g: Builder, at: Site) -> str:
    x, (before, after) = at.x, at.layer.crop
    if before or after:
        x = g.op("Slice", x, [before] * 2, [-after or END] * 2, [2, 3])
    settings = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    return g.op("Resize", x, "", "", _top_shape(g, at), **settings)


@emits("Upsample")
def upsample(g: Builder, at: Site) -> str:
    if len(at.bottoms) == 1:
        scales: Operand = np.array([1, 1, *at.layer.zoom], np.float32)
        settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.op("Resize", at.x, "", scales, mode="nearest", **settings)
    shape = _top_shape(g, at)
    values, places, blank = (
        g.reshape(x, [0, 0, -1]) for x in (*at.bottoms, g.op("ConstantOfShape", shape))
    )
    return g.reshape(g.op("ScatterElements", blank, g.indices(places), values, axis=2), shape)
