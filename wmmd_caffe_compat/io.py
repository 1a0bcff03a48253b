"""pycaffe's `io`: images as RGB floats from 0 to 1, preprocessing, and array conversions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from .data import databases
from .errors import InputError, require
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
    values = np.array(blob.diff if return_diff else blob.double_data or blob.data, np.float64)
    return values.reshape(unpack(blob, values).values.shape)


def array_to_blobproto(arr: np.ndarray, diff: np.ndarray | None = None) -> caffe_pb2.BlobProto:
    diffs = None if diff is None else diff.ravel().tolist()
    return caffe_pb2.BlobProto(shape={"dim": arr.shape}, data=arr.ravel().tolist(), diff=diffs)


def arraylist_to_blobprotovector_str(arraylist: Iterable[np.ndarray]) -> bytes:
    return caffe_pb2.BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(data: bytes) -> list[np.ndarray]:
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(data).blobs]


def datum_to_array(datum: caffe_pb2.Datum) -> np.ndarray:
    """(channels, height, width), as bytes or float64."""
    values = databases.datum_to_array(datum)
    return values.astype(np.uint8 if values.dtype == np.uint8 else np.float64)


def array_to_datum(arr: np.ndarray, label: int | None = None) -> caffe_pb2.Datum:
    return databases.array_to_datum(arr, None if label is None else int(label))


def load_image(filename: StrPath | BinaryIO, color: bool = True) -> np.ndarray:
    """(height, width, 3) in RGB order, or (height, width, 1) without `color`."""
    import skimage

    source = str(find(filename)) if isinstance(filename, str | os.PathLike) else filename
    try:
        pixels = skimage.io.imread(source)
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{filename}: not an image, or a damaged one ({error})") from error
    image = np.atleast_3d(skimage.util.img_as_float(pixels[0] if pixels.ndim == 4 else pixels))
    image = image[..., :3] if image.shape[2] > 2 else image[..., :1]  # without transparency
    if image.shape[2] == 3 and not color:
        image = skimage.color.rgb2gray(image)[..., None]
    return image.repeat(3 if color and image.shape[2] == 1 else 1, axis=2).astype(np.float32)


def resize_image(im: np.ndarray, new_dims: Size, interp_order: int = 1) -> np.ndarray:
    """To (height, width): nearest (0), bilinear (1), or by a polynomial of order up to 5.

    As in pycaffe, one or three channels go through scikit-image, which smooths before it
    shrinks, and any other number through SciPy's `zoom`.
    """
    from scipy import ndimage
    from skimage.transform import AffineTransform, warp

    require(interp_order in range(6), "interp_order must be 0 to 5")
    image, size = np.atleast_3d(im).astype(np.float64), (int(new_dims[0]), int(new_dims[1]))
    shrinking = np.divide(image.shape[:2], size)
    if image.shape[2] not in (1, 3):
        return ndimage.zoom(image, (*1 / shrinking, 1), order=interp_order).astype(np.float32)
    # The steps of `resize` in scikit-image 0.15. Later versions use other kernels and edges.
    smooth = ndimage.gaussian_filter(image, (*np.maximum(shrinking - 1, 0) / 2, 0), mode="mirror")
    to_source = AffineTransform(scale=shrinking[::-1], translation=(shrinking[::-1] - 1) / 2)
    resized = warp(smooth, to_source, output_shape=size, order=interp_order, mode="reflect")
    return resized.astype(np.float32)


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
        return (item * self.input_scale.get(in_, 1)).astype(np.float32, copy=False)

    def deprocess(self, in_: str, data: np.ndarray) -> np.ndarray:
        """Of one item, of any size. As in pycaffe, a grey one has two axes unless transposed."""
        self._item_shape(in_)
        item = np.reshape(data, np.shape(data)[-3:]) / self.input_scale.get(in_, 1)
        item = (item + self.mean.get(in_, 0)) / self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            item = item[np.argsort(self.channel_swap[in_])]
        return (
            item.transpose(np.argsort(self.transpose[in_]))
            if in_ in self.transpose
            else item.squeeze()
        )
