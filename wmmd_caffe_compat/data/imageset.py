"""The work of Caffe's convert_imageset and compute_image_mean."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb

from .databases import array_to_datum
from .dataset import Dataset
from .images import ImageFormat
from .lists import ImageList
from .order import Prefetcher

_ROWS_PER_READ = 256


def imageset_records(
    entries: ImageList, form: ImageFormat, order: np.ndarray, encoding: str | None, same_size: bool
) -> Iterator[tuple[str, pb.Datum]]:
    """`encoding` is None for raw pixels, a suffix such as "png", or "" for each file's own."""
    labels = entries.labels
    if labels is None:
        raise InputError(f"{entries.origin}: write a label after each path")

    def load(position: int) -> tuple[tuple[int, ...], pb.Datum]:
        row = order[position]
        image, label = form.load(entries.paths[row]), int(labels[row])
        if encoding is None:
            return image.shape, array_to_datum(image.transpose(2, 0, 1), label)
        data = _encoded(Path(entries.paths[row]), image, encoding, resized=bool(form.height))
        return image.shape, pb.Datum(data=data, label=label, encoded=True)

    ahead, first = Prefetcher(load, depth=16, end=len(order)), None
    for position, row in enumerate(order):
        shape, datum = ahead.get(position)
        first = first or shape
        if same_size and shape != first:
            raise InputError(f"{entries.paths[row]}: is {shape}, but the first image is {first}")
        yield f"{position:08d}_{entries.names[row]}", datum


def _encoded(path: Path, image: np.ndarray, encoding: str, resized: bool) -> bytes:
    import cv2

    own = path.suffix.lower().removeprefix(".")
    wanted = encoding.lower() or own
    if (
        wanted.replace("jpeg", "jpg") == own.replace("jpeg", "jpg")
        and not resized
        and image.shape[2] == 3
    ):
        return path.read_bytes()
    try:
        return cv2.imencode(f".{wanted}", image)[1].tobytes()
    except cv2.error:
        raise InputError(
            f"cannot encode images as '{wanted}'; use --encode_type png or jpg"
        ) from None


def mean_image(dataset: Dataset) -> np.ndarray:
    """(channels, height, width)."""
    total = np.zeros(dataset.read(np.arange(1))[0][0].shape)
    for start in range(0, len(dataset), _ROWS_PER_READ):
        rows = np.arange(start, min(start + _ROWS_PER_READ, len(dataset)))
        for row, image in zip(rows, dataset.read(rows)[0], strict=True):
            if image.shape != total.shape:
                raise InputError(
                    f"{dataset.place(int(row))}: is {image.shape}, not {total.shape}; resize it"
                )
            total += image
    return (total / len(dataset)).transpose(2, 0, 1)
