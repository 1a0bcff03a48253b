"""Convolution and pooling."""

import math

import numpy as np
import torch

from wmmd_caffe_compat.formats.caffe_pb2 import PoolingParameter
from wmmd_caffe_compat.layers.stock.pooling import Windows

from ..builder import Builder
from .registry import Site, emits

_FLOAT = np.finfo(np.float32)


@emits("Convolution", "Deconvolution", "Im2col")
@emits("DepthwiseConvolution", "ConvolutionDepthwise", "NdConvolution")
def convolution(g: Builder, at: Site) -> list[str]:
    layer, kind, axis = at.layer, at.layer.param.type, at.layer.axis
    overhang = (
        [0] * layer.axes if kind == "Deconvolution" else layer.overhang(at.shapes[0][axis + 1 :])
    )
    g.sizes_are_fixed |= any(overhang)
    if kind == "Im2col":  # each output channel picks one tap of one input channel
        taps = torch.eye(math.prod(layer.kernel)).view(-1, 1, *layer.kernel)
        blobs, groups = [taps.repeat(layer.channels, 1, *[1] * layer.axes)], layer.channels
    else:
        blobs, groups = layer.blobs, layer.groups
    constants = [g.tensor(blob) for blob in blobs]
    geometry = {
        "kernel_shape": layer.kernel,
        "strides": layer.stride,
        "dilations": layer.dilation,
        "pads": [*layer.pad, *np.add(layer.pad, overhang).tolist()],
        "group": groups,
    }
    tops = []
    for x in at.bottoms:
        images = x if axis == 1 else g.reshape(x, [-1], g.sizes(x, axis))
        y = g.op(
            "ConvTranspose" if kind == "Deconvolution" else "Conv", images, *constants, **geometry
        )
        tops.append(y if axis == 1 else g.reshape(y, g.sizes(x, 0, axis), g.sizes(y, 1)))
    return tops


def _is_portable(windows: Windows, method: int) -> bool:
    """Whether ONNX's rounding gives Caffe's windows at every image size."""
    sides = list(zip(windows.size, windows.kernel, windows.stride, windows.pad, strict=True))
    if any(n + 2 * p < k for n, k, _, p in sides):
        return False
    return not windows.round_up or all(
        s + (0 if method == PoolingParameter.MAX else p) <= k for _, k, s, p in sides
    )


def _padded(g: Builder, x: str, windows: Windows, value: float) -> str:
    g.sizes_are_fixed = True
    pads = [0, 0, *windows.pad, 0, 0, *windows.pad_after]
    return g.op("Pad", x, pads, value) if any(pads) else x


def _pool(g: Builder, x: str, windows: Windows, method: int) -> str:
    shape = {"kernel_shape": windows.kernel, "strides": windows.stride}
    rounds = int(windows.round_up and max(windows.stride) > 1)
    if method == PoolingParameter.STOCHASTIC:
        squares, values = (
            _pool(g, y, windows, PoolingParameter.AVE) for y in (g.op("Mul", x, x), x)
        )
        return g.op("Div", squares, g.op("Add", values, float(_FLOAT.tiny)))
    if not _is_portable(windows, method):
        if method == PoolingParameter.MAX:
            return g.op("MaxPool", _padded(g, x, windows, float(_FLOAT.min)), **shape)
        means = g.op("AveragePool", _padded(g, x, windows, 0.0), count_include_pad=1, **shape)
        return g.op("Div", means, windows.divisors() / math.prod(windows.kernel))
    if method == PoolingParameter.MAX:
        return g.op("MaxPool", x, pads=windows.pad * 2, ceil_mode=rounds, **shape)
    if not rounds:
        return g.op("AveragePool", x, pads=windows.pad * 2, count_include_pad=1, **shape)
    # Runtimes disagree on whether count_include_pad counts the overhang. Real zeros leave no doubt.
    x = g.op("Pad", x, [0, 0, *windows.pad] * 2) if any(windows.pad) else x
    return g.op("AveragePool", x, ceil_mode=1, **shape)


def _argmax(g: Builder, x: str, windows: Windows) -> str:
    """ONNX counts through the whole padded batch, and Caffe within one unpadded plane."""
    if _is_portable(windows, PoolingParameter.MAX):
        settings = {"kernel_shape": windows.kernel, "strides": windows.stride}
        rounds = int(windows.round_up and max(windows.stride) > 1)
        index = g.ops("MaxPool", 2, x, pads=windows.pad * 2, ceil_mode=rounds, **settings)[1]
        return g.cast(g.op("Mod", index, g.op("ReduceProd", g.sizes(x, 2))))
    padded = _padded(g, x, windows, float(_FLOAT.min))
    _, index = g.ops("MaxPool", 2, padded, kernel_shape=windows.kernel, strides=windows.stride)
    (top, left), (height, width) = (
        windows.pad,
        np.add(windows.size, windows.pad) + windows.pad_after,
    )
    rows, columns = np.mgrid[-top : height - top, -left : width - left]
    places = (rows * windows.size[1] + columns).astype(np.float32).ravel()
    return g.op("Gather", places, g.op("Mod", index, [len(places)]))


@emits("Pooling", "NdPooling")
def pooling(g: Builder, at: Site) -> list[str]:
    layer, windows = at.layer, at.layer.windows(at.shapes[0][2:])
    if layer.is_global and layer.method != PoolingParameter.STOCHASTIC:
        is_max = layer.method == PoolingParameter.MAX
        tops = [g.op("GlobalMaxPool" if is_max else "GlobalAveragePool", at.x)]
    else:
        g.sizes_are_fixed |= layer.is_global
        tops = [_pool(g, at.x, windows, layer.method)]
    return tops + [_argmax(g, at.x, windows) for _ in layer.param.top[1:]]


@emits("SPP")
def pyramid(g: Builder, at: Site) -> str:
    g.sizes_are_fixed = True
    levels = [
        _pool(g, at.x, windows, at.layer.method) for windows in at.layer.levels(at.shapes[0][2:])
    ]
    if len(levels) == 1:
        return levels[0]
    return g.op("Concat", *(g.op("Flatten", level, axis=1) for level in levels), axis=1)
