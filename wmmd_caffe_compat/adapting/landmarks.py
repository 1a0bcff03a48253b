"""What `wmmd landmarks` writes."""

from pathlib import Path

import numpy as np

from wmmd_caffe_compat.adaptation.classifiers import LandmarkClassifier
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.drawing.figures import figure, printable
from wmmd_caffe_compat.formats.tables import write_csv

THUMBNAIL, PER_SIDE, MAX_CLASSES = 72, 6, 40


def write_landmarks(out: Path, model: LandmarkClassifier, source: Samples) -> None:
    labels = np.asarray(source.labels)
    rows = [
        (dimension, scale, source.ids[row], labels[row].item())
        for (dimension, scale), chosen in model.landmarks_.items()
        for row in chosen
    ]
    write_csv(out / "landmarks.csv", ("dimension", "scale", "id", "label"), rows)
    if source.images:
        votes = np.bincount(
            np.concatenate([np.zeros(0, int), *model.landmarks_.values()]), minlength=len(source)
        )
        _contact_sheet(out / "landmarks.png", source.images.paths, labels, votes)


def _contact_sheet(path: Path, images: list[str], labels: np.ndarray, votes: np.ndarray) -> None:
    """For each class, the rows chosen at most scales beside rows chosen at none."""
    classes, form = np.unique(labels)[:MAX_CLASSES], ImageFormat(THUMBNAIL, THUMBNAIL)
    sheets = np.full((2, len(classes), THUMBNAIL, PER_SIDE, THUMBNAIL, 3), 255, np.uint8)
    for line, label in enumerate(classes):
        rows = np.flatnonzero(labels == label)
        rows = rows[np.argsort(-votes[rows], kind="stable")]
        for sheet, shown in zip(
            sheets, (rows[votes[rows] > 0], rows[votes[rows] == 0]), strict=True
        ):
            for place, row in enumerate(shown[:PER_SIDE]):
                sheet[line, :, place] = form.load(images[row])[..., ::-1]
    with figure(10, 0.72 * len(classes) + 0.5, path) as drawn:
        for side, title in enumerate(("Landmarks, most often chosen first", "Never chosen")):
            axes = drawn.add_subplot(
                1, 2, side + 1, title=title, xticks=[], yticks=[], frame_on=False
            )
            axes.imshow(sheets[side].reshape(len(classes) * THUMBNAIL, -1, 3))
            if side == 0:
                axes.set_yticks(
                    THUMBNAIL * (np.arange(len(classes)) + 0.5),
                    [printable(str(x))[:24] for x in classes],
                )
