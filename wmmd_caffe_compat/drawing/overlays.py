"""Boxes and masks drawn on an image, which is (height, width, channels) in BGR order."""

from collections.abc import Sequence

import cv2
import numpy as np

_GOLDEN_HUE = 180 * 0.381966  # puts each class's hue far from those before it; OpenCV's end at 180
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def _colours(count: int) -> np.ndarray:
    hsv = np.tile(np.array([0, 200, 255], np.uint8), (1, count, 1))
    hsv[..., 0] = np.arange(count) * _GOLDEN_HUE % 180
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0]


def _canvas(image: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_to(image, (*image.shape[:2], 3)).clip(0, 255), np.uint8, order="C")


def with_boxes(image: np.ndarray, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """`rows` hold label, score and corners. The first ends up on top."""
    canvas, colours = _canvas(image), _colours(len(names)).tolist()
    line = max(round(max(image.shape[:2]) / 400), 1)
    size, stroke = 0.4 * line, (line + 1) // 2
    for label, score, *corners in rows[::-1]:
        x1, y1, x2, y2 = map(round, corners)
        text, colour = f"{names[int(label)]} {score:.2f}", colours[int(label)]
        (width, height), below = cv2.getTextSize(text, _FONT, size, stroke)
        base = max(y1, height + below)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, line + 1)
        cv2.rectangle(canvas, (x1, base - height - below), (x1 + width, base), colour, cv2.FILLED)
        cv2.putText(
            canvas, text, (x1, base - below // 2), _FONT, size, (0, 0, 0), stroke, cv2.LINE_AA
        )
    return canvas


def with_mask(image: np.ndarray, mask: np.ndarray, classes: int) -> np.ndarray:
    """Tints each class. Of only two classes, the first is the background and stays as it is."""
    canvas = _canvas(image)
    tinted = cv2.addWeighted(canvas, 0.5, _colours(classes)[mask], 0.5, 0)
    return np.where(mask[..., None] == 0, canvas, tinted) if classes == 2 else tinted
