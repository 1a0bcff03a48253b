"""Class proportions of the two domains, and the weights α that follow from them."""

import torch
from torch import Tensor


def class_shares(labels: Tensor, classes: int) -> Tensor:
    counts = torch.bincount(labels.long(), minlength=classes)
    return counts / counts.sum().clamp_min(1)


def class_weights(source_prior: Tensor, target_prior: Tensor) -> Tensor:
    """α = target share / source share, and 0 for a class that has no source row to weight."""
    return torch.where(source_prior > 0, target_prior / source_prior, 0)


class ClassBalance:
    """The priors that all adapted layers of a run share. α starts at 1."""

    def __init__(self, source_prior: Tensor) -> None:
        self.source_prior = source_prior
        self.target_prior = source_prior.clone()
        self.weights = class_weights(source_prior, source_prior)

    def set_target_prior(self, prior: Tensor) -> None:
        self.target_prior.copy_(prior)
        self.weights.copy_(class_weights(self.source_prior, self.target_prior))
