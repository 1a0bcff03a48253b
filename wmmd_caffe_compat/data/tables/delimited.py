"""CSV and its relatives. The first rows settle the layout, and Arrow reads the rest in blocks."""

import csv
import gzip
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from wmmd_caffe_compat.errors import InputError, require

from .header import count_titles, has_header, usual_width
from .limits import MAX_CELL_BYTES, check_size
from .spelling import EMPTY, decimal_mark, is_number
from .table import Table, distinct_names, numbered_row, unnamed

SEPARATORS = "\t;|,"  # a comma comes last, as it may be a decimal mark
HEAD_ROWS, HEAD_CELLS = 200, 20_000
BLOCK_BYTES = 2 * MAX_CELL_BYTES
_EMPTY = pa.array(sorted({x for word in EMPTY for x in (word, word.upper())} | {"NaN"}))


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", newline="")


def lines(file: io.TextIOWrapper) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_CELL_BYTES), ""):
        require("\0" not in line, "this is a binary file or UTF-16 text; save it as UTF-8")
        require(len(line) < MAX_CELL_BYTES, f"a line is over the limit of {MAX_CELL_BYTES:,} bytes")
        yield line


def _records(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    with open_text(path) as file:
        reader, line = csv.reader(lines(file), delimiter=separator, skipinitialspace=True), 1
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: {error}; check its quotes") from None


def _head(path: Path, separator: str) -> list[tuple[int, list[str]]]:
    head, cells = [], 0
    for record in islice(_records(path, separator), HEAD_ROWS):
        head.append(record)
        cells += len(record[1])
        if cells > HEAD_CELLS and len(head) > 20:
            break
    return head


def _separator(path: Path) -> str:
    """The one that splits the most rows alike, with the header, if it does so for most rows."""
    fits = {}
    for separator in SEPARATORS:
        rows = [row for _, row in _head(path, separator)]
        require(rows, "it is empty")
        width = usual_width(rows)
        is_split = width > 1 and 2 * sum(len(row) > 1 for row in rows) > len(rows)
        fits[separator] = is_split * sum(len(row) == width for row in rows)
        if fits[separator] == len(rows):
            break
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] else ","


def read_delimited(
    path: Path, known: Collection[str], is_text: Callable[[str], bool], start_only: bool
) -> Table:
    """`known` are names that the header may have. An `is_text` column keeps its spelling."""
    separator = _separator(path)
    head = _head(path, separator)
    titles = count_titles([row for _, row in head], known)
    starts, rows = zip(*head[titles:], strict=True)
    is_headed = has_header(rows, known, f"line {starts[0]}")
    require(len(rows) > is_headed, "it has a header and no rows")
    body = rows[is_headed:]
    width = usual_width(body)
    header = list(rows[0]) if is_headed else unnamed(width)
    if not any(any(row[len(header) :]) for row in body):  # the rows end in a spare separator
        header += [""] * (width - len(header))
    while len(header) > width and not header[-1]:
        header.pop()
    names = distinct_names(header)
    mark = decimal_mark(cell for row in body[:50] for cell in row[:200])
    are_numbers = [
        not is_text(name) and (is_headed or name != names[-1]) and is_number(cell or "0")
        for name, cell in zip(names, [*body[0], *[""] * len(names)], strict=False)
    ]

    def locate(row: int) -> str:
        found = next(islice(_records(path, separator), titles + is_headed + row, None), None)
        return f"line {found[0]}" if found else numbered_row(row)

    # A table of one column may begin with an empty cell, which the head leaves out.
    start = starts[0] + 1 if is_headed and len(names) == 1 else starts[is_headed]
    try:
        blocks = islice(_blocks(path, separator, start, names), 1 if start_only else None)
        columns = _columns(blocks, are_numbers, mark)
    except pa.ArrowInvalid as error:
        _find_fault(path, separator, start, len(names))
        raise InputError(f"cannot be read as a table ({error}); check its quotes") from None
    series = {}
    for name in names:  # one at a time, so that the table is never held twice
        series[name] = columns.pop(0).to_pandas()
        pa.default_memory_pool().release_unused()
    return Table(pd.DataFrame(series, copy=False), is_headed, locate, mark)


def _blocks(path: Path, separator: str, start: int, names: list[str]) -> Iterator[pa.RecordBatch]:
    """The rows from line `start` on as text, without the blank ones."""

    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.strip(f' \t"{separator}') else "skip"

    with open_text(path) as text:
        offset = len("".join(islice(text, start - 1)).encode())
    with open_bytes(path) as file:
        file.seek(offset + 3 * (file.read(3) == b"\xef\xbb\xbf"))
        for block in arrow_csv.open_csv(
            file,
            arrow_csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            # In a table of one column, "" is how a row with an empty cell is written.
            yield block if len(names) == 1 else _without_blank_rows(block)


def _without_blank_rows(block: pa.RecordBatch) -> pa.RecordBatch:
    is_filled = False
    for cells in block.columns:
        is_filled = pc.or_(is_filled, pc.not_equal(pc.utf8_trim_whitespace(cells), ""))
        if pc.all(is_filled).as_py():
            return block
    return block.filter(is_filled)


def _columns(
    blocks: Iterator[pa.RecordBatch], are_numbers: list[bool], mark: str | None
) -> list[pa.ChunkedArray]:
    """Plain numbers are converted block by block, so that their text is never held whole."""
    chunks: list[list[pa.Array]] = [[] for _ in are_numbers]
    size = 0
    for block in blocks:
        for index, cells in enumerate(block.columns):
            numbers = _plain_numbers(cells, mark) if are_numbers[index] else None
            if numbers is None and are_numbers[index]:
                are_numbers[index] = False
                chunks[index] = [
                    pc.replace_substring(x.cast(pa.string()), ".", mark or ".")
                    for x in chunks[index]
                ]
            chunks[index].append(pc.utf8_trim_whitespace(cells) if numbers is None else numbers)
            size += chunks[index][-1].nbytes
        check_size(size)
    return [pa.chunked_array(parts) for parts in chunks]


def _plain_numbers(cells: pa.Array, mark: str | None) -> pa.Array | None:
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    cells = pc.utf8_trim_whitespace(cells)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.is_in(cells, _EMPTY), None, cells).cast(pa.float64())
    return None


def _find_fault(path: Path, separator: str, start: int, width: int) -> None:
    """Arrow does not count lines, so a table that it refuses is read again."""
    for line, row in _records(path, separator):
        require(
            line < start or len(row) == width,
            f"line {line} has {len(row)} cells where the others have {width}; correct or remove "
            f"it, and put quotes around a cell that holds {separator!r}",
        )
