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


@contextmanager
def decoding(path: Path, what: str) -> Iterator[None]:
    """Report a library's failure to decode `path` as the file's fault."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: is binary, or text in another encoding such as UTF-16; save it as UTF-8"
        ) from None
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


def read_arrays(path: Path, allow_gaps: bool = False) -> Arrays:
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
        return checked(
            x.toarray() if hasattr(x, "toarray") else x, stored.get(names[1]), allow_gaps
        )


def channels_last(x: np.ndarray) -> np.ndarray:
    """Images as (N, H, W, C), with one channel or three. As in files, transparency is dropped."""
    if x.ndim == 3:
        return x[..., None]
    if x.shape[3] in (1, 3):
        return x
    if x.shape[1] in (1, 3):
        return x.transpose(0, 2, 3, 1)
    require(
        (x.shape[1] == 4) != (x.shape[3] == 4),
        f"cannot tell the channels of images of shape {x.shape}; save them as (N, H, W) if they "
        "are grey, and else as (N, H, W, 3)",
    )
    x = x if x.shape[3] == 4 else x.transpose(0, 2, 3, 1)
    require(
        np.ptp(x[..., :3]) or not np.ptp(x[..., 3]),
        "the images show nothing without their transparency; save the fourth channel alone",
    )
    return x[..., :3]


def require_finite(x: np.ndarray, allow_gaps: bool = False) -> None:
    """With `allow_gaps`, a feature row may have NaN for some of its values."""
    if x.dtype.kind != "f":
        return
    if allow_gaps and x.ndim == 2:
        is_bad = np.isinf(x).any(1) | np.isnan(x).all(1)
    else:
        is_bad = ~np.isfinite(x).reshape(len(x), -1).all(1)
    bad = np.flatnonzero(is_bad) + 1
    require(not bad.size, f"NaN or infinity in row {listing(bad)}; fill or remove those rows")


def checked(x: np.ndarray, y: np.ndarray | None, allow_gaps: bool = False) -> Arrays:
    require(x.dtype.kind in "biuf", f"the rows must be numbers, not {x.dtype}")
    require(2 <= x.ndim <= 4 and x.size, f"expected feature rows or images, not shape {x.shape}")
    x = x if x.ndim == 2 else channels_last(x)
    require_finite(x, allow_gaps)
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
