"""Layers that combine blobs value by value."""

import logging
import math

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import (
    BiasParameter,
    EltwiseParameter,
    ReductionParameter,
    ScaleParameter,
)
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.registry import register

log = logging.getLogger(__name__)


@register("Eltwise")
class Eltwise(Layer):
    """The weighted sum, product or maximum of bottoms of one shape."""

    bottoms = Count(2, None)
    fields = ("eltwise_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.eltwise_param
        require(len(settings.coeff) in (0, len(bottoms)), "give one coeff for each bottom")
        if settings.coeff and settings.operation != EltwiseParameter.SUM:
            require(settings.operation == EltwiseParameter.MAX, "only SUM takes coeff")
            log.warning("Layer %s: coeff has no effect on MAX", self.param.name)
        self.coefficients = list(settings.coeff) or [1.0] * len(bottoms)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(set(bottoms)) == 1, f"all bottoms must have one shape, not {bottoms}")
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        operation = self.param.eltwise_param.operation
        if operation == EltwiseParameter.PROD:
            for other in others:
                first = first * other
        elif operation == EltwiseParameter.MAX:
            # The second bottom wins a tie with the first; later ones must be larger to win.
            first = torch.where(first > others[0], first, others[0])
            for other in others[1:]:
                first = torch.where(other > first, other, first)
        else:
            first = first if self.coefficients[0] == 1 else first * self.coefficients[0]
            for other, coefficient in zip(others, self.coefficients[1:], strict=True):
                first = first.add(other, alpha=coefficient)
        return first


class Broadcasting(Layer):
    """Applies an operand, learned or a second bottom, that is aligned with the bottom at `axis`."""

    bottoms = Count(1, 2)

    def _setup_operand(
        self, settings: ScaleParameter | BiasParameter, bottoms: tuple[Shape, ...], start: float
    ) -> Shape:
        if len(bottoms) == 2:
            operand = bottoms[1]
        elif settings.num_axes == 0:
            operand = ()
        else:
            require(settings.num_axes >= -1, "num_axes must be -1 or more")
            rest = bottoms[0][canonical_axis(settings.axis, bottoms[0]) :]
            require(settings.num_axes <= len(rest), f"num_axes reaches past {bottoms[0]}")
            operand = rest if settings.num_axes == -1 else rest[: settings.num_axes]
        self.axis = canonical_axis(settings.axis, bottoms[0]) if operand else 0
        if len(bottoms) == 1:
            self.add_blob(operand, settings.filler if settings.HasField("filler") else start)
        return operand

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        for operand in (*bottoms[1:], *(spec.shape for spec in self.blob_specs)):
            require(
                bottoms[0][self.axis : self.axis + len(operand)] == operand,
                f"an operand of shape {operand} does not match {bottoms[0]} at axis {self.axis}",
            )
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        if len(bottoms) == 2:
            return self.axis == 0 and bool(bottoms[1]) and not self.blob_specs
        return self.axis > 0 or not self.blob_specs[0].shape

    def _operands(self, x: Tensor, given: tuple[Tensor, ...]) -> list[Tensor]:
        return [
            operand.reshape((*operand.shape, *[1] * (x.dim() - self.axis - operand.dim())))
            for operand in (*given, *self.blobs)
        ]


@register("Scale")
class Scale(Broadcasting):
    """Multiplies by an operand aligned at `axis`, which starts at 1, and may add a learned bias."""

    fields = ("scale_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.scale_param
        operand = self._setup_operand(settings, bottoms, 1.0)
        if settings.bias_term:
            self.add_blob(operand, settings.bias_filler)

    def forward(self, x: Tensor, *given: Tensor) -> Tensor:
        scale, *bias = self._operands(x, given)
        return torch.addcmul(bias[0], x, scale) if bias else x * scale


@register("Bias")
class Bias(Broadcasting):
    """Adds an operand aligned at `axis`."""

    fields = ("bias_param",)

    def setup(self, *bottoms: Shape) -> None:
        self._setup_operand(self.param.bias_param, bottoms, 0.0)

    def forward(self, x: Tensor, *given: Tensor) -> Tensor:
        return x + self._operands(x, given)[0]


@register("Reduction")
class Reduction(Layer):
    """The sum, absolute sum, sum of squares or mean over all axes from `axis`, times `coeff`."""

    fields = ("reduction_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.axis = canonical_axis(self.param.reduction_param.axis, bottoms[0])
        return [bottoms[0][: self.axis]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.axis > 0

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.reduction_param
        factor = settings.coeff
        if settings.operation == ReductionParameter.ASUM:
            x = x.abs()
        elif settings.operation == ReductionParameter.SUMSQ:
            x = x * x
        elif settings.operation == ReductionParameter.MEAN:
            factor /= math.prod(x.shape[self.axis :])
        return x.flatten(self.axis).sum(-1) * factor


def is_per_channel_scale(layer: Layer) -> bool:
    """Whether it is the affine half that Caffe's BatchNorm leaves to the next layer."""
    if not isinstance(layer, Scale) or len(layer.param.bottom) > 1:
        return False
    return layer.axis == 1 and len(layer.blob_specs[0].shape) == 1
