"""Measuring a table's cells, and setting them beside the published ones."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from wmmd_caffe_compat.data.benchmarks import Sources
from wmmd_caffe_compat.data.named import is_named, load_arrays
from wmmd_caffe_compat.data.samples import read_samples
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.files import find

from .baselines import feature_classifier
from .runs import Outcome, Recipe, Runner
from .tables import Check, Row, Table, Task

log = logging.getLogger(__name__)


@dataclass
class Cell:
    accuracies: list[float] = field(default_factory=list)  # in percent, by seed
    outcomes: list[Outcome] = field(default_factory=list)


@dataclass
class Reproduction:
    table: Table
    runner: Runner
    sources: Sources
    settings: tuple[str, ...] = ()
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)  # by row and task
    missing: list[str] = field(default_factory=list)
    stand_ins: dict[str, Path] = field(default_factory=dict)  # local files, by the model's name

    def measure(
        self,
        seeds: int,
        rows: Collection[str] = (),
        tasks: Collection[str] = (),
        weights: Sequence[str] = (),
    ) -> None:
        """`rows` and `tasks` keep those with the given names, or else with names like them.

        Each of `weights` is MODEL=FILE, or only FILE where the rows all start from one model.
        """
        chosen_rows = _chosen([x for x in self.table.rows if not x.is_quoted], rows, "row")
        self.stand_ins = _stand_ins(weights, chosen_rows)
        for task in _chosen(self.table.tasks, tasks, "task"):
            for row in chosen_rows:
                try:
                    source, target = map(self.sources.locate, (task.source, task.target))
                    for name in self._weights(row):
                        self.runner.locate(name, None)
                except InputError as error:
                    self.missing.append(str(error))
                    continue
                cell = self.cells[row.name, task.name] = Cell()
                # Without a net nothing is random, so one run is all there is.
                for seed in range(1, (seeds if row.solver else 1) + 1):
                    cell.accuracies.append(
                        100 * self._accuracy(row, task, source, target, seed, cell)
                    )
                    log.info(
                        "%s, %s, seed %d: %.1f", row.name, task.name, seed, cell.accuracies[-1]
                    )

    def _accuracy(
        self, row: Row, task: Task, source: str, target: str, seed: int, cell: Cell
    ) -> float:
        if not row.solver:
            ends = [read_samples(name, labelled=True) for name in (source, target)]
            rows, labels = [x.rows for x in ends], [x.labels for x in ends]
            return _score(feature_classifier(row.classifier, task.dimension), rows, labels)
        recipe = self._recipe(row, task, source, target).having(
            f"random_seed={seed}", *self.settings
        )
        if not row.classifier:
            cell.outcomes.append(outcome := self.runner.run(recipe))
            require(outcome.accuracy is not None, f"{target}: has no labels to score with")
            return outcome.accuracy or 0.0
        domains = self.runner.trained(recipe).domains
        assert domains is not None
        layers = domains.source, domains.target
        rows = [domains.predict(layer).features.cpu().numpy() for layer in layers]
        labels = [layer.dataset.labels() for layer in layers]
        return _score(feature_classifier(row.classifier, task.dimension), rows, labels)

    def _recipe(self, row: Row, task: Task, source: str, target: str) -> Recipe:
        block = "image_data_param" if source.endswith(".txt") else "array_data_param"
        settings = [f"source.{block}.source={source}", f"target.{block}.source={target}"]
        settings += [*self.table.set, *row.set, *task.set]
        if row.given_prior:
            labels = [
                load_arrays(x).y if is_named(x) else read_samples(x).labels
                for x in (source, target)
            ]
            counts = np.bincount(np.asarray(labels[1]), minlength=np.max(np.asarray(labels[0])) + 1)
            settings.append(f"cem_param.target_prior={','.join(map(str, counts))}")
        return Recipe(row.solver, tuple(settings), self._weights(row))

    def _weights(self, row: Row) -> tuple[str, ...]:
        return (str(self.stand_ins.get(row.weights, row.weights)),) if row.weights else ()

    def by_seed(self, row: str, task: str = "") -> np.ndarray | None:
        """One cell's accuracies, or else the row's means over all tasks."""
        cells = [self.cells.get((row, x.name)) for x in self.table.tasks if task in ("", x.name)]
        measured = [cell.accuracies for cell in cells if cell]
        return np.mean(measured, axis=0) if len(measured) == len(cells) else None

    def prior_error(self, row: str, task: str = "") -> float:
        cells = (self.cells[row, x.name] for x in self.table.tasks if task in ("", x.name))
        return fmean(outcome.prior_error for cell in cells for outcome in cell.outcomes)

    def passes(self, check: Check) -> bool | None:
        """None if what it needs was not measured."""
        ours, other, best = (
            self.by_seed(row, check.task) if row else np.array(default)
            for row, default in (
                (check.row, 0),
                (check.above, check.at_least),
                (check.towards, 100),
            )
        )
        if ours is None or other is None or best is None:
            return None
        if check.prior_error < 1 and self.prior_error(check.row, check.task) > check.prior_error:
            return False
        goal = other.mean() + check.by + check.share * (best.mean() - other.mean())
        return bool(ours.mean() > goal if check.above else ours.mean() >= goal)

    def markdown(self) -> str:
        table, columns = self.table, [x.name for x in self.table.tasks]
        columns += [""] * (len(columns) > 1)
        lines = [["", *(x or "Mean" for x in columns), "Verdict"], ["---"] * (len(columns) + 2)]
        lines += [line for row in table.rows for line in self._lines(row, columns)]
        seeds = max((len(cell.accuracies) for cell in self.cells.values()), default=0)
        spread = f", mean ± standard deviation over {seeds} seeds" if seeds > 1 else ", of one run"
        words = {True: "passed", False: "FAILED", None: "not measured"}
        notes = [f"- Check {words[self.passes(check)]}: {check}" for check in table.checks]
        notes += [f"- Changed for this run: {' '.join(self.settings)}"] * bool(self.settings)
        notes += [f"- The weights of {name}: {path}" for name, path in self.stand_ins.items()]
        if (precision := self.runner.options.precision) != "float32":
            notes.append(f"- Precision: {precision}")
        notes += [f"- Departure: {text}" for text in table.departures]
        notes += [f"- Not measured: {' '.join(x.split())}" for x in dict.fromkeys(self.missing)]
        head = [f"## {table.title}", "", f"Target accuracy in percent{spread}.", ""]
        return "\n".join([*head, *(f"| {' | '.join(line)} |" for line in lines), "", *notes, ""])

    def _lines(self, row: Row, columns: list[str]) -> Iterator[list[str]]:
        def with_mean(values: list[float]) -> dict[str, float]:
            return dict(zip(columns, values and [*values, fmean(values)], strict=False))

        if published := with_mean(row.published):
            cells = (f"{x:.1f}" for x in published.values())
            yield [f"{row.name}, published", *cells, "quoted" * row.is_quoted]
        if not row.is_quoted:
            ours = {x: self.by_seed(row.name, x) for x in columns}
            yield [f"**{row.name}, ours**", *map(_spread, ours.values()), _verdict(ours, published)]
        if row.show_prior_error and self.by_seed(row.name) is not None:
            errors = (f"{self.prior_error(row.name, task):.3f}" for task in columns)
            yield ["Its proportions' total variation", *errors, ""]


def _chosen(items: list[Any], wanted: Collection[str], what: str) -> list[Any]:
    def plain(text: str) -> str:
        return text.lower().replace("->", "→")

    kept = [] if wanted else list(items)
    for text in map(plain, wanted):
        found = [x for x in items if text == plain(x.name)] or [
            x for x in items if text in plain(x.name)
        ]
        names = listing((x.name for x in items), 30)
        require(found, f"no {what} is named like '{text}'; there are {names}")
        kept += found
    return [x for x in items if x in kept]


def _stand_ins(given: Sequence[str], rows: list[Row]) -> dict[str, Path]:
    models, files = list(dict.fromkeys(row.weights for row in rows if row.weights)), {}
    for text in given:
        require(models, f"--weights {text}: none of these rows starts from pretrained weights")
        name, equals, file = text.partition("=")
        if not equals or Path(text).is_file():
            require(
                len(models) == 1,
                f"--weights {text}: the rows start from {listing(models)}. Say which of them the "
                f"file stands in for, as in --weights {models[0]}={text}",
            )
            name, file = models[0], text
        model = next((x for x in models if x.lower() == name.lower()), "")
        require(model, f"--weights {text}: these rows start from {listing(models)}, not {name}")
        require(model not in files, f"--weights names two files for {model}; give one")
        files[model] = find(file).absolute()
    return files


def _score(classifier: Any, rows: list[Any], labels: list[Any]) -> float:
    return float(classifier.fit(rows[0], labels[0], X_target=rows[1]).score(rows[1], labels[1]))


def _spread(values: np.ndarray | None) -> str:
    if values is None:
        return "not measured"
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def _verdict(ours: dict[str, np.ndarray | None], published: dict[str, float]) -> str:
    """The distance from the published mean, or else from each figure; and every shortfall."""
    gaps = {
        task: round(x.mean(), 1) - round(published[task], 1)
        for task, x in ours.items()
        if x is not None and task in published
    }
    headline = [""] if "" in gaps else list(gaps)
    short = [task for task, gap in gaps.items() if gap < 0 and task not in headline]
    first, rest = (
        ", ".join(f"{gaps[task]:+.1f} on {task or 'the mean'}" for task in tasks)
        for tasks in (headline, short)
    )
    word = "short" if any(gaps[task] < 0 for task in headline) else "reached"
    return f"{word}: {first}" * bool(gaps) + f" ({rest})" * bool(rest)
