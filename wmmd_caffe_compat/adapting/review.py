"""review.csv: the rows worth labelling. Once a person has filled one in, it is never replaced."""

import csv
import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.data.classes import distinct_ids
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.formats.tables import write_csv

from .fitting import Fit
from .model import Predictions

HEADER = ("id", "label", "predicted", "confidence")


def filled_reviews(out: Path) -> list[str]:
    """The names of those in `out` that are not as they were written, oldest first."""
    paths = sorted(out.glob("review*.csv"), key=lambda path: (len(path.name), path.name))
    return [path.name for path in paths if not _is_blank(path)]


def _is_blank(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
    except OSError, ValueError, csv.Error:
        return False
    return tuple(header[:2]) == HEADER[:2] and not any("".join(row[1:2]) for row in rows)


def free_review_name(taken: Collection[str]) -> str:
    names = itertools.chain(["review.csv"], (f"review-{x}.csv" for x in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _as_typed(cell: object) -> object:
    """Whole numbers are read as floats."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )


def shown_cells(samples: Samples, rows: np.ndarray) -> tuple[list[str], list[list[Any]]]:
    """The names of the columns that help a person to label these rows, and their cells."""
    shown = samples.shown(rows)
    cells = shown.astype(object).where(shown.notna(), "").to_numpy().tolist()
    return [str(name) for name in shown], [list(map(_as_typed, row)) for row in cells]


def write_review(path: Path, fit: Fit, predictions: Predictions) -> None:
    """The rows to label, and below them those that are labelled, so that one file has them all."""
    task, names = fit.task, fit.model.class_names.tolist()
    assert task.target is not None
    assert fit.review is not None
    labels = np.full(len(task.target), -1) if task.labelled is None else task.labelled
    rows = np.concatenate([fit.review, np.flatnonzero(labels >= 0)])
    ids, (columns, cells) = distinct_ids(task.target.ids), shown_cells(task.target, rows)
    header = [*HEADER, *(f"{x} (data)" if x.lower() in HEADER else x for x in columns)]
    lines = [
        [
            ids[row],
            names[labels[row]] if labels[row] >= 0 else "",
            names[predictions.probabilities[row].argmax()],
            f"{predictions.probabilities[row].max():.2f}",
            *helps,
        ]
        for row, helps in zip(rows, cells, strict=True)
    ]
    write_csv(path, header, lines)
