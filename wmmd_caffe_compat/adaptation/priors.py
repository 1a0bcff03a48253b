"""Labels, class proportions, and the weights α that follow from them."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

NO_LABEL = -1


def as_labels(values: Tensor | ArrayLike, classes: int | None, name: str) -> Tensor:
    """One class number or NO_LABEL for each row, checked."""
    try:
        given = torch.as_tensor(values).detach()
    except (TypeError, ValueError):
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
