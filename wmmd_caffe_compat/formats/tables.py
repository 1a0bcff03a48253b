"""Writing CSV that a spreadsheet opens as text, never as formulas."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace

from .files import write_text


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return cell
    is_number = cell[0] in "+-" and cell[1:].replace(".", "", 1).isdecimal()
    return cell if is_number else f"'{cell}"


def unguarded(cell: str) -> str:
    """A cell as it was before it was written."""
    return cell[1:] if cell.startswith("'") and _inert(cell[1:]) == cell else cell


def csv_lines(rows: Iterable[Iterable[object]]) -> list[str]:
    """Without their ends."""
    lines: list[str] = []
    # Only with this line ending does the writer quote a cell for either of its characters.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(map(_inert, row) for row in rows)
    return [line[:-2] for line in lines]


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(csv_lines((header, *rows))) + "\n"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(path, csv_text(header, rows))
