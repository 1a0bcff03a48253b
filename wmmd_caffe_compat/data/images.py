"""Decoding and resizing, by default as Caffe does them, with OpenCV."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from wmmd_caffe_compat.errors import InputError, located, require

DEFAULT_CACHE_MIB = 1024
MAX_RESIZED_PIXELS = 1 << 26
# OpenCV's name for each filter. Pillow's is the key in capitals.
FILTERS = {"nearest": "NEAREST", "bilinear": "LINEAR", "bicubic": "CUBIC", "lanczos": "LANCZOS4"}


@dataclass(frozen=True)
class ImageFormat:
    """A size of 0 keeps each image's own; `color=None` keeps grey images grey.

    `shorter_side` resizes in proportion. `antialias` resizes with Pillow, as the pretrained models
    of PyTorch expect. Colour images come out in BGR order.
    """

    height: int = 0
    width: int = 0
    color: bool | None = True
    shorter_side: int = 0
    filter: str = "bilinear"
    antialias: bool = False

    def __post_init__(self) -> None:
        require(bool(self.height) == bool(self.width), "give both a height and a width, or neither")
        require(not (self.height and self.shorter_side), "give a size or a shorter side, not both")
        require(self.filter in FILTERS, f"the filter must be one of {', '.join(FILTERS)}")

    def load(self, path: str) -> np.ndarray:
        try:
            encoded = np.fromfile(path, dtype=np.uint8)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        return self.decode(encoded, path)

    def decode(self, encoded: np.ndarray, name: str) -> np.ndarray:
        import cv2

        flags = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE, None: cv2.IMREAD_ANYCOLOR}
        try:
            image = cv2.imdecode(encoded, flags[self.color])
        except cv2.error:
            image = None
        if image is None:
            raise InputError(f"{name}: not an image, or a damaged one; replace or remove it")
        # As in Caffe, transparency is dropped. A drawing on a clear ground may have nothing else.
        if (image[::8, ::8] == image[0, 0]).all() and (image == image[0, 0]).all():
            whole = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
            require(
                whole is None or (whole == whole[0, 0]).all() or np.atleast_3d(whole).shape[2] < 4,
                f"{name}: shows nothing without its transparency; save it on a plain background",
            )
        with located(name):
            return self.convert(np.atleast_3d(image))

    def convert(self, image: np.ndarray) -> np.ndarray:
        import cv2

        if self.color is False and image.shape[2] == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None]
        elif self.color and image.shape[2] == 1:
            image = image.repeat(3, axis=2)
        height, width = self._size(*image.shape[:2])
        if image.shape[:2] == (height, width):
            return image
        if not self.antialias:
            method = getattr(cv2, f"INTER_{FILTERS[self.filter]}")
            return np.atleast_3d(cv2.resize(image, (width, height), interpolation=method))
        from PIL import Image

        method = Image.Resampling[self.filter.upper()]
        planes = (Image.fromarray(plane) for plane in image.transpose(2, 0, 1))
        return np.dstack([np.asarray(x.resize((width, height), method)) for x in planes])

    def _size(self, height: int, width: int) -> tuple[int, int]:
        if not self.shorter_side:
            return self.height or height, self.width or width
        down, across = (side * self.shorter_side // min(height, width) for side in (height, width))
        require(
            down * across <= MAX_RESIZED_PIXELS,
            f"an image of {height}x{width} is too narrow to resize in proportion; crop it",
        )
        return down, across


class ImageCache:
    """Decoded images, up to a bound.

    It never evicts: training reads in cycles, so an evicted image is always the next one needed.
    """

    def __init__(self, mebibytes: int | None = None) -> None:
        setting = os.environ.get("WMMD_IMAGE_CACHE_MB", str(DEFAULT_CACHE_MIB))
        require(setting.isdecimal(), f"WMMD_IMAGE_CACHE_MB={setting}: give a whole number")
        self.bytes_free = (int(setting) if mebibytes is None else mebibytes) << 20
        self._images: dict[Hashable, np.ndarray] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, load: Callable[[], np.ndarray]) -> np.ndarray:
        image = self._images.get(key)
        if image is None:
            image = load()
            cost = image.nbytes + 400  # the array and key objects count for small images
            with self._lock:
                if cost <= self.bytes_free and key not in self._images:
                    self._images[key] = image
                    self.bytes_free -= cost
        return image
