"""The priors and output layers of SSD and YOLO."""

import numpy as np

from wmmd_caffe_compat.formats.caffe_pb2 import DetectionOutputParameter

from ..builder import Builder
from . import boxes as b
from .registry import Site, emits


@emits("PriorBox")
def prior_box(g: Builder, at: Site) -> str:
    layer, (features, image) = at.layer, at.bottoms
    size = g.tensor(np.array(layer.image_size, "f4")) if layer.image_size else None
    size = size or b.width_and_height(g, image)
    step = (
        np.array(layer.step, "f4")
        if layer.step
        else g.op("Div", size, b.width_and_height(g, features))
    )
    centres = g.op(
        "Mul", g.affine(b.cells(g, features), 1, layer.param.prior_box_param.offset), step
    )
    priors = g.op("Div", g.op("Add", b.twice(g, centres), layer.corners), b.twice(g, size))
    if np.isfinite(layer.limits).any():
        priors = g.op("Min", g.op("Max", priors, layer.limits[0]), layer.limits[1])
    planes = priors, b.filled(g, priors, layer.variances)
    return g.op("Concat", *(g.reshape(x, [1, 1, -1]) for x in planes), axis=1)


def _decoded(
    g: Builder, settings: DetectionOutputParameter, priors: str, variances: str, offsets: str
) -> str:
    if not settings.variance_encoded_in_target:
        offsets = g.op("Mul", offsets, variances)
    if settings.code_type == settings.CENTER_SIZE:
        return b.moved(g, priors, offsets)
    if settings.code_type == settings.CORNER_SIZE:
        low, high = b.corners(g, priors)
        offsets = g.op("Mul", offsets, b.twice(g, g.op("Sub", high, low)))
    return g.op("Add", priors, offsets)


def _candidates(g: Builder, at: Site) -> tuple[str, str]:
    """Each class's `top_k`, as boxes of (images * classes, K, 4) and their scores."""
    layer, settings = at.layer, at.layer.param.detection_output_param
    offsets, scores, priors, *refinement = at.bottoms
    last = at.shapes[2][1] - 1
    priors, variances = (
        g.reshape(g.part(g.part(priors, 0, 1, 0), x, x + 1, 1), [1, -1, 1, 4]) for x in (0, last)
    )
    scores = g.reshape(scores, [0, -1, layer.classes])
    if refinement:
        objectness = g.part(g.reshape(refinement[0], [0, -1, 2]), 1)
        is_empty = g.op("Less", objectness, settings.objectness_score)
        scores = g.op("Where", is_empty, np.eye(1, layer.classes, dtype="f4"), scores)
    if refinement[1:]:
        priors = _decoded(g, settings, priors, variances, g.reshape(refinement[1], [0, -1, 1, 4]))
    offsets = g.reshape(offsets, [0, -1, layer.locations, 4])
    boxes = g.reshape(_decoded(g, settings, priors, variances, offsets), [0, -1, 4])
    boxes = g.op("Clip", boxes, 0.0, 1.0) if settings.clip else boxes
    scores = g.op("Gather", g.op("Transpose", scores, perm=[0, 2, 1]), layer.labels, axis=1)
    scores, chosen = b.best_first(g, scores, 2, layer.top_k)
    if layer.locations > 1:
        chosen = g.op(
            "Add", g.op("Mul", chosen, [layer.locations]), np.array(layer.labels)[:, None]
        )
    boxes, count = b.rows_at(g, boxes, g.reshape(chosen, [0, -1]), 4), g.sizes(scores, 2, 3)
    return g.reshape(boxes, [-1], count, [4]), g.reshape(scores, [-1, 1], count)


@emits("DetectionOutput")
def detection_output(g: Builder, at: Site) -> str:
    layer, nms = at.layer, at.layer.param.detection_output_param.nms_param
    boxes, scores = _candidates(g, at)
    limits = nms.nms_threshold, layer.least_score
    if nms.eta < 1 and nms.nms_threshold > 0.5:
        kept = b.adaptive_survivors(g, boxes, scores, *limits, nms.eta)
    else:
        kept = b.survivors(g, boxes, scores, *limits, layer.keep_top_k)
    images, count = g.sizes(at.x, 0, 1), g.sizes(scores, 2, 3)
    scores = g.reshape(b.only_kept(g, scores, kept), images, [-1])
    chosen = b.best_first(g, scores, 1, layer.keep_top_k)[1]
    # In rising order they are by label, and then by falling score.
    chosen = g.indices(
        g.ops("TopK", 2, g.cast(chosen), g.sizes(chosen, 1, 2), axis=1, largest=0)[0]
    )
    columns = (
        b.filled(g, chosen, g.op("Unsqueeze", b.counting(g, at.x, 0), [1])),
        g.op("Gather", np.array(layer.labels, "f4"), g.op("Div", chosen, count)),
        g.op("GatherElements", scores, chosen, axis=1),
    )
    boxes = b.rows_at(g, g.reshape(boxes, images, [-1, 4]), chosen, 4)
    rows = g.op("Concat", *(g.op("Unsqueeze", x, [2]) for x in columns), boxes, axis=2)
    return b.detection_rows(g, g.reshape(rows, [-1, 7]), at.x)


def _yolo_candidates(g: Builder, x: str, anchors: np.ndarray, depth: int) -> str:
    """Rows of label, score and corners, for each box's best class."""
    cells, grid = g.reshape(b.cells(g, x), [-1, 2]), b.width_and_height(g, x)
    x = g.op("Transpose", g.reshape(x, [0, len(anchors), depth, -1]), perm=[0, 1, 3, 2])
    centres = g.op("Div", g.op("Add", g.op("Sigmoid", g.part(x, 0, 2)), cells), grid)
    sizes = g.op("Div", g.op("Mul", g.op("Exp", g.part(x, 2, 4)), anchors[:, None]), grid)
    classes = g.part(x, 5)
    best = g.op("Sigmoid", g.op("ReduceMax", classes, [3]))
    labels = g.affine(g.cast(g.op("ArgMax", classes, axis=3)), 1, 1)
    scores = g.op("Mul", g.op("Sigmoid", g.part(x, 4, 5)), best)
    return g.reshape(
        g.op("Concat", labels, scores, b.around(g, centres, sizes), axis=3), [1, -1, 6]
    )


@emits("Yolov3DetectionOutput")
def yolo_output(g: Builder, at: Site) -> str:
    layer, least = at.layer, at.layer.param.yolov3_detection_output_param.confidence_threshold
    maps = zip(at.bottoms, layer.anchors, strict=True)
    rows = g.op("Concat", *(_yolo_candidates(g, *x, layer.depth) for x in maps), axis=1)
    scores, order = b.best_first(g, g.reshape(g.part(rows, 1, 2), [1, 1, -1]), 2, None)
    rows = b.rows_at(g, rows, g.reshape(order, [1, -1]), 6)
    boxes = g.part(rows, 2)
    scores = b.only_kept(g, scores, b.survivors(g, boxes, scores, layer.most_overlap, least))
    labels = g.part(rows, 0, 1)
    columns = b.filled(g, labels, 0.0), labels, g.reshape(scores, [1, -1, 1]), boxes
    return b.detection_rows(g, g.reshape(g.op("Concat", *columns, axis=2), [-1, 7]), at.x)
