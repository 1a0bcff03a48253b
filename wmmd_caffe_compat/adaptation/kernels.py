"""Gaussian kernels at a ladder of bandwidths."""

from typing import Any

import torch
from torch import Tensor

# Keeps identical rows from dividing zero by zero, and the square of the bandwidth a normal float.
MIN_BANDWIDTH = 1e-16


def exact_product(first: Tensor, second: Tensor) -> Tensor:
    """A matrix product that, like its gradient, ignores torch's switches for TF32 and bfloat16.

    Distances are small differences of large products, which ten bits of mantissa would swamp.
    """
    if first.dtype == torch.float32 and _rounds_products(first.device.type):
        return (first.double() @ second.double()).float()
    return first @ second


def _rounds_products(device: str) -> bool:
    if torch.compiler.is_compiling():  # which cannot read the switches
        return device == "cuda"
    backends: dict[str, Any] = {"cuda": torch.backends.cuda, "cpu": torch.backends.mkldnn}
    return device in backends and backends[device].matmul.fp32_precision in ("tf32", "bf16")


def squared_distances(rows: Tensor, others: Tensor | None = None) -> Tensor:
    """All |x - y|², from one matrix product."""
    # Centring leaves the distances as they are and stops a large common offset from cancelling.
    centre = rows.detach().mean(0)
    x = rows - centre
    if others is None:
        products = exact_product(x, x.T)
        # Not `diagonal`, whose gradient torch.compile gets wrong here (torch 2.13).
        norms = other_norms = products.flatten()[:: len(rows) + 1]
    else:
        y = others - centre
        products, norms, other_norms = exact_product(x, y.T), x.square().sum(1), y.square().sum(1)
    return (norms[:, None] + other_norms).sub_(products, alpha=2).clamp_min_(0)


def pair_distances(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """|x - y|² for pairs of row indices, in the shape of the indices."""
    difference = rows.index_select(0, first.flatten()) - rows.index_select(0, second.flatten())
    return difference.square().sum(1).view(first.shape)


def mean_squared_distance(rows: Tensor) -> Tensor:
    """The mean of |x - y|² over all distinct pairs, in time linear in the rows."""
    return (rows - rows.mean(0)).square().sum() * (2 / max(len(rows) - 1, 1))


def kernel_ladder(count: int, ratio: float) -> Tensor:
    """The factors ratio^(u - count // 2) on the inverse bandwidth, for u = 0 .. count - 1."""
    return torch.tensor([ratio ** (u - count // 2) for u in range(count)], dtype=torch.float64)


def gaussian_kernels(distances: Tensor, bandwidth: Tensor, ladder: Tensor) -> Tensor:
    """exp(-factor * distance / bandwidth) for each factor of the ladder, along a new first axis."""
    rates = -ladder.to(distances) / bandwidth.clamp_min(MIN_BANDWIDTH)
    return torch.exp(rates.view(-1, *[1] * distances.dim()) * distances)
