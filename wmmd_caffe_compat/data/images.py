"""Decoding and resizing as Caffe does them, with OpenCV."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from wmmd_caffe_compat.errors import InputError, require

DEFAULT_CACHE_MIB = 1024


@dataclass(frozen=True)
class ImageFormat:
    """A size of 0 keeps each image's own; `color=None` keeps grey images grey."""

    height: int = 0
    width: int = 0
    color: bool | None = True

    def __post_init__(self) -> None:
        require(bool(self.height) == bool(self.width), "give both a height and a width, or neither")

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
        return self.convert(np.atleast_3d(image))

    def convert(self, image: np.ndarray) -> np.ndarray:
        import cv2

        if self.color is False and image.shape[2] == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None]
        elif self.color and image.shape[2] == 1:
            image = image.repeat(3, axis=2)
        if self.height and image.shape[:2] != (self.height, self.width):
            image = np.atleast_3d(cv2.resize(image, (self.width, self.height)))
        return image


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
