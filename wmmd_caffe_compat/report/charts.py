"""The charts of a report, from the records of metrics.jsonl."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from wmmd_caffe_compat.drawing.figures import (
    MAX_NAMED_CLASSES,
    embed,
    figure,
    grouped_bars,
    name_classes,
    printable,
)

MAX_CURVES = 12
MAX_CONFUSION_CLASSES = 200
GREYS = ("#c4c9d0", "#38506e", "#8298b5")  # so that colours only ever mean classes

Records = dict[str, list[dict[str, Any]]]  # by kind


class Chart(NamedTuple):
    title: str
    meaning: str
    draw: Callable[[Any], None]  # on the axes


def view_record(
    class_names: list[str],
    source_prior: np.ndarray,
    features: list[np.ndarray],
    predicted: list[np.ndarray],
    truth: np.ndarray,
    guesses: np.ndarray,
) -> dict[str, Any]:
    """`features` and `predicted` are of some source and some target rows. `truth` and `guesses`
    are of the whole target, with a negative truth where it is unknown."""
    count = len(class_names)
    points = np.split(embed(np.concatenate(features)).astype(float), [len(features[0])])
    known, confusion = (truth >= 0) & (truth < count), None
    if known.any() and count <= MAX_CONFUSION_CLASSES:
        cells = truth[known] * count + guesses[known]
        confusion = np.bincount(cells, minlength=count**2).reshape(count, count).tolist()
    return {
        "class_names": class_names,
        "source_prior": source_prior.tolist(),
        "points": [x.round(2).tolist() for x in points],
        "predicted": [x.tolist() for x in predicted],
        "confusion": confusion,
    }


def class_colour(number: int) -> str:
    """Ten strong colours, as the curves have them, and then their pale twins."""
    from matplotlib import colormaps, colors

    return colors.to_hex(colormaps["tab20"](2 * (number % 10) + number // 10 % 2))


def drawn_chart(draw: Callable[[Any], None]) -> str:
    """An SVG file in base 64."""
    picture = io.BytesIO()
    with figure(5.2, 3.3) as drawn:
        drawn.set_layout_engine("tight")
        draw(drawn.add_subplot())
        drawn.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return base64.b64encode(picture.getvalue()).decode()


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


def training_charts(records: Records) -> Iterator[Chart]:
    steps, view = records.get("train", []), records.get("view", [{}])[-1]
    losses = _scalar_outputs(steps)
    discrepancies = {x: losses.pop(x) for x in records["start"][-1]["discrepancies"] if x in losses}
    if steps:
        yield Chart(
            "Training loss",
            "What training lowers, and its parts. It may step up where a new part sets in.",
            _curves({"total": [(x["iteration"], x["loss"]) for x in steps]} | losses),
        )
    if discrepancies:
        yield Chart(
            "MMD² between the domains",
            "The maximum mean discrepancy: how far apart source and target lie inside the net.",
            _curves(discrepancies),
        )
    if tests := _scalar_outputs(records.get("test", [])):
        yield Chart("Test outputs", "The test net's outputs, averaged over a pass.", _curves(tests))
    if updates := records.get("cem"):
        names = view.get("class_names") or map(str, range(len(updates[0]["alpha"])))
        alphas = {
            name: [(x["iteration"], x["alpha"][index]) for x in updates]
            for index, name in enumerate(names)
        }
        yield Chart(
            "Class weights α",
            "Each class's estimated share of the target, divided by its share of the source.",
            _curves(alphas),
        )


def result_charts(records: Records, summary: dict[str, Any]) -> Iterator[Chart]:
    if not (view := records.get("view", [{}])[-1]):
        return
    yield Chart(
        "Class proportions",
        "How common each class is in the source and in the target.",
        lambda axes: _proportions(axes, view, summary),
    )
    yield Chart(
        "A map of some rows",
        "Rows that are alike lie close together (by t-SNE). Colours are classes, as predicted for "
        "the target. Crosses far from every dot are unlike the source.",
        lambda axes: _scatter(axes, view),
    )
    if view["confusion"]:
        yield Chart(
            "Confusion on the target",
            "Predictions against the target's own labels. Those on the diagonal are right.",
            lambda axes: _confusion(axes, view),
        )


def _proportions(axes: Any, view: dict[str, Any], summary: dict[str, Any]) -> None:
    shares = {"source": view["source_prior"], "target, estimated": summary["estimated_prior"]}
    shares |= {"target, true": summary["true_prior"]} if summary["true_prior"] else {}
    axes.set_prop_cycle(color=GREYS)
    grouped_bars(axes, shares, view["class_names"])
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def _scatter(axes: Any, view: dict[str, Any]) -> None:
    styles = {"source": {"marker": "o", "alpha": 0.25}, "target": {"marker": "x", "linewidths": 1}}
    keys = {}
    for name, points, classes in zip(styles, view["points"], view["predicted"], strict=True):
        colours = [class_colour(x) for x in classes]
        axes.scatter(*np.transpose(points), c=colours, s=16, **styles[name])
        keys[name] = axes.scatter([], [], c="black", s=16, **styles[name])
    labels, marks = list(keys), list(keys.values())
    for number, name in enumerate(view["class_names"] * (len(view["class_names"]) <= MAX_CURVES)):
        labels.append(printable(name)[:24])
        marks.append(axes.scatter([], [], c=class_colour(number), marker="s"))
    axes.set_axis_off()
    axes.legend(marks, labels, loc="upper left", bbox_to_anchor=(1, 1))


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
