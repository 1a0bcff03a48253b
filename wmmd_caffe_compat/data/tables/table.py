"""A table's cells, and reading a column as numbers, words or dates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from wmmd_caffe_compat.errors import InputError, listing, require, suggestion

from . import spelling
from .spelling import loosely, tidy


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def unnamed(count: int) -> list[str]:
    return [f"column {number + 1}" for number in range(count)]


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by each row's number in its origin, which `locate` turns into a place."""

    frame: pd.DataFrame
    has_header: bool = True
    locate: Callable[[int], str] = numbered_row
    decimal_mark: str | None = None  # what the file as a whole shows
    origin: str = "the table"  # its name in a warning

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """As in scikit-learn, the numbers that pandas gives unnamed columns are no names."""
        has_header = list(frame.columns) != list(range(frame.shape[1]))
        names = distinct_names(frame.columns) if has_header else unnamed(frame.shape[1])
        frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        for name in frame.columns[[dtype.kind == "m" for dtype in frame.dtypes]]:
            frame[name] = frame[name].dt.total_seconds()
        return cls(frame, has_header)

    @classmethod
    def joined(cls, tables: dict[str, Table]) -> Self:
        """Tables with the same columns, by the words that their places start with."""
        parts = list(tables.items())
        starts = np.cumsum([0, *map(len, tables.values())])

        def locate(row: int) -> str:
            index = int(np.searchsorted(starts, row, side="right")) - 1
            return parts[index][0] + parts[index][1].place(row - starts[index])

        def column(name: str) -> pd.Series:
            """Each file may have its own decimal mark, so numbers are read before they meet."""
            cells = []
            for _, table in parts:
                values, strays = table.numbers(name)
                cells.append(table.frame[name] if strays.any() else pd.Series(values))
            return pd.concat(cells, ignore_index=True)

        first = parts[0][1]
        return cls(pd.DataFrame({x: column(x) for x in first.names}), first.has_header, locate)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, frame=self.frame[list(names)])

    def renamed(self, names: Sequence[str]) -> Self:
        return replace(self, frame=self.frame.set_axis(list(names), axis=1), has_header=True)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, frame=self.frame.iloc[rows])

    def place(self, row: int) -> str:
        return self.locate(int(self.frame.index[row]))

    def cell(self, name: str, rows: np.ndarray) -> str:
        """The first of the flagged cells, for a message."""
        row = int(np.argmax(rows))
        value = self.frame[name].iloc[row]
        column = f"column '{name}'" if self.has_header else name
        shown = "" if pd.isna(value) is True else spelling.canonical(value)[:40]
        return f"{self.place(row)}, {column}: '{shown}'"

    def matches(self, wanted: Sequence[str]) -> dict[str, str]:
        """Our name for each wanted one that we have. Case counts only where it has to."""
        have, asked = set(self.names), set(wanted)
        spare: dict[str, list[str]] = {}
        for name in have - asked:
            spare.setdefault(loosely(name), []).append(name)
        found = {name: name for name in wanted if name in have}
        for name in wanted:
            if name not in found and len(spare.get(loosely(name), ())) == 1:
                found[name] = spare.pop(loosely(name))[0]
        return found

    def aligned(self, wanted: Sequence[str], by_name: bool = True) -> Self:
        """Just the wanted columns, in their order and under their names."""
        if not (by_name and self.has_header):
            require(
                len(self.names) == len(wanted),
                f"has {len(self.names)} features in a row where the source has {len(wanted)}; "
                "give both the same features, under a header of their names",
            )
            return self.renamed(wanted)
        found = self.matches(wanted)
        if missing := [name for name in wanted if name not in found]:
            hint = suggestion(missing[0], set(self.names) - set(found.values()))
            raise InputError(
                f"lacks the source's column {listing(map(repr, missing))}{hint}; it has "
                f"{listing(self.names)}. Add it, or adapt without it by naming it in --drop"
            )
        return self.select([found[name] for name in wanted]).renamed(wanted)

    def holds_numbers(self, name: str) -> bool:
        return self.frame[name].dtype.kind in "biuf"

    def is_blank(self, name: str) -> bool:
        cells = self.frame[name].isna() if self.holds_numbers(name) else self.words(name) == ""
        return bool(cells.all())

    def words(self, name: str) -> pd.Series:
        """The cells as text, which is "" for an empty one."""
        try:
            return self.frame[name].astype("string[pyarrow]").fillna("").str.strip()
        except UnicodeError:
            raise InputError(f"the column '{name}' is binary, not text; --drop it") from None

    def distinct(self, name: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's index into the column's distinct cells, so that each is parsed once."""
        codes, values = pd.factorize(self.words(name))
        cells = pd.Series(values)
        if cells.str.contains(spelling.FULL_WIDTH).any():
            cells = cells.map(spelling.narrowed).astype(cells.dtype)
        return codes, cells

    def spellings(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the column's distinct values, which are spelled canonically."""
        codes, values = self.distinct(name)
        merged, distinct = pd.factorize(np.array([*map(spelling.canonical, values)], dtype=object))
        return merged[codes], list(distinct)

    def numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values, with NaN for a cell that has none, and which of those are not just empty."""
        if self.holds_numbers(name):
            values = self.frame[name].to_numpy(np.float64, na_value=np.nan)
            strays = np.isinf(values)
            return np.where(strays, np.nan, values) if strays.any() else values, strays
        codes, cells = self.distinct(name)
        text = cells.str.replace(spelling.ORNAMENTS, "", regex=True).str.strip()
        text = text.str.replace("−", "-").str.replace(
            r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True
        )
        is_spaced = text.str.fullmatch(spelling.SPACED)
        text = text.mask(is_spaced, text.str.replace(spelling.SPACES, "", regex=True))
        point, comma = (text.str.fullmatch(spelling.WITH_MARK[x]).to_numpy(bool) for x in ".,")
        is_empty = cells.str.lower().isin(spelling.NO_NUMBER).to_numpy(bool)
        mark = "."
        if (point | comma | is_empty)[codes].mean() > 0.5:
            has_comma = text.str.contains(",").to_numpy(bool)
            mark = self._mark(name, point[codes], comma[codes], has_comma[codes])
        text = text.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
        parsed = text.where(point if mark == "." else comma).astype("float64[pyarrow]")
        values = parsed.to_numpy(np.float64, na_value=np.nan)
        values = values / np.where(cells.str.contains("%").to_numpy(bool), 100, 1)
        values[np.isinf(values)] = np.nan
        return values[codes], (np.isnan(values) & ~is_empty)[codes]

    def without_unit(self, name: str, unit: str) -> Self:
        """That column alone, with 72 for "72 kg"."""
        if not unit or self.holds_numbers(name):
            return self
        return replace(self, frame=self.words(name).str.removesuffix(unit).to_frame(name))

    def _mark(self, name: str, point: np.ndarray, comma: np.ndarray, has_comma: np.ndarray) -> str:
        """The decimal mark that the column shows, or else the file."""
        only_point, only_comma = point & ~comma, comma & ~point
        if only_point.any() and only_comma.any():
            raise InputError(
                f"{self.cell(name, only_comma)} has a decimal comma, but "
                f"{self.cell(name, only_point)} has a point; write them one way"
            )
        if only_point.any() or only_comma.any():
            return "." if only_point.any() else ","
        if self.decimal_mark is None and (unclear := point & has_comma).any():
            raise InputError(
                f"{self.cell(name, unclear)} may have a decimal comma or a thousands separator; "
                "save the numbers with a decimal point and no separator, or --drop the column"
            )
        return self.decimal_mark or "."

    def matrix(self, allow_empty: bool = False) -> np.ndarray:
        """For a table of plain numbers."""
        matrix = np.empty(self.frame.shape, order="F")
        for column, name in zip(matrix.T, self.names, strict=True):
            column[:], strays = self.numbers(name)
            if (bad := strays if allow_empty else np.isnan(column)).any():
                raise InputError(
                    f"{self.cell(name, bad)} is not a plain, finite number; "
                    "correct it, or remove the row or column"
                )
        return matrix


def distinct_names(header: Sequence[object]) -> list[str]:
    """A column without a name is called what pandas calls it."""
    names = [tidy(name) or f"Unnamed: {place}" for place, name in enumerate(header)]
    index = pd.Index(names)
    repeated = index[index.duplicated()].unique()
    require(
        repeated.empty, f"several columns are named {listing(map(repr, repeated))}; rename them"
    )
    return names
