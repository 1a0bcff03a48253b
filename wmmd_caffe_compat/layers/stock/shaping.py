"""Layers that rearrange values without changing them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import ConcatParameter, SliceParameter
from wmmd_caffe_compat.layers.base import Count, Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _stated_axis(settings: ConcatParameter | SliceParameter, old_name: str, shape: Shape) -> int:
    old = settings.HasField(old_name)
    require(not (old and settings.HasField("axis")), f"set axis or {old_name}, not both")
    return canonical_axis(getattr(settings, old_name) if old else settings.axis, shape)


class AlongAxis(Layer):
    axis: int

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.axis > 0


@register("Split")
class Split(Layer):
    """Gives its bottom to every top."""

    tops = Count(1, None)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        return [bottoms[0]] * self.top_count

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (x,) * self.top_count


@register("Silence")
class Silence(Layer):
    """Consumes blobs, so that they are not outputs of the net."""

    bottoms, tops = Count(1, None), Count(0, 0)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        return []

    def forward(self, *bottoms: Tensor) -> tuple[()]:
        return ()


@register("Concat")
class Concat(AlongAxis):
    """Joins its bottoms along an axis."""

    bottoms = Count(1, None)
    fields = ("concat_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        axis = self.axis = _stated_axis(self.param.concat_param, "concat_dim", bottoms[0])
        require(
            len({(len(shape), _resized(shape, axis, 0)) for shape in bottoms}) == 1,
            f"the bottoms may differ only along axis {axis}, but are {bottoms}",
        )
        return [_resized(bottoms[0], axis, sum(shape[axis] for shape in bottoms))]

    def forward(self, *bottoms: Tensor) -> Tensor:
        return torch.cat(bottoms, self.axis)


@register("Slice")
class Slice(AlongAxis):
    """Cuts along an axis at each `slice_point`, or else evenly."""

    tops = Count(1, None)
    fields = ("slice_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.points = list(self.param.slice_param.slice_point)

    def sizes(self, length: int) -> list[int]:
        if self.points:
            return [end - start for start, end in pairwise([0, *self.points, length])]
        return [length // self.top_count] * self.top_count

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        self.axis = _stated_axis(self.param.slice_param, "slice_dim", bottoms[0])
        length, parts = bottoms[0][self.axis], self.top_count
        sizes = self.sizes(length)
        require(
            len(sizes) == parts and sum(sizes) == length and min(sizes) > 0,
            f"cannot cut a length of {length} into {parts} tops; give {parts - 1} increasing "
            f"slice_point values below {length}",
        )
        return [_resized(bottoms[0], self.axis, size) for size in sizes]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(x.split(self.sizes(x.shape[self.axis]), self.axis))


@register("Flatten")
class Flatten(AlongAxis):
    """Merges the axes from `axis` to `end_axis`."""

    fields = ("flatten_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        shape, settings = bottoms[0], self.param.flatten_param
        self.axis = canonical_axis(settings.axis, shape)
        self.end = canonical_axis(settings.end_axis, shape) + 1
        require(self.axis <= self.end, "end_axis comes before axis")
        return [self._flattened(shape)]

    def _flattened(self, shape: Sequence[int]) -> Shape:
        return (*shape[: self.axis], math.prod(shape[self.axis : self.end]), *shape[self.end :])

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(self._flattened(x.shape))


@register("Reshape")
class Reshape(Layer):
    """Replaces `num_axes` axes from `axis` by `shape`, where 0 copies a size and -1 infers one."""

    fields = ("reshape_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.dims = list(self.param.reshape_param.shape.dim)

    def span(self, rank: int) -> tuple[int, int]:
        """The axes that are replaced."""
        settings = self.param.reshape_param
        start = settings.axis if settings.axis >= 0 else rank + 1 + settings.axis
        return start, rank if settings.num_axes == -1 else start + settings.num_axes

    def _requested(self, shape: Sequence[int]) -> Shape:
        start, end = self.span(len(shape))
        dims = enumerate(self.dims, start)
        return (*shape[:start], *(dim or shape[axis] for axis, dim in dims), *shape[end:])

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        shape, dims = bottoms[0], self.dims
        start, end = self.span(len(shape))
        fault = f"cannot reshape {shape} with the dims {dims}; correct reshape_param"
        require(0 <= start <= end <= len(shape) and 0 not in dims[len(shape) - start :], fault)
        require(dims.count(-1) <= 1 and min(dims, default=0) >= -1, fault)
        requested = self._requested(shape)
        # An axis of 0 that is copied says nothing about the others, so it is left out.
        sizes = [n for n in shape if n or 0 not in requested]
        inferred = math.prod(sizes) // abs(math.prod(n for n in requested if n))
        top = tuple(inferred if size == -1 else size for size in requested)
        require(math.prod(top) == math.prod(shape), fault)
        return [top]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        """If the rows' count is copied, or is inferred and comes out the same."""
        if not (shape := bottoms[0]) or not (requested := self._requested(shape)):
            return False
        start, end = self.span(len(shape))
        if start > 0 or (end > 0 and self.dims[:1] == [0]):
            return True
        return end > 0 and requested[0] == -1 and math.prod(requested[1:]) == math.prod(shape[1:])

    def forward(self, x: Tensor) -> Tensor:
        is_empty = 0 in x.shape  # then torch cannot infer a size
        return x.reshape(self.reshape(x.shape)[0] if is_empty else self._requested(x.shape))


@register("Tile")
class Tile(AlongAxis):
    """Repeats the whole blob `tiles` times along an axis."""

    fields = ("tile_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        settings = self.param.tile_param
        require(settings.tiles > 0, "tile_param needs a positive 'tiles'")
        self.axis = canonical_axis(settings.axis, bottoms[0])
        return [_resized(bottoms[0], self.axis, bottoms[0][self.axis] * settings.tiles)]

    def forward(self, x: Tensor) -> Tensor:
        return x.repeat(_resized((1,) * x.dim(), self.axis, self.param.tile_param.tiles))


@register("Crop")
class Crop(AlongAxis):
    """Cuts the first bottom to the second's size from `axis` on, starting at `offset`."""

    bottoms = Count(2, 2)
    fields = ("crop_param",)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        (shape, like), offsets = bottoms, list(self.param.crop_param.offset) or [0]
        require(len(shape) == len(like), f"{shape} and {like} must have as many axes")
        axis = self.axis = canonical_axis(self.param.crop_param.axis, shape)
        self.offsets = offsets * len(shape[axis:]) if len(offsets) == 1 else offsets
        require(len(self.offsets) == len(shape[axis:]), "give one offset, or one for each axis cut")
        sides = zip(self.offsets, like[axis:], shape[axis:], strict=True)
        require(
            all(offset + size <= whole for offset, size, whole in sides),
            f"{like} at offsets {self.offsets} does not fit inside {shape}",
        )
        return [shape[:axis] + like[axis:]]

    def forward(self, x: Tensor, like: Tensor) -> Tensor:
        for axis, offset in enumerate(self.offsets, self.axis):
            x = x.narrow(axis, offset, like.shape[axis])
        return x


@register("BatchReindex")
class BatchReindex(Layer):
    """Takes the rows of the first bottom that the second one lists."""

    bottoms = Count(2, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(bottoms[0] and len(bottoms[1]) == 1, "the second bottom must be a vector of rows")
        return [bottoms[1] + bottoms[0][1:]]

    def forward(self, x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, as_indices(rows, x.shape[0], what="row"))


@register("Filter")
class Filter(Layer):
    """Keeps the rows of each bottom at which the last bottom is not zero."""

    bottoms, tops = Count(2, None), Count(1, None)
    sizes_vary = True

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        *blobs, selector = bottoms
        require(
            selector and all(shape[:1] == (math.prod(selector),) for shape in bottoms),
            f"the last bottom needs one value for each row of the others; they are {bottoms}",
        )
        return blobs

    def forward(self, *bottoms: Tensor) -> tuple[Tensor, ...]:
        kept = bottoms[-1].flatten() != 0
        return tuple(x[kept] for x in bottoms[:-1])
