"""The kinds of column, and how each becomes numbers. The source settles both."""

import logging
import re
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from wmmd_caffe_compat.errors import InputError

from . import dates
from .roles import is_named_as_code, numbers_the_rows
from .spelling import EMPTY, NO_NUMBER
from .table import Table

log = logging.getLogger(__name__)

MAX_STRAY_SHARE = 0.1  # of a column of numbers or dates, the cells that may be something else
MAX_CATEGORIES, MIN_CATEGORY_ROWS = 100, 5
MAX_LEVELS = 10  # so few numbers, with words among them, are the steps of a scale
MIN_TEXT_WORDS = 3
TRUTHS = dict.fromkeys(("yes", "true", "y", "t", "1"), 1.0)
TRUTHS |= dict.fromkeys(("no", "false", "n", "f", "0"), 0.0)
CYCLES = {"day": 1.0, "week": 7.0, "year": 365.2425}  # in days


@dataclass(frozen=True)
class Column(ABC):
    name: str
    kind: ClassVar[str]
    rule: ClassVar[str]  # for whoever feeds the model without this package

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def encode(self, table: Table) -> np.ndarray:
        """(rows, width)."""

    def described(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


def _check_strays(
    table: Table, name: str, strays: np.ndarray, what: str, most: float = MAX_STRAY_SHARE
) -> None:
    if strays.mean() > most:
        raise InputError(
            f"{table.cell(name, strays)} is not {what}, as the source's cells are; correct the "
            f"{strays.sum()} such cells, or adapt without the column by naming it in --drop"
        )
    if strays.any():
        cell = table.cell(name, strays)
        message = "%s: %s is not %s. Such cells (%d) count as empty"
        log.warning(message, table.origin, cell, what, strays.sum())


def _truths(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """1, 0 or NaN, and which of those NaN are not just empty."""
    codes, cells = table.spellings(name)
    values = np.array([TRUTHS.get(cell.lower().rstrip("."), np.nan) for cell in cells])
    strays = np.isnan(values) & [cell.lower() not in NO_NUMBER for cell in cells]
    return values[codes], strays[codes]


@dataclass(frozen=True)
class Number(Column):
    kind = "number"
    rule = (
        "the value without its `unit`, or `fill` if empty; "
        "then, if `marks_gaps`, 1 if it is empty and else 0"
    )
    fill: float
    marks_gaps: bool  # only where the source has some, since nothing else teaches what they mean
    unit: str = ""

    @classmethod
    def fit(cls, name: str, values: np.ndarray, unit: str = "") -> Self:
        gaps = np.isnan(values)
        return cls(name, float(np.median(values[~gaps])), bool(gaps.any()), unit)

    @property
    def width(self) -> int:
        return 1 + self.marks_gaps

    def values(self, table: Table) -> np.ndarray:
        values, strays = table.without_unit(self.name, self.unit).numbers(self.name)
        if strays.any() and np.isnan(values).all():  # 1 and 0 may come back as TRUE and FALSE
            values, strays = _truths(table, self.name)
        _check_strays(table, self.name, strays, "a number")
        return values

    def encode(self, table: Table) -> np.ndarray:
        values = self.values(table)
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fill, values)
        return np.column_stack([filled, gaps]) if self.marks_gaps else filled[:, None]


@dataclass(frozen=True)
class Boolean(Number):
    kind = "boolean"
    rule = "as a number, with yes, true, y, t as 1, no, false, n, f as 0, and the rest as empty"

    def values(self, table: Table) -> np.ndarray:
        values, strays = _truths(table, self.name)
        _check_strays(table, self.name, strays, "yes or no", most=1)  # a third answer is no fault
        return values


@dataclass(frozen=True)
class Category(Column):
    kind = "category"
    rule = (
        "1 or 0 for each of `values`, compared without leading zeros or a full stop, and in "
        "lower case if `ignores_case`, where '' is an empty cell; "
        "then, if `pools_rare`, 1 for any other value. A cell that none of these "
        "takes gets `shares`"
    )
    values: list[str]
    ignores_case: bool
    pools_rare: bool
    shares: list[float]

    @staticmethod
    def _keys(values: list[str], ignores_case: bool) -> list[str]:
        slips = r"^0+(?=\d+$)|(?<=\w\w)\.$"  # leading zeros, and a full stop
        plain = ("" if x.lower() in EMPTY else re.sub(slips, "", x) for x in values)
        return [x.casefold() if ignores_case else x for x in plain]

    @classmethod
    def fit(cls, name: str, codes: np.ndarray, values: list[str]) -> Self:
        short = [value for value in values if len(value) <= 2]  # such as the genotypes Aa and AA
        ignores_case = len({value.casefold() for value in short}) == len(short)
        keys, merged = np.unique(
            np.array(cls._keys(values, ignores_case), object), return_inverse=True
        )
        counts = np.bincount(merged[codes])
        least = np.clip(len(codes) // 40, 2, MIN_CATEGORY_ROWS)
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        kept = np.sort(commonest[counts[commonest] >= least])
        rare = len(codes) - counts[kept].sum()
        shares = np.append(counts[kept], [rare] * bool(rare)) / len(codes)
        return cls(name, keys[kept].tolist(), ignores_case, bool(rare), shares.round(6).tolist())

    @property
    def width(self) -> int:
        return len(self.shares)

    def places(self, table: Table) -> np.ndarray:
        """Each row's index into `values`: -1 for another value, and -2 for a new empty cell."""
        codes, values = table.spellings(self.name)
        known = {"": -2} | {value: place for place, value in enumerate(self.values)}
        return np.array([known.get(x, -1) for x in self._keys(values, self.ignores_case)])[codes]

    def encode(self, table: Table) -> np.ndarray:
        ones = np.eye(self.width, dtype=np.float32)
        other = ones[-1] if self.pools_rare else self.shares
        return np.vstack([ones, self.shares, other], dtype=np.float32)[self.places(table)]


@dataclass(frozen=True)
class Date(Column):
    kind = "date"
    rule = (
        "with d the days since 1970-01-01 by the local clock: sin and cos of 2 pi d / p for each "
        "p of `periods`, or 0 and 0 if empty; then, if there is a `span`, d clipped to it, or "
        "its middle if empty"
    )
    day_first: bool | None
    periods: list[float]
    span: list[float] | None

    @classmethod
    def fit(cls, name: str, source: Table, target: Table | None) -> Self:
        """Only what comes round again is kept, unless the target's dates are among the source's."""
        day_first = dates.day_comes_first(source, name)
        days = dates.days(source, name, day_first)[0]
        days = days[~np.isnan(days)] if np.isfinite(days).any() else np.zeros(1)
        low, high = float(days.min()), float(days.max())
        periods = [CYCLES["day"]] * (len(np.unique((days % 1).round(5))) > 1)
        periods += [x for x in (CYCLES["week"], CYCLES["year"]) if high - low >= 0.9 * x]
        later = dates.days(target, name, day_first)[0] if target else days
        is_shared = np.mean((later < low) | (later > high)) < 0.2 and high - low >= 1
        return cls(name, day_first, periods, [low, high] if is_shared else None)

    @property
    def width(self) -> int:
        return 2 * len(self.periods) + bool(self.span)

    def encode(self, table: Table) -> np.ndarray:
        days, strays = dates.days(table, self.name, self.day_first)
        _check_strays(table, self.name, strays, "a date")
        parts = [
            np.nan_to_num(wave(2 * np.pi * days / period))
            for period in self.periods
            for wave in (np.sin, np.cos)
        ]
        if self.span:
            parts.append(
                np.nan_to_num(days.clip(self.span[0], self.span[1]), nan=sum(self.span) / 2)
            )
        return np.column_stack(parts)


@dataclass(frozen=True)
class Text:
    """Free text, which a backbone embeds."""

    name: str
    kind = "text"
    rule = "the embedding of the cell by the text model"

    def described(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name}


KINDS: dict[str, Any] = {kind.kind: kind for kind in (Number, Boolean, Category, Date, Text)}


def column_from(description: dict[str, Any]) -> Column | Text:
    fields = dict(description)
    return KINDS[fields.pop("kind")](**fields)


def fit_column(name: str, source: Table, target: Table | None) -> Column | Text | str:
    """How to read a column, or why it is left out. `target` has the same column, if it is given."""
    if len(source.names) > 1 and numbers_the_rows(source, name):
        return "it only numbers the rows"
    if dates.look_like_dates(source, name):
        date = Date.fit(name, source, target)
        return date if date.width else "the source's dates say nothing of the target's"
    unit = _unit(source, name)
    values, strays = source.without_unit(name, unit).numbers(name)
    if np.isnan(values).all() and not strays.any():
        return "it is empty in the source"
    if _are_measurements(name, source, values, strays) and (
        unit or not _has_codes(name, target, values)
    ):
        return Number.fit(name, values, unit)
    return _fit_words(name, source)


def _unit(source: Table, name: str) -> str:
    """The word that follows the number in nearly every one of many different cells."""
    if source.holds_numbers(name):
        return ""
    cells = source.distinct(name)[1][:1000]
    units = cells.str.extract(r"^[-+]?[\d.,]+ ?([^\d\s.,%][^\s]{0,9})$")[0].value_counts()
    is_usual = len(cells) > MAX_LEVELS and len(units) == 1 and units.iloc[0] >= 0.9 * len(cells)
    return units.index[0] if is_usual else ""


def _are_measurements(name: str, source: Table, values: np.ndarray, strays: np.ndarray) -> bool:
    dtype = source.frame[name].dtype
    if dtype == "category" or dtype.kind == "b" or strays.mean() > MAX_STRAY_SHARE:
        return False
    numbers = values[~np.isnan(values)]
    if not numbers.size or (is_named_as_code(name) and (numbers % 1 == 0).all()):
        return False
    if not strays.any() or source.holds_numbers(name):
        return True
    has_codes = _are_codes(source.words(name)[strays].drop_duplicates()).sum() > 2
    return not has_codes and (len(np.unique(numbers)) > MAX_LEVELS or strays.sum() == 1)


def _are_codes(words: pd.Series) -> np.ndarray:
    """Such as V57, which stands among diagnoses like 250.01."""
    return words.str.fullmatch(r"[A-Za-z]+\d[\d.]*").to_numpy(bool)


def _has_codes(name: str, target: Table | None, values: np.ndarray) -> bool:
    """Whether the target shows that the source's numbers are some of a set of codes."""
    if target is None or target.holds_numbers(name):
        return False
    strays = target.numbers(name)[1]
    words = target.words(name)[strays]
    codes = words[_are_codes(words)]
    if codes.nunique() > 2 or len(codes) > MAX_STRAY_SHARE * len(target):
        return True
    return not (values % 1 > 0).any() and bool(MAX_STRAY_SHARE < strays.mean() < 0.5)


def _fit_words(name: str, source: Table) -> Column | Text | str:
    codes, values = source.spellings(name)
    filled = [value for value in values if value.lower() not in NO_NUMBER]
    words = {value.lower().rstrip(".") for value in filled}
    is_word = words <= {"yes", "no", "true", "false"} and len({TRUTHS[x] for x in words}) == 2
    if is_word or words in ({"y", "n"}, {"t", "f"}):
        truths = _truths(source, name)[0]
        return Boolean(name, float(np.nanmean(truths)), bool(np.isnan(truths).any()))
    category = Category.fit(name, codes, values)
    rows = np.isin(codes, [i for i, x in enumerate(values) if x.lower() not in NO_NUMBER]).sum()
    rare_share = category.pools_rare * category.shares[-1] * len(source) / max(int(rows), 1)
    # Chinese, Japanese and Thai put no spaces between words.
    lengths = [
        len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\\W\\d]\\S*", x)) for x in filled[:1000]
    ]
    length = np.mean(lengths or [0])
    is_alone = len(source.names) == 1
    is_prose = length >= MIN_TEXT_WORDS and (is_alone or rare_share > 0.3)
    if is_prose or length >= 4 * MIN_TEXT_WORDS or (is_alone and rare_share > 0.3):
        return Text(name)
    if rare_share > 0.9 and not set(category.values) - {""}:
        return "it only names the rows"
    return category if category.width > 1 else "it has one value in the source"
