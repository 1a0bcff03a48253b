"""Class names, and the files in which a user speaks of the target's classes."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require, suggestion
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.tables import unguarded

from .tables.spelling import canonical, narrowed

if TYPE_CHECKING:
    from .tables.table import Table

ROUNDING = 0.05  # by which shares may miss their sum


def _natural(label: object) -> tuple[bool, int, str]:
    """Whole numbers by value, so that labels read as text and as numbers get one order."""
    text = canonical(label)
    is_number = text.removeprefix("-").isdecimal()
    return not is_number, int(text) if is_number else 0, text


def spelled_one_way(labels: np.ndarray) -> np.ndarray:
    """Of spellings such as 1 and 1.0, the shortest that the labels have."""
    if labels.dtype.kind != "U":
        return labels
    values, rows = np.unique(labels, return_inverse=True)
    shortest = {canonical(x): x for x in sorted(values.tolist(), key=len, reverse=True)}
    return np.array([shortest[canonical(x)] for x in values])[rows]


def class_names_of(labels: np.ndarray | None) -> np.ndarray:
    """The distinct labels in order, if they can be a source's classes."""
    if labels is None:
        raise InputError("the source needs labels, and has none")
    classes = np.unique(labels).tolist()
    require(len(classes) > 1, f"has only the class '{classes[0]}'; a classifier needs two or more")
    spellings: dict[str, str] = {}
    for name in map(str, classes):
        first = spellings.setdefault(canonical(name).casefold(), name)
        # Single letters in both cases are classes of their own in character recognition.
        require(
            first == name or len(name) == 1,
            f"the labels '{first}' and '{name}' look alike; spell them one way",
        )
    fractions = sum("." in x and x.lstrip("-").replace(".", "", 1).isdecimal() for x in spellings)
    require(
        labels.dtype.kind != "f"
        and len(classes) < max(len(labels), 3)
        and fractions <= max(10, len(labels) / 20),
        "its labels look like measurements or names of rows, not like classes; "
        "in a table, name the column of classes with --label",
    )
    return np.array(sorted(classes, key=_natural))


def _indices(values: Sequence[object], names: Sequence[object] | np.ndarray) -> np.ndarray:
    """Also finds what a spreadsheet respelled (TRUE for true, 7 for 007), where that is clear."""

    def loose(value: object) -> str:
        text = narrowed(canonical(unguarded(str(value)))).casefold()
        return text.lstrip("0") or "0" if text.isdecimal() else text

    exact = {str(name): index for index, name in enumerate(names)}
    found = [exact.get(str(x), exact.get(unguarded(str(x)), -1)) for x in values]
    if -1 in found:
        near: dict[str, int] = {}
        for index, key in enumerate(map(loose, names)):
            near[key] = -1 if key in near else index
        found = [near.get(loose(x), -1) if i < 0 else i for x, i in zip(values, found, strict=True)]
    return np.array(found, np.int64)


def class_indices(labels: np.ndarray, class_names: Sequence[object] | np.ndarray) -> np.ndarray:
    """-1 for a label that is no class."""
    values, rows = np.unique(labels, return_inverse=True)
    return _indices(values.tolist(), class_names)[rows]


def _read(path: StrPath, columns: list[str]) -> Table:
    from .tables.files import read_table

    table = read_table(find(path), columns)
    found = table.matches(columns)
    require(
        len(found) == len(columns) or (not table.has_header and len(table.names) == len(columns)),
        f"{path}: needs the columns {' and '.join(columns)}; it has {listing(table.names)}",
    )
    return table.aligned(columns)


def _classes(table: Table, class_names: Sequence[object] | np.ndarray) -> np.ndarray:
    labels = table.words("label").tolist()
    classes = _indices(labels, class_names)
    if (unknown := classes < 0).any():
        names = [str(name) for name in class_names]
        raise InputError(
            f"{table.cell('label', unknown)} is no class of the source"
            f"{suggestion(labels[unknown.argmax()], names)}; the classes are {listing(names, 20)}"
        )
    return classes


def distinct_ids(ids: Sequence[str]) -> Sequence[str]:
    """An id that is empty, or that several rows share, gains its row's number from 0."""
    counts = Counter(ids)
    if len(counts) == len(ids) and "" not in counts:
        return ids
    return [x if x and counts[x] == 1 else f"{x}#{row}" for row, x in enumerate(ids)]


def read_labelled(
    path: StrPath, ids: Sequence[str], class_names: Sequence[object] | np.ndarray
) -> np.ndarray:
    """A class for each of the target's `ids`, or -1, from a table with `id` and `label`."""
    table = _read(path, ["id", "label"])
    with located(path):
        table = table.take(np.flatnonzero((table.words("label") != "").to_numpy(bool)))
        require(len(table), "no row has a label; fill in the column 'label' for some")
        given, distinct = table.words("id").tolist(), distinct_ids(ids)
        rows, classes = _indices(given, distinct), _classes(table, class_names)
        if (rows < 0).any():
            is_shared = given[(rows < 0).argmax()] in ids
            fault = "is shared by several rows" if is_shared else "is no row"
            raise InputError(
                f"{table.cell('id', rows < 0)} {fault} of the target, whose ids are such as "
                f"{listing(distinct, 3)}; use those of review.csv"
            )
        found = np.full(len(ids), -1)
        found[rows] = classes
        if (differs := found[rows] != classes).any():
            raise InputError(
                f"{table.cell('id', differs)} comes again with another label; keep one"
            )
    return found


def read_proportions(path: StrPath, class_names: Sequence[object] | np.ndarray) -> np.ndarray:
    """Each class's share, from `label` and `proportion`: shares, percentages or counts."""
    table = _read(path, ["label", "proportion"])
    with located(path):
        classes, values = _classes(table, class_names), table.numbers("proportion")[0]
        if (bad := ~(values >= 0)).any():
            raise InputError(f"{table.cell('proportion', bad)} is not a number of 0 or more")
        counts = np.bincount(classes, minlength=len(class_names))
        if (again := counts[classes] > 1).any():
            raise InputError(f"{table.cell('label', again)} comes again; give each class once")
        missing = [name for name, count in zip(class_names, counts, strict=True) if not count]
        require(not missing, f"has no row for {listing(missing)}; write 0 for an absent class")
        total = values.sum()
        are_counts = total > 0 and (values % 1 == 0).all()
        require(
            are_counts or min(abs(total - 1), abs(total / 100 - 1)) <= ROUNDING,
            f"the proportions add up to {total:g}; give shares of 1, percentages or counts",
        )
    return values[np.argsort(classes)] / total
