"""The loss that wdan-plus adds to the paper's objective."""

import math

import torch
from torch import Tensor, nn

from .priors import can_look_at

MIN_SHARE = 1e-3  # a class estimated to be absent must not cost an infinite loss


class InformationLoss(nn.Module):
    """The mean entropy of softmax(scores), plus KL(mean prediction || target prior).

    It is low when each row's class is certain and the batch has the target's proportions.

    >>> loss = InformationLoss()(target_scores, cem.target_prior)
    """

    def forward(self, scores: Tensor, target_prior: Tensor | None = None) -> Tensor:
        """`scores` is (rows, classes), before the softmax. The default prior is uniform."""
        if scores.dim() != 2 or not scores.numel():
            raise ValueError(f"scores must be (rows, classes), not {tuple(scores.shape)}")
        logs = scores.log_softmax(1)
        mean_log = logs.logsumexp(0) - math.log(len(logs))
        prior = _prior(target_prior, mean_log)
        divergence = (mean_log.exp() * (mean_log - prior.clamp_min(MIN_SHARE).log())).sum()
        return divergence - (logs.exp() * logs).sum(1).mean()


def _prior(given: Tensor | None, like: Tensor) -> Tensor:
    if given is None:
        return torch.full_like(like, 1 / len(like))
    prior = torch.as_tensor(given)
    if prior.shape != like.shape or (
        can_look_at(prior) and not (prior.min() >= 0 and abs(prior.sum() - 1) < 0.02)
    ):
        raise ValueError(
            f"target_prior needs a share for each of {len(like)} classes, and they must sum to 1"
        )
    return prior.to(like.device)
