"""Convolution as a product of spectra, where that takes the CPU less time.

A 3x3 kernel on a 13x13 image then needs a quarter of the multiplications, and a 5x5 kernel on
27x27 a fourteenth. The transforms are small matrix products, so autograd gives the gradients at
the same saving. Results differ from the direct sum by about 2e-6 of the largest value.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.layers.convolution import Convolution

from .plan import Setting, Step

ROWS = 64  # enough to repay transforming the weights
MAX_WEIGHT_VALUES = 48 << 20  # in one layer's spectrum
BLOCK_VALUES = 2 << 20  # frequencies are taken in blocks that stay in the cache

# Costs, fitted on an AVX2 processor, in multiplications of the direct convolution.
PRODUCT_COST, TRANSFORM_COST, WEIGHT_COST, CALL_COST = 1.6, 3, 50, 15e6
# With wider vectors the direct convolution gains about twice as much as matrix products do.
HANDICAP = 1 if torch.backends.cpu.get_cpu_capability() == "AVX2" else 2

# Gauss's complex product takes three real ones. Each row mixes a real and an imaginary part.
_DATA_MIX = ((1, 1), (1, 0), (0, 1))
_WEIGHT_MIX = ((1, 0), (-1, 1), (1, 1))
_RESULT_MIX = ((1, 1), (0, 1), (-1, 0))

Transform = tuple[Tensor, Tensor]  # down the image, from real to complex; then across it


def _transform(
    periods: Shape, positions: list[Tensor], mix: tuple[tuple[int, int], ...]
) -> Transform:
    down, across = (
        torch.exp(-2j * math.pi / period * torch.outer(torch.arange(period).double(), at.double()))
        for period, at in zip(periods, positions, strict=True)
    )
    half = down[: periods[0] // 2 + 1]  # a real image's other frequencies mirror these
    real, imaginary = across.real, across.imag
    parts = torch.stack([torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)], 1)
    return torch.stack([half.real, half.imag], 1), (torch.tensor(mix).double() @ parts)


@dataclass(frozen=True)
class Spectral:
    """One convolution's geometry. The padding of opposite edges overlaps, as images repeat."""

    channels: int
    outputs: int
    groups: int
    size: Shape
    kernel: Shape
    pad: Shape

    @property
    def periods(self) -> Shape:
        return tuple(n + p for n, p in zip(self.size, self.pad, strict=True))

    @property
    def output_size(self) -> Shape:
        sides = zip(self.size, self.pad, self.kernel, strict=True)
        return tuple(n + 2 * p - k + 1 for n, p, k in sides)

    @property
    def frequencies(self) -> Shape:
        """Down, and the real products across."""
        return self.periods[0] // 2 + 1, 3 * self.periods[1]

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        for_data, for_weights, (down, across) = _transforms(self)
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


def _across(x: Tensor, matrix: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(x), -1, -1), x)


@cache
@torch.inference_mode(False)
def _transforms(form: Spectral) -> list[Transform]:
    """For the data, for the weights, and back."""
    periods = form.periods
    image = [torch.arange(n) + p for n, p in zip(form.size, form.pad, strict=True)]
    data = _transform(periods, image, _DATA_MIX)
    weights = _transform(periods, [-torch.arange(k) for k in form.kernel], _WEIGHT_MIX)
    down, across = _transform(periods, [torch.arange(n) for n in form.output_size], _RESULT_MIX)
    down[1 : (periods[0] + 1) // 2] *= 2  # these stand for their mirror images too
    back = (down / math.prod(periods)).flatten(0, 1).T, across.flatten(0, 1).T
    forth = [(down.flatten(0, 1), across.flatten(0, 1)) for down, across in (data, weights)]
    return [(_rounded(down), _rounded(across)) for down, across in (*forth, back)]


def _rounded(matrix: Tensor) -> Tensor:
    """A sine that should be 0 would lead to subnormal products, which are slow."""
    return matrix.round(decimals=13).float().contiguous()


@cache
def pays(form: Spectral, rows: int, differentiated: bool) -> bool:
    """By an estimate and never by timing, so that a run always rounds the same way."""
    height, products = form.frequencies
    pairs = form.channels * form.outputs // form.groups
    if height * products * pairs > MAX_WEIGHT_VALUES:
        return False
    transforms = sum(
        channels * 2 * height * size[1] * (size[0] + products)
        for channels, size in ((form.channels, form.size), (form.outputs, form.output_size))
    )
    direct: float = rows * pairs * math.prod(form.kernel + form.output_size)
    product = PRODUCT_COST * rows * pairs * height * products
    rest = TRANSFORM_COST * rows * transforms + WEIGHT_COST * pairs * height * products + CALL_COST
    if differentiated:  # the two gradients share one transform
        direct, product, rest = 3.4 * direct, 3 * product, 2 * rest
    return HANDICAP * (product + rest) < 0.9 * direct


def _form(layer: Convolution, shape: Shape) -> Spectral:
    geometry = tuple(shape[2:]), tuple(layer.kernel), tuple(layer.pad)
    return Spectral(layer.channels, layer.outputs, layer.groups, *geometry)


def _needs_exact_zeros(x: Tensor, groups: int, bias: Tensor | None = None) -> bool:
    """Blank areas without a bias give exactly 0, where rounding would let ReLU pass a gradient."""
    if bias is not None and bias.all():
        return False
    return not x.detach().permute(0, 2, 3, 1).unflatten(3, (groups, -1)).sum(4).all()


def _convolve(layer: Convolution, differentiated: bool, x: Tensor) -> Tensor:
    form, (weight, *bias) = _form(layer, x.shape), layer.blobs
    if (
        x.dtype == torch.float32
        and pays(form, len(x), differentiated)
        and not _needs_exact_zeros(x, layer.groups, *bias)
    ):
        return form(x, weight, *bias)
    return layer.convolve(x, weight, *bias)


def convolve_spectra(steps: list[Step], setting: Setting) -> list[Step]:
    def rewritten(step: Step) -> Step:
        layer = step.layer
        if not (step.plain and type(layer) is Convolution and len(step.bottoms) == 1):
            return step
        if (layer.axis, *layer.stride, *layer.dilation) != (1, 1, 1, 1, 1):
            return step
        shape = setting.shapes[step.bottoms[0]]
        rows = shape[0] if step.differentiated else min(shape[0], ROWS)
        if not pays(_form(layer, shape), rows, step.differentiated):
            return step
        call = partial(_convolve, layer, step.differentiated)
        return replace(step, call=call, plain=False, least_rows=ROWS)

    return list(map(rewritten, steps)) if setting.is_plain_cpu else steps
