"""Caffe's `transform_param`: crop, mirror, subtract the mean, scale."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import read_blob
from wmmd_caffe_compat.formats.files import find

from .arrays import decoding
from .dataset import Dataset, Items
from .order import Prefetcher
from .transfer import staged


def forced_color(param: pb.TransformationParameter) -> bool | None:
    require(not (param.force_color and param.force_gray), "set force_color or force_gray, not both")
    return True if param.force_color else False if param.force_gray else None


def read_mean_image(path: Path) -> np.ndarray:
    """(height, width, channels)."""
    if path.suffix.lower() == ".npy":
        with decoding(path, "a NumPy array"):
            mean = np.load(path, allow_pickle=False).astype(np.float32)
    else:
        mean = read_blob(path)
    require(mean.ndim in (3, 4) and mean.size == np.prod(mean.shape[-3:]), f"{path}: not one image")
    return np.ascontiguousarray(mean.reshape(mean.shape[-3:]).transpose(1, 2, 0))


class Transformer:
    """Works in two halves: `gather` on a loader thread, and `finish` on the net's device.

    Between them a batch stays in bytes wherever it can, which is a quarter of the size.
    """

    def __init__(self, param: pb.TransformationParameter, origin: Path | None = None) -> None:
        require(
            not (param.HasField("mean_file") and param.mean_value),
            "set mean_file or mean_value, not both",
        )
        self.param = param
        self._mean_image = None
        if param.HasField("mean_file"):
            self._mean_image = read_mean_image(find(param.mean_file, origin))
        self._mean_values = torch.tensor(param.mean_value).view(-1, 1, 1)

    def shape(self, item: np.ndarray) -> tuple[int, ...]:
        """The shape of one item after the transform, channels first."""
        param = self.param
        if item.ndim == 1:
            require(
                {field.name for field, _ in param.ListFields()} <= {"scale"},
                "feature rows take only 'scale' in transform_param",
            )
            return item.shape
        height, width, channels = item.shape
        if param.crop_size > min(height, width):
            raise InputError(
                f"crop_size {param.crop_size} is larger than an image of {height}x{width}; "
                "lower it, or resize the images (new_height, new_width)"
            )
        if len(param.mean_value) not in (0, 1, channels):
            raise InputError(f"give one mean_value, or one for each of the {channels} channels")
        if self._mean_image is not None and self._mean_image.shape != item.shape:
            raise InputError(
                f"the mean_file is {self._mean_image.shape} (height, width, channels) but an image "
                f"is {item.shape}; resize the images, or use mean_value"
            )
        return channels, param.crop_size or height, param.crop_size or width

    def gather(
        self,
        items: Items,
        place: Callable[[int], str],
        draws: np.ndarray | None = None,
        random_crop: bool = False,
    ) -> np.ndarray:
        """Crop and mirror into one array, by three uniform `draws` an image; or else centre it."""
        crop, mirror = self.param.crop_size, self.param.mirror and draws is not None
        channels, *size = first = self.shape(items[0])
        if isinstance(items, np.ndarray) and not (crop or mirror or self._mean_image is not None):
            return items
        draws = np.zeros((len(items), 3)) if draws is None else draws
        dtype = items[0].dtype if self._mean_image is None else np.float32
        batch = np.empty((len(items), *size, channels), dtype)
        for index, (item, (down, across, flip)) in enumerate(zip(items, draws, strict=True)):
            if item.shape != items[0].shape:
                self._check_same(item, first, place(index), place(0))
            if crop or self._mean_image is not None:
                spare = item.shape[0] - size[0], item.shape[1] - size[1]
                top, left = spare[0] // 2, spare[1] // 2
                if random_crop and crop:
                    top, left = int(down * (spare[0] + 1)), int(across * (spare[1] + 1))
                window = np.s_[top : top + size[0], left : left + size[1]]
                item = item[window]
                if self._mean_image is not None:
                    item = item - self._mean_image[window]
            batch[index] = _mirrored(item) if mirror and flip < 0.5 else item
        return batch

    def finish(self, batch: Tensor, device: torch.device) -> Tensor:
        tensor = batch.to(device, non_blocking=True).to(torch.float32, copy=True)
        if tensor.dim() == 4:
            tensor = tensor.permute(0, 3, 1, 2)
        if self.param.mean_value:
            self._mean_values = self._mean_values.to(device)
            tensor -= self._mean_values
        return tensor if self.param.scale == 1 else tensor.mul_(self.param.scale)

    def plain_batches(
        self, dataset: Dataset, rows: np.ndarray, size: int, device: torch.device
    ) -> Iterator[Tensor]:
        """The given rows, centre-cropped and unmirrored."""

        def load(number: int) -> Tensor:
            part = rows[number * size : (number + 1) * size]
            batch = self.gather(dataset.read(part)[0], lambda index: dataset.place(part[index]))
            return staged(batch, device)

        count = -(-len(rows) // size)
        ahead = Prefetcher(load, 0 if dataset.in_memory else 2, end=count)
        for number in range(count):
            yield self.finish(ahead.get(number), device)

    def mean_at(self, shape: tuple[int, ...]) -> np.ndarray:
        """What is subtracted from a centred batch of `shape`, channels first."""
        if self._mean_image is None:
            values = np.array(self.param.mean_value or [0], np.float32)
            return np.resize(values, shape[1]).reshape(-1, 1, 1) if len(shape) == 4 else values
        top, left = ((self.mean_size[axis] - shape[2 + axis]) // 2 for axis in range(2))
        require(min(top, left) >= 0, f"the mean image is smaller than the input {shape}")
        return (
            self._mean_image[top : top + shape[2], left : left + shape[3]].transpose(2, 0, 1).copy()
        )

    def identity(self) -> bytes:
        """Of what `plain_batches` does."""
        mean = b"" if self._mean_image is None else self._mean_image.tobytes()
        return (
            repr((self.param.crop_size, self.param.scale, list(self.param.mean_value))).encode()
            + mean
        )

    @property
    def mean_size(self) -> tuple[int, ...]:
        return () if self._mean_image is None else self._mean_image.shape[:2]

    def _check_same(self, item: np.ndarray, first: tuple[int, ...], here: str, there: str) -> None:
        try:
            shape = self.shape(item)
        except InputError as error:
            raise InputError(f"{here}: {error}") from None
        require(
            shape == first,
            f"{here}: the image is {shape} but {there} is {first}. A batch needs one size: "
            "resize the images (new_height, new_width), or set crop_size",
        )


def _mirrored(image: np.ndarray) -> np.ndarray:
    if image.shape[2] != 3:
        return image[:, ::-1]
    import cv2

    return cv2.flip(image, 1)  # NumPy reverses three-byte pixels ten times more slowly
