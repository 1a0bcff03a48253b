"""The CSV files of a result."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wmmd_caffe_compat.formats.files import whole_file
from wmmd_caffe_compat.formats.tables import csv_lines, csv_text

if TYPE_CHECKING:
    from .model import Model

PREDICTIONS = "predictions.csv"
BLOCK_NUMBERS = 250_000


def _lines(texts: Iterable[tuple[object, ...]], numbers: np.ndarray) -> str:
    line = "%s" + ",%.6f" * numbers.shape[1] + "\n"
    return "".join(map(line.__mod__, zip(csv_lines(texts), *numbers.T.tolist(), strict=True)))


def prediction_lines(
    ids: Sequence[str],
    names: np.ndarray,
    probabilities: np.ndarray,
    unfamiliar: np.ndarray | None = None,
    with_header: bool = True,
) -> Iterator[str]:
    """The text of predictions.csv, a block at a time."""
    extra = {} if unfamiliar is None else {"unfamiliar": unfamiliar}
    if with_header:
        yield csv_text(("id", "label", "confidence", *extra, *(f"p_{x}" for x in names)), [])
    size = BLOCK_NUMBERS // len(names) + 1
    for first in range(0, len(ids), size):
        rows = slice(first, first + size)
        block = probabilities[rows]
        numbers = np.column_stack([block.max(1), *(x[rows] for x in extra.values()), block])
        yield _lines(zip(ids[rows], names[block.argmax(1)].tolist(), strict=True), numbers)


def write_lines(path: Path, lines: Iterator[str]) -> None:
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.writelines(text.encode(errors="surrogateescape") for text in lines)


def write_proportions(path: Path, model: Model) -> None:
    estimate, low, high = model.proportions
    # Rounded outwards, so that the interval still holds what it held.
    numbers = np.column_stack([estimate, np.floor(low * 1e6) / 1e6, np.ceil(high * 1e6) / 1e6])
    header = csv_text(("label", "proportion", "low", "high"), [])
    write_lines(path, iter([header, _lines(zip(model.class_names.tolist()), numbers)]))
