"""Pixels for LeNet, which is the default for small images of strokes such as digits."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import require

from .base import Request, Runtime, register
from .images import ImageBackbone, some_images

SIDE = 28
MAX_SMALL_SIDE = 64  # larger images count as photographs
FAINT = 16  # of 255: up to here a pixel counts as ground
MIN_GROUND = 0.6  # of the border, for strokes
MAX_SOLID, PATCH_SIDE = 0.07, 11  # of their ink, what may lie amid a square of ink of that side
INKING = (
    "stretched to run from 0 to 255; inverted if the average of its mean and its border's mean "
    "is over 127.5; and stretched again, so that the border's lower quartile is 0"
)


def _border(images: np.ndarray) -> np.ndarray:
    return np.concatenate([images[:, [0, -1]], images[:, :, [0, -1]].swapaxes(1, 2)], axis=1)


def inked(images: np.ndarray) -> np.ndarray:
    """Light ink on a ground of 0, which is also what distortion pads with. Each image by itself."""
    each: dict[str, Any] = {"axis": (1, 2, 3), "keepdims": True}
    x = images.astype(np.float32)
    x = (x - x.min(**each)) / np.maximum(np.ptp(x, **each), 1e-20)
    x = np.where(x.mean(**each) + _border(x).mean(**each) > 1, 1 - x, x)
    ground = np.quantile(_border(x), 0.25, **each)
    return ((x - ground) / np.maximum(1 - ground, 1e-20)).clip(0, 1) * 255


def are_strokes(images: list[np.ndarray]) -> bool:
    """Thin marks on a plain ground."""
    from scipy.ndimage import minimum_filter

    form = ImageFormat(SIDE, SIDE, color=False, antialias=True)
    x = inked(np.stack([form.convert(np.ascontiguousarray(image)) for image in images]))[..., 0]
    is_ink = x > 2 * FAINT
    solid = minimum_filter(is_ink, (1, PATCH_SIDE, PATCH_SIDE), mode="constant")
    return bool(
        (_border(x) < FAINT).mean() >= MIN_GROUND and solid.sum() <= MAX_SOLID * is_ink.sum()
    )


def _as_pixels(array: np.ndarray) -> np.ndarray:
    """Any range will do, but 0 to 1 has to meet the 0 to 255 of files."""
    if array.min() >= 0 and array.max() <= 1:
        return array.astype(np.float32) * 255
    return array if array.dtype == np.uint8 else array.astype(np.float32, copy=False)


def _has_colour(images: list[np.ndarray]) -> bool:
    return any((image != image[..., :1]).any() for image in images)


@register
class Strokes(ImageBackbone):
    """Dark strokes on a light ground come out the same as light ones on a dark ground."""

    kind = recipe = "lenet"
    block_rows = 256

    def __init__(self, color: bool, span: list[float] | None, runtime: Runtime) -> None:
        """`span` is the range of the source's pixels, if its images are not strokes."""
        self._color, self._span = color, span
        form = ImageFormat(SIDE, SIDE, color, antialias=True)
        super().__init__(
            Preprocessing(form, scale=1 / 255), (SIDE, SIDE, 3 if color else 1), runtime, ""
        )

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        is_wanted = request.name == cls.recipe
        if not request.source.are_images or not (
            is_wanted or request.net is request.weights is None
        ):
            return None
        require(not request.weights, "--weights is for a pretrained --net, which lenet is not")
        images = list(some_images(request.source))
        is_small = images and np.median([max(x.shape[:2]) for x in images]) <= MAX_SMALL_SIDE
        has_strokes = (is_wanted or is_small) and images and are_strokes(images)
        if not (is_wanted or has_strokes):
            return None
        # Colour helps only if both domains have it.
        color = _has_colour(images) and _has_colour(
            list(some_images(request.target or request.source))
        )
        array = request.source.array
        if has_strokes:
            return cls(color, None, request.runtime)
        pixels = np.array([0, 255]) if array is None else _as_pixels(array)
        return cls(color, [float(pixels.min()), float(pixels.max())], request.runtime)

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        return cls(description["color"], description["span"], runtime)

    def settings(self) -> dict[str, Any]:
        return {"color": self._color, "span": self._span}

    def _array_pixels(self, array: np.ndarray) -> np.ndarray:
        return _as_pixels(array)

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        if self._span is None:
            return inked(pixels).round()
        low, high = self._span
        return ((pixels - low) * (255 / (high - low or 1))).clip(0, 255).round()

    def _steps(self) -> list[str]:
        if self._span is None:
            return [*super()._steps(), INKING]
        return [
            *super()._steps(),
            "scaled so that {:g} to {:g} becomes 0 to 255".format(*self._span),
        ]

    def notes(self) -> list[str]:
        ink = "" if self._span else ", as light strokes on a dark ground"
        return [
            f"Images go to LeNet at {SIDE}x{SIDE} in {'colour' if self._color else 'grey'}{ink}."
        ]
