"""Labels, class proportions, and the weights α that follow from them."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

NO_LABEL = -1


def can_look_at(values: Tensor) -> bool:
    """Whether a step may check them. Looking would stall a GPU, or break a compiled graph."""
    return values.is_cpu and not torch.compiler.is_compiling()


def as_labels(values: Tensor | ArrayLike, classes: int | None, name: str) -> Tensor:
    """One class number or NO_LABEL for each row, checked."""
    try:
        given = torch.as_tensor(values).detach()
    except TypeError, ValueError:
        raise TypeError(f"{name} must be class numbers; number the classes from 0") from None
    if not given.dim() or given.numel() != len(given):
        raise ValueError(f"{name} needs one class number for each row, not {tuple(given.shape)}")
    labels = given.flatten().long()
    wrong = (labels != given.flatten()) | (labels < NO_LABEL)
    if classes is not None:
        wrong |= labels >= classes
    if wrong.any():
        highest = "" if classes is None else f" to {classes - 1}"
        raise ValueError(
            f"{name} holds {given.flatten()[wrong][0].item():g}; "
            f"give whole numbers from 0{highest}, or {NO_LABEL} for a row without a class"
        )
    return labels


def as_proportions(values: Tensor | ArrayLike, classes: int, name: str) -> Tensor:
    """Shares or counts, checked and rescaled to sum to 1."""
    given = torch.as_tensor(values, dtype=torch.float32).detach()
    if given.shape != (classes,) or not (given.min() >= 0 and 0 < given.sum() < torch.inf):
        raise ValueError(f"{name} needs a share of 0 or more for each of {classes} classes")
    return given / given.sum()


def class_shares(labels: Tensor, classes: int) -> Tensor:
    counts = torch.bincount(labels.long(), minlength=classes)
    return counts / counts.sum().clamp_min(1)


def class_weights(source_prior: Tensor, target_prior: Tensor) -> Tensor:
    """α = target share / source share, and 0 for a class that has no source row to weight."""
    return torch.where(source_prior > 0, target_prior / source_prior, 0)


def weights_of_rows(source_labels: Tensor, class_weights: Tensor) -> Tensor:
    """Each row's α, and 1 for a row without a class."""
    labels, weights = torch.as_tensor(source_labels), torch.as_tensor(class_weights)
    if weights.dim() != 1:
        raise ValueError(
            f"class_weights needs one weight for each class, not {tuple(weights.shape)}"
        )
    if can_look_at(labels):
        labels = as_labels(labels, len(weights), "source_labels")
    labels = labels.flatten().to(weights.device, torch.long)
    if len(labels) == len(weights) and not torch.compiler.is_compiling():
        _refuse_weights_by_row(labels, weights)
    return torch.where(labels == NO_LABEL, 1, weights.index_select(0, labels.clamp_min(0)))


def _refuse_weights_by_row(labels: Tensor, weights: Tensor) -> None:
    """A batch may have as many rows as there are classes, so only strong signs count."""
    rows = len(labels)
    if rows < 6 or labels.max() >= rows / 2 or weights[labels].equal(weights):
        return
    follow_the_labels = ((labels[:, None] != labels) | (weights[:, None] == weights)).all()
    if rows >= 16 or follow_the_labels:
        raise ValueError(
            f"class_weights seems to hold a weight for each of the {rows} source rows, not for "
            "each class. Pass weights for rows, such as alpha[labels], as row_weights"
        )
