"""The linear MMD estimator as the DAN forks use it: on quadruples drawn with replacement.

Nothing here has a shape that depends on the data, so a GPU never waits for the host.
"""

import torch
from torch import Generator, Tensor

from .mmd import linear_terms, quadruple_pairs


def draw_pairs(count: int, among: Tensor | int, generator: Generator) -> tuple[Tensor, Tensor]:
    """Two different numbers below `among`, `count` times."""
    draws = torch.randint(2**31, (2, count), generator=generator, device=generator.device)
    if isinstance(among, int):
        among = draws.new_full((), among)  # filled on the device, not copied to it
    among = among.clamp_min(1)
    first = draws[0] % among
    return first, (first + 1 + draws[1] % (among - 1).clamp_min(1)) % among


def draw_quadruples(is_source: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """One quadruple for each row, and their shares in the mean.

    Only the first max(source rows, target rows) have a share, and none has if a domain has
    fewer than two rows.
    """
    rows = len(is_source)
    sources = is_source.sum()
    targets = rows - sources
    source_first = (~is_source).byte().argsort(stable=True)
    s, s2 = draw_pairs(rows, sources, generator)
    t, t2 = draw_pairs(rows, targets, generator)
    places = torch.stack([s, s2, sources + t, sources + t2], dim=1).clamp_max(rows - 1)
    used = torch.maximum(sources, targets)
    counted = (torch.arange(rows, device=used.device) < used) & (
        torch.minimum(sources, targets) > 1
    )
    return source_first[places], counted / used


def sampled_terms(gram: Tensor, weights: Tensor, quadruples: Tensor) -> Tensor:
    """`linear_terms`, looked up in (kernels, rows, rows) kernel values."""
    first, second = quadruple_pairs(quadruples)
    kernels = gram.flatten(1).index_select(1, (first * gram.shape[2] + second).flatten())
    return linear_terms(kernels.view(len(gram), *first.shape), weights, quadruples)


def keep_largest(scores: Tensor, count: int) -> Tensor:
    """The `count` largest positive scores, rescaled to sum to 1; NaN if there is none."""
    values, kept = scores.clamp_min(0).topk(min(count, len(scores)))
    return torch.zeros_like(scores).scatter(0, kept, values / values.sum())
