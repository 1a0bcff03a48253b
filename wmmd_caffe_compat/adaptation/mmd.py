"""Weighted maximum mean discrepancy (Yan et al., CVPR 2017, equations 8 to 10).

The functions work on the pooled rows of both domains and return one value for each kernel.
A quadruple is a row of four indices (s, s', t, t'): two source rows, then two target rows.
"""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from .kernels import (
    exact_product,
    gaussian_kernels,
    kernel_ladder,
    mean_squared_distance,
    pair_distances,
    squared_distances,
)
from .priors import can_look_at, weights_of_rows

COVARIANCE_RIDGE = 1e-4  # the ε of the kernel-weight problem, as in the DAN authors' code


def quadratic_estimate(gram: Tensor, source_weights: Tensor, target_weights: Tensor) -> Tensor:
    """|Σ a φ(s) / Σ a - mean φ(t)|² from (kernels, rows, rows) kernel values.

    Each weight vector covers all rows and is zero on the other domain's. If either has no
    weight at all there is nothing to compare, and the estimate is zero.
    """
    weights = torch.stack([source_weights, target_weights])
    totals = weights.sum(1, keepdim=True)
    shares = weights / torch.where(totals > 0, totals, 1)
    masses = (shares[0] - shares[1]) * (totals > 0).all()
    return gram @ masses @ masses


def quadruple_pairs(quadruples: Tensor) -> tuple[Tensor, Tensor]:
    """The two ends, each (4, quadruples), of the pairs (s, s'), (t, t'), (s, t') and (s', t)."""
    s, s2, t, t2 = quadruples.unbind(1)
    return torch.stack([s, t, s, s2]), torch.stack([s2, t2, t2, t])


def linear_terms(kernels: Tensor, weights: Tensor, quadruples: Tensor) -> Tensor:
    """a a' k(s, s') + k(t, t') - a k(s, t') - a' k(s', t), as (kernels, quadruples)."""
    a, a2 = weights[quadruples[:, 0]], weights[quadruples[:, 1]]
    return (kernels * torch.stack([a * a2, torch.ones_like(a), -a, -a2])).sum(1)


def disjoint_quadruples(sources: int, targets: int, device: torch.device) -> Tensor:
    """Consecutive pairs of each domain, for pooled rows with the source first."""
    first = 2 * torch.arange(min(sources, targets) // 2, device=device)
    return torch.stack([first, first + 1, first + sources, first + sources + 1], dim=1)


def optimal_kernel_weights(means: np.ndarray, covariance: np.ndarray) -> np.ndarray | None:
    """Minimise βᵀ(Q + εI)β with dᵀβ = 1 and β ≥ 0, then rescale to sum 1 (Gretton et al., 2012).

    Returns None when no kernel tells the domains apart.
    """
    from scipy.optimize import nnls

    if not (np.isfinite(covariance).all() and (means > 0).any()):
        return None
    # Up to scale this is min βᵀQβ / 2 - dᵀβ over β ≥ 0: least squares in Q's Cholesky factor.
    rounding = max(-np.linalg.eigvalsh(covariance)[0], 0)  # sums in float32 can leave Q indefinite
    factor = np.linalg.cholesky(covariance + (COVARIANCE_RIDGE + rounding) * np.eye(len(means)))
    weights, _ = nnls(factor.T, np.linalg.solve(factor, means / means.max()))
    return weights / weights.sum()


class WeightedMMD(nn.Module):
    """The squared MMD between a class-weighted source batch and a target batch.

    >>> mmd = WeightedMMD()
    >>> loss = mmd(source_features, target_features, source_labels, target_prior / source_prior)

    Args:
        estimator: "quadratic" uses every pair and is never negative. "linear" uses disjoint
            quadruples, so it leaves out the larger batch's surplus rows and can be negative.
        num_kernels: Gaussian kernels in the mixture.
        kernel_mul: the ratio between neighbouring kernels' bandwidths.
        bandwidth: the middle kernel is exp(-|x - y|² / bandwidth). By default it is the mean
            squared distance in the pooled batch, which makes the value independent of scale.
        learn_kernel_weights: in training mode, refit the mixture's weights β to the batches seen.
        kernel_weight_interval: batches between two such fits.
    """

    kernel_weights: Tensor
    _ladder: Tensor
    _moments: Tensor

    def __init__(
        self,
        estimator: Literal["quadratic", "linear"] = "quadratic",
        num_kernels: int = 5,
        kernel_mul: float = 2.0,
        bandwidth: float | None = None,
        learn_kernel_weights: bool = False,
        kernel_weight_interval: int = 50,
    ) -> None:
        super().__init__()
        if estimator not in ("quadratic", "linear"):
            raise ValueError(f"estimator must be 'quadratic' or 'linear', not {estimator!r}")
        for name, value in (
            ("num_kernels", num_kernels),
            ("kernel_mul", kernel_mul),
            ("bandwidth", bandwidth),
            ("kernel_weight_interval", kernel_weight_interval),
        ):
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be positive, not {value}")
        self.estimator = estimator
        self.bandwidth = bandwidth
        self.learn_kernel_weights = learn_kernel_weights
        self.kernel_weight_interval = kernel_weight_interval
        self.kernel_mul = kernel_mul
        ladder = kernel_ladder(num_kernels, kernel_mul).float()  # Apple's GPUs have no float64
        self.register_buffer("_ladder", ladder, persistent=False)
        self.register_buffer("kernel_weights", torch.full_like(ladder, 1 / num_kernels))
        # Σ vvᵀ over quadruples with v = (1, terms), which holds the count, sums and products.
        self.register_buffer("_moments", ladder.new_zeros(num_kernels + 1, num_kernels + 1))
        self._batches_seen = 0

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        source_labels: Tensor | None = None,
        class_weights: Tensor | None = None,
        *,
        row_weights: Tensor | None = None,
    ) -> Tensor:
        """Rows are flattened. Without weights the result is plain MMD.

        Args:
            source_labels: a class for each source row, or -1 for a row that keeps a weight of 1.
            class_weights: α, one for each class.
            row_weights: in place of those two, one weight for each source row.
        """
        source, target = (x[:, None] if x.dim() == 1 else x.flatten(1) for x in (source, target))
        if source.shape[1] != target.shape[1]:
            raise ValueError(
                f"source rows have {source.shape[1]} values and target rows {target.shape[1]}"
            )
        rows = torch.cat([source, target])
        rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
        if class_weights is not None:
            if source_labels is None or row_weights is not None:
                raise ValueError("give source_labels with class_weights, or else row_weights")
            row_weights = weights_of_rows(source_labels, class_weights)
        weights = (
            rows.new_ones(len(source)) if row_weights is None else torch.as_tensor(row_weights)
        )
        if weights.shape != (len(source),):
            raise ValueError(
                f"give a label or a weight for each source row: {len(source)}, "
                f"not {tuple(weights.shape)}"
            )
        if can_look_at(weights) and not ((weights >= 0) & weights.isfinite()).all():
            raise ValueError("the weights must be finite and not negative")
        with torch.autocast(rows.device.type, enabled=False):
            return self._mixed_estimate(rows, weights.to(rows))

    def _mixed_estimate(self, rows: Tensor, weights: Tensor) -> Tensor:
        sources, targets = len(weights), len(rows) - len(weights)
        if self.bandwidth is None:
            bandwidth = mean_squared_distance(rows)
        else:
            bandwidth = rows.new_full((), self.bandwidth)
        ladder, mixture = self._ladder, self.kernel_weights.to(rows, copy=True)
        if rows.dtype == torch.float64 or ladder.dtype != torch.float32:  # undo their rounding
            ladder, mixture = kernel_ladder(len(ladder), self.kernel_mul), mixture / mixture.sum()
        learning = self.learn_kernel_weights and self.training
        if learning or self.estimator == "linear":
            quadruples = disjoint_quadruples(sources, targets, rows.device)
            distances = pair_distances(rows, *quadruple_pairs(quadruples))
            kernels = gaussian_kernels(distances, bandwidth, ladder)
            terms = linear_terms(kernels, weights, quadruples)
            if learning:
                self._observe(terms.detach())
            if self.estimator == "linear":
                return mixture @ terms.sum(1) / max(len(quadruples), 1)
        gram = gaussian_kernels(squared_distances(rows), bandwidth, ladder)
        on_source = nn.functional.pad(weights, (0, targets))
        on_target = nn.functional.pad(rows.new_ones(targets), (sources, 0))
        return mixture @ quadratic_estimate(gram, on_source, on_target)

    def _observe(self, terms: Tensor) -> None:
        padded = nn.functional.pad(terms.to(self._moments), (0, 0, 1, 0), value=1)
        self._moments += exact_product(padded, padded.T)
        self._batches_seen += 1
        if self._batches_seen % self.kernel_weight_interval or self._moments[0, 0] < 2:
            return
        moments = (self._moments / self._moments[0, 0]).cpu().double().numpy()
        means = moments[0, 1:]
        weights = optimal_kernel_weights(means, moments[1:, 1:] - np.outer(means, means))
        if weights is not None:
            self.kernel_weights.copy_(torch.from_numpy(weights))
        self._moments.zero_()

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self._batches_seen)

    def set_extra_state(self, state: Tensor) -> None:
        self._batches_seen = int(state)
