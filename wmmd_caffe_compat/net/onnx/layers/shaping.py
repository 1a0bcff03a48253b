"""Layers that rearrange, select or supply values."""

from collections.abc import Sequence
from itertools import pairwise

from onnx import TensorProto

from wmmd_caffe_compat.errors import require

from ..builder import END, Builder, Operand
from .registry import Site, emits


@emits("Split", "Silence")
def split(g: Builder, at: Site) -> list[str]:
    return [at.x] * len(at.layer.param.top)


@emits("Concat")
def concat(g: Builder, at: Site) -> str:
    return g.op("Concat", *at.bottoms, axis=at.layer.axis)


@emits("Slice")
def cut(g: Builder, at: Site) -> list[str]:
    axis, points, count = (
        at.layer.axis,
        at.layer.param.slice_param.slice_point,
        len(at.layer.param.top),
    )
    if not points:
        return g.ops("Split", count, at.x, axis=axis, num_outputs=count)
    return [
        g.op("Slice", at.x, [start], [end], [axis]) for start, end in pairwise([0, *points, END])
    ]


def _with_span_replaced(g: Builder, at: Site, start: int, end: int, dims: Sequence[int]) -> str:
    rest: Operand = g.sizes(at.x, end) if end < at.rank else []
    return g.reshape(at.x, [0] * start + list(dims), rest)


@emits("Flatten")
def flatten(g: Builder, at: Site) -> str:
    if (at.layer.axis, at.layer.end) == (1, at.rank):
        return g.op("Flatten", at.x, axis=1)
    return _with_span_replaced(g, at, at.layer.axis, at.layer.end, [-1])


@emits("Reshape")
def reshape(g: Builder, at: Site) -> str:
    start, end = at.layer.span(at.rank)
    return _with_span_replaced(g, at, start, end, at.layer.param.reshape_param.shape.dim)


@emits("Tile")
def tile(g: Builder, at: Site) -> str:
    tiles = at.layer.param.tile_param.tiles
    return g.op("Tile", at.x, [tiles if axis == at.layer.axis else 1 for axis in range(at.rank)])


@emits("Crop")
def crop(g: Builder, at: Site) -> str:
    starts, axis = g.tensor(at.layer.offsets), at.layer.axis
    ends = g.op("Add", starts, g.sizes(at.bottoms[1], axis))
    return g.op("Slice", at.x, starts, ends, list(range(axis, at.rank)))


@emits("BatchReindex")
def batch_reindex(g: Builder, at: Site) -> str:
    return g.op("Gather", at.x, g.indices(at.bottoms[1]))


@emits("Filter")
def select(g: Builder, at: Site) -> list[str]:
    kept = g.cast(g.reshape(at.bottoms[-1], [-1]), TensorProto.BOOL)
    return [g.op("Compress", x, kept, axis=0) for x in at.bottoms[:-1]]


@emits("ArgMax")
def argmax(g: Builder, at: Site) -> str:
    settings = at.layer.param.argmax_param
    along_axis = settings.HasField("axis")
    x, axis = (at.x, settings.axis % at.rank) if along_axis else (g.op("Flatten", at.x, axis=1), 1)
    # TopK gives ties to the first index and Caffe to the last, so search backwards.
    backwards = g.op("Slice", x, [-1], [-END], [axis], [-1])
    values, from_end = g.ops("TopK", 2, backwards, [settings.top_k], axis=axis)
    if along_axis and settings.out_max_val:
        return values
    indices = g.cast(g.op("Sub", g.op("Sub", g.sizes(x, axis, axis + 1), [1]), from_end))
    if along_axis:
        return indices
    both = g.op("Concat", indices, values, axis=1) if settings.out_max_val else indices
    return g.reshape(both, [0, -1, settings.top_k] + [1] * (at.rank - 3))


@emits("Parameter")
def parameter(g: Builder, at: Site) -> str:
    return g.tensor(at.layer.blobs[0])


@emits("DummyData")
def constants(g: Builder, at: Site) -> list[str]:
    require(
        all(x.type == "constant" for x in at.layer.fillers), "random fillers cannot be converted"
    )
    return [g.tensor(top) for top in at.layer()]
