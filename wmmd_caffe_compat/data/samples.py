"""A user's data, in whichever form a command is given it: a folder, a list, or an array file."""

import logging
import unicodedata
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.files import find

from .arrays import ARRAY_SUFFIXES
from .folders import IMAGE_SUFFIXES, read_folder
from .lists import ImageList, read_image_list
from .named import is_named, load_arrays
from .tables import TABLE_SUFFIXES, is_image_list, read_table

log = logging.getLogger(__name__)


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
        spellings: dict[str, str] = {}
        for name in map(str, classes):
            first = spellings.setdefault(unicodedata.normalize("NFC", name).casefold(), name)
            # Single letters in both cases are classes of their own in character recognition.
            require(
                first == name or len(name) == 1,
                f"{source}: the labels '{first}' and '{name}' look alike; spell them one way",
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


@dataclass(frozen=True)
class DomainPair:
    source: Samples
    target: Samples
    class_names: np.ndarray
    source_classes: np.ndarray  # indices into `class_names`
    target_classes: np.ndarray | None  # for scoring only


def read_domains(source_name: str, target_name: str) -> DomainPair:
    source = read_samples(source_name, labelled=True)
    width = source.rows.shape[1] if source.rows is not None and source.rows.ndim == 2 else None
    target = _in_column_order(read_samples(target_name, width=width), source)
    require(len(target) > 1, f"{target_name}: the target needs at least two rows")
    if width and target.rows is not None:
        require(
            target.rows.shape[1:] == (width,),
            f"{source_name} has {width} features in a row, but {target_name} has rows of "
            f"{target.rows.shape[1:]}; give both the same features",
        )
    names = np.array(sorted(np.unique(np.asarray(source.labels)).tolist(), key=_natural))
    numbers = {str(name): number for number, name in enumerate(names)}
    classes = [
        np.array(
            [
                numbers.get(str(label), -1)
                for label in np.asarray(x.labels if x.labels is not None else [])
            ]
        )
        for x in (source, target)
    ]
    is_scorable = len(np.unique(classes[1])) > 1 and classes[1].min() >= 0
    if target.labels is not None and not is_scorable:
        log.warning(
            "%s: its labels are not several of the source's classes, so they are not scored",
            target_name,
        )
    return DomainPair(source, target, names, classes[0], classes[1] if is_scorable else None)


def _natural(label: object) -> tuple[bool, int, str]:
    """Whole numbers by value, so that labels read as text and as numbers get one order."""
    text = str(label)
    is_number = text.removeprefix("-").isdecimal()
    return not is_number, int(text) if is_number else 0, text


def _in_column_order(target: Samples, source: Samples) -> Samples:
    if not (source.columns and target.columns) or source.columns == target.columns:
        return target
    odd = set(source.columns) ^ set(target.columns)
    require(
        not odd and len(set(source.columns)) == len(source.columns),
        f"{source.name} and {target.name} differ in the columns {listing(sorted(odd))}; "
        "name them alike",
    )
    order = [target.columns.index(name) for name in source.columns]
    return replace(target, rows=np.asarray(target.rows)[:, order], columns=source.columns)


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
