"""The predictions file that `wmmd adapt` and `wmmd landmarks` both write."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from wmmd_caffe_compat.formats.tables import write_csv

PREDICTIONS = "predictions.csv"


def write_predictions(path: Path, ids: list[str], names: np.ndarray, scores: np.ndarray) -> None:
    best = softmax(scores, axis=1).max(1)
    rows = zip(ids, names[scores.argmax(1)].tolist(), (f"{x:.6f}" for x in best), strict=True)
    write_csv(path, ("id", "label", "confidence"), rows)
