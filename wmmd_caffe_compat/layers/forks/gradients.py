"""The forks' entropy, gradient-reversal and outer-product layers."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, with_gradient_of
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import Loss

from .mixed import check_label_pairs, source_rows

SMALLEST_REPORTED = 1e-5  # Xlearn leaves smaller probabilities out of its entropy


class _ScaleGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, factor: Tensor | float) -> Tensor:
        ctx.factor = factor
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0] * ctx.factor, None


def scale_gradient(x: Tensor, factor: Tensor | float) -> Tensor:
    return _ScaleGradient.apply(x, factor) if x.requires_grad else x


class CountingPasses(Layer):
    stateful = ("passes",)
    passes = 0

    def is_past(self, delay: int) -> bool:
        """Count a training pass, and say whether `delay` of them came before it."""
        earlier = self.passes
        self.passes += torch.is_grad_enabled()
        return earlier >= delay


@register("GradientScaler")
class GradientScaler(CountingPasses):
    """The identity, with gradients multiplied by -(lower + (upper - lower) tanh(alpha p / 2))."""

    bottoms = tops = Count(1, None)
    fields = ("gradient_scaler_param",)
    only_trains = True

    def setup(self, *bottoms: Shape) -> None:
        require(self.param.gradient_scaler_param.max_iter > 0, "max_iter must be positive")

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        return list(bottoms)

    def forward(self, *bottoms: Tensor) -> tuple[Tensor, ...]:
        settings = self.param.gradient_scaler_param
        ramp = math.tanh(
            settings.alpha * min(1, self.context.state.iteration / settings.max_iter) / 2
        )
        factor = settings.lower_bound + (settings.upper_bound - settings.lower_bound) * ramp
        factor *= self.is_past(settings.threshold_iter)
        return tuple(scale_gradient(x, -factor) for x in bottoms)


def _entropy(probabilities: Tensor, included: Tensor) -> Tensor:
    """-Σ p log p over the included entries."""
    return torch.special.entr(torch.where(included & (probabilities > 0), probabilities, 1)).sum()


@register("EntropyLoss")
class EntropyLoss(Loss, CountingPasses):
    """Xlearn's entropy of probabilities, active after `iterations_num` passes.

    As in the fork, the top is minus the summed entropy, and the gradient that of the mean entropy.
    """

    bottoms = Count(1, 1)
    fields = ("entropy_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) >= 2, f"it takes rows of probabilities, not {bottoms[0]}")
        return [()]

    def forward(self, probabilities: Tensor, *labels: Tensor) -> Tensor:
        if not self.is_past(self.param.entropy_param.iterations_num):
            return probabilities.new_zeros(())
        rows = probabilities.flatten(1)
        return with_gradient_of(
            *self.measure(rows, rows >= self.param.entropy_param.threshold, *labels)
        )

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(len(self.param.bottom))

    def measure(self, rows: Tensor, large: Tensor, *labels: Tensor) -> tuple[Tensor, Tensor]:
        """What is reported, and what is differentiated."""
        return -_entropy(rows, rows >= SMALLEST_REPORTED), _entropy(rows, large) / len(rows)


@register("MixedEntropyLoss")
class MixedEntropyLoss(EntropyLoss):
    """The EntropyLoss of WMMD-Caffe and mmd-caffe, which trains a mixed batch's target rows.

    As in the forks, the top is the entropy summed over all rows, times the loss weight.
    """

    bottoms = Count(2, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        check_label_pairs(*bottoms)
        return super().reshape(*bottoms)

    def measure(self, rows: Tensor, large: Tensor, *labels: Tensor) -> tuple[Tensor, Tensor]:
        is_labelled = labels[0].reshape(-1, 2)[:, 0] == self.param.entropy_param.ignore_label
        is_target = ~(source_rows(labels[0]) | is_labelled)[:, None]
        divisor = (is_target | ~large).sum().clamp_min(1) / rows.shape[1]
        weight = (*self.param.loss_weight, 1)[0]
        return weight * _entropy(rows, rows > 0), _entropy(rows, is_target & large) / divisor


@register("OuterProduct")
class OuterProduct(Layer):
    """Xlearn's outer product of each pair of rows: (N, A) and (N, B) give (N, 1, A, B)."""

    bottoms = Count(2, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        first, second = bottoms
        require(first and first[:1] == second[:1], f"{first} and {second} need as many rows")
        return [(first[0], 1, math.prod(first[1:]), math.prod(second[1:]))]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        rows = first.shape[0]
        return first.reshape(rows, 1, -1, 1) * second.reshape(rows, 1, 1, -1)
