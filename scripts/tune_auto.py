"""Fit the constants of the method auto, and score that fitting with each family left out in turn.

usage: tune_auto.py SHIFTS_FOLDER WORK_FOLDER, after collect_opinions.py with the same folders

Each set of constants is the mean of the best twentieth of random candidates, which overfits less
than the best one. The scores are of the pooled opinions, which the saved net then learns.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wmmd_caffe_compat.adaptation.auto.committee import RULE, Evidence, Rule, pool
from wmmd_caffe_compat.adaptation.auto.doubt import DOUBT, Doubt
from wmmd_caffe_compat.adaptation.auto.feedback import FREEDOM, Freedom, corrected, rows_to_review
from wmmd_caffe_compat.adaptation.auto.probabilities import shares, total_variation
from wmmd_caffe_compat.reproduce.shifts import HARM, calibration_error

RULES = {
    "plain": (0.3, 1.3),
    "label_shift": (0, 2.5),
    "neighbours": (0.3, 2),
    "clusters": (0.3, 3),
    "realigned": (0, 3.5),
    "wdan": (0, 2),
    "max_spread": (0.6, 1.2),
    "max_proportion_dispute": (0.03, 0.12),
    "min_dispute": (0.06, 0.14),
}
FREEDOMS = {"near_rows": (0.5, 2.5), "same_prediction": (0.5, 3), "other_opinion": (0.1, 0.6)}
TOLERATED_LOSS, HARM_COST = 2, 2  # each point lost beyond the first two counts three times
WANTED_COVERAGE, LABELS = 0.9, 30


@dataclass
class Case:
    name: str
    evidence: Evidence
    opinions: dict[str, np.ndarray]
    points: np.ndarray
    truth: np.ndarray  # of the familiar rows
    whole_truth: np.ndarray
    right_elsewhere: int
    pooled: Any = None
    labels: Any = None
    corrected: Any = None

    def accuracy(self, probabilities: np.ndarray, asked: int = 0) -> float:
        right = (probabilities.argmax(1) == self.truth).sum() + self.right_elsewhere - asked
        return 100 * right / max(len(self.whole_truth) - asked, 1)

    def pool(self, rule: Rule) -> np.ndarray:
        weights = rule.weights(self.evidence)
        return pool({name: self.opinions[name] for name in weights}, weights)

    def gain(self, rule: Rule) -> float:
        gain = self.accuracy(self.pool(rule)) - self.accuracy(self.opinions["plain"])
        return gain - HARM_COST * max(-gain - TOLERATED_LOSS, 0)

    def calibration_error(self, doubt: Doubt) -> float:
        found = doubt.calibrated(self.pooled, self.evidence)
        return calibration_error(found.max(1), found.argmax(1) == self.truth)

    def correct(self, freedom: Freedom) -> np.ndarray:
        return corrected(self.pooled, self.heard, self.points, self.labels, freedom)

    def intervals(self, doubt: Doubt, labelled: int) -> dict[str, float]:
        believed = self.corrected if labelled else self.pooled
        estimate, low, high = doubt.proportions(believed, self.heard, self.evidence.drift, labelled)
        true = shares(self.whole_truth, len(estimate))
        return {
            "proportion_error": total_variation(estimate, true),
            "coverage": np.mean((low <= true) & (true <= high)),
            "width": np.mean(high - low),
        }

    @property
    def heard(self) -> list[np.ndarray]:
        """The fallback is formed only where it has a say."""
        is_heard = RULE.weights(self.evidence)["fallback"] > 0.02
        return [x for name, x in self.opinions.items() if name != "fallback" or is_heard]


def read_case(path: Path) -> Case:
    with np.load(path) as x:
        opinions = dict(zip(x["kinds"], x["opinions"].astype(np.float32), strict=True))
        rest = (x[name] for name in ("points", "truth", "whole_truth", "right_elsewhere"))
        return Case(str(x["name"]), Evidence(*x["evidence"]), opinions, *rest)


def fitted(
    cases: list[Case],
    start: Any,
    ranges: dict[str, tuple[float, float]],
    count: int,
    merit: Callable[[Case, Any], float],
    overall: Callable[[pd.Series], pd.Series] = lambda means: means,
) -> list[Any]:
    """For each case, the constants fitted without its family. Prints those fitted on all."""
    rng = np.random.default_rng(0)
    drawn = pd.DataFrame({name: rng.uniform(*ends, count) for name, ends in ranges.items()})
    candidates = [replace(start, **values) for values in drawn.to_dict("records")]
    merits = pd.DataFrame([[merit(case, x) for x in candidates] for case in cases])
    families = pd.Series([case.name.partition(":")[0] for case in cases])
    # Families count alike, and so do their natural and their skewed tasks.
    groups = [families, pd.Series(["skew" in case.name for case in cases])]
    by_family = merits.groupby(groups).mean().groupby(level=0).mean()

    def best(kept: pd.DataFrame) -> Any:
        chosen = overall(kept.mean()).nlargest(max(count // 20, 3)).index
        return replace(start, **drawn.loc[chosen].mean().round(3).to_dict())

    print(best(by_family))
    without = {family: best(by_family.drop(family)) for family in by_family.index}
    return [without[family] for family in families]


def covering(cases: list[Case], ranges: dict[str, Any], labelled: int) -> pd.DataFrame:
    doubts = fitted(
        cases,
        DOUBT,
        ranges,
        60,
        lambda case, x: case.intervals(x, labelled)["coverage"],
        lambda coverage: -(coverage - WANTED_COVERAGE).abs(),
    )
    return pd.DataFrame(x.intervals(d, labelled) for x, d in zip(cases, doubts, strict=True))


def main(root: Path, work: Path) -> None:
    cases = [read_case(path) for path in sorted(work.glob("*.npz"))]
    for case, rule in zip(cases, fitted(cases, RULE, RULES, 600, Case.gain), strict=True):
        case.pooled, case.labels = case.pool(rule), np.full(len(case.truth), -1)
        asked = rows_to_review(case.pooled, case.points, case.labels >= 0, LABELS, seed=1)
        case.labels[asked] = case.truth[asked]
    ranges = {"sharpness": (-0.3, 0.7), "blunting": (0, 2)}
    doubts = fitted(cases, DOUBT, ranges, 100, lambda case, x: -case.calibration_error(x))
    blind = covering(cases, {"reach": (0.5, 1.5)}, 0).assign(
        accuracy=[case.accuracy(case.pooled) for case in cases],
        calibration_error=list(map(Case.calibration_error, cases, doubts, strict=True)),
    )
    freedoms = fitted(cases, FREEDOM, FREEDOMS, 16, lambda case, x: case.accuracy(case.correct(x)))
    for case, freedom in zip(cases, freedoms, strict=True):
        case.corrected = case.correct(freedom)
    told = covering(cases, {"label_noise": (0.3, 4)}, LABELS).assign(
        accuracy=[case.accuracy(case.corrected, LABELS) for case in cases]
    )
    rival = pd.read_csv(root / "baselines.csv", index_col=0)["logistic"]
    for title, table in (("Without labels", blind), (f"With {LABELS} labels", told)):
        table = table.set_axis([case.name for case in cases]).loc[rival.index]
        table["harmed"] = table["accuracy"] < rival - HARM
        print(f"{title}, each family left out:", table.mean().round(3).to_dict())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
