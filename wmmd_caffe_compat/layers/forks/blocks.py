"""The forks' small building blocks: activations, channel operations and dropout."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.activation import Dropout, Pointwise


@register("ReLU6")
class ReLU6(Pointwise):
    """min(ReLU(x), 6)."""

    fields = ("relu6_param",)

    def forward(self, x: Tensor) -> Tensor:
        if slope := self.param.relu6_param.negative_slope:
            return functional.hardtanh(functional.leaky_relu(x, slope), -math.inf, 6)
        return functional.relu6(x)


@register("Mish")
class Mish(Pointwise):
    """x * tanh(log(1 + exp(x)))."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.mish(x)


@register("ShuffleChannel")
class ShuffleChannel(Pointwise):
    """ShuffleNet's: views the channels as (group, C / group), and swaps these two axes."""

    fields = ("shuffle_channel_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.groups = self.param.shuffle_channel_param.group
        require(
            len(bottoms[0]) >= 2 and self.groups and bottoms[0][1] % self.groups == 0,
            f"group {self.groups} must divide the channels of {bottoms[0]}",
        )
        return [bottoms[0]]

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.groups, -1)).transpose(1, 2).flatten(1, 2)


@register("Axpy")
class Axpy(Layer):
    """SENet's a * x + y, where the first bottom has one value for each row and channel."""

    bottoms = Count(3, 3)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        a, x, y = bottoms
        require(
            x == y and len(x) >= 2 and a[:2] == x[:2] and math.prod(a[2:]) == 1,
            f"it takes (N, C) or (N, C, 1, 1), and two maps of one shape, not {bottoms}",
        )
        return [x]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, a: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return torch.addcmul(y, a.reshape(*x.shape[:2], *[1] * (x.dim() - 2)), x)


@register("ForkDropout")
class ForkDropout(Dropout):
    """Dropout with Faster R-CNN's `scale_train: false` or SegNet's `sample_weights_test: true`."""

    only_trains = False

    @property
    def gain(self) -> float:
        return 1.0 if self.param.dropout_param.scale_train else 1 - self.ratio

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return not (self.ratio and (self.training or self.param.dropout_param.sample_weights_test))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) * self.gain
