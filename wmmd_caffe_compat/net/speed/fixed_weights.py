"""Work on weights that can be done once, where they will not change."""

from copy import copy
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.forks.batch_norms import BN, AffineNorm, ScaledBatchNorm
from wmmd_caffe_compat.layers.forks.windows import (
    ConvolutionDepthwise,
    DepthwiseConvolution,
    NdConvolution,
)
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.layers.stock.elementwise import Scale, is_per_channel_scale
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.net.plan import Setting, Step, chains

from . import operators

# Exact types, because a user's subclass may compute something else.
CONVOLUTIONS = (Convolution, DepthwiseConvolution, ConvolutionDepthwise, NdConvolution)


def _gain_and_offset(layer: Layer) -> tuple[Tensor, Tensor | float] | None:
    if isinstance(layer, BatchNorm) and layer.uses_stored_statistics:
        mean, variance = layer.statistics()
        gain = (variance + layer.param.batch_norm_param.eps).rsqrt()
        return gain, -gain * mean
    if isinstance(layer, AffineNorm) and layer.uses_stored_statistics:
        return layer.gain_and_offset()
    if is_per_channel_scale(layer):
        gain, *bias = layer.blobs
        return gain, bias[0] if bias else 0.0
    return None


def _folded(layer: Layer, gain: Tensor, offset: Tensor | float) -> Layer:
    weight, *bias = layer.blobs
    blobs = [
        weight * gain.view(-1, *[1] * (weight.dim() - 1)),
        gain * (bias[0] if bias else 0) + offset,
    ]
    twin = copy(layer)
    twin.blob_specs, twin._parameters = [], {}
    for index, blob in enumerate(blobs):
        twin.add_blob(blob.shape)
        twin.register_parameter(f"blob{index}", torch.nn.Parameter(blob, requires_grad=False))
    return twin


def fold_normalizations(steps: list[Step], setting: Setting) -> list[Step]:
    """A convolution takes in the BatchNorm after it, and then the Scale."""
    for kinds in ([BatchNorm, BN, ScaledBatchNorm], [Scale]) if setting.has_fixed_weights else ():
        rewritten: list[Step | None] = list(steps)
        for first, second in chains(steps, setting, CONVOLUTIONS, kinds):
            step, affine = steps[first], _gain_and_offset(steps[second].layer)
            if affine and step.layer.param.convolution_param.axis == 1:
                layer = _folded(step.layer, *affine)
                tops, rewritten[second] = steps[second].tops, None
                rewritten[first] = replace(step, layer=layer, call=layer.forward, tops=tops)
        steps = [step for step in rewritten if step]
    return steps


def pack_weights(steps: list[Step], setting: Setting) -> list[Step]:
    """oneDNN would otherwise put the weights into its own layout on every call."""

    def packed(step: Step) -> Step:
        layer = step.layer
        if not (step.plain and type(layer) in CONVOLUTIONS and len(step.bottoms) == 1):
            return step
        assert isinstance(layer, Convolution)
        shape = setting.shapes[step.bottoms[0]]
        if step.sizes_vary or (layer.axis, layer.axes) != (1, 2) or any(layer.overhang(shape[2:])):
            return step
        (weight, *bias), geometry = (
            layer.blobs,
            (layer.pad, layer.stride, layer.dilation, layer.groups),
        )
        weight = operators.pack(weight, geometry, shape)
        call = partial(operators.convolve_packed, weight, bias[0] if bias else None, geometry)
        return replace(step, call=call, plain=False)

    is_plain_cpu = setting.device.type == "cpu" and setting.precision == "float32"
    applies = setting.has_fixed_weights and is_plain_cpu
    return list(map(packed, steps)) if applies and operators.has_packed_convolution() else steps
