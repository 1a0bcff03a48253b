"""scikit-learn classifiers that adapt fixed features to an unlabelled target.

Give the target as `fit(X, y, X_target=...)`. In a Pipeline, whose earlier steps must see both
domains, stack its rows under the source's and label them -1. `predict` takes target rows.
Without a target they fit the source alone.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from wmmd_caffe_compat.errors import require

from .kernel_learning import Machine, train_machine
from .landmark_selection import select_landmarks
from .scaling import Scaling
from .subspaces import flow_factor_of, geodesic_flow_factor, principal_axes

log = logging.getLogger(__name__)

UNLABELLED = ("-1", "-1.0")  # as text, which labels of any type can be compared with
# Rows count as histograms when they are non-negative, this wide, and this often zero.
MIN_HISTOGRAM_BINS, MIN_HISTOGRAM_ZEROS = 32, 0.1
LIMIT = 40  # standard deviations: a rare word's count may lie that far out, and a wild cell further
DEFAULT_PENALTY = 1024.0
PENALTIES = 2.0 ** np.arange(4, 15, 2)


def are_histograms(*domains: np.ndarray) -> bool:
    return all(
        x.shape[1] >= MIN_HISTOGRAM_BINS and x.min() >= 0 and (x == 0).mean() >= MIN_HISTOGRAM_ZEROS
        for x in domains
    )


@dataclass(frozen=True)
class Standardizer:
    """One domain's preprocessing."""

    by_row_sum: bool
    scaling: Scaling

    @classmethod
    def of(cls, rows: np.ndarray, by_row_sum: bool) -> Self:
        return cls(by_row_sum, Scaling.of(_shares(rows) if by_row_sum else rows, limit=LIMIT))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.scaling(_shares(rows) if self.by_row_sum else rows)


def _shares(rows: np.ndarray) -> np.ndarray:
    sums = np.abs(rows).sum(1, keepdims=True)
    return rows / np.where(sums > 0, sums, 1)


def _marks_of_target(labels: np.ndarray) -> np.ndarray:
    """Beside a single other label, -1 can only be the second class."""
    marked = np.isin(labels.astype(str), UNLABELLED)
    return marked & (len(set(labels[~marked])) > 1)


class FeatureAdapter(ClassifierMixin, BaseEstimator):
    normalize_rows: bool | Literal["auto"]

    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        floats = [np.float64, np.float32]
        source, labels = validate_data(self, X, y, dtype=floats)
        if X_target is not None:
            target = check_array(X_target, dtype=floats, copy=X_target is X, input_name="X_target")
        elif (is_target := _marks_of_target(labels)).any():
            source, target = source[~is_target], source[is_target]
            labels = np.array(labels[~is_target].tolist())
        else:
            target = source
        check_classification_targets(labels)
        require(
            source.shape[1] == target.shape[1],
            f"source rows have {source.shape[1]} features and target rows {target.shape[1]}",
        )
        self.classes_, classes = np.unique(labels, return_inverse=True)
        require(len(self.classes_) > 1, "the source has one class or none; it needs two or more")
        require(len(target) > 1, "the target needs at least two rows")
        by_sum = (
            are_histograms(source, target)
            if self.normalize_rows == "auto"
            else bool(self.normalize_rows)
        )
        self.target_standardizer_ = Standardizer.of(target, by_sum)
        scaled = self.target_standardizer_(target)
        source = scaled if source is target else Standardizer.of(source, by_sum)(source)
        # NumPy, SciPy and torch each have their own threads, which starve one another in turn.
        with threadpool_limits(1, user_api="blas"):
            self._adapt(source, classes, scaled)
        return self

    def _target_rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.target_standardizer_(
            validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._target_rows(X)
        return self.classes_[self._probabilities(rows).argmax(1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Of an SVM, the softmax of its scores, which ranks rows and is not calibrated."""
        return self._probabilities(self._target_rows(X))

    def _adapt(self, source: np.ndarray, classes: np.ndarray, target: np.ndarray) -> None:
        raise NotImplementedError

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def probabilities_of(estimator: Any, rows: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(rows)
    scores = estimator.decision_function(rows).astype(float)
    return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)


class _Projecting(TransformerMixin, FeatureAdapter):
    """Maps both domains linearly into one space, and trains `estimator` there."""

    def __init__(
        self,
        dimension: int = 20,
        estimator: Any = None,
        normalize_rows: bool | Literal["auto"] = "auto",
    ) -> None:
        self.dimension, self.estimator, self.normalize_rows = dimension, estimator, normalize_rows

    def _adapt(self, source: np.ndarray, classes: np.ndarray, target: np.ndarray) -> None:
        require(self.dimension > 0, "dimension must be positive")
        axes = [principal_axes(rows, self.dimension) for rows in (source, target)]
        source_map, self.components_ = self._maps(*axes)
        projected = source @ source_map
        estimator = self._default(projected) if self.estimator is None else clone(self.estimator)
        self.estimator_ = estimator.fit(projected, classes)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Target rows in the common space."""
        return self._target_rows(X) @ self.components_

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        return probabilities_of(self.estimator_, rows @ self.components_)

    def _maps(
        self, source_axes: np.ndarray, target_axes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _default(self, projected: np.ndarray) -> Any:
        raise NotImplementedError


class GFKClassifier(_Projecting):
    """The geodesic flow kernel (Gong et al., CVPR 2012), by default with a linear SVM."""

    def _maps(
        self, source_axes: np.ndarray, target_axes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        factor = geodesic_flow_factor(source_axes, target_axes)
        return factor, factor

    def _default(self, projected: np.ndarray) -> Any:
        return LinearSVC(C=1 / max(np.square(projected).sum(1).mean(), 1e-12), dual=False)


class SubspaceAlignmentClassifier(_Projecting):
    """Subspace alignment, by default with one nearest neighbour."""

    def _maps(
        self, source_axes: np.ndarray, target_axes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return source_axes @ (source_axes.T @ target_axes), target_axes

    def _default(self, projected: np.ndarray) -> Any:
        return KNeighborsClassifier(1)


class LandmarkClassifier(FeatureAdapter):
    """Landmark adaptation (Gong, Grauman and Sha, ICML 2013).

    Args:
        dimensions: the subspace sizes. Each gives its own landmarks and kernels, all pooled.
        learn_weights: learn the kernels' weights, as the paper does, instead of averaging them.
        C: the SVM's penalty. None picks it on the source rows that are not landmarks.
        normalize_rows: divide each row by its sum first. "auto" does so for histograms only.
        max_rows: a larger domain is subsampled to about this many rows, the source by class.
        random_state: seeds that subsample.

    Attributes:
        landmarks_: the source's row numbers, for each (dimension, scale) that survived.
        kernel_weights_: in the same order.
    """

    def __init__(
        self,
        dimensions: Sequence[int] = (10, 20),
        learn_weights: bool = False,
        C: float | None = DEFAULT_PENALTY,
        normalize_rows: bool | Literal["auto"] = "auto",
        max_rows: int = 2500,
        random_state: int | None = 0,
    ) -> None:
        self.dimensions, self.learn_weights, self.C = dimensions, learn_weights, C
        self.normalize_rows, self.max_rows, self.random_state = (
            normalize_rows,
            max_rows,
            random_state,
        )

    def _adapt(self, source: np.ndarray, classes: np.ndarray, target: np.ndarray) -> None:
        dimensions = list(dict.fromkeys(np.atleast_1d(self.dimensions).tolist()))
        require(min(dimensions, default=0) > 0, "dimensions must be positive")
        require(
            self.max_rows >= max(len(self.classes_), 2),
            f"max_rows must be at least the {len(self.classes_)} classes",
        )
        has_target = source is not target
        kept = self._subsample(classes, "source")
        source, classes = source[kept], classes[kept]
        target = target[self._subsample(np.zeros(len(target), int), "target")]
        axes = [principal_axes(rows, max(dimensions)) for rows in (source, target)]
        wholes = [geodesic_flow_factor(*(x[:, :size] for x in axes)) for size in dimensions]

        def tasks(
            size: int, whole: np.ndarray
        ) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]:
            """Each scale's landmarks, and the GFK of the task in which they have changed sides."""
            found = {}
            for scale, rows in select_landmarks(source @ whole, target @ whole, classes).items():
                sides = np.delete(source, rows, axis=0), np.concatenate([target, source[rows]])
                found[size, scale] = rows, flow_factor_of(*sides, size)
            return found

        with ThreadPoolExecutor(2) as pool:
            parts = list(pool.map(tasks, dimensions, wholes)) if has_target else []
        chosen = {key: rows for part in parts for key, (rows, _) in part.items()}
        factors = [factor for part in parts for _, factor in part.values()]
        self.landmarks_ = {key: kept[rows] for key, rows in chosen.items()}
        training = np.unique(np.concatenate(list(chosen.values()) or [np.arange(len(source))]))
        if has_target and not chosen:
            log.warning("No scale selects landmarks, so all source rows train, on the plain GFK")
        machine = self._train(source, classes, training, factors or wholes)
        self.kernel_weights_ = machine.kernel_weights[: len(chosen)]
        self.machine_ = machine

    def _subsample(self, classes: np.ndarray, domain: str) -> np.ndarray:
        if len(classes) <= self.max_rows:
            return np.arange(len(classes))
        log.warning(
            "Using about %d of the %s's %d rows (max_rows)", self.max_rows, domain, len(classes)
        )
        rng, share = np.random.default_rng(self.random_state), self.max_rows / len(classes)
        members = (np.flatnonzero(classes == label) for label in range(classes.max() + 1))
        return np.sort(
            np.concatenate([rng.permutation(x)[: max(round(share * len(x)), 1)] for x in members])
        )

    def _train(
        self,
        source: np.ndarray,
        classes: np.ndarray,
        training: np.ndarray,
        factors: list[np.ndarray],
    ) -> Machine:
        held_out = np.setdiff1d(np.arange(len(source)), training)
        validates = self.C is None and len(held_out) > 0
        penalties = PENALTIES if validates else [DEFAULT_PENALTY if self.C is None else self.C]
        machines = [
            train_machine(source[training], classes[training], factors, x, self.learn_weights)
            for x in penalties
        ]
        return max(
            machines,
            key=lambda x: (x.scores(source[held_out]).argmax(1) == classes[held_out]).sum(),
        )

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(self.machine_.scores(rows).astype(float), axis=1)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """(rows, classes) one-versus-all SVM scores."""
        rows = self._target_rows(X)
        return self.machine_.scores(rows)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """As `class_scores`, but for two classes only the second's, as scikit-learn expects."""
        scores = self.class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores
