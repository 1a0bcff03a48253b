"""Opening HDF5 files, with h5py imported only when one is met."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from operator import truediv
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.errors import InputError, require

from .files import StrPath, naming, write_bytes

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_INDEX_BYTES, _CHUNK_ENTRY_BYTES = 1 << 16, 256  # generous bounds on what the chunks' index grows


def is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


@contextmanager
def read_hdf5(path: Path, what: str) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: this is not {what}, or it is damaged ({error})") from error


@contextmanager
def write_hdf5(path: StrPath) -> Iterator[Any]:
    """The file is built in memory, because the library crashes when a disk fills up."""
    import h5py

    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        yield file
    write_bytes(path, image.getbuffer())


def append_rows(path: Path, arrays: dict[str, Any]) -> None:
    """Add rows to datasets that can grow. A full disk leaves the file as it was."""
    import h5py

    room = _INDEX_BYTES
    with read_hdf5(path, "the HDF5 file that was being written") as file:
        for name, values in arrays.items():
            dataset = file[name]
            require(dataset.shape[1:] == values.shape[1:], "its rows have changed in shape")
            chunks = math.prod(
                map(math.ceil, map(truediv, values.shape, dataset.chunks, strict=True))
            )
            room += chunks * (math.prod(dataset.chunks) * values.itemsize + _CHUNK_ENTRY_BYTES)
    _reserve(path, room)
    with h5py.File(path, "r+") as file:
        for name, values in arrays.items():
            start = len(file[name])
            file[name].resize(start + len(values), axis=0)
            file[name][start:] = values


def _reserve(path: Path, room: int) -> None:
    """The library writes over zeros after the file's end, and cuts off those that are left."""
    size = path.stat().st_size
    try:
        with naming(path), path.open("ab") as file:
            file.write(bytes(room))
    except OSError:
        os.truncate(path, size)
        raise
