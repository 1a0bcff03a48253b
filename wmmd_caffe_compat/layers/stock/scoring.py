"""Layers that read off predictions. They pass no gradient."""

import math

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.labels import Classifying
from wmmd_caffe_compat.layers.registry import register


@register("Accuracy")
class Accuracy(Classifying):
    """The share of labels among the `top_k` scores; a tie counts against. Top 2 is per class."""

    bottoms, tops = Count(2, 2), Count(1, 2)
    fields = ("accuracy_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.accuracy_param
        self.axis = canonical_axis(settings.axis, bottoms[0])
        self.ignored = settings.ignore_label if settings.HasField("ignore_label") else None

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.check_labels(*bottoms)
        classes = self.class_count(bottoms[0])
        require(0 < self.param.accuracy_param.top_k <= classes, f"top_k must be 1 to {classes}")
        shapes: list[Shape] = [(), (classes,)]
        return shapes[: len(self.param.top)]

    def forward(self, scores: Tensor, labels: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        rows, indices, counted = self.by_position(scores.detach(), labels)
        rank = (~(rows < rows.gather(1, indices[:, None]))).sum(1)
        correct = (rank <= self.param.accuracy_param.top_k) & counted
        accuracy = correct.sum() / counted.sum().clamp_min(1)
        if len(self.param.top) == 1:
            return accuracy
        none = accuracy.new_zeros(rows.shape[1])
        hits, totals = (none.index_add(0, indices, x.to(none)) for x in (correct, counted))
        return accuracy, hits / totals.clamp_min(1)


@register("ArgMax")
class ArgMax(Layer):
    """The `top_k` indices or values along `axis`, or over each item. Ties go to the last index."""

    fields = ("argmax_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        shape, settings = bottoms[0], self.param.argmax_param
        require(shape, "the bottom needs at least one axis")
        if settings.HasField("axis"):
            axis = canonical_axis(settings.axis, shape)
            choices, top = shape[axis], (*shape[:axis], settings.top_k, *shape[axis + 1 :])
        else:
            choices = math.prod(shape[1:])
            top = (shape[0], 1 + settings.out_max_val, settings.top_k, *[1] * (len(shape) - 3))
        require(0 < settings.top_k <= choices, f"top_k must be 1 to {choices}")
        return [top]

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.argmax_param
        along_axis = settings.HasField("axis")
        scores, axis = (x, settings.axis) if along_axis else (x.reshape(x.shape[0], -1), 1)
        ranked = scores.detach().flip(axis).sort(dim=axis, descending=True, stable=True)
        values, from_end = (part.narrow(axis, 0, settings.top_k) for part in ranked)
        indices = (scores.shape[axis] - 1 - from_end).float()
        if along_axis:
            return values if settings.out_max_val else indices
        top = torch.stack([indices, values] if settings.out_max_val else [indices], 1)
        return top.reshape(*top.shape, *[1] * (x.dim() - 3))
