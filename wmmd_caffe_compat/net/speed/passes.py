"""Rewrites that make a plan faster. In float32 they change results by no more than rounding."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.layers.stock.elementwise import Scale, is_per_channel_scale
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.layers.stock.pooling import Pooling
from wmmd_caffe_compat.net.plan import Call, Setting, Step, Tops, chains

from .compiling import compile_stretches
from .fixed_weights import fold_normalizations, pack_weights
from .fourier import convolve_spectra
from .pieces import run_in_pieces
from .precision import multiply_in_bfloat16
from .products import route_products

Pass = Callable[[list[Step], Setting], list[Step]]


def merge_scale_into_batch_norm(steps: list[Step], setting: Setting) -> list[Step]:
    """torch's batch normalisation applies the scale and shift in the same pass."""
    rewritten: list[Step | None] = list(steps)
    for first, second in chains(steps, setting, [BatchNorm], [Scale]):
        norm, scale = steps[first], steps[second]
        if is_per_channel_scale(scale.layer):
            call = partial(_with_blobs_of, scale.layer, norm.call)
            rewritten[first] = replace(
                norm, call=call, tops=scale.tops, differentiated=scale.differentiated
            )
            rewritten[second] = None
    return [step for step in rewritten if step]


def _with_blobs_of(layer: Layer, call: Call, x: Tensor) -> Tops:
    return call(x, *layer.blobs)


def _on_channels_last(call: Call, *bottoms: Tensor) -> Tops:
    # `to` restrides even a one-channel image, where `contiguous` sees nothing to do.
    return call(*[x.to(memory_format=torch.channels_last) for x in bottoms])


def channels_last(steps: list[Step], setting: Setting) -> list[Step]:
    """The CPU's convolution and pooling are vectorised along channels. Later layers follow suit."""
    return [
        replace(step, call=partial(_on_channels_last, step.call), plain=False)
        if setting.device.type == "cpu"
        and isinstance(step.layer, Convolution | Pooling)
        and all(len(setting.shapes[value]) == 4 for value in step.bottoms)
        else step
        for step in steps
    ]


def are_switched_on() -> bool:
    switch = os.environ.get("WMMD_SPEED_PASSES") or "1"
    require(switch in ("0", "1"), f"WMMD_SPEED_PASSES={switch}: give 0 for off, or 1 for on")
    return switch == "1"


def _unless_switched_off(rewrite: Pass, steps: list[Step], setting: Setting) -> list[Step]:
    return rewrite(steps, setting) if are_switched_on() else steps


_ASKED_FOR = (multiply_in_bfloat16, compile_stretches)  # only --precision and --compile start them
_IN_ORDER = (
    fold_normalizations,
    merge_scale_into_batch_norm,
    convolve_spectra,
    pack_weights,
    route_products,
    multiply_in_bfloat16,
    channels_last,
    run_in_pieces,
    compile_stretches,
)
PASSES: tuple[Pass, ...] = tuple(
    rewrite if rewrite in _ASKED_FOR else partial(_unless_switched_off, rewrite)
    for rewrite in _IN_ORDER
)
