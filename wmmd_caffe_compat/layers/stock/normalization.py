"""Layers that rescale by statistics of their input."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import LRNParameter
from wmmd_caffe_compat.layers.base import Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.registry import register


@register("Softmax")
class Softmax(Layer):
    """Softmax along one axis."""

    fields = ("softmax_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.axis = canonical_axis(self.param.softmax_param.axis, bottoms[0])

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.axis > 0

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(self.axis)


@register("LRN")
class LRN(Layer):
    """x * (k + alpha * mean of x² nearby) ^ -beta, zero padded. WITHIN_CHANNEL takes k as 1."""

    fields = ("lrn_param",)

    def setup(self, *bottoms: Shape) -> None:
        require(self.param.lrn_param.local_size % 2, "local_size must be odd")

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) == 4, f"the bottom must have four axes, not {bottoms[0]}")
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.lrn_param
        size, reach = settings.local_size, settings.local_size // 2
        if settings.norm_region == LRNParameter.WITHIN_CHANNEL:
            mean = functional.avg_pool2d(functional.pad(x * x, [reach] * 4), size, stride=1)
            return x * (1 + settings.alpha * mean) ** -settings.beta
        return _AcrossChannels.apply(x, reach, settings.k, settings.alpha / size, settings.beta)


def add_nearby_products(total: Tensor, x: Tensor, y: Tensor, reach: int, factor: float) -> Tensor:
    """Add factor * x * y from the `reach` channels on each side."""
    for shift in range(1, min(reach + 1, x.shape[1])):
        total[:, shift:].addcmul_(x[:, :-shift], y[:, :-shift], value=factor)
        total[:, :-shift].addcmul_(x[:, shift:], y[:, shift:], value=factor)
    return total


def channel_scale(x: Tensor, reach: int, k: float, alpha: float) -> Tensor:
    """k + alpha * the sum of x² over nearby channels."""
    own = torch.addcmul(x.new_full((), k), x, x, value=alpha)
    return add_nearby_products(own, x, x, reach, alpha)


class _AcrossChannels(torch.autograd.Function):
    """Works in place and has Caffe's closed gradient, which halves the passes over memory."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
        scale = channel_scale(x, reach, k, alpha)
        if beta == 0.75:  # nearly every net's, and square roots are much faster than powers
            root = scale.rsqrt()
            factor = root.sqrt().mul_(root)
        else:
            factor = scale**-beta
        if not ctx.needs_input_grad[0]:
            return factor.mul_(x)
        ctx.save_for_backward(x, scale, factor)
        ctx.reach, ctx.slope = reach, -2 * alpha * beta
        return x * factor

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, scale, factor = ctx.saved_tensors
        direct = factor * gradient
        ratios = direct / scale
        nearby = add_nearby_products(ratios * x, ratios, x, ctx.reach, 1)
        return direct.addcmul_(x, nearby, value=ctx.slope), None, None, None, None


@register("BatchNorm")
class BatchNorm(Layer):
    """Standardises each channel, with no affine part. Blobs: sums of means, variances, weights."""

    fields = ("batch_norm_param",)

    def setup(self, *bottoms: Shape) -> None:
        require(bottoms[0], "the bottom needs at least one axis")
        self.channels = (*bottoms[0], 1)[1]
        # Asked here, since torch.compile cannot.
        self._is_stated = self.param.batch_norm_param.HasField("use_global_stats")
        for shape in ((self.channels,), (self.channels,), (1,)):
            self.add_blob(shape, learned=False)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require((*bottoms[0], 1)[1] == self.channels, "the channel count has changed")
        return [bottoms[0]]

    @property
    def uses_stored_statistics(self) -> bool:
        stated = self.param.batch_norm_param.use_global_stats
        return stated if self._is_stated else not self.training

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.uses_stored_statistics

    def moving_blobs(self) -> list[Tensor]:
        return [] if self.uses_stored_statistics else self.own_parameters()

    def statistics(self) -> tuple[Tensor, Tensor]:
        """The stored mean and variance."""
        means, variances, weight = self.blobs
        factor = torch.where(weight == 0, 0, 1 / weight)
        return means * factor, variances * factor

    def forward(
        self, x: Tensor, scale: Tensor | None = None, shift: Tensor | None = None
    ) -> Tensor:
        """`scale` and `shift` let a following Scale layer run in the same pass."""
        if x.dim() == 1:
            return self.forward(x[:, None], scale, shift)[:, 0]
        if x.dim() > 3 and x.requires_grad and x.shape[0] == 1:
            # One image's strides can fit both layouts, which torch's backward pass mixes up.
            return self.forward(x.flatten(2).contiguous(), scale, shift).view(x.shape)
        settings = self.param.batch_norm_param
        stored = self.uses_stored_statistics
        mean, variance = self.statistics() if stored else map(torch.zeros_like, self.blobs[:2])
        # With a momentum of 1, torch leaves the batch's mean and unbiased variance in these.
        y = torch.batch_norm(x, scale, shift, mean, variance, not stored, 1.0, settings.eps, True)
        if not stored:
            single = x.numel() == self.channels
            for blob, new in zip(self.blobs, (mean, 0 if single else variance, 1), strict=True):
                blob.mul_(settings.moving_average_fraction).add_(new)
        return y


@register("MVN")
class MVN(Layer):
    """(x - mean) / (std + eps) over each item, or each of its channels. The top has four axes."""

    fields = ("mvn_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(0 < len(bottoms[0]) <= 4, f"the bottom must have 1 to 4 axes, not {bottoms[0]}")
        return [(*bottoms[0], 1, 1, 1)[:4]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.mvn_param
        x = x.reshape((*x.shape, 1, 1, 1)[:4])
        axes = (1, 2, 3) if settings.across_channels else (2, 3)
        centred = x - x.mean(axes, keepdim=True)
        if not settings.normalize_variance:
            return centred
        return centred / (centred.std(axes, correction=0, keepdim=True) + settings.eps)
