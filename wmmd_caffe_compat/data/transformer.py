"""Applying preprocessing to batches: crop, mirror, subtract the mean, scale."""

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
from .preprocessing import Preprocessing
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


def read_transform(param: pb.TransformationParameter, origin: Path | None = None) -> Preprocessing:
    """What a `transform_param` says, with its mean file read."""
    require(param.crop_size or not param.center_crop, "center_crop needs a crop_size")
    image = read_mean_image(find(param.mean_file, origin)) if param.HasField("mean_file") else None
    return Preprocessing(
        crop=param.crop_size, mean=tuple(param.mean_value), mean_image=image, scale=param.scale
    )


class Transformer:
    """Works in two halves: `gather` on a loader thread, and `finish` on the net's device.

    Between them a batch stays in bytes wherever it can, which is a quarter of the size.
    """

    def __init__(
        self, settings: Preprocessing | pb.TransformationParameter, origin: Path | None = None
    ) -> None:
        self._mirrors = self._is_for_images = False
        if not isinstance(settings, Preprocessing):
            self._mirrors = settings.mirror
            self._is_for_images = any(x.name != "scale" for x, _ in settings.ListFields())
            settings = read_transform(settings, origin)
        self.preprocessing = settings
        # Batches stay in BGR order until `finish`.
        image = settings.mean_image
        self._mean_image = image[..., ::-1] if image is not None and settings.rgb else image
        self._mean, self._std = (
            torch.tensor(values).view(-1, 1, 1) for values in (settings.mean, settings.std)
        )

    def shape(self, item: np.ndarray) -> tuple[int, ...]:
        """The shape of one item after the transform, channels first."""
        if item.ndim == 1 and self._is_for_images:
            raise InputError("feature rows take only 'scale' in transform_param")
        return self.preprocessing.item_shape(item.shape)

    def gather(
        self,
        items: Items,
        place: Callable[[int], str],
        draws: np.ndarray | None = None,
        random_crop: bool = False,
    ) -> np.ndarray:
        """Crop and mirror into one array, by three uniform `draws` an image; or else centre it."""
        crop, mirror = self.preprocessing.crop, self._mirrors and draws is not None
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
        settings = self.preprocessing
        if tensor.dim() == 4:
            tensor = (tensor.flip(3) if settings.rgb else tensor).permute(0, 3, 1, 2)
        if settings.mean:
            self._mean = self._mean.to(device)
            tensor -= self._mean
        if settings.std:
            self._std = self._std.to(device)
            tensor /= self._std
        return tensor if settings.scale == 1 else tensor.mul_(settings.scale)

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

    def identity(self) -> bytes:
        """Of what `plain_batches` does."""
        return self.preprocessing.to_json().encode()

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
