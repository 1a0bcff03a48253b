"""Datasets by name: `mnist`, `usps/test`, `optdigits@skew-a`, or an array file's path."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import find

from .arrays import Arrays, read_arrays
from .digits import DIGIT_SETS, SPLITS, prepared_path

# The share of each class's rows that a skew keeps.
SKEWS = {"skew-a": "1,1,1,1,1,.2,.2,.2,.2,.2", "skew-b": ".2,.2,.2,.2,.2,1,1,1,1,1"}


def _mnist5k() -> Arrays:
    return read_arrays(Path(str(files("wmmd_caffe_compat.prototxt")), "quickstart", "mnist5k.npz"))


def _optdigits() -> Arrays:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Arrays((digits.images * (255 / 16)).round().astype(np.uint8)[..., None], digits.target)


_SHIPPED = {"mnist5k": _mnist5k, "optdigits": _optdigits}


def is_named(source: str) -> bool:
    name, _, split = source.partition("@")[0].lower().partition("/")
    return name in (*_SHIPPED, *DIGIT_SETS) and split in ("", *SPLITS)


def load_arrays(source: str, named_in: Path | None = None, allow_gaps: bool = False) -> Arrays:
    if not is_named(source):
        require(
            Path(source).suffix,
            f"'{source}' is neither an array file nor a dataset; "
            f"the datasets are {', '.join([*DIGIT_SETS, *_SHIPPED])}",
        )
        return read_arrays(find(source, named_in), allow_gaps)
    base, _, skew = source.lower().partition("@")
    name, _, split = base.partition("/")
    if name in _SHIPPED:
        require(not split, f"{name} has no splits; write '{name}'")
        arrays = _SHIPPED[name]()
    else:
        path = prepared_path(name, split or "train")
        require(
            path.exists(),
            f"'{base}' is not prepared in {path.parent}. Run: wmmd data {name} "
            "(with --from PATH if you have a copy)",
        )
        arrays = read_arrays(path)
    return skewed(arrays, skew) if skew else arrays


def skewed(arrays: Arrays, skew: str) -> Arrays:
    """Keep the first rows of each class, so that every run sees the same task."""
    labels = np.asarray(arrays.y)
    classes = np.unique(labels)
    try:
        shares = [float(share) for share in SKEWS.get(skew, skew).split(",")]
    except ValueError:
        shares = []
    if len(shares) != len(classes) or not all(0 <= x <= 1 for x in shares) or not any(shares):
        raise InputError(
            f"'@{skew}' is no skew; write {' or '.join(SKEWS)}, or the share from 0 to 1 to keep "
            f"of each of the {len(classes)} classes, separated by commas"
        )
    keep = np.zeros(len(labels), dtype=bool)
    for label, share in zip(classes, shares, strict=True):
        rows = np.flatnonzero(labels == label)
        keep[rows[: round(share * len(rows))]] = True
    return Arrays(arrays.x[keep], labels[keep])
