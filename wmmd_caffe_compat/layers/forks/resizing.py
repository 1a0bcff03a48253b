"""The forks' layers that change a map's height and width."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, with_gradient_of
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register


class Resizing(Layer):
    """A side n becomes `size`, or else (n + before) // shrink * zoom + after."""

    size: Shape | None = None
    before, shrink = 0, 1
    zoom: Shape = (1, 1)
    after: Shape = (0, 0)

    def top_size(self, size: Sequence[int]) -> Shape:
        sides = zip(size, self.zoom, self.after, strict=True)
        return self.size or tuple((n + self.before) // self.shrink * z + a for n, z, a in sides)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) == 4, f"the bottom must have four axes, not {bottoms[0]}")
        require(len(set(bottoms)) == 1, f"the values and the mask must be alike, not {bottoms}")
        return [(*bottoms[0][:2], *self.top_size(bottoms[0][2:]))]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True


@register("Interp")
class Interp(Resizing):
    """The bilinear resizing of PSPNet and DeepLab, which keeps the corners in place.

    Negative pads crop first. A side n shrinks to (n - 1) // f + 1 and zooms to (n - 1) f + 1.
    """

    fields = ("interp_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.interp_param
        stated = {x.name: value for x, value in settings.ListFields() if "pad" not in x.name}
        require(min(stated.values(), default=1) > 0, "sizes and factors must be positive")
        self.crop = -settings.pad_beg, -settings.pad_end
        require(min(self.crop) >= 0, "pad_beg and pad_end can only crop; give 0 or less")
        factors = len(stated.keys() & {"shrink_factor", "zoom_factor"})
        if factors != 1 and stated.keys() >= {"height", "width"}:
            self.size = settings.height, settings.width
        require(self.size or factors, "give zoom_factor, shrink_factor, or height and width")
        self.before, self.shrink = -sum(self.crop) - 1, settings.shrink_factor or 1
        self.zoom, self.after = (settings.zoom_factor or 1,) * 2, (1, 1)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        tops = super().reshape(*bottoms)
        require(min(bottoms[0][2:]) > sum(self.crop), f"the pads leave nothing of {bottoms[0]}")
        return tops

    def forward(self, x: Tensor) -> Tensor:
        size, window = self.top_size(x.shape[2:]), slice(self.crop[0], -self.crop[1] or None)
        return functional.interpolate(x[..., window, window], size, None, "bilinear", True)


@register("Upsample")
class Upsample(Resizing):
    """With one bottom, YOLO's: repeats each value `scale` times along the last two axes.

    With two, SegNet's: writes each value into zeros, at the place that Pooling's mask gives. The
    last write wins, but every writer receives the gradient.
    """

    bottoms = Count(1, 2)
    fields = ("upsample_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.upsample_param
        stated = {field.name for field, _ in settings.ListFields()}
        idle = sorted(stated - {"scale"})
        require(
            bottoms[1:] or not idle, f"{listing(idle)}: needs Pooling's mask as a second bottom"
        )
        scale = settings.scale if "scale" in stated else float(len(bottoms))
        require(scale >= 1 and scale.is_integer(), "scale must be a positive whole number")
        self.zoom = (int(scale),) * 2
        for stem in ("scale", "upsample"):
            pair = getattr(settings, f"{stem}_h"), getattr(settings, f"{stem}_w")
            require(all(pair) or not any(pair), f"give both {stem}_h and {stem}_w, or neither")
        if settings.scale_h:
            require("scale" not in stated, "set scale, or scale_h and scale_w, not both")
            self.zoom = settings.scale_h, settings.scale_w
        if settings.upsample_h:
            self.size = settings.upsample_h, settings.upsample_w
        self.after = -settings.pad_out_h, -settings.pad_out_w

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        height, width = self.top_size(x.shape[2:])
        if mask is None:
            return functional.interpolate(x, (height, width))
        places, values = (
            as_indices(mask, height * width, what="mask value").flatten(2),
            x.flatten(2),
        )
        blank = x.new_zeros(*x.shape[:2], height * width)
        top = blank.scatter(2, places, values)
        if not x.is_cpu:  # only the CPU writes in order
            order = torch.arange(places.shape[2], device=x.device).expand_as(places)
            last = blank.long().scatter_reduce(2, places, order, "amax").gather(2, places)
            top = with_gradient_of(blank.scatter(2, places, values.gather(2, last)), top)
        return top.unflatten(2, (height, width))
