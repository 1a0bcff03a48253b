"""Arithmetic below float32, which is always the user's explicit choice."""

import logging
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Options
from wmmd_caffe_compat.layers.stock.activation import Dropout, ReLU
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.layers.stock.linear import InnerProduct
from wmmd_caffe_compat.layers.stock.pooling import Pooling
from wmmd_caffe_compat.layers.stock.shaping import Concat
from wmmd_caffe_compat.net.plan import Call, Setting, Step, Tops

log = logging.getLogger(__name__)


def use_precision(options: Options) -> None:
    """Check that the device has the chosen precision, and set torch's switches for it."""
    name, is_gpu = options.precision, options.device.type == "cuda"
    require(
        is_gpu or name != "tf32",
        "--precision tf32 exists only on GPUs; on a CPU choose bfloat16, or leave it out",
    )
    if is_gpu:
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
    elif name == "bfloat16" and not _cpu_has_bfloat16():
        log.warning("This CPU has no bfloat16 arithmetic, so that is much slower than float32")


def _cpu_has_bfloat16() -> bool:
    return any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)


def _autocast(call: Call, *bottoms: Tensor) -> Tops:
    with torch.autocast(bottoms[0].device.type, torch.bfloat16):
        return call(*bottoms)


def _widened(call: Call, *bottoms: Tensor) -> Tops:
    tops = call(*bottoms)
    return tops.float() if isinstance(tops, Tensor) else [top.float() for top in tops]


def multiply_in_bfloat16(steps: list[Step], setting: Setting) -> list[Step]:
    """Products give bfloat16, which stays so only while the layers that read it lose nothing more.

    Weights, their updates, normalisations, losses and all that the caller reads are float32.
    """
    if setting.precision != "bfloat16":
        return steps
    multiplies = Convolution | InnerProduct
    accepts = multiplies | ReLU | Pooling | Dropout | Concat
    wide = setting.keep.union(*(x.bottoms for x in steps if not isinstance(x.layer, accepts)))
    rewritten = []
    for step in steps:
        if isinstance(step.layer, multiplies):
            step = replace(step, call=partial(_autocast, step.call), plain=False)
        if isinstance(step.layer, accepts) and wide.intersection(step.tops):
            step = replace(step, call=partial(_widened, step.call), plain=False)
        rewritten.append(step)
    return rewritten
