"""`torch.compile` on the stretches of a train net that are pure functions of their tensors."""

from contextlib import suppress
from itertools import groupby

import torch

from wmmd_caffe_compat.layers.adaptation.self_training import InformationLoss
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.stock.loss import SoftmaxWithLoss
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.layers.stock.shaping import Slice
from wmmd_caffe_compat.net.plan import Setting, Step, Stretch

MAX_STRETCHES = 256


def _is_traceable(step: Step) -> bool:
    """Data, random draws, schedules and other processes stay outside."""
    layer = step.layer
    if not step.differentiated or step.beats_compiler or not all(layer.param.propagate_down):
        return False
    if step.sizes_vary or (layer.team.size > 1 and layer.whole_batch_bottoms()):
        return False
    if type(layer) is WeightedMMDLoss:
        return not layer.mmd.learn_kernel_weights
    return step.rowwise or type(layer) in (BatchNorm, Slice, SoftmaxWithLoss, InformationLoss)


def compile_stretches(steps: list[Step], setting: Setting) -> list[Step]:
    if not setting.compiles:
        return steps
    # All stretches run the same Python code, so torch counts each as a recompilation.
    with suppress(AttributeError):  # a private setting; past its limit, stretches run uncompiled
        torch._dynamo.config.recompile_limit = MAX_STRETCHES
    uses = setting.uses(steps)
    rewritten: list[Step] = []
    for is_traceable, group in groupby(steps, _is_traceable):
        members = list(group)
        if is_traceable:
            stretch = Stretch(members, uses)
            members = [stretch.as_step(torch.compile(stretch, dynamic=False))]
        rewritten += members
    return rewritten
