"""Adaptation as a scikit-learn classifier."""

import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from wmmd_caffe_compat.adaptation.priors import NO_LABEL
from wmmd_caffe_compat.data.samples import Samples, as_samples
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.layers import Options
from wmmd_caffe_compat.net.devices import CPU, use_gpu

from .fitting import fit
from .folder import whole_result
from .model import Model, Predictions
from .saving import load_model, save_model
from .task import Settings, Task


class Adapter(ClassifierMixin, BaseEstimator):
    """Learns from a labelled source, for an unlabelled target whose class proportions may differ.

    >>> model = Adapter().fit(X_source, y_source, X_target=X_target)
    >>> model.predict_proba(X_new), model.proportions_

    `X` is an array of rows or images, a DataFrame, or a list of texts or of images' paths.

    Args:
        method: "auto", "source", "dan", "wdan" or "wdan-plus".
        net: a built-in net's name, a Hugging Face name, a folder, or a torch module that turns
            inputs into rows. By default it follows from the data.
        weights: a local file or folder that stands in for the named net's weights.
        overrides: texts such as "max_iter=500" that change the recipe, as `--set` does.
        target_label: the value of `y` that marks target rows stacked under the source's, as a
            Pipeline needs them, or None. If it is "ask", a -1 among the labels is an error.
        gpu: the number of a GPU, or None for the CPU.
        cache: a folder that keeps a backbone's features between fits. By default none is kept.
        random_state: seeds everything.

    Attributes:
        classes_: the labels, in the order of the probabilities.
        proportions_: their estimated shares of the target, or without one their shares in `y`.
        proportions_interval_: (classes, 2), the low and high ends of 90% intervals.
        review_: the numbers of the target's rows that are most worth labelling.
        source_accuracy_: on held-out source rows, or None where there are too few images.
    """

    def __init__(
        self,
        method: str = "auto",
        net: str | torch.nn.Module | None = None,
        weights: str | None = None,
        overrides: Sequence[str] = (),
        target_label: Any | Literal["ask"] = "ask",
        gpu: int | None = None,
        cache: StrPath | None = None,
        random_state: int | np.random.RandomState | None = 1,
    ) -> None:
        self.method, self.net, self.weights, self.overrides = method, net, weights, overrides
        self.target_label, self.gpu, self.cache = target_label, gpu, cache
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        X_target: Any = None,
        labelled: Mapping[int, Any] | None = None,
        proportions: Mapping[Any, float] | ArrayLike | None = None,
    ) -> Self:
        """Without a target, it fits the source alone.

        Args:
            labelled: the labels of a few target rows, by row number from 0.
            proportions: the target's, if they are known: by label, or in the order of `classes_`.
        """
        require(y is not None, "Adapter requires y to be passed, but the target y is None")
        source, labels = self._samples(X, "X", reset=True), column_or_1d(y, warn=True)
        check_consistent_length(source.ids, labels)
        if labels.dtype == object:
            import pandas as pd

            gaps = np.flatnonzero(pd.isna(labels))
            require(not len(gaps), f"y has no label in row {listing(gaps)}; leave those rows out")
        target = None if X_target is None else as_samples(X_target, "X_target")
        if (is_target := self._target_rows(labels, target)).any():
            require(target is None, "give the target as X_target or as marked rows, not both")
            source, target = source.take(~is_target), source.take(is_target)
            labels = np.array(labels[~is_target].tolist())
        check_classification_targets(labels)
        names, classes = np.unique(labels, return_inverse=True)
        require(len(names) > 1, "y has one class; a classifier needs two or more")
        require(target is None or len(target) > 1, "the target needs at least two rows")
        known = None if labelled is None else _labels_by_row(labelled, len(target or ()), names)
        given = None if proportions is None else _shares(proportions, names)
        fitted = fit(Task(source, classes, names, target, known, given), self._settings())
        self.review_, self.source_accuracy_ = fitted.review, fitted.source_accuracy
        return self._holding(fitted.model)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X).probabilities

    def predict(self, X: Any) -> np.ndarray:
        classes = self._predictions(X).classes
        return self.classes_[classes]

    def unfamiliar(self, X: Any) -> np.ndarray:
        """From 0 to 1 for each row. Above a half, it is like nothing in the source."""
        return self._predictions(X).unfamiliar

    def save(self, folder: StrPath) -> None:
        """A result that is already there moves to the subfolder `earlier-N`."""
        check_is_fitted(self)
        with whole_result(Path(folder).expanduser()) as draft:
            save_model(self.model_, draft)

    @classmethod
    def load(cls, folder: StrPath, gpu: int | None = None, cache: StrPath | None = None) -> Self:
        """What `save` or `wmmd adapt` wrote."""
        self = cls(gpu=gpu, cache=cache)
        settings = self._settings()
        return self._holding(load_model(find(folder), settings.options, settings.store))

    def _holding(self, model: Model) -> Self:
        self.model_, self.classes_ = model, model.class_names
        self.proportions_ = model.proportions.estimate
        self.proportions_interval_ = np.column_stack(model.proportions[1:])
        return self

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        require(not isinstance(self.overrides, str), "overrides is a list of texts, not one text")
        return Settings(
            self.method,
            self.net,
            self.weights,
            tuple(self.overrides),
            int(seed),
            Options(CPU if self.gpu is None else use_gpu(self.gpu)),
            store=None if self.cache is None else FeatureStore(self.cache),
        )

    def _samples(self, X: Any, name: str, reset: bool) -> Samples:
        samples = as_samples(X, name)
        # Later tables are matched by their columns' names, in any order, and images are resized.
        if not samples.are_images and (reset or samples.table is None):
            shaped = X if hasattr(X, "columns") or samples.table is None else samples.table.frame
            validate_data(self, shaped, reset=reset, skip_check_array=True)
        return samples

    def _target_rows(self, labels: np.ndarray, target: Samples | None) -> np.ndarray:
        asks = isinstance(self.target_label, str) and self.target_label == "ask"
        marks = ["-1", "-1.0"] if asks else [str(self.target_label), f"{self.target_label}.0"]
        marked = np.isin(labels.astype(str), marks) & (self.target_label is not None)
        require(
            not (asks and target is None and marked.any() and len(set(labels[~marked])) > 1),
            "some labels are -1. If those rows are the target, set target_label=-1; if -1 is a "
            "class, set target_label=None",
        )
        return marked & (not asks)

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self)
        found = self.model_.predict(self._samples(X, "X", reset=False))
        if found.unreadable:
            raise InputError(listing(found.unreadable, 100, "\n"))
        return found


def _class_numbers(labels: list[Any], names: np.ndarray, what: str) -> list[int]:
    by_name = {name: number for number, name in enumerate(names.tolist())}
    unknown = [label for label in labels if label not in by_name]
    require(not unknown, f"{what}: y has no class {listing(unknown)}, only {listing(names)}")
    return [by_name[label] for label in labels]


def _labels_by_row(labelled: Mapping[int, Any], rows: int, names: np.ndarray) -> np.ndarray:
    require(hasattr(labelled, "items"), "give labelled as a dict from row numbers to labels")
    given, labels = dict(labelled.items()), np.full(rows, NO_LABEL)
    wrong = [row for row in given if not (isinstance(row, numbers.Integral) and row in range(rows))]
    require(not wrong, f"labelled: the target has {rows} rows, and no row {listing(wrong)}")
    labels[list(given)] = _class_numbers(list(given.values()), names, "labelled")
    return labels


def _shares(proportions: Any, names: np.ndarray) -> np.ndarray:
    if hasattr(proportions, "items"):
        given, values = dict(proportions.items()), np.full(len(names), np.nan)
        values[_class_numbers(list(given), names, "proportions")] = list(given.values())
    else:
        values = np.asarray(proportions, float)
    require(
        values.shape == names.shape and values.min() >= 0 and 0 < values.sum() < np.inf,
        f"proportions needs a share of 0 or more for each of the classes {listing(names)}",
    )
    return values / values.sum()
