"""A calibrated model of the source alone: logistic regressions and extra trees.

They fit the source about equally well and part ways outside it. That makes their mean steadier
under a shift than any one of them, and their disagreement a measure of the shift.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import entr, log_softmax, softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from wmmd_caffe_compat.adaptation.scaling import Scaling

from .probabilities import calibration, logarithm, one_hot, shares

FOLDS = 4
STRENGTHS = 4.0 ** np.arange(-1, 7)  # C, the inverse penalty, times the rows' total variance
OTHER_STRENGTHS = (1 / 16, 16)  # relative to the one that cross-validation chose
USUAL_STRENGTHS = (0.001, 0.01, 0.1, 1, 10)  # C itself
PLAIN_LIMIT, WILD_LIMIT = 10, 1000  # deviations, on the source's own scale
TREES, ROWS_PER_TREE = 100, 5000
MAX_TREE_CELLS = 1_000_000  # rows times classes, since every node stores a share for each class
LOSS_SENSITIVITY = 3  # a member that learns nothing weighs e⁻³ of a perfect one


@dataclass(frozen=True)
class Member:
    scores: Callable[[np.ndarray], np.ndarray]  # calibrated, from unscaled rows
    held_out: np.ndarray  # the same for each source row, from a fit that left the row out
    loss: float
    slopes: np.ndarray  # (columns, classes) of a linear member, for scaled rows; else empty


class SourceModel:
    """`scaling` may come from both domains. The first member, `plain`, sees only the source."""

    def __init__(self, rows: np.ndarray, classes: np.ndarray, scaling: Scaling, seed: int) -> None:
        self.classes, self.prior = classes, shares(classes, 0)
        self._rows = rows
        self._folds = _folds(classes, seed)
        self._own = own = Scaling.of(rows, limit=PLAIN_LIMIT)
        plain, strength = self._best_regression(own(rows), own, STRENGTHS)
        self.scaling = scaling
        scaled, self.members = scaling(rows), [plain]
        for factor in OTHER_STRENGTHS:
            self.members.append(self._best_regression(scaled, scaling, [strength * factor])[0])
        if min(len(rows), ROWS_PER_TREE) * len(self.prior) <= MAX_TREE_CELLS:
            self.members.append(self._trees(scaled, scaling, seed))
        losses = np.array([member.loss for member in self.members]) / entr(self.prior).sum()
        self.weights = softmax(-LOSS_SENSITIVITY * losses).astype(np.float32)
        self.held_out = self.pooled(np.stack([member.held_out for member in self.members]))

    @property
    def accuracy(self) -> float | None:
        """On source rows that were left out, if any could be."""
        is_right = (self.held_out.argmax(1) == self.classes)[self._folds >= 0]
        return float(is_right.mean()) if len(is_right) else None

    def members_scores(self, rows: np.ndarray) -> np.ndarray:
        """(members, rows, classes)"""
        return np.stack([member.scores(rows) for member in self.members])

    def pooled(self, members_scores: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, members_scores, 1)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.pooled(self.members_scores(rows))

    def drift(self, rows: np.ndarray, proportions: np.ndarray) -> float:
        """How far the plain regression's scores may have moved on `rows`, labels aside.

        Each column's mean differs by something that `proportions` do not explain. Whether those
        differences add up or cancel cannot be seen, so they count as independent.
        """
        weights = (proportions / self.prior)[self.classes].astype(np.float32)
        expected = weights @ self._own(self._rows) / weights.sum()
        unexplained = self._own(rows).mean(0) - expected
        return float(np.linalg.norm(unexplained[:, None] * self.members[0].slopes, axis=0).mean())

    def usual_regression(self, rows: np.ndarray) -> np.ndarray:
        """The probabilities of logistic regression as anyone would fit it, with nothing added."""
        scaling = Scaling.of(self._rows, limit=WILD_LIMIT)
        scaled, fits, losses = scaling(self._rows), _new_fits(1e-4), []
        for strength in USUAL_STRENGTHS:
            losses.append(self._loss(self._cross_fit(scaled, fits, strength)[1]))
            if losses[-1] > min(losses):
                break
        best = LogisticRegression(alpha=1 / USUAL_STRENGTHS[np.argmin(losses)])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return best.fit(scaled, self.classes).predict_proba(scaling(rows)).astype(np.float32)

    def _loss(self, scores: np.ndarray) -> float:
        return float(-log_softmax(scores, axis=1)[np.arange(len(scores)), self.classes].mean())

    def _member(
        self, scores: Callable[[np.ndarray], np.ndarray], held_out: np.ndarray, slopes: np.ndarray
    ) -> Member:
        calibrated = calibration(held_out, one_hot(self.classes, len(self.prior)))
        held_out = calibrated(held_out)
        return Member(
            lambda rows: calibrated(scores(rows)),
            held_out,
            self._loss(held_out),
            calibrated.scale * slopes,
        )

    def _best_regression(
        self, scaled: np.ndarray, scaling: Scaling, strengths: np.ndarray | list[float]
    ) -> tuple[Member, float]:
        """Weakens the penalty for as long as that clearly helps on the rows left out."""
        fits = _new_fits(1e-3)
        variance = max(float(scaled.var(0).sum()), 1e-6)
        found: list[tuple[Member, float]] = []
        for strength in strengths:
            mean, held_out = self._cross_fit(scaled, fits, strength / variance)
            member = self._member(partial(_scaled_linear, scaling, mean), held_out, mean[:-1])
            if found and member.loss > (best := found[-1][0].loss) - max(0.002, 0.01 * best):
                break
            found.append((member, strength))
        return found[-1]

    def _cross_fit(
        self, scaled: np.ndarray, fits: list[LogisticRegression], strength: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the folds' coefficients, which saves a fit on all rows; held-out scores."""
        for fit in fits:
            fit.alpha = 1 / strength
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            parts = [
                _coefficients(fit.fit(scaled[self._folds != n], self.classes[self._folds != n]))
                for n, fit in enumerate(fits)
            ]
        mean = np.mean(parts, axis=0)
        held_out = _linear(scaled, mean)
        for number, part in enumerate(parts):
            held_out[self._folds == number] = _linear(scaled[self._folds == number], part)
        return mean, held_out

    def _trees(self, scaled: np.ndarray, scaling: Scaling, seed: int) -> Member:
        forest = ExtraTreesClassifier(
            TREES,
            min_samples_leaf=2,
            bootstrap=True,
            max_samples=min(len(scaled), ROWS_PER_TREE),
            oob_score=True,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of tiny sources
            forest.fit(scaled, self.classes)
        return self._member(
            lambda rows: logarithm(forest.predict_proba(scaling(rows)), 0.02),
            logarithm(forest.oob_decision_function_, 0.02),
            np.empty(0),
        )


def _new_fits(tolerance: float) -> list[LogisticRegression]:
    return [LogisticRegression(warm_start=True, tol=tolerance) for _ in range(FOLDS)]


def _folds(classes: np.ndarray, seed: int) -> np.ndarray:
    """Each class is dealt out in turn. A class's only row is in no fold, so every fit has it."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    folds = np.empty(len(classes), int)
    folds[order] = np.arange(len(classes)) % FOLDS
    return np.where(np.bincount(classes)[classes] > 1, folds, -1)


def _coefficients(fit: LogisticRegression) -> np.ndarray:
    """(columns + 1, classes), with the intercepts last."""
    both = np.vstack([fit.coef_.T, fit.intercept_]).astype(np.float32)
    return np.hstack([-both, both]) / 2 if both.shape[1] == 1 else both


def _scaled_linear(scaling: Scaling, coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _linear(scaling(rows), coefficients)


def _linear(rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return rows @ coefficients[:-1] + coefficients[-1]
