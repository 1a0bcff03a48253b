"""The layers that wdan-plus adds to the paper's objective."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.adaptation import losses
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import Loss


@register("RandomDistortion")
class RandomDistortion(Layer):
    """In training, warps each image and varies its strokes at random. Otherwise the identity."""

    fields = ("distortion_param",)
    only_trains = True

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.distortion_param
        require(min(settings.zoom, settings.stretch) >= 1, "zoom and stretch must be 1 or more")

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) == 4, f"the bottom must hold images, not {bottoms[0]}")
        return [bottoms[0]]

    def forward(self, images: Tensor) -> Tensor:
        if not self.training:
            return images
        settings, generator = self.param.distortion_param, self.context.generator(images.device)
        draws = torch.rand(8, len(images), device=images.device, generator=generator) * 2 - 1
        turn, zoom, stretch, shear, across, down, blur, weight = draws
        angle = turn * math.radians(settings.rotation)
        width = settings.zoom**zoom * settings.stretch**stretch
        height, slant = settings.zoom**zoom, shear * settings.shear
        cos, sin = angle.cos(), angle.sin()
        entries = [
            *(width * cos, width * (slant * cos - sin), 2 * settings.shift * across),
            *(height * sin, height * (slant * sin + cos), 2 * settings.shift * down),
        ]
        grid = _affine_grid(torch.stack(entries, dim=1).to(images), *images.shape[2:])
        images = functional.grid_sample(images, grid, align_corners=False)
        if settings.thickness:
            sign = weight.sign().view(-1, 1, 1, 1)
            spread = sign * _around(sign * images, torch.maximum)
            images = images.lerp(spread, settings.thickness * weight.abs().view(-1, 1, 1, 1))
        if settings.blur:
            mean = _around(images, torch.add) / 9
            images = images.lerp(mean, settings.blur * blur.relu().view(-1, 1, 1, 1))
        return _cluttered(images, settings.clutter, generator) if settings.clutter else images


def _cluttered(images: Tensor, side: float, generator: torch.Generator) -> Tensor:
    """Stray marks teach that one unfamiliar stroke, such as a 7's bar, makes no other class."""
    down, across, chosen = torch.rand(3, len(images), 1, device=images.device, generator=generator)
    rows, columns = (
        (torch.linspace(0, 1, size, device=images.device) - (0.2 + 0.6 * centre)).abs() < side / 2
        for size, centre in zip(images.shape[2:], (down, across), strict=True)
    )
    # Rows pair up, so that an even batch of one domain takes no marks from the other.
    partners = (torch.arange(len(images), device=images.device) ^ 1).clamp_max(len(images) - 1)
    marks = images[partners] * ((rows & (chosen < 0.5))[:, None, :, None] & columns[:, None, None])
    return torch.where(marks.abs() > images.abs(), marks, images)


def _affine_grid(matrices: Tensor, height: int, width: int) -> Tensor:
    """torch's `affine_grid` as one matrix product, which is five times as fast."""
    down, across = (
        torch.linspace(1 / n - 1, 1 - 1 / n, n, device=matrices.device, dtype=matrices.dtype)
        for n in (height, width)
    )
    points = torch.stack(torch.broadcast_tensors(across, down[:, None], across.new_ones(())))
    grid = matrices.view(-1, 3) @ points.flatten(1)
    return grid.view(-1, 2, height, width).permute(0, 2, 3, 1)


def _around(images: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine each pixel's 3x3 neighbourhood. Torch's pooling is slow on one channel."""
    x = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    x = combine(combine(x[..., :-2], x[..., 1:-1]), x[..., 2:])
    return combine(combine(x[..., :-2, :], x[..., 1:-1, :]), x[..., 2:, :])


@register("InformationLoss")
class InformationLoss(Loss):
    """The mean entropy of softmax(scores), plus KL(mean prediction || estimated target prior)."""

    bottoms = Count(1, 1)

    def setup(self, *bottoms: Shape) -> None:
        self.loss = losses.InformationLoss()

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) >= 2, f"it takes rows of class scores, not {bottoms[0]}")
        return [()]

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(len(self.param.bottom))

    def forward(self, scores: Tensor) -> Tensor:
        cem = self.context.state.cem
        try:
            return self.loss(scores.flatten(1), cem.target_prior if cem else None)
        except ValueError as error:
            raise InputError(f"its bottom must be the target's class scores: {error}") from None
