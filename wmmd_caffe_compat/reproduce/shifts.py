"""Scoring `Adapter` on real shifts, beside logistic regression. The truth only scores."""

import hashlib
import json
import logging
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from wmmd_caffe_compat.adapting.estimator import Adapter
from wmmd_caffe_compat.data.samples import as_samples
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.files import cache_folder, find, write_text

from .shift_tasks import ShiftTask, shift_tasks

log = logging.getLogger(__name__)

LOGISTIC, AUTO, LABELLED = "Logistic regression", "auto", "auto with 30 labels"
HARM = 5  # points below logistic regression
BINS = 10
TITLES = {
    "accuracy": "Accuracy",
    "natural": "Natural",
    "skewed": "Skewed",
    "harmed": "Harmed",
    "proportion_error": "Proportion error",
    "calibration_error": "Calibration error",
    "coverage": "Coverage",
    "width": "Width",
}
HIGH_IS_GOOD = ("accuracy", "natural", "skewed", "coverage")

Scores = dict[str, float]


@dataclass(frozen=True)
class Suite:
    title: str
    suite: str
    families: list[str] = field(default_factory=list)  # none means all
    seeds: int = 1
    checks: dict[str, Scores] = field(default_factory=dict)  # bounds by row; they set the status
    goals: dict[str, Scores] = field(default_factory=dict)  # likewise, but only reported


def measure(
    path: Path, data: Path | None, out: Path, seeds: int | None, tasks: list[str]
) -> tuple[str, bool]:
    """The table as Markdown, and whether its checks pass."""
    try:
        suite = Suite(**yaml.safe_load(path.read_bytes()))
    except TypeError as error:
        raise InputError(f"{path}: {error} (docs/reference.md describes the format)") from None
    require(data, f"{path.stem} needs --data, a folder with the subfolder shifts")
    root = find(str(data))
    root = root / "shifts" if (root / "shifts").is_dir() else root
    chosen = [
        task
        for task in shift_tasks(root)
        if task.family in (suite.families or [task.family])
        and any(text.lower() in task.name.lower() for text in tasks or [""])
    ]
    require(chosen, f"{root}: has no task named like {listing(tasks or suite.families)}")
    code = b"".join(x.read_bytes() for x in _sources())
    results = pd.DataFrame(
        {"seed": seed, "task": task.name, "family": task.family, "row": row, **scores}
        for seed in range(1, (seeds or suite.seeds) + 1)
        for task in chosen
        for row, scores in _remembered(task, seed, code, out / "shifts").items()
    )
    write_text(out / f"{path.stem}.csv", results.to_csv(index=False))
    return _markdown(suite, results, is_whole=not tasks)


def _sources() -> list[Path]:
    package = Path(__file__).parents[1]
    return sorted([*package.rglob("*.py"), *find("prototxt/features").glob("*.prototxt")])


def _remembered(task: ShiftTask, seed: int, code: bytes, folder: Path) -> dict[str, Scores]:
    """So that an interrupted suite goes on where it stopped, with the same code and rows."""
    digest = hashlib.sha256(code + f"{task.name} {seed}".encode())
    for part in (task.source, task.labels, task.target, task.truth):
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else part.to_csv().encode())
    if not (path := folder / f"{digest.hexdigest()[:16]}.json").exists():
        package = logging.getLogger("wmmd_caffe_compat")
        level = package.level
        package.setLevel(logging.ERROR)
        try:
            write_text(path, json.dumps(_run(task, seed)))
        finally:
            package.setLevel(level)
    found = json.loads(path.read_bytes())
    accuracies = ", ".join(f"{row} {x['accuracy']:.1f}" for row, x in found.items())
    log.info("%s, seed %d: %s", task.name, seed, accuracies)
    return found


def _run(task: ShiftTask, seed: int) -> dict[str, Scores]:
    model = Adapter(cache=cache_folder() / "features", random_state=seed)
    truth = np.searchsorted(np.unique(task.labels), task.truth)

    def scored(asked: list[int]) -> Scores:
        answers = {row: task.truth[row] for row in asked} or None
        model.fit(task.source, task.labels, task.target, labelled=answers)
        low, high = model.proportions_interval_.T
        true = np.bincount(truth, minlength=len(low)) / len(truth)
        found = _scores(model.predict_proba(task.target), model.proportions_, truth, asked)
        return found | {
            "coverage": np.mean((low <= true) & (true <= high)),
            "width": np.mean(high - low),
        }

    blind = scored([])
    told = scored(np.asarray(model.review_).tolist())
    rows = (model.model_.backbone.encode(as_samples(x)) for x in (task.source, task.target))
    plain = logistic_regression(next(rows), task.labels, next(rows))
    return {LOGISTIC: _scores(plain, plain.mean(0), truth, []), AUTO: blind, LABELLED: told}


def logistic_regression(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rival: standardised columns, and a penalty by cross-validation on the source."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    penalties = {"alpha": [1000, 100, 10, 1, 0.1]}
    search = GridSearchCV(LogisticRegression(), penalties, scoring="neg_log_loss", cv=3)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), search).fit(source, labels).predict_proba(target)


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of equal size."""
    bins = np.array_split((confidence - is_right)[np.argsort(confidence)], BINS)
    return float(sum(abs(gaps.sum()) for gaps in bins) / len(confidence))


def _scores(
    probabilities: np.ndarray, proportions: np.ndarray, truth: np.ndarray, asked: list[int]
) -> Scores:
    """The rows whose labels were asked for count only towards the proportions."""
    true = np.bincount(truth, minlength=len(proportions)) / len(truth)
    probabilities, truth = np.delete(probabilities, asked, axis=0), np.delete(truth, asked)
    is_right = probabilities.argmax(1) == truth
    return {
        "accuracy": 100 * float(is_right.mean()),
        "proportion_error": float(np.abs(proportions - true).sum() / 2),
        "calibration_error": calibration_error(probabilities.max(1), is_right),
    }


def _markdown(suite: Suite, results: pd.DataFrame, is_whole: bool) -> tuple[str, bool]:
    rival = results[results["row"] == LOGISTIC].groupby("task")["accuracy"].mean()
    is_skewed, accuracy = results["task"].str.endswith("skew"), results["accuracy"]
    results = results.assign(
        natural=accuracy.mask(is_skewed),
        skewed=accuracy.where(is_skewed),
        harmed=accuracy < results["task"].map(rival) - HARM,
    )
    by_seed = (
        results.groupby(["row", "seed"], sort=False)[list(TITLES)].mean().groupby("row", sort=False)
    )
    means, spreads = by_seed.mean(), by_seed.std()
    lines = [["", *TITLES.values()], ["---"] * (len(TITLES) + 1)]
    for row in means.index:
        lines.append([row, *(_cell(x, means.at[row, x], spreads.at[row, x]) for x in TITLES)])
    families = results.pivot_table("accuracy", "family", "row", sort=False)
    by_family = [["Accuracy", *families.columns], ["---"] * (len(families.columns) + 1)]
    by_family += [[name, *(f"{x:.1f}" for x in row)] for name, row in families.iterrows()]
    notes, passes = [], True
    for kind, bounds in (("Check", suite.checks), ("Goal", suite.goals)) * is_whole:
        for row, name, bound in (
            (r, k, x) for r, stated in bounds.items() for k, x in stated.items()
        ):
            found, is_floor = means.at[row, name], name in HIGH_IS_GOOD
            is_met = bool(found >= bound if is_floor else found <= bound)
            passes &= is_met or kind == "Goal"
            verdict = {"Check": ("FAILED", "passed"), "Goal": ("missed", "met")}[kind][is_met]
            notes.append(
                f"- {kind} {verdict}: {row} has {TITLES[name].lower()} {found:.3g}, "
                f"against {'at least' if is_floor else 'at most'} {bound:g}"
            )
    counts = f"{len(rival)} tasks. Seeds for each: {results['seed'].nunique()}."
    tables = ["\n".join(f"| {' | '.join(line)} |" for line in x) for x in (lines, by_family)]
    return "\n\n".join([f"## {suite.title}", counts, *tables, "\n".join(notes)]) + "\n", passes


def _cell(name: str, mean: float, spread: float) -> str:
    if np.isnan(mean):
        return ""
    form = ".1f" if name in HIGH_IS_GOOD[:3] else ".0%" if name in ("harmed", "coverage") else ".3f"
    return format(mean, form) + (f" ± {spread:{form}}" if spread > 0 else "")
