"""The classifiers on fixed features that the tables compare."""

from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from wmmd_caffe_compat.adaptation.classifiers import (
    FeatureAdapter,
    GFKClassifier,
    LandmarkClassifier,
    SubspaceAlignmentClassifier,
    probabilities_of,
)
from wmmd_caffe_compat.errors import require


class _SourceOnlySVM(FeatureAdapter):
    """A linear SVM on the same preprocessing, with C chosen by cross-validation on the source."""

    normalize_rows = "auto"

    def _adapt(self, source: np.ndarray, classes: np.ndarray, target: np.ndarray) -> None:
        search = GridSearchCV(LinearSVC(dual=False), {"C": np.logspace(-5, -2, 4)}, cv=3)
        self.search_ = search.fit(source, classes)

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        return probabilities_of(self.search_, rows)


def feature_classifier(name: str, dimension: int) -> Any:
    classifiers = {
        "linear-svm": _SourceOnlySVM(),
        "gfk-1nn": GFKClassifier(dimension, KNeighborsClassifier(1)),
        "gfk-svm": GFKClassifier(dimension),
        "subspace-alignment": SubspaceAlignmentClassifier(dimension, normalize_rows=False),
        "landmarks": LandmarkClassifier(),
        "landmarks-paper": LandmarkClassifier((dimension,), learn_weights=True, C=None),
    }
    require(
        name in classifiers, f"unknown classifier '{name}'; choose from {', '.join(classifiers)}"
    )
    return classifiers[name]
