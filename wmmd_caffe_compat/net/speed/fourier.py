"""Choosing the convolutions that take the CPU less time as products of spectra."""

import math
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.net.plan import Setting, Step

from .spectra import LineSpectra, PlaneSpectra

ROWS = 64  # enough to repay transforming the weights
MAX_WEIGHT_VALUES = 48 << 20  # in one layer's spectrum
MAX_COST = 0.9  # as a share of the direct convolution's

# Costs are fitted on AVX2, in multiplications of the direct convolution. With wider vectors,
# convolutions gain about twice as much as the transforms and other matrix products do.
HANDICAP = 1 if torch.backends.cpu.get_cpu_capability() == "AVX2" else 2
TRANSFORM_COST, WEIGHT_COST, CALL_COST = 2.7, 50, 15e6
LINE_PRODUCT_COST, PLANE_PRODUCT_COST = 1.1, 1.6
# With both gradients, as a share of the forward pass's. On a plane they share their transforms.
PLANE_TRAINING_SHARE = 0.6

Spectra = LineSpectra | PlaneSpectra


def _line_cost(form: LineSpectra, rows: int) -> tuple[float, int]:
    """And the size of the weights' spectrum."""
    weights = form.products * form.kernel[0] * form.pairs
    values = form.channels * math.prod(form.size) + form.outputs * math.prod(form.output_size)
    rest = TRANSFORM_COST * rows * form.products * values + WEIGHT_COST * weights + CALL_COST
    return LINE_PRODUCT_COST * rows * form.output_size[0] * weights + HANDICAP * rest, weights


def _plane_cost(form: PlaneSpectra, rows: int, differentiated: bool) -> tuple[float, int]:
    height, products = form.frequencies
    weights = height * products * form.pairs
    transforms = sum(
        channels * 2 * height * size[1] * (size[0] + products)
        for channels, size in ((form.channels, form.size), (form.outputs, form.output_size))
    )
    rest = TRANSFORM_COST * rows * transforms + WEIGHT_COST * weights + CALL_COST
    rest *= PLANE_TRAINING_SHARE if differentiated else 1
    return HANDICAP * (PLANE_PRODUCT_COST * rows * weights + rest), weights


@cache
def cheapest(geometry: tuple, rows: int, differentiated: bool) -> Spectra | None:
    """By an estimate and never by timing, so that a run always rounds the same way."""
    line, plane = LineSpectra(*geometry), PlaneSpectra(*geometry)
    direct = rows * line.pairs * math.prod(line.kernel + line.output_size)
    estimates: dict[Spectra, tuple[float, int]] = {
        line: _line_cost(line, rows),
        plane: _plane_cost(plane, rows, differentiated),
    }
    paying = [
        form
        for form, (cost, weights) in estimates.items()
        if cost < MAX_COST * direct and weights <= MAX_WEIGHT_VALUES
    ]
    return min(paying, key=estimates.__getitem__, default=None)


def _geometry(layer: Convolution, shape: Shape) -> tuple:
    sizes = tuple(shape[2:]), tuple(layer.kernel), tuple(layer.pad)
    return layer.channels, layer.outputs, layer.groups, *sizes


def _needs_exact_zeros(x: Tensor, groups: int, bias: Tensor | None = None) -> bool:
    """Blank areas without a bias give exactly 0, where rounding would let ReLU pass a gradient."""
    if bias is not None and bias.all():
        return False
    return not x.detach().permute(0, 2, 3, 1).unflatten(3, (groups, -1)).sum(4).all()


def _convolve(layer: Convolution, differentiated: bool, x: Tensor) -> Tensor:
    weight, *bias = layer.blobs
    form = cheapest(_geometry(layer, x.shape), len(x), differentiated)
    if form is None or weight.dtype != torch.float32 or _needs_exact_zeros(x, layer.groups, *bias):
        return layer.convolve(x, weight, *bias)
    return form(x, weight, *bias)


def convolve_spectra(steps: list[Step], setting: Setting) -> list[Step]:
    def rewritten(step: Step) -> Step:
        layer = step.layer
        if not (step.plain and type(layer) is Convolution and len(step.bottoms) == 1):
            return step
        if (layer.axis, *layer.stride, *layer.dilation) != (1, 1, 1, 1, 1):
            return step
        shape = setting.shapes[step.bottoms[0]]
        rows = shape[0] if step.differentiated else min(shape[0], ROWS)
        if not cheapest(_geometry(layer, shape), rows, step.differentiated):
            return step
        call = partial(_convolve, layer, step.differentiated)
        return replace(step, call=call, plain=False, least_rows=ROWS, beats_compiler=True)

    # AMX multiplies bfloat16 so fast that the transforms would cost more than they save.
    has_amx = setting.precision == "bfloat16" and torch.cpu.get_capabilities().get("amx_bf16")
    return list(map(rewritten, steps)) if setting.device.type == "cpu" and not has_amx else steps
