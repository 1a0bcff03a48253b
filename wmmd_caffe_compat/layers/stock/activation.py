"""Layers that map each value on its own."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Layer, Shape
from wmmd_caffe_compat.layers.registry import register


class Pointwise(Layer):
    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True


@register("ReLU")
class ReLU(Pointwise):
    """max(x, 0) + negative_slope * min(x, 0)."""

    fields = ("relu_param",)

    def forward(self, x: Tensor) -> Tensor:
        slope = self.param.relu_param.negative_slope
        return functional.leaky_relu(x, slope) if slope else functional.relu(x)


@register("PReLU")
class PReLU(Pointwise):
    """ReLU with a learned slope for each channel (axis 1), or one shared slope. Starts at 0.25."""

    fields = ("prelu_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.prelu_param
        require(len(bottoms[0]) >= 2, "the bottom needs a channel axis")
        shape = () if settings.channel_shared else bottoms[0][1:2]
        self.add_blob(shape, settings.filler if settings.HasField("filler") else 0.25)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(self.blob_specs[0].shape in ((), bottoms[0][1:2]), "the channel count has changed")
        return [bottoms[0]]

    def forward(self, x: Tensor) -> Tensor:
        return functional.prelu(x, self.blobs[0].view(-1).to(x.dtype))


@register("ELU")
class ELU(Pointwise):
    """x where positive, else alpha * (exp(x) - 1)."""

    fields = ("elu_param",)

    def forward(self, x: Tensor) -> Tensor:
        return functional.elu(x, self.param.elu_param.alpha)


@register("Sigmoid")
class Sigmoid(Pointwise):
    """1 / (1 + exp(-x))."""

    fields = ("sigmoid_param",)

    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()


@register("TanH")
class TanH(Pointwise):
    """tanh(x)."""

    fields = ("tanh_param",)

    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()


@register("Swish")
class Swish(Pointwise):
    """x * sigmoid(beta * x)."""

    fields = ("swish_param",)

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.param.swish_param.beta * x).sigmoid()


@register("BNLL")
class BNLL(Pointwise):
    """log(1 + exp(x))."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(x)


@register("AbsVal")
class AbsVal(Pointwise):
    """The absolute value."""

    def forward(self, x: Tensor) -> Tensor:
        return x.abs()


@register("Clip")
class Clip(Pointwise):
    """x limited to [min, max]."""

    fields = ("clip_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.clip_param
        require(settings.IsInitialized(), "clip_param needs both min and max")
        require(settings.min <= settings.max, "clip_param's min is above its max")

    def forward(self, x: Tensor) -> Tensor:
        return x.clamp(self.param.clip_param.min, self.param.clip_param.max)


@register("Threshold")
class Threshold(Pointwise):
    """1 where x > threshold, else 0. No gradient."""

    fields = ("threshold_param",)

    def forward(self, x: Tensor) -> Tensor:
        return (x > self.param.threshold_param.threshold).to(x.dtype)


@register("Power")
class Power(Pointwise):
    """(shift + scale * x) ^ power."""

    fields = ("power_param",)

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.power_param
        base = x * settings.scale + settings.shift
        # With no scale the top is constant, even where the power has no derivative.
        return (base if settings.scale else base.detach()) ** settings.power


def log_of_base(base: float) -> float:
    require(base == -1 or (base > 0 and base != 1), "base must be positive and not 1, or -1 for e")
    return 1.0 if base == -1 else math.log(base)


@register("Exp")
class Exp(Pointwise):
    """base ^ (shift + scale * x). A base of -1 means e."""

    fields = ("exp_param",)

    def setup(self, *bottoms: Shape) -> None:
        base = self.param.exp_param.base
        self.log_base = 0.0 if base == 1 else log_of_base(base)

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.exp_param
        return ((x * settings.scale + settings.shift) * self.log_base).exp()


@register("Log")
class Log(Pointwise):
    """The logarithm of shift + scale * x. A base of -1 means e."""

    fields = ("log_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.log_base = log_of_base(self.param.log_param.base)

    def forward(self, x: Tensor) -> Tensor:
        settings = self.param.log_param
        return (x * settings.scale + settings.shift).log() / self.log_base


@register("Dropout")
class Dropout(Layer):
    """In training, zeroes values at random and scales up the rest. Otherwise the identity."""

    fields = ("dropout_param",)
    only_trains = True

    def setup(self, *bottoms: Shape) -> None:
        self.ratio = self.param.dropout_param.dropout_ratio
        require(0 <= self.ratio < 1, f"dropout_ratio is {self.ratio:g}; it must be in [0, 1)")

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return not (self.training and self.ratio)

    def forward(self, x: Tensor) -> Tensor:
        if self.is_rowwise():
            return x
        draws = torch.rand(x.shape, device=x.device, generator=self.context.generator(x.device))
        return x * draws.ge_(self.ratio).div_(1 - self.ratio).to(x.dtype)
