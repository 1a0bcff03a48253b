"""The private oneDNN operators that torch.compile emits, and whether this torch has them.

torch promises nothing about them, so each is tried once against the public operator.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

log = logging.getLogger(__name__)

Geometry = tuple  # a convolution's padding, stride, dilation and groups


def linear(x: Tensor, weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")


def pack(weight: Tensor, geometry: Geometry, input_shape: tuple[int, ...]) -> Tensor:
    return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, input_shape)


def convolve_packed(weight: Tensor, bias: Tensor | None, geometry: Geometry, x: Tensor) -> Tensor:
    """The public operator would leave the channels-last layout."""
    return torch.ops.mkldnn._convolution_pointwise(x, weight, bias, *geometry, "none", [], "")


@cache
def has_linear(dtype: torch.dtype = torch.float32) -> bool:
    """It lacks float64, and bfloat16 on some processors."""
    x, weight = _small_integers(2, 3).to(dtype), _small_integers(4, 3).to(dtype)
    return _gives(x @ weight.T, lambda: linear(x, weight))


@cache
def has_packed_convolution() -> bool:
    x, weight, bias = _small_integers(1, 2, 4, 4), _small_integers(2, 2, 2, 2), _small_integers(2)
    pad, stride, dilation, _ = geometry = (1, 1), (2, 2), (1, 1), 1
    return _gives(
        torch.conv2d(x, weight, bias, stride, pad, dilation),
        lambda: convolve_packed(pack(weight, geometry, x.shape), bias, geometry, x),
    )


def _small_integers(*shape: int) -> Tensor:
    """Their products are exact in any precision, and they use up no random numbers."""
    return torch.arange(torch.Size(shape).numel(), device="cpu").remainder(3).float().view(shape)


def _gives(expected: Tensor, compute: Callable[[], Tensor]) -> bool:
    try:
        return torch.equal(compute().float(), expected.float())
    except (AttributeError, RuntimeError, TypeError) as error:
        log.debug("A speed pass is skipped, because torch lacks its operator: %s", error)
        return False
