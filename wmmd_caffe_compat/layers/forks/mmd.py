"""The MMD layers of WMMD-Caffe and its sibling forks.

Each gives its fork's gradient, which comes from random quadruples with a constant bandwidth.
Each reports the quadratic estimate under the same kernel, which is steady and never negative.
"""

import logging
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from wmmd_caffe_compat.adaptation import sampling
from wmmd_caffe_compat.adaptation.kernels import (
    gaussian_kernels,
    kernel_ladder,
    mean_squared_distance,
    squared_distances,
)
from wmmd_caffe_compat.adaptation.mmd import quadratic_estimate
from wmmd_caffe_compat.adaptation.priors import class_weights
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import require_same_width
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, with_gradient_of
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import Loss

from .gradients import scale_gradient
from .mixed import check_label_pairs, source_rows

log = logging.getLogger(__name__)

# The schedule of WMMD-Caffe.
ADAPTING_STEPS = 300
COUNTED_ROWS = 1000
ADAPTING, COUNTING, LAST_COUNT = 0, 1, 2


class SampledMMD(Loss):
    ladder: Tensor
    held_bandwidth: Tensor  # 0 until fix_gamma has one to hold

    def set_kernels(self, count: int, ratio: float, fix_gamma: bool) -> None:
        require(count > 0 and ratio > 0, "the number of kernels and kernel_mul must be positive")
        self.fix_gamma = fix_gamma
        self.register_buffer("ladder", kernel_ladder(count, ratio).float(), persistent=False)
        self.register_buffer("held_bandwidth", torch.zeros(()))

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(len(self.param.bottom))

    def random_pair_bandwidth(self, distances: Tensor) -> Tensor:
        generator = self.context.generator(distances.device, common=True)
        first, second = sampling.draw_pairs(len(distances), len(distances), generator)
        return distances.detach()[first, second].mean()

    def kernels(self, distances: Tensor, bandwidth: Tensor) -> Tensor:
        if self.fix_gamma:
            bandwidth = torch.where(self.held_bandwidth > 0, self.held_bandwidth, bandwidth)
            self.held_bandwidth = bandwidth
        return gaussian_kernels(distances, bandwidth, self.ladder)

    def estimate(self, gram: Tensor, is_source: Tensor, weights: Tensor, mixture: Tensor) -> Tensor:
        generator = self.context.generator(gram.device, common=True)
        quadruples, shares = sampling.draw_quadruples(is_source, generator)
        terms = sampling.sampled_terms(gram, weights, quadruples)
        if self.training and torch.is_grad_enabled():
            self.observe(terms.detach() * (shares > 0))
        value = quadratic_estimate(gram.detach(), weights * is_source, (~is_source).to(weights))
        return with_gradient_of(mixture @ value, mixture @ terms @ shares.to(terms))

    def observe(self, terms: Tensor) -> None:
        """Sees each training batch's (kernels, quadruples) terms."""


def _pooled(source: Tensor, target: Tensor) -> Tensor:
    return torch.cat([x.reshape(len(x), -1) for x in (source, target)])


@register("MMDLoss")
class MMDLoss(SampledMMD):
    """Xlearn's MMD² of source and target rows, summed over kernels.

    The in-place MMDLoss of WMMD-Caffe and mmd-caffe is translated to MixedMMDLoss.
    """

    fields = ("mmd_param",)
    stateful = ("held_bandwidth",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.mmd_param
        require(
            self.param.top[:1] != self.param.bottom[:1], "it cannot be in place in this dialect"
        )
        self.set_kernels(settings.kernel_num, settings.kernel_mul, settings.fix_gamma)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require_same_width(*bottoms[:2])
        return [()]

    def forward(self, source: Tensor, target: Tensor, *predictions: Tensor) -> Tensor:
        rows = _pooled(source, target)
        gram = self.kernels(squared_distances(rows), mean_squared_distance(rows.detach()))
        is_source = torch.arange(len(rows), device=rows.device) < len(source)
        gram = self.joined(gram.sum(0, keepdim=True), *predictions)
        return self.estimate(gram, is_source, rows.new_ones(len(rows)), rows.new_ones(1))

    def joined(self, gram: Tensor, *predictions: Tensor) -> Tensor:
        return gram


@register("JMMDLoss")
class JMMDLoss(MMDLoss):
    """Xlearn's joint MMD². Bottoms: source and target features, then their probabilities."""

    bottoms = Count(4, 4)
    fields = ("jmmd_param",)
    label_ladder: Tensor

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.jmmd_param
        self.set_kernels(settings.kernel_num, settings.kernel_mul, settings.fix_gamma)
        require(settings.sigma > 0 or settings.auto_sigma, "set a positive sigma, or auto_sigma")
        require(
            settings.label_kernel_num > 0 and settings.label_kernel_mul > 0,
            "label_kernel_num and label_kernel_mul must be positive",
        )
        ladder = kernel_ladder(settings.label_kernel_num, 1 / settings.label_kernel_mul)
        self.register_buffer("label_ladder", ladder.float(), persistent=False)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require_same_width(*bottoms[2:])
        rows = [shape[:1] for shape in bottoms]
        require(rows[:2] == rows[2:], "give one row of probabilities for each row of features")
        return super().reshape(*bottoms)

    def joined(self, gram: Tensor, *predictions: Tensor) -> Tensor:
        settings = self.param.jmmd_param
        distances = squared_distances(_pooled(*predictions))
        if settings.auto_sigma:
            sigma = self.random_pair_bandwidth(distances).clamp_min(1e-12)
        else:
            sigma = distances.new_full((), settings.sigma)
        kernel = gaussian_kernels(distances.detach(), sigma, self.label_ladder).sum(0)
        # The fork differentiates the sum as if it were one kernel of width sigma.
        return gram * with_gradient_of(kernel, -kernel * distances / sigma)


@register("MMDGate")
class MMDGate(Layer):
    """WMMD-Caffe's schedule: 300 steps that adapt, then none until 1000 target rows have passed.

    Bottoms: features and label pairs. Tops: the features twice, and the schedule's phase. While
    rows are being counted, no gradient passes.
    """

    bottoms, tops = Count(2, 2), Count(3, 3)
    fields = ("mmd_param",)
    only_trains = True
    stateful = ("steps_left", "rows_seen")
    steps_left: Tensor
    rows_seen: Tensor

    def setup(self, *bottoms: Shape) -> None:
        steps = ADAPTING_STEPS if self.param.mmd_param.mmd_lock else 0
        self.register_buffer("steps_left", torch.tensor(steps))
        self.register_buffer("rows_seen", torch.tensor(0))

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        check_label_pairs(*bottoms)
        return [bottoms[0], bottoms[0], ()]

    def whole_batch_bottoms(self) -> Sequence[int]:
        return [1]

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not torch.is_grad_enabled():
            return features, features, features.new_full((), ADAPTING)
        counting = self.steps_left == 0
        seen = self.rows_seen + counting * (~source_rows(labels)).sum()
        finished = seen >= COUNTED_ROWS
        self.rows_seen = seen * ~finished
        self.steps_left = torch.where(finished, ADAPTING_STEPS, (self.steps_left - 1).clamp_min(0))
        gated = scale_gradient(features, ~counting)
        return gated, gated, counting.float() + finished


@register("MixedMMDLoss")
class MixedMMDLoss(SampledMMD):
    """MMD² within one batch of both domains: what an in-place MMDLoss is translated to.

    Bottoms: the blob that takes the gradient, the blob that the kernel sees, label pairs, and
    for WMMD-Caffe the target prior and MMDGate's phase.
    """

    bottoms = Count(3, 5)
    fields = ("mmd_param",)
    stateful = ("held_bandwidth", "mixture", "sums", "steps", "counts")
    mixture: Tensor
    sums: Tensor  # of the terms, and of the squared differences of consecutive terms
    counts: Tensor
    has_updated: Tensor

    def setup(self, *bottoms: Shape) -> None:
        settings, count = self.param.mmd_param, self.param.mmd_param.num_of_kernel
        require(len(bottoms) != 4, "the prior and the phase go together")
        self.set_kernels(count, settings.kernel_mul, settings.fix_gamma)
        methods = ("none", "max", "max_ratio", "L2")
        require(settings.method in methods, f"method must be one of {', '.join(methods)}")
        require(
            settings.method == "none" or (settings.iter_of_epoch and settings.method_param.top_num),
            f"method '{settings.method}' needs a positive iter_of_epoch and top_num",
        )
        classes = math.prod(bottoms[3]) if len(bottoms) > 3 else 0
        self.counts_classes = math.prod(bottoms[1][1:]) == classes
        self.steps = 0
        self.register_buffer("mixture", torch.full((count,), 1 / count))
        self.register_buffer("sums", torch.zeros(2, count))
        self.register_buffer("counts", torch.zeros(classes))
        self.register_buffer("has_updated", torch.tensor(False), persistent=False)
        if classes and self.context.state.cem is None:
            log.warning(
                "Layer %s: with no list to count, the source prior is uniform", self.param.name
            )

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require_same_width(*bottoms[:2])
        check_label_pairs(*bottoms[1:3])
        return [()]

    def forward(self, entry: Tensor, seen: Tensor, labels: Tensor, *schedule: Tensor) -> Tensor:
        rows = with_gradient_of(seen.reshape(len(seen), -1), entry.reshape(len(entry), -1))
        is_source, weights = source_rows(labels), rows.new_ones(len(rows))
        if schedule:
            prior, cem = schedule[0].detach().flatten(), self.context.state.cem
            source_prior = cem.source_prior if cem else torch.full_like(prior, 1 / len(prior))
            classes = as_indices(labels.reshape(-1, 2)[:, 1] * is_source, len(prior))
            weights = class_weights(source_prior, prior)[classes].to(rows)
            if self.counts_classes:
                self._count(rows.detach(), ~is_source, schedule[1])
        distances = squared_distances(rows)
        gram = self.kernels(distances, self.random_pair_bandwidth(distances))
        return self.estimate(gram, is_source, weights, self.mixture.to(rows))

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(3)

    def _count(self, scores: Tensor, is_target: Tensor, phase: Tensor) -> None:
        entropy = torch.special.entr(scores.softmax(1)).sum(1)
        counted = is_target & (entropy < self.param.mmd_param.entropy_thresh) & (phase != ADAPTING)
        counts = self.counts.index_add(0, scores.argmax(1), counted.to(self.counts))
        if cem := self.context.state.cem:
            updates = (phase == LAST_COUNT) & (counts.sum() > 0)
            cem.set_target_prior(torch.where(updates, counts / counts.sum(), cem.target_prior))
            self.has_updated = self.has_updated | updates
        self.counts = counts * (phase != LAST_COUNT)

    def take_update(self) -> bool:
        """Whether the prior has changed since the last call."""
        updated, self.has_updated = bool(self.has_updated), torch.zeros_like(self.has_updated)
        return updated

    def observe(self, terms: Tensor) -> None:
        """mmd-caffe's choice of kernel weights, as its `icml` branch intends it."""
        settings = self.param.mmd_param
        if settings.method == "none":
            return
        pairs = (terms.abs().sum(0) > 0)[1::2]  # both quadruples of a pair must have been drawn
        differences = (terms[:, : 2 * len(pairs) : 2] - terms[:, 1::2]) * pairs
        self.sums = self.sums + torch.stack([terms.sum(1), differences.square().sum(1)])
        self.steps += 1
        if self.steps % settings.iter_of_epoch:
            return
        scores, spread = self.sums
        if settings.method == "max_ratio":
            scores = scores / (spread + settings.method_param.i_lambda).clamp_min(1e-30).sqrt()
        usable = (scores > 0).any() & ((scores >= 0).all() | (settings.method == "max_ratio"))
        chosen = sampling.keep_largest(scores, settings.method_param.top_num)
        self.mixture = torch.where(usable, chosen, self.mixture)
        self.sums = torch.zeros_like(self.sums)
        self.held_bandwidth = torch.zeros_like(self.held_bandwidth)


def prior_counter(layers: Sequence[Layer]) -> MixedMMDLoss | None:
    """The layer that updates the target prior in a WMMD-Caffe net."""
    weighted = [x for x in layers if isinstance(x, MixedMMDLoss) and len(x.counts)]
    counter = next((layer for layer in weighted if layer.counts_classes), None)
    if weighted and counter is None:
        log.warning(
            "No active MMDLoss is as wide as the %d classes, so the target prior stays uniform",
            len(weighted[0].counts),
        )
    return counter
