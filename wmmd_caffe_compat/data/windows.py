"""R-CNN's window files, and warping a window to a square."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, located, require
from wmmd_caffe_compat.formats.files import find, read_text

from .lists import MAX_LIST_BYTES


@dataclass(frozen=True)
class Window:
    image: Path
    label: int
    overlap: float
    box: tuple[int, ...]  # x1, y1, x2, y2, all inclusive


def read_windows(path: Path, root_folder: str) -> tuple[int, list[Window]]:
    """The channel count and the windows.

    Each image has "# index", its path, its channels, height and width, the number of its windows,
    and then "label overlap x1 y1 x2 y2" for each of them.
    """
    words = iter(read_text(path, MAX_LIST_BYTES, "a window file").split())
    channels, windows, index = 0, [], "0"
    with located(path):
        try:
            for mark in words:
                if mark != "#":
                    raise ValueError(mark)
                index, image = next(words), find(root_folder + next(words), path)
                channels, _, _, count = (int(next(words)) for _ in range(4))
                for _ in range(count):
                    label, overlap, *box = [next(words) for _ in range(6)]
                    windows.append(Window(image, int(label), float(overlap), tuple(map(int, box))))
        except InputError:
            raise
        except StopIteration, RuntimeError, ValueError:
            raise InputError(
                f"image {index} is malformed; expected '# index', a path, channels, height, width, "
                "the window count, and 'label overlap x1 y1 x2 y2' for each window"
            ) from None
        require(channels == 3, "expected windows of colour images")
    return channels, windows


def _round(value: float) -> int:
    """Halves away from zero, as in C."""
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def warp(
    image: np.ndarray, box: tuple[int, ...], size: int, context: int, square: bool, mirror: bool
) -> tuple[np.ndarray, int, int]:
    """The window's pixels inside the image, and their top and left offsets in the square."""
    import cv2

    starts, ends = box[:2], box[2:]
    halves = [(end - start + 1) / 2 for start, end in zip(starts, ends, strict=True)]
    spans, sizes, margins = [], [], []
    for start, end, half, limit in zip(starts, ends, halves, image.shape[1::-1], strict=True):
        if context or square:
            reach = (max(halves) if square else half) * size / (size - 2 * context)
            start, end = _round(start + half - reach), _round(start + half + reach)
        cut = max(-start, 0), max(end - limit + 1, 0)
        require(end - start + 1 > sum(cut), f"the window {box} lies outside its image")
        scale = size / (end - start + 1)
        spans.append(slice(start + cut[0], end + 1 - cut[1]))
        sizes.append(_round((end - start + 1 - sum(cut)) * scale))
        margins.append([_round(amount * scale) for amount in cut])
    left, top = min(margins[0][mirror], size - 1), min(margins[1][0], size - 1)
    shape = max(min(sizes[0], size - left), 1), max(min(sizes[1], size - top), 1)
    pixels = cv2.resize(image[spans[1], spans[0]], shape)
    return pixels[:, ::-1] if mirror else pixels, top, left
