"""A run's report: one HTML page that needs no other file, made from metrics.jsonl alone."""

import base64
import html
import io
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.drawing.figures import (
    MAX_NAMED_CLASSES,
    embed,
    figure,
    grouped_bars,
    name_classes,
    printable,
)
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.solver.folder import METRICS, REPORT, read_metrics
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.summary import UNKNOWN, Summary, TargetResult, summarize

from .collapse import collapse_warning, crowded_classes, witnessed_proportions

log = logging.getLogger(__name__)

EMBEDDED_ROWS = 250  # of each domain
MAX_CONFUSION_CLASSES = 200
MAX_CURVES = 12

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
main { display: grid; gap: 1.5em }
main { grid-template-columns: repeat(auto-fit, minmax(min(26em, 100%), 1fr)) }
figure { margin: 0 } img { width: 100% } figcaption { font-weight: 600 }
.warning { background: #fff1d6; border-left: 4px solid #d98200; padding: .6em 1em }
"""
Records = dict[str, list[dict[str, Any]]]  # by kind
Chart = tuple[str, Callable[[Any], None]]  # a caption, and what to draw on the axes


def conclude(solver: Solver, reports: bool = True, class_names: Sequence[str] = ()) -> Summary:
    """Summarise a finished run and write its report."""
    summary = summarize(solver)
    shares, witnessed = summary.estimated_prior or [], summary.true_prior
    if not witnessed and len(crowded_classes(shares)):
        witnessed = witnessed_proportions(solver)
        solver.record("witness", solver.iteration, proportions=witnessed)
    if warning := collapse_warning(shares, witnessed):
        log.warning("%s", warning)
    if reports:
        if summary.target:
            _record_view(solver, summary.target, class_names)
        solver.folder.write(REPORT, report_page(solver.folder.records))
        log.info("Report: %s", solver.folder.records / REPORT)
    return summary


def _record_view(solver: Solver, target: TargetResult, class_names: Sequence[str]) -> None:
    """What the report shows of the trained net."""
    domains, rng = solver.domains, np.random.default_rng(0)
    assert domains is not None
    layers, classes = (domains.source, domains.target), domains.classes
    samples = [
        domains.predict(x, np.sort(rng.permutation(len(x.dataset))[:EMBEDDED_ROWS])) for x in layers
    ]
    features = np.concatenate([sample.features.cpu().numpy() for sample in samples])
    points = np.split(embed(features).round(2).astype(float), [len(samples[0].scores)])
    source_labels = np.asarray(domains.source.dataset.labels()).astype(int).ravel()
    counts = np.bincount(source_labels[source_labels >= 0], minlength=classes)[:classes]
    known, confusion = (target.labels != UNKNOWN) & (target.labels < classes), None
    if known.any() and classes <= MAX_CONFUSION_CLASSES:
        cells = target.labels[known] * classes + target.scores.argmax(1)[known]
        confusion = np.bincount(cells, minlength=classes**2).reshape(classes, classes).tolist()
    solver.record(
        "view",
        solver.iteration,
        class_names=list(class_names) or [str(x) for x in range(classes)],
        source_prior=(counts / counts.sum()).tolist(),
        points=[x.round(2).tolist() for x in points],
        predicted=[sample.scores.argmax(1).tolist() for sample in samples],
        confusion=confusion,
    )


def report_page(folder: Path) -> str:
    path = folder / METRICS
    require(path.is_file(), f"{folder}: has no {METRICS}; give the folder of a run (its --out)")
    records: Records = {}
    try:
        for record in read_metrics(path):
            records.setdefault(record["kind"], []).append(record)
        return _page(records)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: it is damaged ({error!r})") from None


def _page(records: Records) -> str:
    start, summary = records["start"][-1], records.get("summary", [{}])[-1]
    last = max(record["iteration"] for kind in records.values() for record in kind)
    facts = [f"{last:,} iterations" + ("" if summary else " (unfinished)"), f"seed {start['seed']}"]
    if summary.get("accuracy") is not None:
        facts.insert(0, f"target accuracy {summary['accuracy']:.1%}")
    title = html.escape(start["net"] or "Training run")
    parts = [f"<h1>{title}</h1>", f"<p>{html.escape(' · '.join(facts))}</p>"]
    witnessed = summary.get("true_prior") or records.get("witness", [{}])[-1].get("proportions")
    if warning := collapse_warning(summary.get("estimated_prior") or [], witnessed):
        parts.append(f'<p class="warning">{html.escape(warning)}</p>')
    charts = "".join(_figure(*chart) for chart in _charts(records, summary))
    parts.append(f"<main>{charts}</main>" if charts else "<p>Set display to record curves.</p>")
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>{title}</title>"
    return "\n".join(
        ['<!doctype html><html lang="en">', head, f"<style>{_STYLE}</style>", *parts, ""]
    )


def _figure(caption: str, draw: Callable[[Any], None]) -> str:
    picture = io.BytesIO()
    with figure(5.2, 3.3) as drawn:
        drawn.set_layout_engine("tight")
        draw(drawn.add_subplot())
        drawn.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return (
        f'<figure><figcaption>{caption}</figcaption><img alt="{caption}" src="{source}"></figure>\n'
    )


def _curves(series: dict[str, list[tuple[int, Any]]]) -> Callable[[Any], None]:
    def draw(axes: Any) -> None:
        lines = [
            axes.plot(*zip(*points, strict=True), marker="." * (len(points) < 30))[0]
            for points in series.values()
        ]
        axes.set_xlabel("Iteration")
        if len(series) <= MAX_CURVES:
            axes.legend(
                lines,
                [printable(name)[:24] for name in series],
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )

    return draw


def _scalar_outputs(records: list[dict[str, Any]]) -> dict[str, list[tuple[int, Any]]]:
    series: dict[str, list[tuple[int, Any]]] = {}
    for record in records:
        suffix = f" (net {record['net']})" if record.get("net") else ""
        for name, value in record["outputs"].items():
            if isinstance(value, int | float):
                series.setdefault(name + suffix, []).append((record["iteration"], value))
    return series


def _charts(records: Records, summary: dict[str, Any]) -> Iterator[Chart]:
    steps, view = records.get("train", []), records.get("view", [{}])[-1]
    losses = _scalar_outputs(steps)
    discrepancies = {x: losses.pop(x) for x in records["start"][-1]["discrepancies"] if x in losses}
    if steps:
        yield (
            "Training loss",
            _curves({"total": [(x["iteration"], x["loss"]) for x in steps]} | losses),
        )
    if discrepancies:
        yield "MMD² between the domains", _curves(discrepancies)
    if tests := _scalar_outputs(records.get("test", [])):
        yield "Test outputs", _curves(tests)
    if updates := records.get("cem"):
        names = view.get("class_names") or map(str, range(len(updates[0]["alpha"])))
        alphas = {
            name: [(x["iteration"], x["alpha"][index]) for x in updates]
            for index, name in enumerate(names)
        }
        yield "Class weights α", _curves(alphas)
    if view:
        shares = {"source": view["source_prior"], "target, estimated": summary["estimated_prior"]}
        shares |= {"target, true": summary["true_prior"]} if summary["true_prior"] else {}
        yield "Class proportions", lambda axes: grouped_bars(axes, shares, view["class_names"])
        yield "Features by t-SNE, coloured by predicted class", lambda axes: _scatter(axes, view)
        if view["confusion"]:
            yield "Confusion on the target", lambda axes: _confusion(axes, view)


def _scatter(axes: Any, view: dict[str, Any]) -> None:
    styles = (
        {"label": "source", "marker": "o", "alpha": 0.25},
        {"label": "target", "marker": "x", "linewidths": 1},
    )
    for points, classes, style in zip(view["points"], view["predicted"], styles, strict=True):
        axes.scatter(
            *np.transpose(points),
            c=np.mod(classes, 10),
            cmap="tab10",
            vmin=-0.5,
            vmax=9.5,
            s=16,
            **style,
        )
    axes.set_axis_off()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _confusion(axes: Any, view: dict[str, Any]) -> None:
    counts = np.array(view["confusion"])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set(xlabel="Predicted", ylabel="True")
    for axis in (axes.xaxis, axes.yaxis):
        name_classes(axis, view["class_names"])
    for row, column in np.argwhere(counts) if 3 * len(counts) <= MAX_NAMED_CLASSES else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=7)
