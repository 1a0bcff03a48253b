"""Finding the header among a table's first rows, or that there is none."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from wmmd_caffe_compat.data.folders import is_image_name
from wmmd_caffe_compat.errors import InputError

from .spelling import NO_NUMBER, is_number, loosely

Rows = Sequence[Sequence[str]]

LABEL_NAMES = ("label", "labels", "class", "target", "y")
MIN_AXIS_CELLS = 5  # fewer may rise by chance


def usual_width(rows: Rows) -> int:
    return Counter(len(row) for row in rows[::-1]).most_common(1)[0][0]


def count_titles(rows: Rows, known: Collection[str]) -> int:
    """The rows of a few words that stand above the table. `known` are names that a header has."""
    width, names = usual_width(rows), {*map(loosely, known), *LABEL_NAMES[:-1]}
    used = len({place for row in rows for place, cell in enumerate(row) if cell})
    for count, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell]
        is_named = any(loosely(cell) in names for cell in filled)
        is_short = len(filled) == 1 < used or (2 * len(filled) <= used + 1 and len(row) != width)
        is_sparse = 2 * len(filled) < used and not any(map(is_number, filled))
        is_comment = filled[0].startswith("#") and len(row) != width
        if is_comment or (filled[0].lower().startswith("sep=") and len(filled) == 1):
            continue
        if (is_named and len(row) == width) or is_number(filled[0]) or not (is_short or is_sparse):
            return count
    return len(rows) - 1


def has_header(rows: Rows, known: Collection[str], place: str) -> bool:
    """Whether the first row is unlike the others. `place` is where it stands."""
    first = rows[0]
    body = [row for row in rows[1:] if len(row) == len(first)]
    columns = [
        [row[index] for row in body if row[index].lower() not in NO_NUMBER]
        for index in range(len(first))
    ]
    names = {*map(loosely, known), *LABEL_NAMES, "id"}
    # A class may be called "y" too, but then it comes again.
    named = [a for a, b in zip(first, columns, strict=True) if loosely(a) in names and a not in b]
    matching = sum(loosely(cell) in names for cell in first)
    if not all(map(is_number, named)) or matching > max(1, len(first) / 2):
        return True
    votes = Counter(map(_vote, first, columns, strict=True))
    if votes["name"] and votes["name"] >= votes["number"] + votes["value"]:
        return True
    if not votes["value"]:
        if not votes["number"]:
            return True
        is_axis = _is_axis(first, columns)
        if is_axis is not None and (is_axis or not votes["name"]):
            return is_axis
    elif not votes["name"]:
        return False
    raise InputError(f"{place} could be a header or a row; put a header of names above the data")


def _vote(cell: str, below: list[str]) -> str | None:
    """Whether a column's first cell looks like a name, or like the numbers or values below."""
    if cell.lower() in NO_NUMBER or not below:
        return None
    sample = below[:20]
    if sum(map(is_number, sample)) > 0.8 * len(sample):
        return "number" if is_number(cell) else "name"
    return "value" if cell in below or is_image_name(cell) else None


def _is_axis(first: Sequence[str], columns: list[list[str]]) -> bool | None:
    """Whether the row's numbers are wavelengths, years or pandas' 0, 1, 2. None if unclear."""
    pairs = [(x, below) for x, below in zip(first, columns, strict=True) if _value(x) is not None]
    values = np.array([_value(cell) for cell, _ in pairs])
    steps = np.diff(values)
    if len(values) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    outside = 0
    for value, (_, below) in zip(values, pairs, strict=True):
        others = [x for x in map(_value, below) if x is not None] or [value]
        spread = max(others) - min(others)
        outside += not min(others) - spread <= value <= max(others) + spread
    is_apart = len(columns[-1]) >= MIN_AXIS_CELLS and outside > len(values) / 2
    if [cell for cell, _ in pairs] == [str(number) for number in range(len(pairs))]:
        has_fractions = any("." in cell for _, below in pairs for cell in below)
        return "" in first or len(values) >= MIN_AXIS_CELLS or has_fractions or None
    if is_apart:
        return len(values) >= MIN_AXIS_CELLS or None
    return None if len(values) >= MIN_AXIS_CELLS and np.ptp(steps) == 0 else False


def _value(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
