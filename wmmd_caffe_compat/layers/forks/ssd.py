"""The layers of the single-shot detector (SSD), with RefineDet's and FaceBoxes' additions."""

import logging
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import DetectionOutputParameter
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register

from .boxes import ROW_WIDTH, Detections, best_first, detection_rows, moved, suppress
from .gradients import scale_gradient

log = logging.getLogger(__name__)

DEFAULT_VARIANCE = 0.1
SAME_RATIO = 1e-6
MAX_DENSITY = 64


@register("Permute")
class Permute(Layer):
    """SSD's transposition: top axis i is bottom axis `order[i]`, and the other axes follow."""

    fields = ("permute_param",)

    def setup(self, *bottoms: Shape) -> None:
        stated, axes = list(self.param.permute_param.order), range(len(bottoms[0]))
        self.order = stated + [axis for axis in axes if axis not in stated]
        require(
            sorted(self.order) == list(axes),
            f"order {stated} must name axes of {bottoms[0]}, each at most once",
        )

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(len(bottoms[0]) == len(self.order), "the number of axes has changed")
        return [tuple(bottoms[0][axis] for axis in self.order)]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.order[:1] == [0]

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.order)


@register("Normalize")
class Normalize(Layer):
    """SSD's s x / sqrt(Σx² + eps), summed over channels or the whole item, with a learned s.

    As in the fork, the bottom's gradient is multiplied by s last, which is not the true gradient
    where s differs between channels.
    """

    fields = ("norm_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.norm_param
        require(len(bottoms[0]) >= 2, "the bottom needs a channel axis")
        self.axes = list(range(1, len(bottoms[0]))) if settings.across_spatial else [1]
        filler = settings.scale_filler if settings.HasField("scale_filler") else 1.0
        self.add_blob(() if settings.channel_shared else bottoms[0][1:2], filler)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(self.blob_specs[0].shape in ((), bottoms[0][1:2]), "the channel count has changed")
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, x: Tensor) -> Tensor:
        scale = self.blobs[0].view(-1, *[1] * (x.dim() - 2))
        x = scale_gradient(x, scale.detach())
        unit = x * ((x * x).sum(self.axes, keepdim=True) + self.param.norm_param.eps).rsqrt()
        top = unit.detach() * scale
        return top + (unit - unit.detach()) if unit.requires_grad else top


def _pair(settings: Any, both: str, stem: str) -> tuple[float, float] | None:
    """A setting for x and y, from one field or from its `_w` and `_h` forms."""
    names = [name for name in (f"{stem}_w", f"{stem}_h", both) if settings.HasField(name)]
    if not names:
        return None
    require(
        names in ([both], [f"{stem}_w", f"{stem}_h"]), f"set {both}, or both {stem}_h and {stem}_w"
    )
    pair = getattr(settings, names[0]), getattr(settings, names[-1])
    require(min(pair) > 0, f"{' and '.join(names)} must be positive")
    return pair


@register("PriorBox")
class PriorBox(Layer):
    """SSD's default boxes for each cell of a map, as shares of an image, and their variances.

    Only the sizes of the bottoms count. The top is (1, 2, 4 * boxes) at any batch size.
    """

    bottoms = Count(2, 2)
    fields = ("prior_box_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.prior_box_param
        self._check_sizes()
        self.image_size, self.step = (
            _pair(settings, "img_size", "img"),
            _pair(settings, "step", "step"),
        )
        self.variances = np.resize(list(settings.variance) or DEFAULT_VARIANCE, 4).astype("f4")
        dense, plain = list(self._dense_boxes()), list(self._plain_boxes())
        self.corners = np.array(dense + plain, np.float32)  # in pixels, from a cell's centre
        self.limits = np.tile(np.array([[-np.inf], [np.inf]], "f4"), self.corners.size)
        self.limits = self.limits.reshape(2, -1, 4)  # the least and the most of each corner
        self.limits[0, : len(dense), :2], self.limits[1, : len(dense), 2:] = 0, 1
        if settings.clip:
            self.limits = self.limits.clip(0, 1)
        self._latest: dict[tuple[int, ...], np.ndarray] = {}

    def _check_sizes(self) -> None:
        settings = self.param.prior_box_param
        sizes, ratios = [*settings.min_size, *settings.fixed_size], settings.aspect_ratio
        require(sizes, "prior_box_param needs a min_size")
        positive = [*sizes, *settings.max_size, *ratios, *settings.fixed_ratio, *settings.variance]
        require(
            all(0 < x < math.inf for x in positive), "sizes, ratios and variances must be positive"
        )
        require(len(settings.variance) in (0, 1, 4), "give one variance, or four")
        require(
            len(settings.max_size) in (0, len(settings.min_size))
            and all(x < y for x, y in zip(settings.min_size, settings.max_size, strict=False)),
            "give no max_size, or a larger one for each min_size",
        )
        require(
            len(settings.density) == len(settings.fixed_size)
            and all(1 <= x <= MAX_DENSITY for x in settings.density),
            f"give one density, from 1 to {MAX_DENSITY}, for each fixed_size",
        )
        require(
            not settings.fixed_ratio or (settings.fixed_size and not ratios),
            "fixed_ratio needs a fixed_size, and no aspect_ratio",
        )

    def _ratios(self) -> list[float]:
        settings, ratios = self.param.prior_box_param, [1.0]
        for ratio in settings.aspect_ratio:
            if all(abs(ratio - known) >= SAME_RATIO for known in ratios):
                ratios += [ratio, 1 / ratio] if settings.flip else [ratio]
        return ratios

    def _plain_boxes(self) -> Iterator[list[float]]:
        settings = self.param.prior_box_param
        for index, side in enumerate(map(int, settings.min_size)):  # the fork drops the fractions
            yield _box(side)
            if settings.max_size:
                yield _box(math.sqrt(side * int(settings.max_size[index])))
            yield from (_box(side, ratio) for ratio in self._ratios()[1:])

    def _dense_boxes(self) -> Iterator[list[float]]:
        settings = self.param.prior_box_param
        for side, density in zip(settings.fixed_size, map(int, settings.density), strict=True):
            pitch = int(side / density)
            shifts = [pitch / 2 - int(side / 2) + k * pitch for k in range(density)]
            for ratio, y, x in product(settings.fixed_ratio or self._ratios(), shifts, shifts):
                yield _box(int(side), ratio, x, y)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(all(len(x) == 4 for x in bottoms), f"it takes a map and an image, not {bottoms}")
        return [(1, 2, math.prod(bottoms[0][2:]) * self.corners.size)]

    def priors(self, rows: int, columns: int, height: int, width: int) -> np.ndarray:
        size = np.array(self.image_size or (width, height), np.float32)
        step = np.array(self.step or size / (columns, rows), np.float32)
        cells = np.dstack(np.meshgrid(range(columns), range(rows))).astype(np.float32)
        centres = np.tile((cells + self.param.prior_box_param.offset) * step, 2)[:, :, None]
        boxes = ((centres + self.corners) / np.tile(size, 2)).clip(*self.limits)
        return np.stack(np.broadcast_arrays(boxes, self.variances)).reshape(1, 2, -1)

    def forward(self, features: Tensor, image: Tensor) -> Tensor:
        sizes = (*features.shape[2:], *image.shape[2:])
        if sizes not in self._latest:
            self._latest = {sizes: self.priors(*sizes)}
        return torch.tensor(self._latest[sizes], device=features.device)


def _box(side: float, ratio: float = 1, x: float = 0, y: float = 0) -> list[float]:
    across, down = side * math.sqrt(ratio) / 2, side / math.sqrt(ratio) / 2
    return [x - across, y - down, x + across, y + down]


@register("DetectionOutput")
class DetectionOutput(Detections):
    """SSD's decoding and suppression of (offsets, probabilities, priors), without a gradient.

    The top is (1, 1, M, 7), with rows of image, label, score and corners. RefineDet's further
    bottoms are objectness and the offsets that refine the priors.
    """

    bottoms = Count(3, 5)
    fields = ("detection_output_param", "transform_param")

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.detection_output_param
        nms, self.classes = settings.nms_param, settings.num_classes
        require(
            0 < self.classes <= math.prod(bottoms[1]),
            f"num_classes must be positive and fit the probabilities, which are {bottoms[1]}",
        )
        self.labels = [x for x in range(self.classes) if x != settings.background_label_id]
        require(self.labels, "its only class is the background; set background_label_id: -1")
        require(nms.nms_threshold >= 0, "nms_threshold cannot be negative")
        require(0 < nms.eta <= 1, "eta must be above 0 and at most 1")
        self.locations = 1 if settings.share_location else self.classes
        self.top_k = nms.top_k if nms.HasField("top_k") and nms.top_k >= 0 else None
        self.keep_top_k = settings.keep_top_k if settings.keep_top_k >= 0 else None
        stated = settings.HasField("confidence_threshold")
        self.least_score = settings.confidence_threshold if stated else float(np.finfo("f4").min)
        if settings.save_output_param.output_directory or settings.visualize:
            log.warning(
                "Layer %s writes no files and shows nothing; use wmmd predict --output or --draw",
                self.param.name,
            )

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        priors = bottoms[2]
        planes = (1, 2) if self.param.detection_output_param.variance_encoded_in_target else (2,)
        require(
            len(priors) >= 3 and priors[1] in planes and math.prod(priors[2:]) % 4 == 0,
            f"the third bottom must be priors of (1, 2, 4 * boxes), not {priors}",
        )
        count = math.prod(priors[2:]) // 4
        widths = {0: 4 * self.locations, 1: self.classes, 3: 2, 4: 4}
        for index, shape in enumerate(bottoms):
            require(
                index == 2
                or (shape[:1] == bottoms[0][:1] and math.prod(shape[1:]) == count * widths[index]),
                f"'{self.param.bottom[index]}' is {shape}, but there are {count} priors and each "
                f"needs {widths.get(index)} of its values. Check num_classes and the PriorBox "
                "layers. A fork that builds other priors into its code, as the original FaceBoxes "
                "does, is not supported",
            )
        return [(1, 1, 1, ROW_WIDTH)]

    def _decoded(
        self, priors: np.ndarray, variances: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        settings = self.param.detection_output_param
        offsets = offsets if settings.variance_encoded_in_target else offsets * variances
        if settings.code_type == DetectionOutputParameter.CENTER_SIZE:
            return moved(priors, offsets)
        if settings.code_type == DetectionOutputParameter.CORNER_SIZE:
            offsets = offsets * np.tile(priors[:, 2:] - priors[:, :2], 2)
        return priors + offsets

    def select(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        offsets, scores, priors, *refinement = bottoms
        planes = priors[0].reshape(priors.shape[1], -1, 4)
        rows = [
            np.insert(self._in_image(planes[0], planes[-1], *values), 0, image, axis=1)
            for image, values in enumerate(zip(offsets, scores, *refinement, strict=True))
        ]
        return [detection_rows(np.concatenate(rows), len(offsets))]

    def _in_image(
        self,
        priors: np.ndarray,
        variances: np.ndarray,
        offsets: np.ndarray,
        scores: np.ndarray,
        objectness: np.ndarray | None = None,
        first_offsets: np.ndarray | None = None,
    ) -> np.ndarray:
        """Rows of label, score and corners, by label and falling score."""
        settings = self.param.detection_output_param
        offsets, scores = offsets.reshape(len(priors), -1, 4), scores.reshape(len(priors), -1)
        if objectness is not None:
            is_empty = objectness.reshape(-1, 2)[:, 1:] < settings.objectness_score
            scores = np.where(is_empty, np.arange(self.classes) == 0, scores)
        if first_offsets is not None:
            priors = self._decoded(priors, variances, first_offsets.reshape(-1, 4))
        found, nms = [np.empty((0, 6), np.float32)], settings.nms_param
        for label in self.labels:
            chosen = np.flatnonzero(scores[:, label] > self.least_score)
            if not len(chosen := chosen[best_first(scores[chosen, label], self.top_k)]):
                continue
            own = offsets[chosen, label % self.locations]
            boxes = self._decoded(priors[chosen], variances[chosen], own)
            boxes = boxes.clip(0, 1) if settings.clip else boxes
            kept = suppress(boxes, nms.nms_threshold, self.keep_top_k, nms.eta)
            columns = np.full(len(kept), label, "f4"), scores[chosen[kept], label], boxes[kept]
            found.append(np.column_stack(columns))
        rows = np.concatenate(found)
        return rows[np.sort(best_first(rows[:, 1], self.keep_top_k))]
