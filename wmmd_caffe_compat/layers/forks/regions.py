"""The layers of the region detectors: Faster R-CNN, R-FCN and PVANet.

A region is a row of (image, x1, y1, x2, y2) in the input's pixels, and receives no gradient.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register

from .boxes import Selecting, around, best_first, moved, suppress

REGION_WIDTH = 5
LEAST_PS_LENGTH = 0.1  # of a region in PSROIPooling, in cells


def _rounded(x: np.ndarray) -> np.ndarray:
    """As in C, halves go away from zero."""
    return np.trunc(x + np.copysign(0.5, x, dtype=np.float64)).astype(np.float32)


class RegionPooling(Layer):
    """Pools each of a region's bins. Bins are cut to the map, and an empty one gives 0."""

    bottoms = Count(2, 2)
    bins: tuple[int, int]  # down and across
    channels: int | None = None  # of the top, if not the bottom's

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        features, regions = bottoms
        require(
            len(features) == 4 and math.prod(regions[1:]) == REGION_WIDTH,
            f"it takes a map of four axes and regions of (R, 5), not {bottoms}",
        )
        return [(regions[0], self.channels or features[1], *self.bins)]

    def edges(self, low: np.ndarray, high: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each bin starts and ends along one axis, from columns of corners."""
        raise NotImplementedError

    def _pool(self, planes: Tensor, regions: Tensor, mode: str) -> Tensor:
        """`planes` is (images, 1 or one for each bin, height, width, channels)."""
        images, count, height, width, channels = planes.shape
        regions = regions.detach().float().reshape(-1, REGION_WIDTH).cpu()
        image = as_indices(regions[:, 0], images, what="a region's image").numpy()
        x1, y1, x2, y2 = regions.numpy().T[1:, :, None]
        (top, bottom), (left, right) = (
            np.nan_to_num(self.edges(low, high, bins)).clip(0, size).astype(np.int64)
            for low, high, bins, size in zip(
                (y1, x1), (y2, x2), self.bins, (height, width), strict=True
            )
        )
        plane = (
            image[:, None, None] * count
            + np.arange(math.prod(self.bins)).reshape(self.bins) % count
        )
        first = (plane * height + top[:, :, None]) * width + left[:, None]
        across = np.broadcast_to((right - left).clip(0)[:, None], first.shape)
        areas = ((bottom - top).clip(0)[:, :, None] * across).ravel()
        # Each bin is a bag of cells, listed row by row so that the first maximum wins.
        starts, bag = areas.cumsum() - areas, np.arange(len(areas)).repeat(areas)
        row, column = np.divmod(np.arange(len(bag)) - starts[bag], across.ravel()[bag])
        cells = first.ravel()[bag] + row * width + column
        indices, offsets = (torch.from_numpy(x).to(planes.device) for x in (cells, starts))
        table = planes.reshape(-1, channels).contiguous()
        pooled = (
            functional.embedding_bag(indices, table, offsets, mode=mode)
            if len(areas)
            else table[:0]
        )
        return pooled.view(len(regions), *self.bins, channels).permute(0, 3, 1, 2)


@register("ROIPooling")
class ROIPooling(RegionPooling):
    """Fast R-CNN's maximum over each of a region's `pooled_h` by `pooled_w` bins."""

    fields = ("roi_pooling_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.roi_pooling_param
        self.bins, self.scale = (settings.pooled_h, settings.pooled_w), settings.spatial_scale
        require(
            all(self.bins) and self.scale > 0, "set pooled_h, pooled_w and spatial_scale above 0"
        )

    def edges(self, low: np.ndarray, high: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        start, end = _rounded(low * self.scale), _rounded(high * self.scale)
        steps = np.arange(bins + 1, dtype=np.float32) * (np.maximum(end - start + 1, 1) / bins)
        return start + np.floor(steps[:, :-1]), start + np.ceil(steps[:, 1:])

    def forward(self, x: Tensor, regions: Tensor) -> Tensor:
        return self._pool(x.permute(0, 2, 3, 1)[:, None], regions, "max")


@register("PSROIPooling")
class PSROIPooling(RegionPooling):
    """R-FCN's position-sensitive mean: each of a region's bins reads channels of its own."""

    fields = ("psroi_pooling_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.psroi_pooling_param
        self.bins, self.scale = (settings.group_size, settings.group_size), settings.spatial_scale
        self.channels = settings.output_dim
        require(
            min(self.channels, self.scale, *self.bins) > 0,
            "set spatial_scale, output_dim and group_size above 0",
        )

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        tops = super().reshape(*bottoms)
        needed = math.prod(tops[0][1:])
        require(
            bottoms[0][1] == needed,
            f"the map needs output_dim * group_size² = {needed} channels, but is {bottoms[0]}",
        )
        return tops

    def edges(self, low: np.ndarray, high: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        start, end = _rounded(low) * self.scale, (_rounded(high) + 1) * self.scale
        length = np.maximum(end - start, LEAST_PS_LENGTH)
        steps = np.arange(bins + 1, dtype=np.float32) * (length / bins) + start
        return np.floor(steps[:, :-1]), np.ceil(steps[:, 1:])

    def forward(self, x: Tensor, regions: Tensor) -> Tensor:
        planes = x.unflatten(1, (self.channels, -1)).permute(0, 2, 3, 4, 1)
        return self._pool(planes, regions, "mean")


@register("Proposal")
class Proposal(Selecting):
    """PVANet's regions, and optionally their scores, from (scores, offsets, im_info) of one image.

    `im_info` holds the height, the width and the scale of each. Small boxes stay, with score 0.
    """

    bottoms, tops = Count(3, 3), Count(1, 2)
    fields = ("proposal_param",)
    scale_places = (3, 2)  # where im_info has the scales of x and y
    keeps_small_boxes = True
    rounds_halves_up = True  # in the anchors' sizes, or else to even

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.proposal_param
        ratios, scales = (np.array(x, np.float32) for x in (settings.ratio, settings.scale))
        require(
            all(len(x) and x.min() > 0 for x in (ratios, scales)),
            "give at least one ratio and one scale, all positive",
        )
        require(
            settings.pre_nms_topn and settings.post_nms_topn and 0 <= settings.nms_thresh <= 1,
            "pre_nms_topn and post_nms_topn must be positive, and nms_thresh from 0 to 1",
        )
        whole = _rounded if self.rounds_halves_up else np.rint
        widths = whole(np.sqrt(settings.base_size**2 / ratios))
        sizes = np.column_stack([widths, whole(widths * ratios)])[:, None] * scales[:, None]
        self.anchors = around(
            np.full(2, settings.base_size - 1, "f4") / 2, sizes.reshape(-1, 2) - 1
        )

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        (scores, offsets, info), count = bottoms, len(self.anchors)
        require(
            len(scores) == 4
            and (scores, offsets) == tuple((1, n * count, *scores[2:]) for n in (2, 4)),
            f"its {count} anchors need one image's maps of {2 * count} scores and {4 * count} "
            f"offsets, not {scores} and {offsets}",
        )
        needed = max(self.scale_places) + 1
        require(math.prod(info) >= needed, f"im_info needs {needed} values, but is {info}")
        most = self.param.proposal_param.post_nms_topn
        return [(most, width) for width in (REGION_WIDTH, 1)[: self.top_count]]

    def select(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        settings, info = self.param.proposal_param, bottoms[2].ravel()
        scores = bottoms[0][0, len(self.anchors) :].transpose(1, 2, 0)
        cells = np.dstack(np.meshgrid(*map(range, scores.shape[1::-1]))).astype(np.float32)
        anchors = np.tile(cells * settings.feat_stride, 2)[:, :, None] + self.anchors
        boxes = moved(anchors.reshape(-1, 4), bottoms[1][0].transpose(1, 2, 0).reshape(-1, 4), 1)
        boxes = np.maximum(np.minimum(boxes, info[[1, 0, 1, 0]] - 1), 0)
        least = settings.min_size * info[list(self.scale_places)]
        is_large = (boxes[:, 2:] - boxes[:, :2] + 1 >= least).all(1)
        scores = scores.ravel() * is_large
        if not self.keeps_small_boxes:
            boxes, scores = boxes[is_large], scores[is_large]
        best = best_first(scores, settings.pre_nms_topn)
        best = best[suppress(boxes[best], settings.nms_thresh, settings.post_nms_topn, extra=1)]
        tops = [np.insert(boxes[best], 0, 0, axis=1), scores[best, None]]
        return tops[: self.top_count]


@register("ProposalLayer")
class ProposalLayer(Proposal):
    """Faster R-CNN's Python layer `rpn.proposal_layer`, built in.

    It differs from Proposal in that `im_info` has one scale, and small boxes are dropped.
    """

    scale_places = (2, 2)
    keeps_small_boxes = False
    rounds_halves_up = False
