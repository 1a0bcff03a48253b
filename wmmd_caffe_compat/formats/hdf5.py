"""Opening HDF5 files, with h5py imported only when one is met."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.errors import InputError

from .files import StrPath, write_bytes

_SIGNATURE = b"\x89HDF\r\n\x1a\n"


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
