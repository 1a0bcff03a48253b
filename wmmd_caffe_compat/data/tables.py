"""Feature rows in CSV, as spreadsheets and scripts save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.files import read_text

from .arrays import Arrays, checked
from .folders import IMAGE_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv")
MAX_TABLE_BYTES = 1 << 30
LABEL_NAMES = ("label", "labels", "class", "target", "y")
ID_NAMES = ("id", "", "unnamed: 0")  # the last two are what pandas calls its index

Rows = list[tuple[int, list[str]]]  # with their line numbers


def is_image_list(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096).decode("utf-8", errors="replace").lower()
    return not IMAGE_SUFFIXES.isdisjoint(re.findall(r"\.\w+", start))


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _split(text: str, separator: str, most: int | None = None) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    try:
        return [(line, [cell.strip() for cell in row]) for line, row in islice(filled, most)]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; check its quotes") from None


def _separator(text: str) -> str:
    """The first that splits most lines. A comma comes late, as it may be a decimal mark."""
    for separator in "\t;|, ":
        rows = _split(text, separator, most=50)
        if 2 * sum(len(row) > 1 for _, row in rows) > len(rows):
            return separator
    return ","


def _body(rows: Rows) -> tuple[list[str] | None, Rows]:
    """The header, if there is one, and the data. Title lines above them are dropped."""
    used = {index for _, row in rows for index, cell in enumerate(row) if cell}
    rows = [(line, [cell for index, cell in enumerate(row) if index in used]) for line, row in rows]
    width = Counter(len(row) for _, row in rows[::-1]).most_common(1)[0][0]
    while len(rows) > 1 and _is_title(rows[0][1], width):
        rows.pop(0)
    for line, row in rows:
        require(
            len(row) == width, f"line {line} has {len(row)} cells where the others have {width}"
        )
    return ([cell.lower() for cell in rows[0][1]], rows[1:]) if _has_header(rows) else (None, rows)


def _has_header(rows: Rows) -> bool:
    (line, first), rest = rows[0], [row for _, row in rows[1:]]
    for index, cell in enumerate(first):
        # A class may be called "y" too, but then it comes again.
        if cell.lower() in (*LABEL_NAMES, "id") and all(row[index] != cell for row in rest):
            return True
    numeric = [a for a, b in zip(first, rows[-1][1], strict=True) if a and _is_number(b)]
    if numeric and not any(map(_is_number, numeric)):
        return True
    # pandas numbers unnamed columns.
    if len(numeric) < 2 or numeric != [str(number) for number in range(len(numeric))]:
        return False
    require(
        "" in first or len(numeric) > 4 or any("." in cell for row in rest for cell in row),
        f"line {line} could be a header or a row; put a header of names above the data",
    )
    return True


def _is_title(row: list[str], width: int) -> bool:
    """Some words that leave most of the table's columns empty."""
    filled = [cell for cell in row if cell]
    is_short = len(filled) == 1 < width or (len(row) < width and 2 * len(filled) <= width + 1)
    return is_short and not _is_number(filled[0])


def _column(header: list[str], names: tuple[str, ...], what: str) -> int | None:
    found = [index for index, name in enumerate(header) if name in names]
    plain = [index for index in found if header[index] == names[0]]
    if len(plain) != 1 and len(found) > 1:
        raise InputError(
            f"the columns {listing(header[x] for x in found)} could each be the {what}; "
            f"name the right one '{names[0]}'"
        )
    return next(iter(plain or found), None)


def read_table(path: Path, labelled: bool, width: int | None = None) -> tuple[list[str], Arrays]:
    """Row names and arrays. Without a header, the labels are the last column."""
    text = read_text(path, MAX_TABLE_BYTES, "CSV")
    with located(path):
        separator = _separator(text)
        rows = _split(text, separator)
        require(rows, "it is empty")
        header, rows = _body(rows)
        require(rows, "it has a header and no rows")
        count = len(rows[0][1])
        if header:
            ids, labels = (
                _column(header, ID_NAMES, "row's name"),
                _column(header, LABEL_NAMES, "label"),
            )
            require(
                labels is not None or not labelled,
                f"name the class column 'label'; found {listing(header)}",
            )
        else:
            ids, labels = None, count - 1 if labelled or width == count - 1 else None
        features = [
            x
            for x in range(count)
            if x not in (ids, labels) and not (header and header[x] in ID_NAMES)
        ]
        x = _numbers(rows, features, header, decimal_comma=separator != ",")
        y = None if labels is None else _labels(rows, labels, labelled)
        names = [str(number) if ids is None else row[ids] for number, (_, row) in enumerate(rows)]
        arrays = checked(x, None)
        return names, Arrays(arrays.x, y, header and [header[index] for index in features])


def _numbers(
    rows: Rows, columns: list[int], header: list[str] | None, decimal_comma: bool
) -> np.ndarray:
    has_points = decimal_comma and any("." in row[x] for _, row in rows for x in columns)
    table = np.empty((len(rows), len(columns)))
    for values, (line, row) in zip(table, rows, strict=True):
        cells = [row[index] for index in columns]
        if decimal_comma and not has_points:
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            values[:] = cells
        except ValueError:
            values[:] = [cell if _is_number(cell) and "," not in cell else np.nan for cell in cells]
        if not np.isfinite(values).all():
            column = columns[np.flatnonzero(~np.isfinite(values))[0]]
            raise InputError(
                f"line {line}, column {repr(header[column]) if header else column + 1}: "
                f"'{row[column][:40]}' is not a plain, finite number; "
                "correct it, or remove the row or column"
            )
    return table


def _labels(rows: Rows, column: int, required: bool) -> np.ndarray | None:
    cells = [row[column] for _, row in rows]
    if "" in cells:
        require(
            not required, f"line {rows[cells.index('')][0]} has no label; add it or remove the row"
        )
        return None
    return np.array(cells)
