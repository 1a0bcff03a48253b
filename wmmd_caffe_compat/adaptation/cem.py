"""The E and C steps of WDAN's classification EM. The M step is ordinary training."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .estimators import Estimator, find_estimator
from .priors import NO_LABEL, as_labels, as_proportions, class_shares, class_weights


class ClassificationEM(nn.Module):
    """Owns the target's pseudo-labels, its class proportions, and the class weights α.

    >>> cem = ClassificationEM(source_labels, len(target))
    >>> cem.update(target_scores, target_features)  # every hundred steps or so
    >>> cem.class_weights, cem.target_prior, cem.pseudo_labels[rows]

    Until the first update α is 1 and every pseudo-label is -1, which means none.

    Args:
        source_labels: the class of every source row, from 0. A row with -1 is not counted.
        target_rows: how many rows the whole target has.
        classes: by default one more than the highest source label.
        estimator: a registered name, or a function from scores and features to posteriors.
        damping: the share of the previous proportions that an update keeps. 1 holds them still.
        min_confidence: a row whose best class has a lower posterior gets no pseudo-label.
    """

    source_prior: Tensor
    target_prior: Tensor
    class_weights: Tensor
    pseudo_labels: Tensor

    def __init__(
        self,
        source_labels: Tensor | ArrayLike,
        target_rows: int,
        classes: int | None = None,
        estimator: str | Estimator = "neighbours",
        damping: float = 0.0,
        min_confidence: float = 0.0,
    ) -> None:
        super().__init__()
        for name, value in (("damping", damping), ("min_confidence", min_confidence)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {value:g}")
        if not hasattr(target_rows, "__index__") or torch.as_tensor(target_rows).dim():
            raise TypeError("target_rows is the number of rows in the target: give len(target)")
        if target_rows < 0:
            raise ValueError(f"target_rows must not be negative, and is {target_rows}")
        labels = as_labels(source_labels, classes, "source_labels")
        labels = labels[labels != NO_LABEL]
        if not len(labels):
            raise ValueError("source_labels needs at least one row with a class")
        self.classes = int(labels.max()) + 1 if classes is None else classes
        self.estimator = find_estimator(estimator)
        self.damping, self.min_confidence = damping, min_confidence
        shares = class_shares(labels, self.classes)
        self.register_buffer("source_prior", shares)
        self.register_buffer("target_prior", shares.clone())
        self.register_buffer("class_weights", class_weights(shares, shares))
        self.register_buffer("pseudo_labels", labels.new_full((target_rows,), NO_LABEL))

    def start_from(self, proportions: Tensor | ArrayLike) -> None:
        """Set α from known or estimated target proportions. They are rescaled to sum to 1."""
        self.set_target_prior(as_proportions(proportions, self.classes, "proportions"))

    @torch.no_grad()
    def set_target_prior(self, prior: Tensor) -> None:
        """`start_from` for shares that sum to 1, without the checks that would stall a GPU."""
        self.target_prior.copy_(prior)
        self.class_weights.copy_(class_weights(self.source_prior, self.target_prior))

    @torch.no_grad()
    def update(
        self, scores: Tensor, features: Tensor | None = None, rows: Tensor | ArrayLike | None = None
    ) -> None:
        """Label the target afresh, and estimate its proportions.

        Args:
            scores: (rows, classes) before the softmax, from the net in evaluation mode.
            features: what the net's last layer reads, for the same rows. By default the scores.
            rows: their numbers in the target, where they are only a random sample of it.
        """
        store = self.pseudo_labels
        places = torch.arange(len(store)) if rows is None else torch.as_tensor(rows)
        features = scores if features is None else features
        self._check_update(scores, features, places)
        precise = torch.promote_types(scores.dtype, torch.float32)
        posteriors = self.estimator(scores.to(precise), features.reshape(len(scores), -1).float())
        if posteriors.shape != scores.shape:
            raise ValueError(
                f"the estimator must return posteriors of shape {tuple(scores.shape)}, "
                f"not {tuple(posteriors.shape)}"
            )
        confidence, labels = posteriors.max(1)
        sure = torch.where(confidence >= self.min_confidence, labels, NO_LABEL)
        store[places.to(store.device, torch.long)] = sure.to(store.device)
        estimate = class_shares(labels, self.classes).to(self.target_prior)
        self.set_target_prior(estimate.lerp(self.target_prior, self.damping))

    def _check_update(self, scores: Tensor, features: Tensor, rows: Tensor) -> None:
        count = len(self.pseudo_labels)
        is_index = rows.dim() == 1 and not rows.is_floating_point() and rows.dtype != torch.bool
        if not (is_index and len(rows) and rows.min() >= 0 and rows.max() < count):
            raise ValueError(f"rows must list some of the target's {count} rows by number, from 0")
        if scores.shape != (len(rows), self.classes):
            raise ValueError(
                f"scores must have the shape {(len(rows), self.classes)}, not "
                f"{tuple(scores.shape)}. For a part of the target, say which with `rows`"
            )
        if len(features) != len(scores):
            raise ValueError(f"there are {len(features)} rows of features, {len(scores)} of scores")
        if not (features.isfinite().all() and scores.amax(1).isfinite().all()):
            raise FloatingPointError("the target's scores or features are not finite")
