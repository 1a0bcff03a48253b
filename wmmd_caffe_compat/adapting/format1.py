"""Opening a result folder of format 1, which holds a whole Caffe net and no description."""

import csv
import logging
from pathlib import Path
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.adaptation.auto.doubt import Proportions
from wmmd_caffe_compat.data.arrays import as_items, decoding
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.layout import Layout
from wmmd_caffe_compat.data.samples import Samples, as_matrix
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.layers import Options
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.solver.folder import RunFolder
from wmmd_caffe_compat.solver.summary import DEPLOY

from .backbones.base import Backbone, Progress, Request, Runtime, register, silently
from .classifier import Classifier
from .model import Model

log = logging.getLogger(__name__)


@register
class StatedInputs(Backbone):
    """Rows of `width` numbers, or else images resized as Caffe does."""

    kind = "stated"

    def __init__(self, width: int, form: ImageFormat) -> None:
        self._width, self._form = width, form
        self.columns, self.embedded = list(map(str, range(width))), np.zeros(width, bool)
        self.layout = Layout.of_width(width) if width else None

    @classmethod
    def fit(cls, request: Request) -> None:
        return None

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        return cls(description["width"], ImageFormat(**description["form"]))

    def settings(self) -> dict[str, Any]:
        return {"width": self._width, "form": vars(self._form)}

    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        if self._width:
            if samples.table is not None and samples.table.has_header:
                log.warning("This model has no column names, so columns are taken in their order")
            rows = as_matrix(samples, self._width).astype(np.float32)
            require(np.isfinite(rows).all(), f"{samples.name}: this model takes no empty cells")
            return rows, {}
        require(samples.are_images, f"{samples.name}: holds rows, and the model takes images")
        if not samples.images:
            return as_items(np.asarray(samples.array), self._form), {}
        images, reasons = [], {}
        for row, path in enumerate(samples.images.paths):
            try:
                images.append(self._form.load(path))
            except InputError as error:
                reasons[row] = str(error)
        return np.array(images), reasons

    def notes(self) -> list[str]:
        return []

    def feeding(self) -> dict[str, str]:
        return {}


def load_model(folder: Path, options: Options) -> Model:
    snapshots = RunFolder(folder / "model").snapshots()
    weights = [path for path in snapshots if ".caffemodel" in path.suffixes]
    require(
        weights and (folder / DEPLOY).is_file() and (folder / "classes.txt").is_file(),
        f"{folder}: holds no saved model; give one that `wmmd adapt` or `Adapter.save` wrote",
    )
    latest = max(weights, key=snapshots.__getitem__)
    classifier = Classifier.of_files(read_net(folder / DEPLOY), latest, options)
    with decoding(folder, "a result folder"):
        names, table = (
            (folder / name).read_text("utf-8", "surrogateescape").splitlines()
            for name in ("classes.txt", "proportions.csv")
        )
        shares = np.array([float(row["proportion"]) for row in csv.DictReader(table)])
    width = 0 if classifier.takes_pixels else classifier.net.shapes[0][1]
    backbone = StatedInputs(width, classifier.preprocessing.form)
    unknown = Proportions(shares, np.zeros_like(shares), np.ones_like(shares))
    return Model(backbone, classifier, np.array(names), unknown, None)
