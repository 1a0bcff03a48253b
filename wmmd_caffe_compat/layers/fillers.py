"""Caffe's fillers: the initial values of parameters."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import FillerParameter


def check_filler(filler: FillerParameter, shape: tuple[int, ...]) -> None:
    require(filler.type in _FILLERS, f"unknown filler '{filler.type}'; use {', '.join(_FILLERS)}")
    require(
        filler.sparse == -1 or (filler.type == "gaussian" and filler.sparse >= 0 and shape),
        "'sparse' is a count of inputs, and only the gaussian filler takes it",
    )
    if filler.type == "gaussian":
        require(filler.std >= 0, "the filler's std is negative")
    elif filler.type == "uniform":
        require(filler.min <= filler.max, "the filler's min is above its max")
    elif filler.type == "bilinear":
        require(
            len(shape) == 4 and shape[2] == shape[3], "the bilinear filler needs square kernels"
        )


@torch.no_grad()
def fill(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    return _FILLERS[filler.type](blob, filler, generator)


def _fan(blob: Tensor, filler: FillerParameter) -> float:
    """From the stored shape, also for Deconvolution and transposed InnerProduct, as in Caffe."""
    rows, columns, *_ = (*blob.shape, 1, 1)
    fan_in, fan_out = blob.numel() / rows, blob.numel() / columns
    return (fan_in, fan_out, (fan_in + fan_out) / 2)[filler.variance_norm]


def _gaussian(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    blob.normal_(filler.mean, filler.std, generator=generator)
    if filler.sparse >= 0:
        blob *= torch.empty_like(blob).uniform_(generator=generator) < filler.sparse / len(blob)
    return blob


def _xavier(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    bound = math.sqrt(3 / _fan(blob, filler))
    return blob.uniform_(-bound, bound, generator=generator)


def _msra(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    return blob.normal_(0, math.sqrt(2 / _fan(blob, filler)), generator=generator)


def _positive_unitball(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    rows = blob.uniform_(generator=generator).view(len(blob) if blob.dim() else 1, -1)
    rows /= rows.sum(1, keepdim=True)
    return blob


def _bilinear(blob: Tensor, filler: FillerParameter, generator: Generator) -> Tensor:
    size = blob.shape[3]
    taps = 1 - (torch.arange(size) - (size - 1) / 2).abs() / math.ceil(size / 2)
    return blob.copy_(torch.outer(taps, taps))


_FILLERS: dict[str, Callable[[Tensor, FillerParameter, Generator], Tensor]] = {
    "constant": lambda blob, filler, _: blob.fill_(filler.value),
    "uniform": lambda blob, filler, rng: blob.uniform_(filler.min, filler.max, generator=rng),
    "gaussian": _gaussian,
    "xavier": _xavier,
    "msra": _msra,
    "positive_unitball": _positive_unitball,
    "bilinear": _bilinear,
}
