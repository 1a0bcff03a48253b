"""Labels, which Caffe carries as floats."""

import math

import torch
from torch import Tensor

from wmmd_caffe_compat.data.transfer import on_host
from wmmd_caffe_compat.errors import InputError, require

from .base import Layer, Shape, canonical_axis


def as_indices(
    labels: Tensor, count: int, ignored: int | None = None, what: str = "label"
) -> Tensor:
    """Truncate to integers, which must be below `count` or equal to `ignored`."""
    indices = labels.detach().long()
    if torch.compiler.is_compiling() or not indices.numel():
        return indices
    # Reading a GPU's values would stall a training step. There, labels that a layer has computed
    # are left to the kernel's own assertion, which commands explain.
    readable = on_host(labels)
    if readable is None and not torch.is_grad_enabled():
        readable = labels
    if readable is not None:
        used = indices if readable is labels else readable.long()
        used = used if ignored is None else used.masked_fill(used == ignored, 0)
        least, most = map(int, used.aminmax())
        if least < 0 or most >= count:
            raise InputError(
                f"{what} {least if least < 0 else most} is outside 0 to {count - 1}; "
                "correct the data, or widen the layer that it indexes"
            )
    return indices


class Classifying(Layer):
    """Compares class scores (bottom 0) with one label for each position (bottom 1)."""

    axis = 1
    ignored: int | None = None

    def class_count(self, scores: Shape) -> int:
        return scores[canonical_axis(self.axis, scores)]

    def check_labels(self, scores: Shape, labels: Shape) -> None:
        positions = math.prod(scores) // max(self.class_count(scores), 1)
        require(
            math.prod(labels) == positions,
            f"scores of shape {scores} need {positions} labels, but the labels are {labels}",
        )

    def by_position(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores as (positions, classes), labels with 0 where ignored, and which ones count."""
        classes = self.class_count(scores.shape)
        if self.axis == 1 and scores.dim() == 2:
            rows = scores
        else:
            rows = scores.reshape(math.prod(scores.shape[: self.axis]), classes, -1)
            rows = rows.transpose(1, 2).reshape(-1, classes)
        indices = as_indices(labels, classes, self.ignored).flatten()
        counted = indices != (-1 if self.ignored is None else self.ignored)
        return rows, indices if self.ignored is None else indices * counted, counted
