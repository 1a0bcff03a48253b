"""Proposing and pooling regions."""

import numpy as np

from wmmd_caffe_compat.layers.forks.regions import LEAST_PS_LENGTH

from ..builder import Builder
from . import boxes as b
from .registry import Site, emits


def _regions(g: Builder, at: Site) -> str:
    return at.bottoms[1] if len(at.shapes[1]) == 2 else g.reshape(at.bottoms[1], [-1, 5])


@emits("ROIPooling")
def roi_pooling(g: Builder, at: Site) -> str:
    settings = {"pooled_shape": at.layer.bins, "spatial_scale": at.layer.scale}
    return g.op("MaxRoiPool", at.x, _regions(g, at), **settings)


def _bin_masks(g: Builder, at: Site, low: str, high: str, axis: int) -> str:
    """Which cells along an axis of the map each bin covers, as (regions, bins, cells)."""
    scale, bins = at.layer.scale, at.layer.bins[0]
    start, end = g.op("Mul", low, scale), g.op("Mul", g.op("Add", high, 1.0), scale)
    length = g.op("Div", g.op("Max", g.op("Sub", end, start), LEAST_PS_LENGTH), float(bins))
    steps = g.op("Add", g.op("Mul", length, np.arange(bins + 1, dtype="f4")), start)
    steps, cells = g.op("Unsqueeze", steps, [2]), b.counting(g, at.x, axis)
    from_first = g.op("GreaterOrEqual", cells, g.op("Floor", g.part(steps, 0, bins, 1)))
    before_last = g.op("Less", cells, g.op("Ceil", g.part(steps, 1, axis=1)))
    return g.cast(g.op("And", from_first, before_last))


@emits("PSROIPooling")
def position_sensitive_pooling(g: Builder, at: Site) -> str:
    regions, bins, channels = _regions(g, at), at.layer.bins[0], at.layer.channels
    whole = g.op("Floor", g.op("Add", g.op("Abs", regions), 0.5))
    whole = g.op("Mul", g.op("Sign", regions), whole)
    image, x1, y1, x2, y2 = (g.part(whole, index, index + 1) for index in range(5))
    rows, columns = _bin_masks(g, at, y1, y2, 2), _bin_masks(g, at, x1, x2, 3)
    heights, widths = (g.op("Max", g.op("ReduceSum", x, [2]), 1.0) for x in (rows, columns))
    # The images are stacked, so that a region's rows also pick its image.
    is_own = g.cast(g.op("Equal", image, b.counting(g, at.x, 0)))
    rows = g.op("Mul", g.op("Unsqueeze", is_own, [1, 3]), g.op("Unsqueeze", rows, [2]))
    stacked = g.op("Mul", g.sizes(at.x, 0, 1), g.sizes(at.x, 2, 3))
    rows = g.op("Transpose", g.reshape(rows, [-1, bins, 1], stacked), perm=[1, 2, 0, 3])
    x = g.reshape(at.x, [0, channels, bins, bins], g.sizes(at.x, 2))
    x = g.reshape(g.op("Transpose", x, perm=[1, 2, 3, 5, 0, 4]), [0, 0, 0, 0, -1])
    sums = g.op("MatMul", g.op("Transpose", columns, perm=[1, 0, 2]), x)
    sums = g.op("ReduceSum", g.op("Mul", sums, rows), [4], keepdims=0)
    sums = g.op("Transpose", sums, perm=[3, 0, 1, 2])
    areas = g.op("Mul", heights, g.op("Transpose", widths, perm=[0, 2, 1]))
    return g.op("Div", sums, g.op("Unsqueeze", areas, [1]))


@emits("Proposal", "ProposalLayer")
def proposal(g: Builder, at: Site) -> list[str]:
    layer, settings = at.layer, at.layer.param.proposal_param
    scores, offsets = (g.op("Transpose", x, perm=[0, 2, 3, 1]) for x in at.bottoms[:2])
    scores, info = (
        g.reshape(g.part(scores, len(layer.anchors)), [-1]),
        g.reshape(at.bottoms[2], [-1]),
    )
    shifts = b.twice(g, g.op("Mul", b.cells(g, at.x), float(settings.feat_stride)))
    anchors = g.reshape(g.op("Add", shifts, layer.anchors), [-1, 4])
    boxes = b.moved(g, anchors, g.reshape(offsets, [-1, 4]), 1)
    boxes = g.op("Relu", g.op("Min", boxes, g.op("Sub", g.op("Gather", info, [1, 0, 1, 0]), 1.0)))
    low, high = b.corners(g, boxes)
    least = g.op("Mul", g.op("Gather", info, layer.scale_places), float(settings.min_size))
    spare = g.op("Sub", g.op("Add", g.op("Sub", high, low), 1.0), least)
    is_large = g.op("GreaterOrEqual", g.op("ReduceMin", spare, [1], keepdims=0), 0.0)
    scores = g.op("Where", is_large, scores, 0.0 if layer.keeps_small_boxes else b.DROPPED)
    scores, best = b.best_first(g, scores, 0, settings.pre_nms_topn)
    boxes = g.op("Gather", boxes, best)
    wider = g.reshape(g.op("Add", boxes, np.array([0, 0, 1, 1], "f4")), [1, -1, 4])
    limits = settings.nms_thresh, b.DROPPED, settings.post_nms_topn
    kept = b.survivors(g, wider, g.reshape(scores, [1, 1, -1]), *limits)
    kept = g.op("Gather", kept, np.array(2), axis=1)
    tops = [g.op("Gather", g.op("Pad", boxes, [0, 1, 0, 0]), kept)]
    if layer.top_count > 1:
        tops.append(g.op("Unsqueeze", g.op("Gather", scores, kept), [1]))
    return tops
