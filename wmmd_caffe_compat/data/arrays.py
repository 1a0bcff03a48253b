"""Array files: `.npz` with `x` and optional `y`, `.mat` with `fts` and `labels`, and `.npy`."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require

from .images import ImageFormat

ARRAY_SUFFIXES = (".npz", ".npy", ".mat")


@dataclass(frozen=True)
class Arrays:
    x: np.ndarray  # (rows, features), or (rows, height, width, channels) in RGB order
    y: np.ndarray | None = None
    columns: list[str] | None = None


@contextmanager
def decoding(path: Path, what: str) -> Iterator[None]:
    """Report a library's failure to decode `path` as the file's fault."""
    try:
        yield
    except InputError:
        raise
    except (
        *(OSError, ValueError, KeyError, IndexError, TypeError, EOFError, NotImplementedError),
        *(zipfile.BadZipFile, zlib.error),
    ) as error:
        raise InputError(f"{path}: cannot be read as {what} ({error})") from error


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with decoding(path, "a MATLAB file of version 7 or earlier"):
        try:
            return {name: value for name, value in loadmat(path).items() if name[0] != "_"}
        except MatReadError as error:
            raise ValueError(error) from error


def read_arrays(path: Path) -> Arrays:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        stored, names = read_mat(path), ("fts", "labels")
    else:
        require(suffix in ARRAY_SUFFIXES, f"{path}: expected a .npz, .npy or .mat file")
        with decoding(path, "NumPy arrays"), path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            stored = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        names = ("x", "y")
    with located(path):
        stored = {name.lower(): value for name, value in stored.items()}
        require(
            names[0] in stored,
            f"expected the arrays '{names[0]}' and (optionally) '{names[1]}', "
            f"but found {listing(stored) or 'none'}",
        )
        x = stored[names[0]]
        return checked(x.toarray() if hasattr(x, "toarray") else x, stored.get(names[1]))


def checked(x: np.ndarray, y: np.ndarray | None) -> Arrays:
    require(x.dtype.kind in "biuf", f"the rows must be numbers, not {x.dtype}")
    require(2 <= x.ndim <= 4 and x.size, f"expected feature rows or images, not shape {x.shape}")
    if x.ndim == 3:
        x = x[..., None]
    elif x.ndim == 4 and x.shape[3] not in (1, 3):
        x = x.transpose(0, 2, 3, 1)
    if x.dtype.kind == "f":
        bad = np.flatnonzero(~np.isfinite(x).reshape(len(x), -1).all(1)) + 1
        require(not bad.size, f"NaN or infinity in row {listing(bad)}; fill or remove those rows")
    if y is not None:
        require(y.size == len(x), f"{len(x)} rows but labels of shape {y.shape}; give one a row")
        y = y.ravel()
        if y.dtype.kind == "f" and np.isfinite(y).all() and (y == y.round()).all():
            y = y.astype(np.int64)
    return Arrays(x, y)


def as_items(x: np.ndarray, form: ImageFormat) -> np.ndarray:
    """Rows as a net takes them: images in BGR order, at the size and colour of `form`."""
    if x.dtype != np.uint8:
        x = x.astype(np.float32, copy=False)
    if x.ndim == 2:
        require(not form.height, "feature rows cannot be resized; remove new_height and new_width")
        return x
    if x.shape[3] == 3:
        x = np.ascontiguousarray(x[..., ::-1])
    if form.convert(x[0]).shape == x.shape[1:]:
        return x
    return np.stack([form.convert(image) for image in x])
