"""The figures that a table can ask for."""

from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.samples import read_samples
from wmmd_caffe_compat.drawing.figures import embed, figure, grouped_bars
from wmmd_caffe_compat.errors import InputError

from .measuring import Reproduction


def draw_figure(done: Reproduction, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    return {"curves": _curves, "priors": _priors, "tsne": _tsne}[done.table.figure](done, path)


def _curves(done: Reproduction, path: Path) -> bool:
    if not done.cells:
        return False
    with figure(5, 3.3, path) as drawn:
        axes = drawn.add_subplot(xlabel=done.table.x_label, ylabel="Target accuracy (%)")
        for row in done.table.rows:
            points = [
                (x.x, cell.accuracies)
                for x in done.table.tasks
                if (cell := done.cells.get((row.name, x.name)))
            ]
            if points:
                places, runs = zip(*points, strict=True)
                spread = np.std(runs, axis=1, ddof=int(len(runs[0]) > 1))
                axes.errorbar(
                    places, np.mean(runs, axis=1), spread, marker="o", capsize=3, label=row.name
                )
        axes.legend()
    return True


def _priors(done: Reproduction, path: Path) -> bool:
    shares = {}
    for name in dict.fromkeys(end for x in done.table.tasks for end in (x.source, x.target)):
        try:
            labels = np.asarray(read_samples(done.sources.locate(name), labelled=True).labels)
            shares[name] = np.bincount(labels) / len(labels)
        except InputError as error:
            done.missing.append(str(error))
    if shares:
        with figure(5, 2.8, path) as drawn:
            grouped_bars(drawn.add_subplot(xlabel="Class", ylabel="Share of the rows"), shares)
    return bool(shares)


def _tsne(done: Reproduction, path: Path) -> bool:
    if not done.cells:
        return False
    with figure(3.4 * len(done.cells), 3.5, path) as drawn:
        for number, ((row, task), cell) in enumerate(done.cells.items(), start=1):
            outcome, title = cell.outcomes[0], f"{row}, {task}: {cell.accuracies[0]:.1f}%"
            axes = drawn.add_subplot(1, len(done.cells), number, title=title, xticks=[], yticks=[])
            across, up = embed(outcome.scores).T
            axes.scatter(across, up, c=outcome.labels, s=6, cmap="tab10")
    return True
