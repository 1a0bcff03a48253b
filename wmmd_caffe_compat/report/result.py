"""Everything that `wmmd adapt` writes for a fit, and the summary that it prints."""

import shutil
import textwrap
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.adaptation.auto.probabilities import shares
from wmmd_caffe_compat.adaptation.auto.structure import Structure
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.adapting.findings import Findings
from wmmd_caffe_compat.adapting.fitting import Fit
from wmmd_caffe_compat.adapting.model import Predictions
from wmmd_caffe_compat.adapting.predictions import (
    PREDICTIONS,
    prediction_lines,
    write_lines,
    write_proportions,
)
from wmmd_caffe_compat.adapting.saving import WEIGHTS, save_model
from wmmd_caffe_compat.drawing.figures import printable
from wmmd_caffe_compat.formats.files import write_text
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.solver.folder import METRICS_VERSION, REPORT, RunFolder
from wmmd_caffe_compat.solver.summary import DEPLOY

from .charts import view_record
from .page import report_page

EMBEDDED_ROWS = 150  # of each domain
LISTED_CLASSES = 20
WIDTH = 100


def write_result(
    folder: Path, fit: Fit, predictions: Predictions, found: Findings, truth: np.ndarray | None
) -> None:
    model = fit.model
    lines = prediction_lines(
        predictions.ids, model.class_names, predictions.probabilities, predictions.unfamiliar
    )
    write_lines(folder / PREDICTIONS, lines)
    write_proportions(folder / "proportions.csv", model)
    save_model(model, folder)
    # The classifier under the names of a solver's run, for Caffe and its tools.
    write_text(folder / DEPLOY, to_prototxt(model.classifier.deployed.source.param))
    shutil.copy(folder / WEIGHTS, folder / f"model_iter_{fit.recipe.steps}.caffemodel")
    names = (" ".join(str(name).splitlines()) for name in model.class_names)
    write_text(folder / "classes.txt", "".join(f"{name}\n" for name in names))
    fit.recipe.write(folder)
    _write_metrics(RunFolder(folder / "model"), fit, predictions, found, truth)
    write_text(folder / REPORT, report_page(folder))


def _write_metrics(
    run: RunFolder, fit: Fit, predictions: Predictions, found: Findings, truth: np.ndarray | None
) -> None:
    judgement, last = fit.judgement, fit.recipe.steps
    assert judgement is not None
    if not fit.records:  # no solver ran
        start = {"net": "student", "seed": fit.settings.seed, "discrepancies": []}
        run.record("start", 0, version=METRICS_VERSION, **start)
    for record in fit.records:
        run.record(**record)
    run.record(
        "summary",
        last,
        model=WEIGHTS,
        accuracy=found.accuracy,
        estimated_prior=[row["estimate"] for row in found.classes],
        true_prior=None if truth is None else [row["true"] for row in found.classes],
    )
    rng = np.random.default_rng(0)
    source, target = (
        x[rng.permutation(len(x))[:EMBEDDED_ROWS]] for x in (judgement.source, judgement.target)
    )
    both = np.concatenate([source.rows, target.rows])
    view = view_record(
        [row["label"] for row in found.classes],
        shares(fit.task.classes, 0),
        np.split(Structure(Scaling.of(both)(both), 0).points, [len(source)]),
        [source.classes, predictions.classes[target.places]],
        np.full(len(predictions.ids), -1) if truth is None else truth,
        predictions.classes,
    )
    run.record("view", last, **view)
    run.record("findings", last, **asdict(found))


def summary_text(found: Findings, out: Path) -> str:
    def wrapped(text: str, first: str = "") -> str:
        options = {"break_long_words": False, "break_on_hyphens": False}
        indents = {"initial_indent": first, "subsequent_indent": " " * len(first)}
        return textwrap.fill(printable(text), WIDTH, **options, **indents)  # type: ignore[arg-type]

    scored = [] if found.accuracy is None else [f"Target accuracy: {found.accuracy:.1%}"]
    blocks = [
        scored,
        *([wrapped(text)] for text in found.verdict),
        [wrapped(text, "Warning: ") for text in found.warnings],
        _class_table(found),
        [wrapped(text, "- ") for text in found.notes],
        [f"Predictions: {out / PREDICTIONS}", f"Report: {out / REPORT}"],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _class_table(found: Findings) -> list[str]:
    rows = found.classes
    if is_cut := len(rows) > LISTED_CLASSES:
        rows = sorted(rows, key=lambda row: -row["estimate"])[:LISTED_CLASSES]
    cells = [["Class", "Source", "Target", "90% interval", *["True"] * ("true" in rows[0])]]
    for row in rows:
        shown = {name: f"{x:.1%}" for name, x in row.items() if name != "label"}
        interval = f"{shown.pop('low')} to {shown.pop('high')}"
        source, estimate, *true = shown.values()
        cells.append([printable(row["label"])[:40], source, estimate, interval, *true])
    if all(row["low"] == row["high"] for row in rows):  # the user gave them
        cells = [line[:3] + line[4:] for line in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([x[0].ljust(widths[0]), *map(str.rjust, x[1:], widths[1:], strict=True)])
        for x in cells
    ]
    return lines + [f"These are the largest of {len(found.classes)} classes."] * is_cut
