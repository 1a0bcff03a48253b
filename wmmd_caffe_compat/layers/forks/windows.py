"""The forks' spellings of depthwise convolution, and of convolution and pooling over video."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers.base import Shape
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.layers.stock.geometry import per_axis
from wmmd_caffe_compat.layers.stock.pooling import PoolingBase, Windows

_SHAPES = {"kernel_size": "kernel_shape", "stride": "stride_shape", "pad": "pad_shape"}


def _in_stock_fields(
    settings: pb.ConvolutionParameter | pb.PoolingParameter,
) -> pb.ConvolutionParameter:
    """The kernel, stride and pad as lists, from their shapes or else from the stock fields."""
    lists = pb.ConvolutionParameter()
    for field, shape in _SHAPES.items():
        stock = [x for known, x in settings.ListFields() if known.name == field]
        dims = getattr(settings, shape).dim
        require(not (stock and dims), f"set {field} or {shape}, not both")
        require(all(0 <= x < 2**31 for x in dims), f"{shape} has a size out of range")
        getattr(lists, field).extend(dims if isinstance(settings, type(lists)) else dims or stock)
    return lists


@register("DepthwiseConvolution")
class DepthwiseConvolution(Convolution):
    """Convolution under another name, with `group` as given."""


@register("ConvolutionDepthwise")
class ConvolutionDepthwise(Convolution):
    """Convolution of each channel on its own, with (C, 1, ...) weights. `group` is not read."""

    def setup(self, *bottoms: Shape) -> None:
        self.param = pb.LayerParameter.FromString(self.param.SerializePartialToString())
        settings, channels = self.param.convolution_param, (*bottoms[0], 0, 0)[1]
        require(
            settings.num_output in (0, channels),
            f"num_output is {settings.num_output}, but it keeps the channels of {bottoms[0]}",
        )
        settings.num_output = settings.group = channels
        super().setup(*bottoms)


@register("NdConvolution")
class NdConvolution(Convolution):
    """Convolution whose sizes are `kernel_shape`, `stride_shape` and `pad_shape`."""

    def setup(self, *bottoms: Shape) -> None:
        self.param = pb.LayerParameter.FromString(self.param.SerializePartialToString())
        self.param.convolution_param.MergeFrom(_in_stock_fields(self.param.convolution_param))
        super().setup(*bottoms)


class _Volumes(Windows):
    """Windows along three axes."""

    def divisors(self, device: torch.device | None = None) -> Tensor:
        sides = zip(self.counts, self.size, self.kernel, self.stride, self.pad, strict=True)
        lengths = [
            (n + 2 * p - s * torch.arange(count, device=device)).clamp(max=k)
            for count, n, k, s, p in sides
        ]
        return torch.einsum("i,j,k->ijk", *(x.float() for x in lengths))

    def _padded(self, x: Tensor, value: float) -> Tensor:
        sides = reversed(list(zip(self.pad, self.pad_after, strict=True)))
        return functional.pad(x, [amount for side in sides for amount in side], value=value)

    def maximum(self, x: Tensor) -> Tensor:
        return torch.max_pool3d(self._padded(x, torch.finfo(x.dtype).min), self.kernel, self.stride)

    def average(self, x: Tensor) -> Tensor:
        means = functional.avg_pool3d(self._padded(x, 0), list(self.kernel), list(self.stride))
        return means * (math.prod(self.kernel) / self.divisors(x.device))


@register("NdPooling")
class NdPooling(PoolingBase):
    """MAX or AVE pooling of (N, C, depth, height, width), by Pooling's rules."""

    fields = ("pooling_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.pooling_param
        self.method, self.is_global = settings.pool, settings.global_pooling
        require(self.method != settings.STOCHASTIC, "it pools by MAX or AVE")
        lists = _in_stock_fields(settings)
        require(not (self.is_global and lists.kernel_size), "global_pooling takes no kernel")
        self.kernel = per_axis(lists, "kernel_size", 3, 1 if self.is_global else None)
        self.stride, self.pad = per_axis(lists, "stride", 3, 1), per_axis(lists, "pad", 3, 0)

    def windows(self, size: Sequence[int]) -> Windows:
        round_up = self.param.pooling_param.round_mode == pb.PoolingParameter.CEIL
        kernel = tuple(size) if self.is_global else self.kernel
        return _Volumes(size, kernel, self.stride, self.pad, round_up)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) == 5, f"the bottom must have five axes, not {bottoms[0]}")
        return [self._pooled_shape(bottoms[0], self.windows(bottoms[0][2:]))]

    def forward(self, x: Tensor) -> Tensor:
        return self._pool(x, self.windows(x.shape[2:]))
