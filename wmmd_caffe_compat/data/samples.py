"""A user's data, in whichever form it is given: a folder, a list, a table or an array."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.files import find

from .arrays import ARRAY_SUFFIXES, channels_last, require_finite
from .classes import class_indices, class_names_of, read_labelled, read_proportions, spelled_one_way
from .folders import is_image_name, read_folder
from .layout import NO_ROLES, ColumnRoles, Layout
from .lists import ImageList, read_image_list
from .named import is_named, load_arrays

if TYPE_CHECKING:
    import pandas as pd

    from .tables.table import Table

__all__ = [
    "ColumnRoles",
    "DomainPair",
    "Samples",
    "as_samples",
    "read_all",
    "read_domains",
    "read_labelled",
    "read_proportions",
    "read_samples",
]

log = logging.getLogger(__name__)

MAX_SHOWN_COLUMNS = 50


@dataclass(frozen=True)
class Samples:
    """One of `images` on disk, an `array` or a `table`. Labels are spelled as the user did."""

    name: str
    ids: list[str]
    labels: np.ndarray | None
    images: ImageList | None = None
    array: np.ndarray | None = None  # feature rows, perhaps with NaN, or (N, H, W, C) in RGB order
    table: Table | None = None  # without the labels and ids
    layout: Layout | None = None  # of the table's file

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def are_images(self) -> bool:
        return self.images is not None or (self.array is not None and self.array.ndim == 4)

    @cached_property
    def rows(self) -> np.ndarray | None:
        """For what takes finite numbers only. Any other cell is an error that names its place."""
        with located(self.name):
            if self.array is not None:
                require_finite(self.array)
            return self.array if self.table is None else self.table.matrix()

    def take(self, indices: Sequence[int] | np.ndarray) -> Self:
        rows = np.asarray(indices)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        images = self.images
        if images:
            names, paths = ([x[row] for row in rows] for x in (images.names, images.paths))
            lines = images.lines and [images.lines[row] for row in rows]
            images = ImageList(images.origin, names, paths, lines, None)
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            labels=None if self.labels is None else self.labels[rows],
            images=images,
            array=None if self.array is None else self.array[rows],
            table=None if self.table is None else self.table.take(rows),
        )

    def shown(self, indices: Sequence[int] | np.ndarray) -> pd.DataFrame:
        """What helps a person to label these rows: their cells, or their images' files."""
        import pandas as pd

        some = self.take(indices)
        if some.table is not None:
            return some.table.frame.iloc[:, :MAX_SHOWN_COLUMNS].reset_index(drop=True)
        if some.images and some.images.names != some.ids:
            return pd.DataFrame({"file": some.images.names})
        return pd.DataFrame(index=range(len(some)))


def _numbered(count: int) -> list[str]:
    return list(map(str, range(count)))


def image_files(
    name: str, paths: list[Path], ids: list[str], labels: list[str] | None = None
) -> Samples:
    entries = ImageList(Path(name), ids, [str(path.absolute()) for path in paths], None, None)
    return Samples(name, ids, None if labels is None else np.array(labels), entries)


def _is_sequence(X: Any) -> bool:
    return isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1


def _image_paths(X: Any) -> list[str]:
    """A stray file among them is an unreadable image, and does not make texts of them all."""
    if not (_is_sequence(X) and all(isinstance(x, str | os.PathLike) for x in X)):
        return []
    names = [os.fspath(x) for x in X]
    are_paths = any(isinstance(x, os.PathLike) for x in X)
    return names if are_paths or 2 * sum(map(is_image_name, names)) > len(names) else []


def _holds_words(X: Any) -> bool:
    """Texts, or the rows of a mixed table as lists or as an array."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return X.dtype.kind in "OU" and any(isinstance(cell, str) for cell in X.flat)
    rows = (x if isinstance(x, list | tuple) else [x] for x in (X if _is_sequence(X) else ()))
    return any(isinstance(cell, str) for row in rows for cell in row)


def as_samples(X: Any, name: str = "X") -> Samples:
    """An array of rows or images, a DataFrame, or a list of texts or of images' paths."""
    from sklearn.utils import check_array

    if isinstance(X, Samples):
        return X
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        X = X.to_pandas()
    require(not isinstance(X, str | os.PathLike), f"{name}: give a list, even of one text or path")
    is_frame = hasattr(X, "columns") and hasattr(X, "iloc")
    if names := _image_paths(X.iloc[:, 0] if is_frame and X.shape[1] == 1 else X):
        return image_files(name, [Path(x).expanduser() for x in names], names)
    if is_frame or _holds_words(X):
        import pandas as pd

        from .tables.table import Table

        frame = X if is_frame else pd.DataFrame(np.asarray(X, object)).infer_objects()
        require(frame.size, f"{name}: has the shape {frame.shape}; give at least a row and column")
        with located(name):
            return Samples(name, _numbered(len(frame)), None, table=Table.of(frame))
    array = check_array(X, allow_nd=True, ensure_all_finite="allow-nan", input_name=name)
    with located(name):
        require(array.ndim <= 4, f"expected feature rows or images, not shape {array.shape}")
        if array.ndim > 2:
            require_finite(array := channels_last(array))
    return Samples(name, _numbered(len(array)), None, array=array)


def read_samples(source: str, labelled: bool = False, width: int | None = None) -> Samples:
    """`width` is the number of features expected, which tells a bare table's label column."""
    samples = _read(source, labelled, NO_ROLES, Layout.of_width(width) if width else None)
    if labelled:
        with located(source):
            class_names_of(samples.labels)
    return samples


def _read(
    source: str,
    labelled: bool,
    roles: ColumnRoles,
    layout: Layout | None,
    target: str | None = None,
) -> Samples:
    """`layout` is the source's, for what is read after it. `target` helps to find the labels."""
    if _is_array(source):
        arrays = load_arrays(source, allow_gaps=True)
        return Samples(source, _numbered(len(arrays.x)), arrays.y, array=arrays.x)
    path = find(source)
    if path.is_dir():
        folder = read_folder(path, labelled)
        ids = [image.relative_to(path).as_posix() for image in folder.paths]
        return image_files(source, folder.paths, ids, folder.labels)
    if is_image_name(source):
        return image_files(source, [path], [source])
    from .tables import splitting

    if splitting.is_image_list(path):
        entries = read_image_list(path)
        return Samples(source, entries.names, entries.labels, entries)
    other = find(target) if target and not _is_array(target) else None
    parts = splitting.read_parts(path, labelled, roles, layout, other)
    ids = parts.ids or _numbered(len(parts.features))
    labels = None if parts.labels is None else spelled_one_way(parts.labels)
    if images := splitting.listed_images(path, parts):
        return Samples(source, parts.ids or images.names, labels, images, layout=parts.layout)
    return Samples(source, ids, labels, table=parts.features, layout=parts.layout)


def _is_array(source: str) -> bool:
    is_dataset = is_named(source) and not Path(source).exists()
    return is_dataset or Path(source).suffix.lower() in ARRAY_SUFFIXES


def read_all(
    sources: list[str], expected: int | Layout | None, roles: ColumnRoles = NO_ROLES
) -> list[Samples]:
    """Several inputs in order, with runs of single images joined so that they share batches.

    `expected` is the number of features in a row, or the layout of a model's source.
    """
    layout = Layout.of_width(expected) if isinstance(expected, int) else expected
    found = []
    for are_images, run in groupby(sources, is_image_name):
        names = list(run)
        if are_images:
            found.append(image_files("images", [find(name) for name in names], names))
        else:
            found += [_read(name, False, roles, layout) for name in names]
    return found


@dataclass(frozen=True)
class DomainPair[Target: Samples | None]:
    source: Samples
    target: Target  # without its labels
    class_names: np.ndarray
    source_classes: np.ndarray  # indices into `class_names`
    target_classes: np.ndarray | None  # for scoring only; -1 for no label or an unknown one
    notes: list[str]


@overload
def read_domains(
    sources: str | Sequence[str], target: str, columns: ColumnRoles = ...
) -> DomainPair[Samples]: ...
@overload
def read_domains(
    sources: str | Sequence[str], target: str | None, columns: ColumnRoles = ...
) -> DomainPair[Samples | None]: ...
def read_domains(
    sources: str | Sequence[str], target: str | None, columns: ColumnRoles = NO_ROLES
) -> DomainPair[Samples | None]:
    first, *others = [sources] if isinstance(sources, str) else sources
    parts = [_read(first, True, columns, None, target)]
    layout = parts[0].layout
    if (array := parts[0].array) is not None and array.ndim == 2:
        layout = Layout.of_width(array.shape[1])
    parts += [_read(name, True, columns, layout) for name in others]
    for part in parts:
        require(part.labels is not None, f"{part.name}: the source needs labels, and has none")
    if target is not None:
        parts.append(_read(target, False, columns, layout))
        require(len(parts[-1]) > 1, f"{target}: the target needs at least two rows")
    require(
        columns == NO_ROLES or any(x.layout for x in parts),
        f"--label, --id and --drop name a table's columns, and {first} is no table",
    )
    notes = list(layout.notes()) if layout else []
    parts = _with_the_same_features(parts, notes)
    source = _joined(parts[: 1 + len(others)])
    with located(source.name):
        names = class_names_of(source.labels)
    classes = class_indices(np.asarray(source.labels), names)
    if target is None:
        return DomainPair(source, None, names, classes, None, notes)
    scored = _scored_classes(parts[-1], names, notes)
    return DomainPair(source, replace(parts[-1], labels=None), names, classes, scored, notes)


def _scored_classes(target: Samples, names: np.ndarray, notes: list[str]) -> np.ndarray | None:
    if target.labels is None or not (given := target.labels.astype(str) != "").any():
        return None
    classes = class_indices(target.labels, names)
    # One value throughout is a placeholder, as Caffe's lists need one.
    if len(np.unique(classes[classes >= 0])) < 2:
        message = "%s: its labels are not several of the source's classes, so they are not scored"
        log.warning(message, target.name)
        return None
    if (unknown := given & (classes < 0)).any():
        notes.append(
            f"{unknown.sum()} target rows are not scored, since the source has no class "
            f"{listing(np.unique(target.labels[unknown]))}."
        )
    return classes


def _with_the_same_features(parts: list[Samples], notes: list[str]) -> list[Samples]:
    first = parts[0]
    for other in parts[1:]:
        require(
            first.are_images == other.are_images,
            f"one of {first.name} and {other.name} holds images and the other feature rows",
        )
    if first.are_images:
        return parts
    if first.table is None:
        width = np.asarray(first.array).shape[1]
        return [replace(x, array=as_matrix(x, width), table=None) for x in parts]
    from .tables.columns import fit_column

    tables, names = [as_table(part) for part in parts], list(first.table.names)
    by_name = first.table.has_header
    for part, table in zip(parts, tables, strict=True):
        if by_name and table.has_header:
            found = table.matches(first.table.names)
            for name in [x for x in names if x not in found]:
                if isinstance(reason := fit_column(name, first.table, None), str):
                    names.remove(name)  # so the other table need not have it
                    notes.append(f"Left out, as {reason}: {name}.")
            if spare := [name for name in table.names if name not in found.values()]:
                notes.append(f"Left out of {part.name}, as not in {first.name}: {listing(spare)}.")
        elif by_name != table.has_header:
            notes.append(f"The columns of {part.name} are matched by their order, not by name.")
    aligned = []
    for part, table in zip(parts, tables, strict=True):
        with located(part.name):
            table = (
                table.aligned(names, by_name)
                if table.has_header
                else table.aligned(first.table.names).select(names)
            )
        aligned.append(replace(part, array=None, table=replace(table, has_header=by_name)))
    return aligned


def as_table(samples: Samples) -> Table:
    import pandas as pd

    from .tables.table import Table

    require(not samples.are_images, f"{samples.name}: holds images, where rows are expected")
    if samples.table is not None:
        return samples.table
    return Table.of(pd.DataFrame(samples.array, copy=False))


def as_matrix(samples: Samples, width: int) -> np.ndarray:
    """Feature rows, with NaN for empty cells."""
    with located(samples.name):
        require(not samples.are_images, "holds images, where rows are expected")
        rows = np.asarray(samples.array if samples.table is None else samples.table.matrix(True))
        require(
            rows.shape[1] == width,
            f"has {rows.shape[1]} features in a row where the source has {width}; "
            "give both the same features",
        )
    return rows


def _joined(parts: list[Samples]) -> Samples:
    first, name = parts[0], " and ".join(part.name for part in parts)
    if len(parts) == 1:
        return first
    ids = [f"{part.name}:{row}" for part in parts for row in part.ids]
    labels = [np.asarray(part.labels) for part in parts]
    if len({x.dtype.kind for x in labels}) > 1:
        labels = [x.astype(str) for x in labels]
    joined = Samples(name, ids, spelled_one_way(np.concatenate(labels)), layout=first.layout)
    if first.table is not None:
        tables = {f"{part.name}, ": as_table(part) for part in parts}
        require(len(tables) == len(parts), f"{name}: a source is given twice")
        return replace(joined, table=first.table.joined(tables))
    if lists := [part.images for part in parts if part.images]:
        paths = [path for entries in lists for path in entries.paths]
        if len(lists) == len(parts):
            return replace(joined, images=ImageList(Path(name), ids, paths, None, None))
    arrays = [part.array for part in parts if part.array is not None]
    if len(arrays) == len(parts) and len({x.shape[1:] for x in arrays}) == 1:
        return replace(joined, array=np.concatenate(arrays))
    raise InputError(f"{name}: give the sources' images all as files, or all as arrays of one size")
