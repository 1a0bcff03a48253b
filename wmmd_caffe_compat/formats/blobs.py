"""Arrays to and from Caffe's BlobProto."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from wmmd_caffe_compat.errors import InputError, located, require

from . import caffe_pb2 as pb
from .custom_fields import M
from .files import StrPath, read_bytes, whole_file

MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit


@dataclass(frozen=True)
class StoredBlob:
    values: np.ndarray
    legacy: bool = False  # stored as num, channels, height and width, whatever its true rank

    def fits(self, shape: tuple[int, ...]) -> bool:
        padding = (1,) * (4 - len(shape)) if self.legacy else ()
        return self.values.shape == padding + tuple(shape)


def read_message(path: Path, kind: type[M], what: str) -> M:
    try:
        return kind.FromString(read_bytes(path, MAX_MESSAGE_BYTES))
    except DecodeError:
        raise InputError(
            f"{path}: this is not {what}, or it is cut short. Check that the arguments are not "
            "swapped and that the file was copied whole"
        ) from None


def unpack(blob: pb.PackedBlob | pb.BlobProto) -> StoredBlob:
    legacy = any(blob.HasField(name) for name in ("num", "channels", "height", "width"))
    shape = (blob.num, blob.channels, blob.height, blob.width) if legacy else tuple(blob.shape.dim)
    if isinstance(blob, pb.BlobProto):
        values = np.array(blob.double_data or blob.data, dtype=np.float32)
    elif blob.double_data or blob.data:
        raw, width = b"".join(blob.double_data or blob.data), 8 if blob.double_data else 4
        values = np.frombuffer(raw, f"<f{width}", len(raw) // width).astype(np.float32, copy=False)
    else:
        # Protobuf also lets a writer store the numbers one by one.
        return unpack(pb.BlobProto.FromString(blob.SerializeToString()))
    require(
        len(shape) <= 32 and min(shape, default=0) >= 0 and values.size == math.prod(shape),
        f"a blob of shape {shape[:8]} holds {values.size} values; the file is damaged",
    )
    return StoredBlob(values.reshape(shape), legacy)


def pack(values: np.ndarray, diff: np.ndarray | None = None) -> pb.PackedBlob:
    blob = pb.PackedBlob(shape=pb.BlobShape(dim=values.shape))
    blob.data.append(values.astype("<f4", copy=False).tobytes())
    if diff is not None:
        blob.diff.append(diff.astype("<f4", copy=False).tobytes())
    return blob


def read_blob(path: Path) -> np.ndarray:
    """A `.binaryproto` file, such as a mean image."""
    blob = read_message(path, pb.PackedBlob, "a .binaryproto file")
    with located(path):
        return unpack(blob).values


def write_mean(path: StrPath, mean: np.ndarray) -> None:
    """Write a (channels, height, width) image in the four-field form of Caffe's own tool."""
    channels, height, width = mean.shape
    blob = pb.PackedBlob(num=1, channels=channels, height=height, width=width, data=pack(mean).data)
    with whole_file(path) as scratch:
        scratch.write_bytes(blob.SerializeToString())
