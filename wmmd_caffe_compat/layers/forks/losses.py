"""The losses of Fast R-CNN and of the centre-loss face nets."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Shape, canonical_axis
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import Loss


@register("SmoothL1Loss")
class SmoothL1Loss(Loss):
    """Σ outside * f(inside * (prediction - target)) / rows, where both weights are optional.

    f(d) is (sigma d)² / 2 where abs(d) < 1 / sigma², and else abs(d) - 1 / (2 sigma²).
    """

    bottoms = Count(2, 4)
    fields = ("smooth_l1_loss_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(self.param.smooth_l1_loss_param.sigma > 0, "sigma must be positive")
        require(
            len({(shape[:1], math.prod(shape)) for shape in bottoms}) == 1,
            f"all bottoms must have one shape, not {bottoms}",
        )
        return super().reshape(*bottoms)

    def forward(self, prediction: Tensor, target: Tensor, *weights: Tensor) -> Tensor:
        one = prediction.new_ones(())
        inside, outside = [*(x.detach().flatten() for x in weights), one, one][:2]
        errors = inside * (prediction.flatten() - target.flatten())
        beta = self.param.smooth_l1_loss_param.sigma**-2
        terms = functional.smooth_l1_loss(
            errors, torch.zeros_like(errors), reduction="none", beta=beta
        )
        return (outside * terms).sum() / max(len(prediction), 1)


class _CentreLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
        distances = rows - centres[labels]
        ctx.save_for_backward(distances, labels)
        ctx.classes = len(centres)
        return distances.square().sum() / (2 * len(rows))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        distances, labels = ctx.saved_tensors
        sums = distances.new_zeros(ctx.classes, distances.shape[1]).index_add_(0, labels, distances)
        counts = distances.new_ones(ctx.classes).index_add_(
            0, labels, distances.new_ones(len(labels))
        )
        return distances * (gradients[0] / len(labels)), -sums / counts[:, None], None


@register("CenterLoss")
class CenterLoss(Loss):
    """Half the mean squared distance from each row to the learned centre of its label.

    As in the fork, a centre's gradient is Σ(centre - x) / (its rows + 1), without the loss weight.
    """

    fields = ("center_loss_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.center_loss_param
        require(settings.num_output, "center_loss_param needs a positive num_output")
        self.width = math.prod(bottoms[0][canonical_axis(settings.axis, bottoms[0]) :])
        self.add_blob((settings.num_output, self.width), settings.center_filler)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(
            math.prod(bottoms[0]) == self.width * math.prod(bottoms[1]),
            f"it takes one label for each row of {self.width} values, not {bottoms}",
        )
        return [()]

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(2)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        indices = as_indices(labels, len(self.blobs[0])).flatten()
        return _CentreLoss.apply(x.reshape(-1, self.width), self.blobs[0], indices)
