"""Tables of numbers, categories, booleans, dates and free text."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wmmd_caffe_compat.data.layout import Layout
from wmmd_caffe_compat.data.samples import Samples, as_table
from wmmd_caffe_compat.data.tables.limits import check_size
from wmmd_caffe_compat.errors import listing, located, require

from .base import Backbone, Progress, Request, Runtime, as_float32, register, silently
from .texts import TextModel

if TYPE_CHECKING:
    from wmmd_caffe_compat.data.tables.columns import Column, Text
    from wmmd_caffe_compat.data.tables.table import Table

READ_AS = {
    "number": "Numbers",
    "boolean": "Yes or no",
    "category": "Categories",
    "date": "Dates",
    "text": "Free text",
}


@register
class TableRows(Backbone):
    kind = "table"
    is_asked_last = True
    layout: Layout

    def __init__(
        self,
        layout: Layout,
        schema: list[Column | Text],
        text: TextModel | None,
        notes: list[str],
    ) -> None:
        self.layout, self._schema, self._text, self._notes = layout, schema, text, notes
        self._widths = [getattr(column, "width", text.width if text else 0) for column in schema]
        self.columns = np.repeat([column.name for column in schema], self._widths).tolist()
        self.embedded = np.repeat([column.kind == "text" for column in schema], self._widths)

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        source = request.source.table
        if source is None or not isinstance(request.net, str | None):
            return None
        from wmmd_caffe_compat.data.tables.columns import fit_column
        from wmmd_caffe_compat.data.tables.roles import find_id

        target = as_table(request.target) if request.target else None
        if target is not None:
            with located(request.target and request.target.name):
                by_name = source.has_header and target.has_header
                shared = list(target.matches(source.names)) if by_name else source.names
                target = target.aligned(shared, by_name)
        with located(request.source.name):
            fitted = {
                name: fit_column(name, source, target if target and name in target.frame else None)
                for name in source.names
            }
            schema = [column for column in fitted.values() if not isinstance(column, str)]
            left_out = [
                f"Left out, as {why}: {listing((x for x in fitted if fitted[x] == why), 60)}."
                for why in dict.fromkeys(x for x in fitted.values() if isinstance(x, str))
            ]
            require(schema, f"no column is left to learn from. {listing(left_out, 5, ' ')}")
        net, text = None if request.name == "mlp" else request.net, None
        if any(column.kind == "text" for column in schema):
            text = TextModel.named(request.weights or net, request.runtime)
        elif net:
            return None
        require(
            text or not request.weights, "--weights is for a pretrained --net; no column needs one"
        )
        row_id = find_id(source.select([x for x in fitted if isinstance(fitted[x], str)]))
        own = Layout(source.names, source.names, source.has_header, id=row_id)
        layout = request.source.layout or own
        notes = [*_kinds(schema, text), *left_out, *_surprises(schema, target)]
        only = schema[0].name if text and len(schema) == 1 else layout.text
        return cls(replace(layout, features=source.names, text=only), schema, text, notes)

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        from wmmd_caffe_compat.data.tables.columns import column_from

        text = description["text_model"] and TextModel.load(
            description["text_model"], folder, runtime
        )
        schema = [column_from(column) for column in description["columns"]]
        return cls(Layout(**description["layout"]), schema, text, description["notes"])

    def settings(self) -> dict[str, Any]:
        return {
            "layout": asdict(self.layout),
            "columns": [column.described() for column in self._schema],
            "text_model": self._text and self._text.settings(),
            "notes": self._notes,
        }

    def save(self, folder: Path) -> None:
        if self._text:
            self._text.save(folder)

    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        table = replace(as_table(samples), origin=samples.name)
        with located(samples.name):
            if self.layout.has_header and table.has_header:
                table = table.aligned([column.name for column in self._schema])
            else:
                table = table.aligned(self.layout.features, by_name=False)
            check_size(4 * len(table) * len(self.columns), "its encoded rows")
            rows = np.empty((len(table), len(self.columns)), np.float32)
            ends = np.cumsum([0, *self._widths])
            for index, column in enumerate(self._schema):

                def show(done: int, index: int = index) -> None:
                    progress(int(ends[index] * len(table) + done * self._widths[index]) // ends[-1])

                rows[:, ends[index] : ends[index + 1]] = self._encoded(column, table, show)
                show(len(table))
        return rows, {}

    def _encoded(self, column: Column | Text, table: Table, progress: Progress) -> np.ndarray:
        if hasattr(column, "encode"):
            return as_float32(column.encode(table))
        assert self._text is not None
        return self._text.embed(table.words(column.name).tolist(), progress)

    def notes(self) -> list[str]:
        return list(self._notes)

    def feeding(self) -> dict[str, str]:
        encoding = {
            "rule": "each of `columns` in turn, by the rule for its kind",
            "rules": {column.kind: column.rule for column in self._schema},
            "columns": [column.described() for column in self._schema],
        }
        text = {"text_model": json.dumps(self._text.settings())} if self._text else {}
        names = json.dumps([column.name for column in self._schema])
        return {"input": "table", "columns": names, "encoding": json.dumps(encoding), **text}


def _kinds(schema: list[Column | Text], text: TextModel | None) -> list[str]:
    notes = []
    for kind, words in READ_AS.items():
        if names := [column.name for column in schema if column.kind == kind]:
            how = f", embedded by {text.name}" if text and kind == "text" else ""
            notes.append(f"{words}{how}: {listing(names, 60)}.")
    if gaps := [column.name for column in schema if getattr(column, "marks_gaps", False)]:
        notes.append(
            f"Empty cells get the source's usual value and a marker in: {listing(gaps, 60)}."
        )
    if pooled := [column.name for column in schema if getattr(column, "pools_rare", False)]:
        notes.append(f"Rare categories count as one in: {listing(pooled, 60)}.")
    return notes


def _surprises(schema: list[Column | Text], target: Table | None) -> list[str]:
    """What the target has that the source does not teach."""
    from wmmd_caffe_compat.data.tables.columns import Category

    shares = {
        column.name: np.mean(column.places(target) == -1)
        for column in schema
        if isinstance(column, Category) and target and column.name in target.frame
    }
    found = [f"{name} ({share:.0%} of rows)" for name, share in shares.items() if share >= 0.01]
    start = "The target has categories that the source has seldom or never in"
    notes = [f"{start}: {listing(found, 20)}."] if found else []
    names = [column.name for column in schema if target and column.name in target.frame]
    if empty := [name for name in names if target and target.is_blank(name)]:
        notes.append(f"Empty throughout the target: {listing(empty, 20)}.")
    return notes
