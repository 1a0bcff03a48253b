"""Reading a table from CSV, TSV, Excel, Parquet or lines of text."""

import zipfile
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from wmmd_caffe_compat.data.arrays import decoding
from wmmd_caffe_compat.errors import listing, located, require

from .delimited import HEAD_ROWS, lines, open_text, read_delimited
from .header import count_titles, has_header
from .limits import check_size
from .spelling import loosely
from .table import Table, distinct_names, unnamed

UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".zip")


def read_table(
    path: Path,
    known: Collection[str] = (),
    is_text: Callable[[str], bool] = lambda _: True,
    start_only: bool = False,
) -> Table:
    """`known` are names that the header may have. An `is_text` column keeps its spelling."""
    suffix = path.suffix.lower()
    require(suffix not in UNREAD_SUFFIXES, f"{path}: save this table as .csv, .xlsx or .parquet")
    with decoding(path, "a table"), located(path):
        if suffix in (".xlsx", ".xlsm"):
            table = _read_workbook(path, known)
        elif suffix in (".parquet", ".pq"):
            table = _read_parquet(path)
        else:
            table = read_delimited(path, known, is_text, start_only)
        require(len(table), "it has a header and no rows")
    nameless = [x for x in table.names if x.startswith("Unnamed: ") or not table.has_header]
    blank = {name for name in nameless if table.is_blank(name)}
    if not table.has_header:  # an empty column between others holds its place
        blank = {x for i, x in enumerate(nameless) if blank.issuperset(nameless[i:])}
    return table.select([name for name in table.names if name not in blank])


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas(split_blocks=True, self_destruct=True)
    return Table.of(frame.reset_index() if any(frame.index.names) else frame)


def _read_workbook(path: Path, known: Collection[str]) -> Table:
    with zipfile.ZipFile(path) as archive:
        check_size(4 * sum(entry.file_size for entry in archive.infolist()))
    try:
        book = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except SyntaxError as error:  # of its XML
        raise ValueError(error) from error
    sheets = {name: sheet for name, sheet in book.items() if sheet.size}
    require(sheets, "it is empty")
    require(len(sheets) == 1, f"has the sheets {listing(sheets)}; save the table's sheet by itself")
    (sheet,) = sheets.values()
    words = sheet.fillna("").map(lambda cell: str(cell).strip())
    is_filled = words != ""
    kept = is_filled.any(axis=1), is_filled.any(axis=0)
    sheet, rows = sheet.where(is_filled).loc[kept], words.loc[kept][:HEAD_ROWS].to_numpy().tolist()
    titles = count_titles(rows, known)
    is_headed = has_header(rows[titles:], known, f"row {sheet.index[titles] + 1}")
    names = distinct_names(rows[titles]) if is_headed else unnamed(sheet.shape[1])
    return Table(
        sheet.iloc[titles + is_headed :].set_axis(names, axis=1).infer_objects(), is_headed
    )


def read_lines(path: Path, name: str) -> Table:
    """One text on each line, as the column `name`. A first line of just that name is a header."""
    texts: dict[int, str] = {}
    size = 0
    with decoding(path, "text"), located(path), open_text(path) as file:
        for row, line in enumerate(lines(file)):
            if line.strip() and (texts or loosely(line) != loosely(name)):
                texts[row], size = line.strip(), size + len(line)
            if row % 4096 == 0:
                check_size(3 * size)
        require(texts, "it is empty")
    return Table(pd.DataFrame({name: pd.Series(texts)}), locate=lambda x: f"line {x + 1}")
