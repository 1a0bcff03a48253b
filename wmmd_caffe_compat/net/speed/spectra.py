"""Convolution at stride 1 as a product of spectra, which takes fewer multiplications.

The transforms are small matrix products, so autograd gives the gradients at the same saving.
Results differ from the direct sum by about 2e-6 of the largest value.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.layers import Shape

BLOCK_VALUES = 2 << 20  # frequencies are taken in blocks that stay in the cache

# Gauss's complex product takes three real ones. Each row mixes a real and an imaginary part.
_MIXES = torch.tensor(
    [[[1, 1], [1, 0], [0, 1]], [[1, 0], [-1, 1], [1, 1]], [[1, 1], [0, 1], [-1, 0]]],
    dtype=torch.float64,
)  # for the data, for the weights, and back


@dataclass(frozen=True)
class Geometry:
    """One convolution's. The padding of opposite edges overlaps, as images repeat."""

    channels: int
    outputs: int
    groups: int
    size: Shape
    kernel: Shape
    pad: Shape

    @property
    def pairs(self) -> int:
        """Of an input channel and an output that reads it."""
        return self.channels * self.outputs // self.groups

    @property
    def periods(self) -> Shape:
        return tuple(n + p for n, p in zip(self.size, self.pad, strict=True))

    @property
    def output_size(self) -> Shape:
        sides = zip(self.size, self.pad, self.kernel, strict=True)
        return tuple(n + 2 * p - k + 1 for n, p, k in sides)

    def waves(self, axis: int) -> list[Tensor]:
        """Complex (frequencies, positions) matrices: for the data, for the weights, and back."""
        period = self.periods[axis]
        positions = (
            torch.arange(self.size[axis]) + self.pad[axis],
            -torch.arange(self.kernel[axis]),
            torch.arange(self.output_size[axis]),
        )
        frequencies = torch.arange(period).double()
        data, weights, back = (
            torch.exp(-2j * math.pi / period * torch.outer(frequencies, at.double()))
            for at in positions
        )
        return [data, weights, back / period]

    def real_waves(self, axis: int) -> list[Tensor]:
        """(frequencies, real and imaginary parts, positions). The others mirror these."""
        period = self.periods[axis]
        data, weights, back = (
            torch.view_as_real(x[: period // 2 + 1]).mT for x in self.waves(axis)
        )
        back[1 : (period + 1) // 2] *= 2
        return [data, weights, back]


def _rounded(matrix: Tensor) -> Tensor:
    """A sine that should be 0 would lead to subnormal products, which are slow."""
    return matrix.round(decimals=13).float().contiguous()


def _across(x: Tensor, matrix: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(x), -1, -1), x)


class LineSpectra(Geometry):
    """Transforms each line of the image. Down the image, each frequency is a group to convolve.

    A 3x3 kernel on 13x13 needs half the multiplications, and a 5x5 kernel on 27x27 a third.
    """

    @property
    def products(self) -> int:
        """Three for each complex frequency, and one for each real one."""
        return 3 * ((self.periods[1] - 1) // 2) + 2 - self.periods[1] % 2

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        for_data, for_weights, back = _line_transforms(self)
        (rows, _, height, _), products = x.shape, self.products
        data = _across(x.permute(0, 2, 3, 1).flatten(0, 1), for_data)
        taps = for_weights @ weight.permute(3, 0, 2, 1).flatten(1)
        # As one wide image, oneDNN finishes a group before it reads the next one's weights.
        product = functional.conv2d(
            data.view(1, rows, height, -1).permute(0, 3, 1, 2),
            taps.view(products * self.outputs, 1, self.kernel[0], -1).permute(0, 3, 1, 2),
            # The first frequency is each line's sum, so the bias needs no pass of its own.
            None
            if bias is None
            else functional.pad(self.periods[1] * bias, (0, (products - 1) * self.outputs)),
            padding=(0, self.pad[0]),
            groups=products * self.groups,
        )
        y = _across(product.permute(0, 2, 3, 1).reshape(-1, products, self.outputs), back)
        return y.view(rows, *self.output_size, self.outputs).permute(0, 3, 1, 2)


@cache
@torch.inference_mode(False)
def _line_transforms(form: LineSpectra) -> tuple[Tensor, Tensor, Tensor]:
    is_real = 2 * torch.arange(form.periods[1] // 2 + 1) % form.periods[1] == 0
    needed = ~is_real[:, None] | (torch.arange(3) == 0)
    data, weights, back = (
        (mix @ waves)[needed] for mix, waves in zip(_MIXES, form.real_waves(1), strict=True)
    )
    return _rounded(data), _rounded(weights), _rounded(back.T)


class PlaneSpectra(Geometry):
    """Transforms both axes, which leaves one matrix product for each frequency.

    That needs a quarter and a fourteenth of the multiplications, but larger transforms.
    """

    @property
    def frequencies(self) -> Shape:
        """Down, and the real products across."""
        return self.periods[0] // 2 + 1, 3 * self.periods[1]

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        for_data, for_weights, (down, across) = _plane_transforms(self)
        rows, groups, (height, products) = len(x), self.groups, self.frequencies
        ins, outs = self.channels // groups, self.outputs // groups
        data = _down(_PositionsFirst.apply(x, groups), for_data[0])
        taps = _down(weight.unflatten(0, (groups, outs)).permute(3, 4, 0, 2, 1), for_weights[0])
        widest = products * groups * max(ins * outs, rows * ins, rows * outs)
        step, blocks = max(BLOCK_VALUES // widest, 1), []
        parts = (x.split(step) if step < height else [x] for x in (data, taps))
        for some_data, some_taps in zip(*parts, strict=True):
            product = torch.bmm(
                _across(some_data, for_data[1]).view(-1, rows, ins),
                _across(some_taps, for_weights[1]).view(-1, ins, outs),
            )
            blocks.append(_across(product.view(len(some_data), products, -1), across))
        y = down @ (torch.cat(blocks) if step < height else blocks[0]).view(2 * height, -1)
        y = _ChannelsLast.apply(y.view(*self.output_size, groups, rows, outs))
        return y if bias is None else y.add_(bias.view(-1, 1, 1))


def _by_position(x: Tensor, groups: int) -> Tensor:
    """A view of images as (height, width, groups, rows, a group's channels)."""
    return x.unflatten(1, (groups, -1)).permute(3, 4, 1, 0, 2)


# These two are each other's gradients. Autograd's own would leave a layout that slows other layers.
class _PositionsFirst(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: int) -> Tensor:
        return _by_position(x, groups).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _ChannelsLast.apply(gradient), None


class _ChannelsLast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor) -> Tensor:
        height, width, ctx.groups, rows, channels = y.shape
        shape = rows, ctx.groups * channels, height, width
        x = torch.empty(shape, dtype=y.dtype, memory_format=torch.channels_last)
        _by_position(x, ctx.groups).copy_(y)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _PositionsFirst.apply(gradient, ctx.groups)


def _down(x: Tensor, matrix: Tensor) -> Tensor:
    """(height, width, ...) to (frequencies, real and imaginary parts by width, the rest)."""
    return (matrix @ x.reshape(len(x), -1)).view(len(matrix) // 2, 2 * x.shape[1], -1)


@cache
@torch.inference_mode(False)
def _plane_transforms(form: PlaneSpectra) -> list[tuple[Tensor, Tensor]]:
    """Each goes down the image, from real to complex, and then across it."""
    pairs = []
    for mix, down, across in zip(_MIXES, form.real_waves(0), form.waves(1), strict=True):
        real, imaginary = across.real, across.imag
        parts = torch.stack([torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)], 1)
        pairs.append((down.flatten(0, 1), (mix @ parts).flatten(0, 1)))
    pairs[-1] = pairs[-1][0].T, pairs[-1][1].T
    return [(_rounded(down), _rounded(across)) for down, across in pairs]
