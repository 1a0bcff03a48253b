"""Arrays of feature rows, which pass as they are."""

import json
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.data.layout import Layout
from wmmd_caffe_compat.data.samples import Samples, as_matrix
from wmmd_caffe_compat.errors import require

from .base import Backbone, Progress, Request, Runtime, as_float32, register, silently

MAX_MEDIAN_ROWS = 20_000


@register
class ArrayRows(Backbone):
    """NaN becomes the source's median. A column that has some in the source gains a marker."""

    kind = "array"
    is_asked_last = True

    def __init__(self, fill: list[float], marked: list[int]) -> None:
        self._fill, self._marked = fill, marked
        self.layout = Layout.of_width(len(fill))
        names = list(self.layout.features)
        self.columns = names + [names[index] for index in marked]
        self.embedded = np.zeros(len(self.columns), bool)

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        rows = request.source.array
        if rows is None or rows.ndim != 2 or not (request.net is None or request.name == "mlp"):
            return None
        require(not request.weights, "--weights is for a pretrained --net; feature rows have none")
        gaps = np.isnan(rows)
        some = as_float32(rows[:: len(rows) // MAX_MEDIAN_ROWS + 1])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN
            fill = np.nan_to_num((np.nanmedian if gaps.any() else np.median)(some, axis=0))
        return cls(fill.tolist(), np.flatnonzero(gaps.any(0) & ~gaps.all(0)).tolist())

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        return cls(description["fill"], description["marked"])

    def settings(self) -> dict[str, Any]:
        return {"fill": self._fill, "marked": self._marked}

    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        rows = as_float32(as_matrix(samples, len(self._fill)))
        gaps = np.isnan(rows)
        if gaps.any() or self._marked:
            rows = np.hstack(
                [np.where(gaps, np.array(self._fill, "f4"), rows), gaps[:, self._marked]]
            )
        progress(len(samples))
        return np.ascontiguousarray(rows), {}

    def notes(self) -> list[str]:
        gaps = f"{len(self._marked)} columns have NaN, which counts as the median and is marked."
        return [f"Each row is {len(self._fill)} numbers.", *[gaps] * bool(self._marked)]

    def feeding(self) -> dict[str, str]:
        rule = (
            "the row's numbers, with `fill` in place of NaN; then, for each index in `marked`, "
            "1 if that number was NaN and else 0"
        )
        return {"input": "rows", "encoding": json.dumps({"rule": rule, **self.settings()})}
