"""Arrays to and from Caffe's BlobProto."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from wmmd_caffe_compat.errors import InputError, located, require

from . import caffe_pb2 as pb
from .files import StrPath, read_bytes, whole_file
from .wire import parse_without

MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit
MAPPED_FROM_BYTES = 64 << 20
_DATA, _DIFF, _DOUBLE_DATA = 5, 6, 8  # BlobProto's field numbers
_RAW_WIDTHS = {0: 8, 1: 4, 2: 2}  # in bytes, by the raw_data_type of NVIDIA's fork


@dataclass(frozen=True)
class StoredBlob:
    values: np.ndarray
    legacy: bool = False  # stored as num, channels, height and width, whatever its true rank

    def fits(self, shape: tuple[int, ...]) -> bool:
        padding = (1,) * (4 - len(shape)) if self.legacy else ()
        return self.values.shape == padding + tuple(shape)


@contextmanager
def binary_file(path: Path, what: str) -> Iterator[memoryview]:
    """The file's bytes. A failure to decode them inside the block is reported as its fault."""
    if path.is_file() and MAPPED_FROM_BYTES <= path.stat().st_size <= MAX_MESSAGE_BYTES:
        data = np.memmap(path, mode="r").data
    else:
        data = memoryview(read_bytes(path, MAX_MESSAGE_BYTES))
    with located(path):
        try:
            yield data
        except DecodeError:
            raise InputError(
                f"this is not {what}, or it is cut short. Check that the arguments are not "
                "swapped and that the file was copied whole"
            ) from None


def unpack_bytes(data: memoryview) -> StoredBlob:
    """From a serialized BlobProto. The values may be a read-only view of `data`."""
    blob, packed = parse_without(data, pb.BlobProto, (_DATA, _DIFF, _DOUBLE_DATA))
    if not (chunks := packed[_DOUBLE_DATA] or packed[_DATA]):
        return unpack(blob)  # raw values, or numbers that a writer stored one by one
    raw = chunks[0] if len(chunks) == 1 else memoryview(b"".join(chunks))
    width = 8 if packed[_DOUBLE_DATA] else 4
    return unpack(blob, np.frombuffer(raw, f"<f{width}", len(raw) // width))


def _own_values(blob: pb.BlobProto) -> np.ndarray:
    if values := blob.double_data or blob.data:
        return np.array(values)
    fork = pb.RawBlob.FromString(blob.SerializeToString())  # which has kept its unknown fields
    raw, kind = fork.raw_data, fork.raw_data_type
    require(kind in _RAW_WIDTHS, f"raw_data_type {kind} is not double, float or half precision")
    return np.frombuffer(raw, f"<f{_RAW_WIDTHS[kind]}", len(raw) // _RAW_WIDTHS[kind])


def unpack(blob: pb.BlobProto, values: np.ndarray | None = None) -> StoredBlob:
    legacy = any(blob.HasField(name) for name in ("num", "channels", "height", "width"))
    shape = (blob.num, blob.channels, blob.height, blob.width) if legacy else tuple(blob.shape.dim)
    values = _own_values(blob) if values is None else values
    require(
        len(shape) <= 32 and min(shape, default=1) > 0 and values.size == math.prod(shape),
        f"a blob of shape {shape[:8]} holds {values.size} values; the file is damaged",
    )
    return StoredBlob(values.astype(np.float32, copy=False).reshape(shape), legacy)


def pack(values: np.ndarray, diff: np.ndarray | None = None) -> pb.PackedBlob:
    blob = pb.PackedBlob(shape=pb.BlobShape(dim=values.shape))
    blob.data.append(values.astype("<f4", copy=False).tobytes())
    if diff is not None:
        blob.diff.append(diff.astype("<f4", copy=False).tobytes())
    return blob


def read_blob(path: Path) -> np.ndarray:
    """A `.binaryproto` file, such as a mean image."""
    with binary_file(path, "a .binaryproto file") as data:
        return unpack_bytes(data).values


def write_mean(path: StrPath, mean: np.ndarray) -> None:
    """Write a (channels, height, width) image in the four-field form of Caffe's own tool."""
    channels, height, width = mean.shape
    blob = pb.PackedBlob(num=1, channels=channels, height=height, width=width, data=pack(mean).data)
    with whole_file(path) as scratch:
        scratch.write_bytes(blob.SerializeToString())
