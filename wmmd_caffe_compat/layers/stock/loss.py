"""Caffe's loss layers."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.blobs import read_blob
from wmmd_caffe_compat.formats.caffe_pb2 import HingeLossParameter, LossParameter
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, canonical_axis, with_gradient_of
from wmmd_caffe_compat.layers.labels import Classifying
from wmmd_caffe_compat.layers.registry import register

MAX_SOFTMAX_LOSS = -math.log(np.finfo(np.float32).tiny)  # Caffe floors probabilities at FLT_MIN
MIN_PROBABILITY = 1e-20  # its kLOG_THRESHOLD
CONTRASTIVE_EPSILON = 1e-4


class Loss(Layer):
    is_loss = True
    bottoms = Count(2, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(
            bottoms[0] and bottoms[0][:1] == bottoms[1][:1],
            f"the bottoms must have the same number of rows, but are {bottoms}",
        )
        return [()]


class Normalized(Loss):
    """Honours `loss_param`."""

    default_mode = LossParameter.VALID

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.loss_param
        self.ignored = settings.ignore_label if settings.HasField("ignore_label") else None
        self.mode = self.default_mode
        if settings.HasField("normalization"):
            self.mode = settings.normalization
        elif settings.HasField("normalize"):
            self.mode = LossParameter.VALID if settings.normalize else LossParameter.BATCH_SIZE

    def whole_batch_bottoms(self) -> Sequence[int]:
        if self.top_count > 1:  # the probabilities must stay one process's own
            return ()
        return () if self.ignored is None and self.mode != LossParameter.NONE else range(2)

    def normalized(self, terms: Tensor, counted: Tensor, batch: int) -> Tensor:
        if self.ignored is None:
            total = terms.sum()
        else:
            total = torch.where(counted, terms, 0).sum()
            if self.mode == LossParameter.VALID:
                return total / counted.sum().clamp_min(1)
        divisors = {LossParameter.BATCH_SIZE: batch, LossParameter.NONE: 1}
        return total / max(divisors.get(self.mode, terms.numel()), 1)


class SoftmaxBased(Normalized, Classifying):
    """An optional second top gives the probabilities, and passes no gradient."""

    tops = Count(1, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.check_labels(*bottoms[:2])
        shapes: list[Shape] = [(), bottoms[0]]
        return shapes[: max(self.top_count, 1)]

    def tops_with(self, loss: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
        return (loss, scores.detach().softmax(self.axis)) if self.top_count > 1 else (loss,)

    def tops_of(self, scores: Tensor, terms: Tensor, counted: Tensor) -> tuple[Tensor, ...]:
        batch = math.prod(scores.shape[: self.axis])
        return self.tops_with(self.normalized(terms, counted, batch), scores)


def softmax_terms(rows: Tensor, labels: Tensor) -> Tensor:
    """-log p(label) for each row. The value is capped, as in Caffe, and the gradient is not."""
    terms = functional.cross_entropy(rows, labels, reduction="none")
    return terms - (terms.detach() - MAX_SOFTMAX_LOSS).clamp_min(0)


@register("SoftmaxWithLoss")
class SoftmaxWithLoss(SoftmaxBased):
    """-log softmax(scores)[label], divided by the number of labels that are not ignored."""

    fields = ("loss_param", "softmax_param")

    def setup(self, *bottoms: Shape) -> None:
        super().setup(*bottoms)
        self.axis = canonical_axis(self.param.softmax_param.axis, bottoms[0])

    def forward(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        rows, indices, counted = self.by_position(scores, labels)
        return self.tops_of(scores, softmax_terms(rows, indices), counted)


@register("InfogainLoss")
class InfogainLoss(SoftmaxBased):
    """-Σ_c H[label, c] log softmax(scores)[c], with H from `source` or a third bottom."""

    bottoms = Count(2, 3)
    fields = ("loss_param", "infogain_loss_param")

    def setup(self, *bottoms: Shape) -> None:
        super().setup(*bottoms)
        settings = self.param.infogain_loss_param
        self.axis = canonical_axis(settings.axis, bottoms[0])
        if len(bottoms) == 2:
            require(settings.source, "give the matrix as infogain_loss_param.source or a bottom")
            matrix = torch.tensor(read_blob(find(settings.source, self.origin)))
            self.register_buffer("matrix", matrix, persistent=False)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        classes = self.class_count(bottoms[0])
        shape = bottoms[2] if len(bottoms) == 3 else self.get_buffer("matrix").shape
        require(math.prod(shape) == classes**2, f"the matrix must be {classes} by {classes}")
        return super().reshape(*bottoms)

    def forward(self, scores: Tensor, labels: Tensor, *given: Tensor) -> tuple[Tensor, ...]:
        rows, indices, counted = self.by_position(scores, labels)
        matrix = (given[0].detach() if given else self.get_buffer("matrix")).reshape(
            rows.shape[1], -1
        )
        logs = rows.log_softmax(1)
        logs = with_gradient_of(logs.clamp_min(math.log(MIN_PROBABILITY)), logs)
        return self.tops_of(scores, -(matrix[indices] * logs).sum(1), counted)


class OneLabelPerRow(Loss, Classifying):
    def class_count(self, scores: Shape) -> int:
        return math.prod(scores[1:])

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.check_labels(*bottoms)
        return super().reshape(*bottoms)


@register("MultinomialLogisticLoss")
class MultinomialLogisticLoss(OneLabelPerRow):
    """The mean of -log p[label], for a bottom that already holds probabilities."""

    def forward(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        rows, indices, _ = self.by_position(probabilities, labels)
        chosen = rows.gather(1, indices[:, None])
        return -with_gradient_of(chosen.clamp_min(MIN_PROBABILITY), chosen).log().mean()


@register("HingeLoss")
class HingeLoss(OneLabelPerRow):
    """The one-versus-all hinge loss or its square, summed over classes and averaged over rows."""

    fields = ("hinge_loss_param",)

    def forward(self, scores: Tensor, labels: Tensor) -> Tensor:
        rows, indices, _ = self.by_position(scores, labels)
        signs = torch.ones_like(rows).scatter_(1, indices[:, None], -1.0)
        margins = (1 + signs * rows).relu()
        squared = self.param.hinge_loss_param.norm == HingeLossParameter.L2
        return (margins.square() if squared else margins).sum() / rows.shape[0]


def _require_same_size(bottoms: tuple[Shape, ...]) -> None:
    first, second = bottoms[:2]
    require(math.prod(first) == math.prod(second), f"{first} and {second} must hold as many values")


@register("SigmoidCrossEntropyLoss")
class SigmoidCrossEntropyLoss(Normalized):
    """The binary cross-entropy of sigmoid(scores), summed and divided by the number of rows."""

    fields = ("loss_param",)
    default_mode = LossParameter.BATCH_SIZE

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        _require_same_size(bottoms)
        return super().reshape(*bottoms)

    def forward(self, scores: Tensor, targets: Tensor) -> Tensor:
        targets = targets.detach().reshape(scores.shape)
        terms = functional.binary_cross_entropy_with_logits(scores, targets, reduction="none")
        return self.normalized(terms, targets.long() != (self.ignored or 0), scores.shape[0])


@register("EuclideanLoss")
class EuclideanLoss(Loss):
    """The sum of squared differences, divided by twice the number of rows."""

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        _require_same_size(bottoms)
        return super().reshape(*bottoms)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return (first - second.reshape(first.shape)).square().sum() / (2 * first.shape[0])


@register("ContrastiveLoss")
class ContrastiveLoss(Loss):
    """d² for similar pairs and max(margin - d, 0)² for others, over twice the number of rows."""

    bottoms = Count(3, 3)
    fields = ("contrastive_loss_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        _require_same_size(bottoms)
        require(bottoms[0][:1] == (math.prod(bottoms[2]),), "give one label for each pair")
        return super().reshape(*bottoms)

    def forward(self, first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
        settings, rows = self.param.contrastive_loss_param, first.shape[0]
        squared = (first.reshape(rows, -1) - second.reshape(rows, -1)).square().sum(1)
        if settings.legacy_version:
            apart = (settings.margin - squared).relu()
        else:
            distance = squared.detach().sqrt()
            gap = (settings.margin - distance).relu()
            apart = with_gradient_of(gap * gap, -gap / (distance + CONTRASTIVE_EPSILON) * squared)
        return torch.where(labels.flatten().long() != 0, squared, apart).sum() / (2 * rows)
