"""Which column holds the labels, which names the rows, and which are features."""

import re
from collections.abc import Sequence

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, require, suggestion

from .header import LABEL_NAMES
from .spelling import EMPTY, loosely
from .table import Table

MIN_COUNTED_ROWS = 10  # fewer whole numbers may follow each other by chance
MIN_DENSE_ROWS = 50  # and fewer may all differ by chance
MAX_LABEL_CHARACTERS = 200
_ID_WORDS = {"id", "uid", "uuid", "guid", "index", "idx", "key", "row", "rowid", "serial", "mrn"}
_NUMBER_WORDS = {"no", "nr", "nbr", "number", "num", "#"}


def is_index(name: str) -> bool:
    """The first column that pandas and R write."""
    return name == "Unnamed: 0"


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_named_as_code(name: str) -> bool:
    return not {"id", "code", "zip", "zipcode", "postcode"}.isdisjoint(_words(name)[-1:])


def is_named_as_date(name: str) -> bool:
    return not {"date", "datetime", "timestamp"}.isdisjoint(_words(name))


def numbers_the_rows(table: Table, name: str) -> bool:
    """Whether a column is a counter or a serial number, which says nothing of a new row."""
    words = _words(name) or [""]
    is_id = words[0] == "id" or words[-1] in _ID_WORDS - {"index"} or words == ["index"]
    if not table.holds_numbers(name):
        return is_id and len(table.spellings(name)[1]) > max(len(table) / 2, MIN_COUNTED_ROWS)
    values = table.numbers(name)[0]
    values = values[~np.isnan(values)]
    if len(values) < MIN_COUNTED_ROWS or (values != values.round()).any():
        return False
    distinct, span = len(np.unique(values)), np.ptp(values) + 1
    if is_id or distinct < len(values):
        return is_id and distinct > len(values) / 2
    rises = len(values) >= MIN_DENSE_ROWS and len(np.unique(np.diff(values))) == 1
    is_dense = span <= len(values) * (2 if len(values) >= MIN_DENSE_ROWS else 1)
    return bool(rises or is_dense or words[-1] in _NUMBER_WORDS)


def named(table: Table, name: str, flag: str) -> str:
    """The column that a flag names. Without a header, columns go by number, from 1."""
    wanted = name if table.has_header else f"column {name.removeprefix('column ')}"
    found = table.matches([wanted])
    require(
        found,
        f"has no column '{name}' for {flag}{suggestion(name, table.names)}; "
        f"it has {listing(table.names, 20)}",
    )
    return found[wanted]


def _could_be_classes(table: Table, name: str) -> bool:
    if table.holds_numbers(name) and (table.numbers(name)[0] % 1 > 0).any():
        return False
    return 2 <= len(table.spellings(name)[1]) <= max(2, len(table) / 2)


def conventional_labels(table: Table) -> list[str]:
    """The columns whose names say that they hold labels. Beside an x or a z, y is a coordinate."""
    names = {name: loosely(name) for name in table.names}
    usual = LABEL_NAMES[:-1] if {"x", "z"} & set(names.values()) else LABEL_NAMES
    plain = [name for name, loose in names.items() if loose == "label"]
    return plain or [name for name, loose in names.items() if loose in usual]


def find_label(table: Table, others: Sequence[str], target: Table | None) -> str:
    """Without --label. `others` are the columns that have another role."""
    if not table.has_header:
        return table.names[-1]
    free = [name for name in table.names if name not in others]
    usual = [name for name in conventional_labels(table) if name in free]
    if len(usual) == 1 and loosely(usual[0]) == "label":
        return usual[0]
    shared = target.matches(free) if target and target.has_header else free
    absent = [x for x in free if x not in shared and _could_be_classes(table, x)]
    # A "class" that the target has too may be a feature, as on a ticket.
    found = [name for name in usual if name not in shared] or [*usual, *absent]
    found = found or [name for name in free if _could_be_classes(table, name)]
    if len(found) == 1:
        return found[0]
    raise InputError(
        f"the columns {listing(found)} could each be the label; name the right one with --label"
        if found
        else f"name the column of classes with --label; it has {listing(free, 20)}"
    )


def find_id(table: Table) -> str | None:
    """Without --id."""
    found = table.matches(["id"]).get("id")
    return found or next(filter(is_index, table.names), None)


def labels_of(table: Table, name: str, required: bool) -> np.ndarray:
    """An empty cell gives "". Words such as NA stay, since a class may be called that."""
    codes, cells = table.words(name).factorize()
    values = list(cells)
    require(
        not required or max(map(len, values)) <= MAX_LABEL_CHARACTERS,
        f"the column '{name}' holds texts, not classes; name the column of classes with --label",
    )
    labels = np.array([value[:MAX_LABEL_CHARACTERS] for value in values])[codes]
    if required and not all(values):
        row = int(np.argmax(labels == ""))
        raise InputError(f"{table.place(row)} has no label; add it or remove the row")
    gaps = [value for value in values if value.lower() in EMPTY]
    if required and gaps and all(x.lstrip("-").isdecimal() for x in set(values) - set(gaps)):
        raise InputError(
            f"{table.cell(name, np.isin(labels, gaps))} is no label; add it or remove the row"
        )
    return labels
