"""Rows that a table holds beside its data, and that would be taken for samples."""

import re

import numpy as np

from wmmd_caffe_compat.errors import InputError, require

from .spelling import NO_NUMBER, is_number, loosely
from .table import Table

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
COMPARED_ROWS, COMPARED_COLUMNS = 20, 100


def refuse_other_rows(table: Table) -> None:
    texts = [name for name in table.names if not table.holds_numbers(name)]
    if len(table.names) < 2 or len(table) < 3 or not texts:
        return
    if table.has_header and len(texts) == len(table.names):  # as where files were joined
        again = np.all([(table.words(x) == x).to_numpy(bool) for x in texts[-2:]], axis=0)
        if again.any():
            raise InputError(f"{table.place(int(again.argmax()))} repeats the header; remove it")
    rows = np.arange(len(table))
    first = table.take(rows[:COMPARED_ROWS])
    require(
        not re.fullmatch("[-–—=_: ]+", "".join(map(str, first.frame.iloc[0].dropna()))),
        f"{first.place(0)} holds no value, like a row of units or a rule; remove it",
    )
    _refuse_words_among_numbers(first, texts)
    _refuse_words_among_numbers(last := table.take(rows[::-1][:COMPARED_ROWS]), texts)
    word, *above = last.words(texts[0])
    if loosely(word).rstrip(":") in TOTALS and (table.words(texts[0]) == word).sum() == 1:
        raise InputError(f"{last.place(0)} is a row of totals ('{word}'); remove it")
    if " " in word and len(table.names) > 2 and not any(" " in cell for cell in above):
        cells = last.frame.iloc[0].dropna()
        require((cells != "").sum() > 1, f"{last.place(0)} is a note ('{word[:40]}'); remove it")


def _is_sparse(some: Table) -> bool:
    """Whether the first row has no number, and is empty in a column that the others all fill."""
    cells = [list(some.words(name)) for name in some.names[:COMPARED_COLUMNS]]
    has_gap = any(not first and all(others) for first, *others in cells)
    return has_gap and not any(is_number(column[0]) for column in cells)


def _refuse_words_among_numbers(some: Table, names: list[str]) -> None:
    """The first of `some` rows, if it has words in several columns of numbers."""
    found = []
    for name in names:
        first, *others = (x.lower() for x in some.words(name))
        others = [cell for cell in others if cell not in NO_NUMBER]
        if others and all(map(is_number, others)) and not is_number(first):
            found += [first] * (first not in NO_NUMBER)
    numeric = len(found) + len(some.names) - len(names)
    if len(found) > max(1, numeric / 2) or (found and _is_sparse(some)):
        raise InputError(
            f"{some.place(0)} has words such as '{found[0][:40]}' where the other rows have "
            "numbers; remove it if it holds units or a second header"
        )
