"""What the backbones for images share: decoding on threads, the store, and unreadable files."""

import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch

from wmmd_caffe_compat.data.order import Prefetcher
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.data.store import key_of
from wmmd_caffe_compat.data.tables.limits import check_size
from wmmd_caffe_compat.errors import InputError, located, require

from .base import Backbone, Progress, Runtime, silently

COLUMN = "image"
INSPECTED_IMAGES = 64
STORE_VERSION = 1  # rises when the same net comes to give other rows for the same file


def some_images(samples: Samples) -> Iterator[np.ndarray]:
    """Readable ones from all over `samples`, in BGR order. Large ones may come smaller."""
    from wmmd_caffe_compat.data import photos

    for row in np.unique(np.linspace(0, len(samples) - 1, INSPECTED_IMAGES).astype(int)):
        if samples.images is None:
            yield np.asarray(samples.array)[row, ..., ::-1].astype(np.float32)
            continue
        try:
            yield photos.decode(photos.read_encoded(samples.images.paths[row]), "", 128)
        except InputError:
            continue  # encoding reports it


@dataclass
class _Block:
    """Some images, by their row: already encoded, ready for the net, or unreadable."""

    keys: dict[int, bytes] = field(default_factory=dict)
    encoded: dict[int, np.ndarray] = field(default_factory=dict)
    pixels: dict[int, np.ndarray] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)


class ImageBackbone(Backbone):
    block_rows: ClassVar[int] = 8

    def __init__(
        self, preprocessing: Preprocessing, shape: tuple[int, ...], runtime: Runtime, identity: str
    ) -> None:
        """`shape` is an encoded image's. Without an `identity` of the net, nothing is stored."""
        self.preprocessing, self._shape, self._runtime = preprocessing, shape, runtime
        self._store = runtime.store if identity else None
        form = preprocessing.form
        resizing = form.height, form.width, form.shorter_side, form.filter, preprocessing.crop
        self._key = key_of(STORE_VERSION, identity, resizing)
        width = int(np.prod(shape))
        self.columns, self.embedded = [COLUMN] * width, np.full(width, len(shape) == 1)

    @abstractmethod
    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """From (N, H, W, C) in BGR order."""

    def _prepared(self, image: np.ndarray) -> np.ndarray:
        image, crop = self.preprocessing.form.convert(image), self.preprocessing.crop
        if not crop:
            return image
        top, left = ((side - crop) // 2 for side in image.shape[:2])
        return image[top : top + crop, left : left + crop]

    def _array_pixels(self, array: np.ndarray) -> np.ndarray:
        """An array's images as bytes, which is what a pretrained net knows."""
        if array.dtype == np.uint8:
            return array
        low, high = float(array.min()), float(array.max())
        full = 1 if high <= 1 else 65535 if array.dtype == np.uint16 and high > 255 else 255
        require(
            low >= 0 and high <= full,
            f"its pixels run from {low:g} to {high:g}; a pretrained net takes 0 to 255, or 0 to 1",
        )
        return (array * np.float32(255 / full)).round().astype(np.uint8)

    def _load(self, samples: Samples, array: np.ndarray | None, rows: range) -> _Block:
        from wmmd_caffe_compat.data import photos

        block, contents, form = _Block(), {}, self.preprocessing.form
        paths = samples.images.paths if samples.images else []
        for row in rows:
            try:
                contents[row] = photos.read_encoded(paths[row]) if array is None else b""
            except InputError as error:
                block.reasons[row] = str(error)
        if self._store:
            for row, content in contents.items():
                parts = [content] if array is None else [array.shape[1:], array[row].tobytes()]
                block.keys[row] = key_of(self._key, *parts)
            found = self._store.get(block.keys.values())
            block.encoded = {row: found[key] for row, key in block.keys.items() if key in found}
        side = max(form.height, form.width, form.shorter_side)
        for row in (row for row in contents if row not in block.encoded):
            name = paths[row] if paths else f"image {row + 1}"
            try:
                image = (
                    photos.decode(contents[row], name, side)
                    if array is None
                    else array[row, ..., ::-1]
                )
                with located(name):
                    block.pixels[row] = self._prepared(np.ascontiguousarray(image))
            except InputError as error:
                block.reasons[row] = str(error)
        return block

    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        require(samples.are_images, f"{samples.name}: holds no images, and the model takes images")
        gives_rows, size = len(self._shape) == 1, self.block_rows
        with located(samples.name):
            array = None if samples.array is None else self._array_pixels(samples.array)
            check_size(len(samples) * len(self.columns) * (4 if gives_rows else 1), "its images")
        encoded = np.empty((len(samples), *self._shape), np.float32 if gives_rows else np.uint8)
        blocks = [range(len(samples))[x : x + size] for x in range(0, len(samples), size)]
        ahead = min(8, os.cpu_count() or 1) + 1
        loader = Prefetcher(lambda x: self._load(samples, array, blocks[x]), ahead, len(blocks))
        reasons: dict[int, str] = {}
        try:
            for number, rows in enumerate(blocks):
                block = loader.get(number)
                if block.pixels:
                    new = self._encode_pixels(np.stack(list(block.pixels.values())))
                    require(
                        np.isfinite(new).all(), f"{samples.name}: the net's output is not finite"
                    )
                    block.encoded.update(zip(block.pixels, new, strict=True))
                    if self._store:
                        self._store.put({block.keys[x]: block.encoded[x] for x in block.pixels})
                for row, values in block.encoded.items():
                    encoded[row] = values
                reasons |= block.reasons
                progress(rows.stop)
        finally:
            loader.cancel()
        reasons = dict(sorted(reasons.items()))
        return np.delete(encoded, list(reasons), axis=0) if reasons else encoded, reasons

    def _as_input(self, pixels: np.ndarray) -> torch.Tensor:
        """The graph's "data": (N, C, H, W) in the net's order of channels, not yet normalised."""
        batch = torch.from_numpy(pixels).permute(0, 3, 1, 2).float()
        return batch.flip(1) if self.preprocessing.rgb else batch

    def _steps(self) -> list[str]:
        form, crop = self.preprocessing.form, self.preprocessing.crop
        size = (
            f"a shorter side of {form.shorter_side}"
            if form.shorter_side
            else f"{form.height}x{form.width}"
        )
        how = f"Pillow's {form.filter}" if form.antialias else f"OpenCV's {form.filter}"
        steps = [f"resized to {size} with {how} filter"] * bool(form.shorter_side or form.height)
        return steps + [f"cropped to the central {crop}x{crop}"] * bool(crop)

    def feeding(self) -> dict[str, str]:
        from wmmd_caffe_compat.converters.onnx_preprocessing import InputStage

        stated = self.preprocessing
        shape = 1, 1 if stated.form.color is False else 3, *[stated.crop or stated.form.height] * 2
        described = InputStage(stated, shape).described(folded=True)
        described |= {"layout": "NCHW", "steps": ["turned upright", *self._steps()]}
        return {"input": "images", "preprocessing": json.dumps(described)}
