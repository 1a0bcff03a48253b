"""Refusing, before anything is allocated, a net that cannot fit."""

import math
from collections.abc import Iterable

import torch

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Shape

MAX_BLOB_VALUES = 2**31 - 1  # as in Caffe
MAX_BLOB_AXES = 32


def check_blob(shape: Shape) -> None:
    require(
        len(shape) <= MAX_BLOB_AXES and min(shape, default=1) > 0,
        f"a blob needs positive sizes along at most {MAX_BLOB_AXES} axes, not {shape[:8]}",
    )
    require(
        math.prod(shape) <= MAX_BLOB_VALUES,
        f"a blob of shape {shape} is over the limit of {MAX_BLOB_VALUES:,} values; "
        "lower the batch size or the layer's size",
    )


def check_memory(shapes: Iterable[Shape], device: torch.device) -> None:
    """`shapes` are blobs that must all be held at once."""
    needed, present = 4 * sum(map(math.prod, shapes)), _memory(device)
    require(
        needed <= present,
        f"the net needs at least {needed / 2**30:.1f} GiB, and {present / 2**30:.1f} GiB is the "
        "limit here; lower the batch size (iter_size makes up for it) or the layers' sizes",
    )


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [
            psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)
        ]
    return int(min(limit for limit in limits if limit > 0))
