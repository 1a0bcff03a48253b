"""Decoding and suppressing boxes, which are float32 rows of (x1, y1, x2, y2) in NumPy."""

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.layers.base import Layer

_BLOCK = 128  # candidates whose overlaps are computed together
ROW_WIDTH = 7  # image, label, score and four corners


class Selecting(Layer):
    """Picks boxes, on the CPU and without a gradient. The data decides how many."""

    sizes_vary = True

    def select(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        raise NotImplementedError

    def forward(self, *bottoms: Tensor) -> tuple[Tensor, ...]:
        with np.errstate(all="ignore"):  # as in C, a box may overflow
            tops = self.select(*(x.detach().float().cpu().numpy() for x in bottoms))
        return tuple(torch.from_numpy(top.astype(np.float32)).to(bottoms[0].device) for top in tops)


class Detections(Selecting):
    """Its top is (1, 1, M, 7): rows of image, label, score, and corners as shares of the image."""


def detection_rows(rows: np.ndarray, images: int) -> np.ndarray:
    """SSD's top. Without any detection, it has a row of -1 after each image's index."""
    if not len(rows):
        rows = np.full((images, ROW_WIDTH), -1)
        rows[:, 0] = range(images)
    return rows[None, None]


def around(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def moved(boxes: np.ndarray, offsets: np.ndarray, extra: int = 0) -> np.ndarray:
    """Shift the centres and stretch the sizes, which count `extra` more than the corners say."""
    sizes = boxes[..., 2:] - boxes[..., :2] + extra
    centres = boxes[..., :2] + sizes / 2
    return around(offsets[..., :2] * sizes + centres, np.exp(offsets[..., 2:]) * sizes)


def best_first(scores: np.ndarray, most: int | None = None) -> np.ndarray:
    """The indices of the highest scores. The lower index wins a tie."""
    if most is None or not 0 < 2 * most < len(scores):
        return np.argsort(-scores, kind="stable")[:most]
    leading = np.flatnonzero(scores >= -np.partition(-scores, most - 1)[most - 1])
    return leading[np.argsort(-scores[leading], kind="stable")[:most]]


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of every pair, from columns of four corners and the area."""
    first = first[:, :, None]
    width, height = (
        (np.minimum(first[i + 2], second[i + 2]) - np.maximum(first[i], second[i])).clip(0)
        for i in range(2)
    )
    common = width * height
    return np.fmax(common / (first[4] + second[4] - common), 0)  # 0 / 0 is no overlap


def suppress(
    boxes: np.ndarray, threshold: float, most: int | None = None, eta: float = 1.0, extra: int = 0
) -> np.ndarray:
    """Going down `boxes`, the indices of those that overlap no kept one by more than `threshold`.

    After each kept box, a threshold above 0.5 is multiplied by `eta`.
    """
    low, high = boxes[:, :2].T, boxes[:, 2:].T + extra
    columns = np.ascontiguousarray([*low, *high, (high - low).prod(0)])
    limit, most = np.float32(threshold), len(boxes) if most is None else most
    kept: list[int] = []
    for start in range(0, len(boxes), _BLOCK):
        if len(kept) >= most:
            break
        block = columns[:, start : start + _BLOCK]
        with np.errstate(all="ignore"):
            worst = _overlaps(columns[:, kept], block).max(0, initial=0)
            alive = np.flatnonzero(worst <= limit)
            worst, within = worst[alive], _overlaps(block[:, alive], block[:, alive])
        for place, index in enumerate(alive.tolist()):
            if worst[place] <= limit:
                kept.append(start + index)
                np.maximum(worst, within[place], out=worst)
                if eta < 1 and limit > 0.5:
                    limit *= np.float32(eta)
    return np.array(kept[:most], np.intp)
