"""Rewrites that make a plan faster and change its results by no more than rounding."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from wmmd_caffe_compat.formats.caffe_pb2 import PoolingParameter
from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.activation import ReLU
from wmmd_caffe_compat.layers.convolution import Convolution
from wmmd_caffe_compat.layers.elementwise import Eltwise, is_per_channel_scale
from wmmd_caffe_compat.layers.linear import InnerProduct
from wmmd_caffe_compat.layers.normalization import BatchNorm
from wmmd_caffe_compat.layers.pooling import Pooling

from .pieces import run_in_pieces
from .plan import Call, Setting, Step, Tops

Pass = Callable[[list[Step], Setting], list[Step]]


def chains(steps: list[Step], setting: Setting) -> Iterator[tuple[int, int]]:
    """Pairs of steps where the second has one bottom, which is the first's only top and use."""
    uses = setting.uses(steps)
    producers = {step.tops: index for index, step in enumerate(steps) if len(step.tops) == 1}
    for index, step in enumerate(steps):
        if step.bottoms in producers and uses[step.bottoms[0]] == 1:
            yield producers[step.bottoms], index


def pool_before_relu(steps: list[Step], setting: Setting) -> list[Step]:
    """The maximum commutes with ReLU, which then has a fraction of the values to visit."""
    rewritten = list(steps)
    for first, second in chains(steps, setting):
        relu, pool = steps[first], steps[second]
        if (
            relu.plain
            and pool.plain
            and type(relu.layer) is ReLU
            and relu.layer.param.relu_param.negative_slope == 0
            and type(pool.layer) is Pooling
            and pool.layer.method == PoolingParameter.MAX
            and len(pool.tops) == 1
            and pool.layer.windows(setting.shapes[relu.tops[0]][2:]).none_empty
        ):
            rewritten[first] = replace(pool, bottoms=relu.bottoms, tops=relu.tops)
            rewritten[second] = replace(relu, bottoms=pool.bottoms, tops=pool.tops)
    return rewritten


def merge_scale_into_batch_norm(steps: list[Step], setting: Setting) -> list[Step]:
    """torch's batch normalisation applies the scale and shift in the same pass."""
    rewritten: list[Step | None] = list(steps)
    for first, second in chains(steps, setting):
        norm, scale = steps[first], steps[second]
        if (
            norm.plain
            and scale.plain
            and type(norm.layer) is BatchNorm
            and is_per_channel_scale(scale.layer)
        ):
            call = partial(_with_blobs_of, scale.layer, norm.call)
            rewritten[first] = replace(
                norm, call=call, tops=scale.tops, differentiated=scale.differentiated, plain=False
            )
            rewritten[second] = None
    return [step for step in rewritten if step]


def _with_blobs_of(layer: Layer, call: Call, x: Tensor) -> Tops:
    return call(x, *layer.blobs)


def relu_in_place(steps: list[Step], setting: Setting) -> list[Step]:
    """After layers that return a new tensor, which their own gradients do not need."""
    rewritten = list(steps)
    for first, second in chains(steps, setting):
        relu = steps[second]
        if (
            relu.plain
            and type(relu.layer) is ReLU
            and relu.layer.param.relu_param.negative_slope >= 0
            and type(steps[first].layer) in (Convolution, InnerProduct, Pooling, BatchNorm, Eltwise)
        ):
            rewritten[second] = replace(relu, call=partial(relu.call, inplace=True), plain=False)
    return rewritten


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


PASSES: tuple[Pass, ...] = (
    merge_scale_into_batch_norm,
    pool_before_relu,
    relu_in_place,
    channels_last,
    run_in_pieces,
)
