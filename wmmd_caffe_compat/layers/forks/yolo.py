"""The output layer of MobileNet-YOLO's YOLOv3."""

import numpy as np

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Shape
from wmmd_caffe_compat.layers.registry import register

from .boxes import ROW_WIDTH, Detections, around, best_first, detection_rows, suppress


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


@register("Yolov3DetectionOutput")
class Yolov3DetectionOutput(Detections):
    """YOLOv3's decoding and suppression, with rows as DetectionOutput's, by falling score.

    As in the fork, one suppression runs across classes and images, every row names image 0, and
    labels start at 1.
    """

    bottoms = Count(1, None)
    fields = ("yolov3_detection_output_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings, maps = self.param.yolov3_detection_output_param, len(bottoms)
        require(not settings.gaussian_box, "gaussian_box is not supported")
        require(settings.num_classes and settings.num_box, "set num_classes and num_box above 0")
        require(0 < settings.nms_threshold <= 1, "nms_threshold must be above 0 and at most 1")
        require(
            settings.mask_group_num == maps <= len(settings.anchors_scale)
            and all(settings.anchors_scale),
            f"its {maps} bottoms need mask_group_num: {maps} and a positive anchors_scale each",
        )
        part = len(settings.mask) // maps
        require(
            part >= settings.num_box and 2 * max(settings.mask) + 1 < len(settings.biases),
            f"give {settings.num_box} mask values for each bottom, each naming a pair of biases",
        )
        masks = np.reshape(settings.mask[: part * maps], (maps, part))[:, : settings.num_box]
        biases = np.array(settings.biases, np.float32)[2 * masks[..., None] + (0, 1)]
        # By map and box: a width and a height, in cells.
        self.anchors = biases / np.array(settings.anchors_scale[:maps], np.float32)[:, None, None]
        self.depth = 5 + settings.num_classes
        # The fork also suppresses at the threshold.
        self.most_overlap = float(np.nextafter(np.float32(settings.nms_threshold), np.float32(0)))

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        channels = self.anchors.shape[1] * self.depth
        require(
            all(len(x) == 4 and x[:2] == (bottoms[0][0], channels) for x in bottoms),
            f"each bottom needs num_box * (5 + num_classes) = {channels} channels, not {bottoms}",
        )
        return [(1, 1, 1, ROW_WIDTH)]

    def _candidates(self, x: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """A box's best class would suppress its others, so only that one is listed."""
        least = self.param.yolov3_detection_output_param.confidence_threshold
        x = x.reshape(len(x), len(anchors), self.depth, *x.shape[2:])
        scores = _sigmoid(x[:, :, 4]) * _sigmoid(x[:, :, 5:].max(2))
        image, box, row, column = where = np.nonzero(scores > least)
        values, grid = x[image, box, :, row, column], np.array(x.shape[:2:-1], np.float32)
        centres = np.column_stack([column, row]).astype(np.float32) + _sigmoid(values[:, :2])
        boxes = around(centres / grid, np.exp(values[:, 2:4]) * anchors[box] / grid)
        columns = 0 * image, values[:, 5:].argmax(1) + 1, scores[where], boxes
        return np.column_stack(columns).astype(np.float32)

    def select(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        rows = np.concatenate(list(map(self._candidates, bottoms, self.anchors, strict=True)))
        rows = rows[best_first(rows[:, 2])]
        return [detection_rows(rows[suppress(rows[:, 3:], self.most_overlap)], len(bottoms[0]))]
