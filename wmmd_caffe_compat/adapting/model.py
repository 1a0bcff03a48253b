"""A fitted model: a backbone, a classifier, and a sense of what is unfamiliar."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from wmmd_caffe_compat.adaptation.auto.doubt import Proportions
from wmmd_caffe_compat.adaptation.auto.novelty import Novelty
from wmmd_caffe_compat.data.samples import Samples

from .backbones import Backbone
from .classifier import Classifier

BLOCK_VALUES = 8 << 20  # inputs are encoded and classified this many values at a time
BLOCK_IMAGES = 1024
MOST_DOUBT = 0.9  # how far a wholly unfamiliar row's probabilities move towards even ones


@dataclass(frozen=True)
class Predictions:
    ids: list[str]
    probabilities: np.ndarray  # (rows, classes)
    unfamiliar: np.ndarray  # from 0 to 1
    unreadable: list[str] = field(default_factory=list)  # why each input left out was left out

    @property
    def classes(self) -> np.ndarray:
        return self.probabilities.argmax(1)


@dataclass(frozen=True)
class Model:
    backbone: Backbone
    classifier: Classifier
    class_names: np.ndarray
    proportions: Proportions
    novelty: Novelty | None  # a result folder of format 1 has none

    def classify(self, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and how unfamiliar each row is."""
        scores, rows = self.classifier(encoded)
        unfamiliar = self.novelty(rows) if self.novelty else np.zeros(len(rows), np.float32)
        doubt = MOST_DOUBT * unfamiliar[:, None]
        return (1 - doubt) * softmax(scores, axis=1) + doubt / scores.shape[1], unfamiliar

    def predict(
        self, samples: Samples, progress: Callable[[int], None] = lambda _: None
    ) -> Predictions:
        """In blocks, so that memory holds only the results."""
        size = BLOCK_IMAGES if samples.are_images else BLOCK_VALUES // len(self.backbone.columns)
        parts = [(np.empty((0, len(self.class_names)), np.float32), np.empty(0, np.float32))]
        faults: dict[int, str] = {}
        for first in range(0, len(samples), size := max(size, 1)):
            rows = np.arange(first, min(first + size, len(samples)))
            encoded, reasons = self.backbone.encode_readable(
                samples if len(rows) == len(samples) else samples.take(rows),
                lambda done, first=first: progress(first + done),  # type: ignore[misc]
            )
            faults |= {first + row: reason for row, reason in reasons.items()}
            if len(encoded):
                parts.append(self.classify(encoded))
        ids = [x for row, x in enumerate(samples.ids) if row not in faults]
        probabilities, unfamiliar = map(np.concatenate, zip(*parts, strict=True))
        return Predictions(ids, probabilities, unfamiliar, list(faults.values()))
