"""A user's data, in whichever form a command is given it: a folder, a list, or an array file."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import find

from .arrays import ARRAY_SUFFIXES
from .folders import IMAGE_SUFFIXES, read_folder
from .lists import ImageList, read_image_list
from .named import is_named, load_arrays
from .tables import TABLE_SUFFIXES, is_image_list, read_table


@dataclass(frozen=True)
class Samples:
    """Either `images` on disk or `rows` in memory. Labels are spelled as the user spelled them."""

    name: str
    ids: list[str]
    labels: np.ndarray | None
    images: ImageList | None = None
    rows: np.ndarray | None = None
    columns: list[str] | None = None

    def __len__(self) -> int:
        return len(self.ids)


def image_files(
    name: str, paths: list[Path], ids: list[str], labels: list[str] | None = None
) -> Samples:
    entries = ImageList(Path(name), ids, [str(path.absolute()) for path in paths], None, None)
    return Samples(name, ids, None if labels is None else np.array(labels), entries)


def read_samples(source: str, labelled: bool = False, width: int | None = None) -> Samples:
    """`width` is the number of features expected, which tells a bare table's label column."""
    samples = _read(source, labelled, width)
    if labelled:
        if samples.labels is None:
            raise InputError(f"{source}: the source needs labels, and has none")
        classes = np.unique(samples.labels)
        require(
            len(classes) > 1,
            f"{source}: has only the class '{classes[0]}'; a classifier needs two or more",
        )
        require(
            samples.labels.dtype.kind != "f" and len(classes) < max(len(samples), 3),
            f"{source}: its labels look like measurements or names of rows, not like classes",
        )
    return samples


def _read(source: str, labelled: bool, width: int | None) -> Samples:
    suffix = Path(source).suffix.lower()
    if (is_named(source) and not Path(source).exists()) or suffix in ARRAY_SUFFIXES:
        arrays = load_arrays(source)
        return Samples(source, list(map(str, range(len(arrays.x)))), arrays.y, rows=arrays.x)
    path = find(source)
    if path.is_dir():
        folder = read_folder(path, labelled)
        ids = [image.relative_to(path).as_posix() for image in folder.paths]
        return image_files(source, folder.paths, ids, folder.labels)
    if suffix in IMAGE_SUFFIXES:
        return image_files(source, [path], [source])
    if suffix in TABLE_SUFFIXES and not is_image_list(path):
        ids, arrays = read_table(path, labelled, width)
        return Samples(source, ids, arrays.y, rows=arrays.x, columns=arrays.columns)
    entries = read_image_list(path)
    return Samples(source, entries.names, entries.labels, entries)


def read_all(sources: list[str], width: int) -> list[Samples]:
    """Several inputs in order, with runs of single images joined so that they share batches."""
    found = []
    for are_images, run in groupby(sources, lambda x: Path(x).suffix.lower() in IMAGE_SUFFIXES):
        names = list(run)
        if are_images:
            found.append(image_files("images", [find(name) for name in names], names))
        else:
            found += [read_samples(name, width=width) for name in names]
    return found
