"""pycaffe's `io`: images as RGB floats from 0 to 1, preprocessing, and array conversions."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .data.databases import array_to_datum, datum_to_array
from .data.images import ImageFormat
from .errors import require
from .formats import caffe_pb2
from .formats.blobs import unpack
from .formats.files import StrPath, find

__all__ = [
    "Transformer",
    "array_to_blobproto",
    "array_to_datum",
    "arraylist_to_blobprotovector_str",
    "blobproto_to_array",
    "blobprotovector_str_to_arraylist",
    "caffe_pb2",
    "datum_to_array",
    "load_image",
    "oversample",
    "resize_image",
]

CENTRE_CROP = 4  # its place among `oversample`'s ten
Size = Sequence[int] | np.ndarray


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> np.ndarray:
    values = unpack(blob).values
    return np.reshape(blob.diff, values.shape) if return_diff else values.astype(np.float64)


def array_to_blobproto(arr: np.ndarray, diff: np.ndarray | None = None) -> caffe_pb2.BlobProto:
    diffs = None if diff is None else diff.ravel().tolist()
    return caffe_pb2.BlobProto(shape={"dim": arr.shape}, data=arr.ravel().tolist(), diff=diffs)


def arraylist_to_blobprotovector_str(arraylist: Iterable[np.ndarray]) -> bytes:
    return caffe_pb2.BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(data: bytes) -> list[np.ndarray]:
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(data).blobs]


def load_image(filename: StrPath, color: bool = True) -> np.ndarray:
    """(height, width, 3) in RGB order, or (height, width, 1) without `color`."""
    image = ImageFormat(color=True).load(str(find(filename)))[..., ::-1].astype(np.float32) / 255
    luminance = np.array([[0.2125], [0.7154], [0.0721]], np.float32)  # scikit-image's, as pycaffe
    return image if color else image @ luminance


def resize_image(im: np.ndarray, new_dims: Size, interp_order: int = 1) -> np.ndarray:
    """Nearest (0), bilinear (1) or bicubic (3), without antialiasing."""
    import cv2

    methods = {0: cv2.INTER_NEAREST_EXACT, 1: cv2.INTER_LINEAR, 3: cv2.INTER_CUBIC}
    require(interp_order in methods, "interp_order must be 0, 1 or 3")
    size = int(new_dims[1]), int(new_dims[0])
    planes = np.atleast_3d(im).astype(np.float32).transpose(2, 0, 1)
    return np.dstack([cv2.resize(x, size, interpolation=methods[interp_order]) for x in planes])


def oversample(images: Sequence[np.ndarray] | np.ndarray, crop_dims: Size) -> np.ndarray:
    """For each image its four corners and centre, then their mirror images."""
    height, width = crop_dims
    crops = []
    for image in images:
        down, across = image.shape[0] - height, image.shape[1] - width
        corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
        views = [image[top : top + height, left : left + width] for top, left in corners]
        crops += [*views, *(view[:, ::-1] for view in views)]
    return np.array(crops, dtype=np.float32)


class Transformer:
    """In order: resize, transpose, swap channels, raw_scale, subtract the mean, input_scale."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, np.ndarray] = {}
        self.input_scale: dict[str, float] = {}

    def _item_shape(self, name: str) -> tuple[int, ...]:
        require(name in self.inputs, f"'{name}' is not one of the inputs {list(self.inputs)}")
        return tuple(self.inputs[name])[1:]

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        require(
            len(order) == len(self._item_shape(in_)), "give one number for each axis of an item"
        )
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        require(len(order) == self._item_shape(in_)[0], "give one number for each channel")
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        self._item_shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        self._item_shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """One value for each channel, or an image, which is resized to the input's size."""
        shape, values = self._item_shape(in_), np.asarray(mean, dtype=np.float32)
        values = values[:, None, None] if values.ndim == 1 else np.array(values, ndmin=3)
        require(
            values.ndim == 3 and len(values) == shape[0],
            f"a mean of shape {np.shape(mean)} does not fit inputs of {shape}",
        )
        if values.shape[1:] not in ((1, 1), shape[1:]):
            values = resize_image(values.transpose(1, 2, 0), shape[1:]).transpose(2, 0, 1)
        self.mean[in_] = values

    def preprocess(self, in_: str, data: np.ndarray) -> np.ndarray:
        size, item = self._item_shape(in_)[1:], np.asarray(data, dtype=np.float32)
        if item.shape[:2] != size:
            item = resize_image(item, size)
        if in_ in self.transpose:
            item = np.atleast_3d(item).transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            item = item[list(self.channel_swap[in_])]
        item = item * self.raw_scale.get(in_, 1) - self.mean.get(in_, 0)
        return item * self.input_scale.get(in_, 1)

    def deprocess(self, in_: str, data: np.ndarray) -> np.ndarray:
        item = np.reshape(data, self._item_shape(in_)) / self.input_scale.get(in_, 1)
        item = (item + self.mean.get(in_, 0)) / self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            item = item[np.argsort(self.channel_swap[in_])]
        return item.transpose(np.argsort(self.transpose[in_])) if in_ in self.transpose else item
