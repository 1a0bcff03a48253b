"""Faster routes for the matrix products of fully connected layers on the CPU."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wmmd_caffe_compat.layers.stock.linear import InnerProduct
from wmmd_caffe_compat.net.plan import Setting, Step

from . import operators

# torch multiplies with MKL, which uses AVX-512 only on Intel's processors. oneDNN uses it on all.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"
MIN_ONEDNN_MULTIPLICATIONS = 4 << 20  # fewer do not repay its slower call


class ByTranspose(torch.autograd.Function):
    """a bᵀ through oneDNN."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        dense = b if b.T.is_contiguous() else b.contiguous()
        return operators.linear(a, dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (for_a, for_b) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            ByTranspose.apply(gradient, b.T) if for_a else None,
            ByTranspose.apply(gradient.T, a.T) if for_b else None,
        )


def _through_onednn(x: Tensor, weight: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # the compiler takes the operator only with constant weights
        return x @ weight.T
    if torch.is_autocast_enabled("cpu"):  # which does not know this operator
        x, weight = (each.to(torch.get_autocast_dtype("cpu")) for each in (x, weight))
    return ByTranspose.apply(x, weight) if operators.has_linear(x.dtype) else x @ weight.T


def _weights_first(x: Tensor, weight: Tensor) -> Tensor:
    """For a few rows, W xᵀ is faster than x Wᵀ."""
    return (weight @ x.T).T.contiguous()


def _outputs_in_parts(x: Tensor, weight: Tensor) -> Tensor:
    """One row alone would get only one thread."""
    parts = weight.unflatten(0, (math.gcd(len(weight), 8), -1))
    return torch.bmm(x.expand(len(parts), -1, -1), parts.mT).transpose(0, 1).flatten(1)


Product = Callable[[Tensor, Tensor], Tensor]


def suits_onednn(layer: InnerProduct, rows: int) -> bool:
    is_large = rows * layer.inputs * layer.outputs >= MIN_ONEDNN_MULTIPLICATIONS
    return PREFERS_ONEDNN and is_large and operators.has_linear()


def _route(layer: InnerProduct, rows: int) -> Product | None:
    if suits_onednn(layer, rows):
        return _through_onednn
    if layer.outputs <= max(4 * rows, 64):
        return None
    return _outputs_in_parts if rows == 1 else _weights_first


def _multiply(product: Product, layer: InnerProduct, x: Tensor) -> Tensor:
    weight, *bias = layer.blobs
    y = product(x.flatten(1), weight)
    return y + bias[0].to(y.dtype) if bias else y


def route_products(steps: list[Step], setting: Setting) -> list[Step]:
    def rewritten(step: Step) -> Step:
        layer = step.layer
        if not (step.plain and type(layer) is InnerProduct and layer.axis == 1):
            return step
        if layer.param.inner_product_param.transpose or step.sizes_vary:
            return step
        product = _route(layer, setting.shapes[step.tops[0]][0])
        if product is None:
            return step
        call = partial(_multiply, product, layer)
        return replace(step, call=call, plain=False, beats_compiler=product is _through_onednn)

    return list(map(rewritten, steps)) if setting.device.type == "cpu" else steps
