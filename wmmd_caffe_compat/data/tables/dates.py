"""Reading a column as dates or times of day."""

import re

import numpy as np
import pandas as pd

from wmmd_caffe_compat.errors import InputError

from .roles import is_named_as_date
from .spelling import NO_NUMBER
from .table import Table

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[-+]\d\d:?\d\d)"
_NUMERIC = r"(\d\d?)([-/.])(\d\d?)[-/.](?:\d{4}|\d\d)"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NUMERIC}|(?:[a-z]+,? )?"
    rf"(?:\d\d?(?:st|nd|rd|th)?[- ]{_MONTH},?[- ]|{_MONTH} \d\d?(?:st|nd|rd|th)?,? )"
    r"(?:\d{4}|\d\d)"
)
_DATE = rf"(?:{_DAY})(?:(?:t|,? ){_TIME}(?:{_ZONE})?)?|{_TIME}"
# Dates as numbers: their plausible range, their units in a day, and what 1970-01-01 is.
_COUNTS = ((1e4, 8e4, 1, 25_569), (3e8, 4e9, 86_400, 0))  # a spreadsheet's days; Unix's seconds


def _counted_days(values: np.ndarray) -> np.ndarray:
    fits = [(low <= values) & (values < high) for low, high, _, _ in _COUNTS]
    return np.select(fits, [values / unit - start for _, _, unit, start in _COUNTS], np.nan)


def look_like_dates(table: Table, name: str) -> bool:
    if table.frame[name].dtype.kind == "M":
        return True
    if table.holds_numbers(name):
        if not is_named_as_date(name):
            return False
        found, strays = days(table, name, None)
        return bool(np.isfinite(found).any() and not strays.any())
    cells = table.distinct(name)[1].str.lower()
    cells = cells[~cells.isin(NO_NUMBER)][:1000]
    return not cells.empty and cells.str.fullmatch(_DATE).mean() > 0.9


def day_comes_first(table: Table, name: str, otherwise: bool | None = None) -> bool | None:
    """For dates such as 03/04/2024. None if the column has none."""
    if table.frame[name].dtype.kind in "Mbiuf":
        return otherwise
    codes, cells = table.distinct(name)
    days = cells.str.replace(r"[ ,T].*", "", regex=True)
    parts = {x: found.groups() for x in days.unique() if (found := re.fullmatch(_NUMERIC, x))}
    first, second = ([x for x, y in parts.items() if int(y[i]) > 12] for i in (0, 2))
    if first and second:
        one, other = (table.cell(name, days.isin(x).to_numpy(bool)[codes]) for x in (first, second))
        raise InputError(f"{one} has the day first, but {other} the month; write dates one way")
    if first or second:
        return bool(first)
    if any(mark == "." for _, mark, _ in parts.values()):
        return True
    unclear = [cell for cell, (a, _, b) in parts.items() if int(a) != int(b)]
    if unclear and otherwise is None:
        cell = table.cell(name, days.isin(unclear).to_numpy(bool)[codes])
        raise InputError(
            f"{cell} may have the day or the month first; "
            "write dates as 2024-12-31, or --drop the column"
        )
    return otherwise


def days(table: Table, name: str, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970 by the local clock, or NaN, and which cells are neither dates nor empty."""
    column = table.frame[name]
    if column.dtype.kind == "M":
        local = pd.DatetimeIndex(column).tz_localize(None)
        return _since_1970(local), np.zeros(len(table), bool)
    if table.holds_numbers(name):
        counts = table.numbers(name)[0]
        return (found := _counted_days(counts)), np.isnan(found) & ~np.isnan(counts)
    codes, cells = table.distinct(name)
    cells = cells.str.lower()
    text = cells.where(cells.str.fullmatch(_DATE), "")
    text = text.str.replace(rf"({_TIME}){_ZONE}$", r"\1", regex=True)
    text = text.str.replace(rf"^({_TIME})$", r"1970-01-01 \1", regex=True).str.upper()
    values = _since_1970(pd.to_datetime(text, format="ISO8601", errors="coerce"))
    year_first = text.str.match(r"\d{4}").to_numpy(bool)
    day_first = day_comes_first(table, name, day_first)
    for rows, order in ((year_first, False), (~year_first, bool(day_first))):
        rows = rows & np.isnan(values)
        parsed = pd.to_datetime(text[rows], format="mixed", dayfirst=order, errors="coerce")
        values[rows] = _since_1970(parsed)
    return values[codes], (np.isnan(values) & ~cells.isin(NO_NUMBER).to_numpy(bool))[codes]


def _since_1970(dates: pd.Series | pd.Index) -> np.ndarray:
    return (dates.to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")
