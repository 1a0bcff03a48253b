"""The paper's estimator."""

from torch import Tensor

from .registry import register_estimator


@register_estimator("counts")
def own_scores(scores: Tensor, features: Tensor) -> Tensor:
    """The net's own softmax, so that the proportions are the counts of its predictions."""
    return scores.softmax(1)
