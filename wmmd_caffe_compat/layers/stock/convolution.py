"""Convolution and its relatives, over any number of spatial axes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.registry import register

from .geometry import per_axis

_NATIVE_AXES = (1, 2, 3)


class SlidingWindow(Layer):
    """Axes before `axis` are the batch, `axis` holds the channels, and the rest are spatial."""

    fields = ("convolution_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.convolution_param
        self.axis = canonical_axis(settings.axis, bottoms[0])
        self.channels = bottoms[0][self.axis]
        self.axes = len(bottoms[0]) - self.axis - 1
        self.kernel = per_axis(settings, "kernel_size", self.axes, None)
        self.stride = per_axis(settings, "stride", self.axes, 1)
        self.pad = per_axis(settings, "pad", self.axes, 0)
        self.dilation = per_axis(settings, "dilation", self.axes, 1)
        self.extent = [d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]
        self.outputs = self.channels * math.prod(self.kernel)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        shape, axis = bottoms[0], self.axis
        require(len(set(bottoms)) == 1, f"all bottoms must have one shape, not {bottoms}")
        require(
            len(shape) == axis + 1 + self.axes and shape[axis] == self.channels,
            f"it was built for {self.channels} channels, but the bottom is now {shape}",
        )
        size = self.output_size(shape[axis + 1 :])
        require(all(n > 0 for n in size), f"a bottom of {shape} is too small for its kernel")
        return [(*shape[:axis], self.outputs, *size)] * len(bottoms)

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.axis > 0

    def output_size(self, size: Sequence[int]) -> list[int]:
        # C++ division rounds towards zero, so a kernel may overhang by less than one stride.
        sides = zip(size, self.pad, self.extent, self.stride, strict=True)
        return [int((n + 2 * p - e) / s) + 1 for n, p, e, s in sides]

    def overhang(self, size: Sequence[int]) -> list[int]:
        sides = zip(size, self.pad, self.extent, strict=True)
        return [e - n - 2 * p if e > n + 2 * p else 0 for n, p, e in sides]

    def _taps(self, size: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        """For each kernel element, the positions it meets while sliding over `size` outputs."""
        for offsets in itertools.product(*map(range, self.kernel)):
            sides = zip(offsets, self.dilation, self.stride, size, strict=True)
            yield (..., *(slice(o * d, o * d + (n - 1) * s + 1, s) for o, d, s, n in sides))

    def _columns(self, x: Tensor) -> Tensor:
        """(batch, channels, ...) to (batch, channels * kernel elements, ...)."""
        size = x.shape[2:]
        after = [p + extra for p, extra in zip(self.pad, self.overhang(size), strict=True)]
        x = _padded(x, self.pad, after)
        return torch.stack([x[tap] for tap in self._taps(self.output_size(size))], 2).flatten(1, 2)

    def forward(self, *bottoms: Tensor) -> Tensor | tuple[Tensor, ...]:
        if len(bottoms) > 1:
            return tuple(map(self._slide_batches, bottoms))
        return self._slide_batches(bottoms[0])

    def _slide_batches(self, x: Tensor) -> Tensor:
        if self.axis == 1:
            return self._slide(x)
        top = self._slide(x.reshape(-1, *x.shape[self.axis :]))
        return top.reshape(*x.shape[: self.axis], *top.shape[1:])

    def _slide(self, x: Tensor) -> Tensor:
        raise NotImplementedError


def _padded(x: Tensor, before: Sequence[int], after: Sequence[int]) -> Tensor:
    sides = reversed(list(zip(before, after, strict=True)))
    return functional.pad(x, [amount for side in sides for amount in side])


@register("Im2col")
class Im2col(SlidingWindow):
    """Lays the values under the kernel along the channel axis."""

    def _slide(self, x: Tensor) -> Tensor:
        return self._columns(x)


@register("Convolution")
class Convolution(SlidingWindow):
    """Cross-correlation with (outputs, channels / group, ...) weights, shared by all bottoms."""

    bottoms = tops = Count(1, None)

    def setup(self, *bottoms: Shape) -> None:
        super().setup(*bottoms)
        settings = self.param.convolution_param
        self.outputs, self.groups = settings.num_output, settings.group
        require(self.outputs, "convolution_param needs a positive num_output")
        require(
            self.groups and self.channels % self.groups == self.outputs % self.groups == 0,
            f"group {self.groups} must divide {self.channels} channels and {self.outputs} outputs",
        )
        self.add_blob((*self._weight_axes(), *self.kernel), settings.weight_filler)
        if settings.bias_term:
            self.add_blob((self.outputs,), settings.bias_filler)

    def _weight_axes(self) -> Shape:
        return self.outputs, self.channels // self.groups

    def _slide(self, x: Tensor) -> Tensor:
        return self.convolve(x, *self.blobs)

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.axes not in _NATIVE_AXES:
            columns = self._columns(x).unflatten(1, (self.groups, -1))
            grouped = weight.reshape(self.groups, self.outputs // self.groups, -1)
            return self._biased(torch.einsum("gok,ngk...->ngo...", grouped, columns).flatten(1, 2))
        if any(overhang := self.overhang(x.shape[2:])):
            x = _padded(x, [0] * self.axes, overhang)
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[self.axes - 1]
        return convolve(x, weight, bias, self.stride, self.pad, self.dilation, self.groups)

    def _biased(self, y: Tensor) -> Tensor:
        return y + self.blobs[1].view(-1, *[1] * self.axes) if len(self.blobs) > 1 else y


@register("Deconvolution")
class Deconvolution(Convolution):
    """The transpose of Convolution, with (channels, outputs / group, ...) weights."""

    def _weight_axes(self) -> Shape:
        return self.channels, self.outputs // self.groups

    def output_size(self, size: Sequence[int]) -> list[int]:
        sides = zip(size, self.pad, self.extent, self.stride, strict=True)
        return [s * (n - 1) + e - 2 * p for n, p, e, s in sides]

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.axes in _NATIVE_AXES:
            convolve = getattr(functional, f"conv_transpose{self.axes}d")
            return convolve(x, weight, bias, self.stride, self.pad, 0, self.groups, self.dilation)
        grouped = weight.reshape(
            self.groups, self.channels // self.groups, -1, math.prod(self.kernel)
        )
        parts = torch.einsum("gcok,ngc...->kngo...", grouped, x.unflatten(1, (self.groups, -1)))
        size = [n + 2 * p for n, p in zip(self.output_size(x.shape[2:]), self.pad, strict=True)]
        y = x.new_zeros(x.shape[0], self.outputs, *size)
        for tap, part in zip(self._taps(x.shape[2:]), parts, strict=True):
            y[tap] += part.flatten(1, 2)
        crop = [-p for p in self.pad]
        return self._biased(_padded(y, crop, crop))
