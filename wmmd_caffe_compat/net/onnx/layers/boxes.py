"""Decoding, ranking and suppressing boxes in standard operators. The last axis holds corners."""

import numpy as np
from onnx import TensorProto, helper

from ..builder import Builder, Operand

DROPPED = float(np.finfo(np.float32).min)  # the score of a box that is out
_FAR_AWAY = np.array([0, -1e6, 1, 1 - 1e6], np.float32)
ALONG_X, ALONG_Y = np.array([[1, 0], [0, 1]], np.float32)


def corners(g: Builder, boxes: str) -> tuple[str, str]:
    return g.part(boxes, 0, 2), g.part(boxes, 2, 4)


def around(g: Builder, centres: str, sizes: str) -> str:
    half = g.op("Mul", sizes, 0.5)
    return g.op("Concat", g.op("Sub", centres, half), g.op("Add", centres, half), axis=-1)


def moved(g: Builder, boxes: str, offsets: str, extra: int = 0) -> str:
    (low, high), (shift, stretch) = corners(g, boxes), corners(g, offsets)
    sizes = g.affine(g.op("Sub", high, low), 1, extra)
    centres = g.op("Add", low, g.op("Mul", sizes, 0.5))
    centres = g.op("Add", g.op("Mul", shift, sizes), centres)
    return around(g, centres, g.op("Mul", g.op("Exp", stretch), sizes))


def counting(g: Builder, x: str, axis: int) -> str:
    """0, 1, 2 and so on along an axis of `x`, as floats."""
    length = g.op("Gather", g.op("Shape", x), np.array(axis))
    return g.cast(g.op("Range", np.array(0), length, np.array(1)))


def cells(g: Builder, x: str) -> str:
    """The (column, row) of each cell of a map, as (height, width, 1, 2)."""
    rows = g.op("Mul", g.reshape(counting(g, x, 2), [-1, 1, 1, 1]), ALONG_Y)
    return g.op("Add", rows, g.op("Mul", g.reshape(counting(g, x, 3), [1, -1, 1, 1]), ALONG_X))


def twice(g: Builder, pairs: str) -> str:
    return g.op("Concat", pairs, pairs, axis=-1)


def width_and_height(g: Builder, x: str) -> str:
    return g.cast(g.op("Gather", g.op("Shape", x), [3, 2]))


def best_first(g: Builder, scores: str, axis: int, most: int | None) -> list[str]:
    """The highest scores along an axis, and their indices."""
    count = g.sizes(scores, axis, axis + 1)
    return g.ops(
        "TopK", 2, scores, count if most is None else g.op("Min", count, [most]), axis=axis
    )


def rows_at(g: Builder, rows: str, indices: str, width: int) -> str:
    """From (groups, rows, width) and (groups, count), gives (groups, count, width)."""
    spread = g.op("Tile", g.op("Unsqueeze", indices, [2]), [1, 1, width])
    return g.op("GatherElements", rows, spread, axis=1)


def survivors(
    g: Builder, boxes: str, scores: str, threshold: float, least: float, most: int | None = None
) -> str:
    """From (groups, K, 4) and (groups, 1, K), the (group, 0, index) of each box that is kept."""
    low, high = corners(g, boxes)
    # In the forks an empty or inverted box overlaps nothing. Runtimes differ on that, so each
    # one gets a place of its own, far outside the image.
    is_empty = g.op("LessOrEqual", g.op("ReduceMin", g.op("Sub", high, low), [2]), 0.0)
    places = g.op("Mul", g.op("Unsqueeze", counting(g, boxes, 1), [1]), np.tile(2 * ALONG_X, 2))
    boxes = g.op("Where", is_empty, g.op("Add", places, _FAR_AWAY), boxes)
    most = np.iinfo(np.int32).max if most is None else most
    limits = (np.array([x], np.float32) for x in (min(threshold, 1), least))
    return g.op("NonMaxSuppression", boxes, scores, [most], *limits)


def adaptive_survivors(
    g: Builder, boxes: str, scores: str, threshold: float, least: float, eta: float
) -> str:
    """`survivors` of sorted boxes with SSD's falling threshold, which the operator lacks."""
    low, high = corners(g, boxes)
    areas = g.op("ReduceProd", g.op("Sub", high, low), [2], keepdims=0)
    scores, body = g.op("Squeeze", scores, [1]), g.nested()
    rank, going, worst, limit = (
        body.fresh(f"{g.scope}/{x}") for x in ("k", "go", "worst", "limit")
    )
    place = body.op("Unsqueeze", rank, [0])

    def own(x: str) -> str:
        return body.op("Gather", x, place, axis=1)

    sides = body.op("Sub", body.op("Min", high, own(high)), body.op("Max", low, own(low)))
    common = body.op("ReduceProd", body.op("Relu", sides), [2], keepdims=0)
    union = body.op("Sub", body.op("Add", areas, own(areas)), common)
    is_candidate = body.op("Greater", own(scores), least)
    is_kept = body.op("And", is_candidate, body.op("LessOrEqual", own(worst), limit))
    meets = body.op("And", is_kept, body.op("Greater", common, 0.0))
    falls = body.op("And", is_kept, body.op("Greater", limit, 0.5))
    results = [
        body.op("Identity", going),
        body.op("Where", meets, body.op("Max", worst, body.op("Div", common, union)), worst),
        body.op("Where", falls, body.op("Mul", limit, eta), limit),
        is_kept,
    ]
    info, truth, number = helper.make_tensor_value_info, TensorProto.BOOL, TensorProto.FLOAT
    inputs = [info(rank, TensorProto.INT64, []), info(going, truth, [])]
    inputs += [info(worst, number, None), info(limit, number, None)]
    outputs = list(
        map(info, results, (truth, number, number, truth), ([], None, None, None), strict=True)
    )
    graph = helper.make_graph(body.nodes, g.scope, inputs, outputs, body.constants)
    start = filled(g, scores, 0.0), filled(g, g.part(scores, 0, 1), threshold)
    count = g.op("Gather", g.op("Shape", scores), np.array(1))
    flags = g.ops("Loop", 3, count, np.array(True), *start, body=graph)[2]
    return g.op("Transpose", g.op("NonZero", g.op("Transpose", flags, perm=[1, 2, 0])))


def filled(g: Builder, like: str, value: Operand) -> str:
    return g.op("Expand", value, g.op("Shape", like))


def detection_rows(g: Builder, rows: str, batch: str) -> str:
    """SSD's top, from (M, 7) rows of which some have the score `DROPPED`."""
    images = g.op("Unsqueeze", counting(g, batch, 0), [1])
    blank = g.op("Sub", g.op("Mul", images, np.eye(1, 7, dtype="f4")), 1 - np.eye(1, 7, dtype="f4"))
    found = g.cast(g.op("Greater", g.reshape(g.part(rows, 2, 3), [-1]), DROPPED))
    is_empty = g.op("Sub", 1.0, g.op("ReduceMax", found))
    wanted = g.op("Concat", found, g.op("Expand", is_empty, g.sizes(batch, 0, 1)), axis=0)
    places = g.reshape(g.op("NonZero", wanted), [-1])
    return g.reshape(g.op("Gather", g.op("Concat", rows, blank, axis=0), places), [1, 1, -1, 7])


def only_kept(g: Builder, scores: str, kept: str) -> str:
    """`scores` where `survivors` lists them, and `DROPPED` elsewhere."""
    return g.op("ScatterND", filled(g, scores, DROPPED), kept, g.op("GatherND", scores, kept))
