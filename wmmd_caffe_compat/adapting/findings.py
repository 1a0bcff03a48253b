"""What a fit found, in plain words and numbers, for the summary and the report."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from wmmd_caffe_compat.adaptation.auto import doubt
from wmmd_caffe_compat.adaptation.auto.committee import MIN_WEIGHT
from wmmd_caffe_compat.adaptation.auto.probabilities import one_hot, shares
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.data.classes import distinct_ids
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.errors import listing

from .fitting import Fit
from .judging import Judgement
from .model import Predictions
from .review import shown_cells

MIN_COLUMN_SHIFT = 0.3  # in standard deviations
MIN_SKILL = 0.1
SETTLED_WIDTH, SETTLED_CONFIDENCE = 0.1, 0.9
THUMBNAIL = 96
SHOWN_CELLS, CELL_LENGTH = 8, 200
OPINIONS = {
    "label shift": "re-estimated class proportions",
    "neighbours": "each row's neighbours",
    "clusters": "the target's clusters",
    "realigned": "class centres moved onto the target",
    "wdan": "a net trained to match the two domains",
}
NETS = {
    "source": "A net was trained on the source alone",
    "dan": "A net was trained with MMD, which assumes the source's class proportions",
    "wdan": "A net was trained with weighted MMD",
    "wdan-plus": "A net was trained with weighted MMD and its own confident guesses",
}


@dataclass(frozen=True)
class Findings:
    source: str
    target: str
    verdict: list[str]  # paragraphs
    warnings: list[str]
    notes: list[str]  # on how the data was read
    classes: list[dict[str, Any]]  # label, source, estimate, low, high, and perhaps true
    review: list[dict[str, Any]]  # id, predicted, confidence, cells, thumbnail
    accuracy: float | None  # by the target's own labels, where it has some


def findings(
    fit: Fit, predictions: Predictions, truth: np.ndarray | None, notes: list[str], review: str
) -> Findings:
    """`truth` only scores. `review` is the path of the file of rows to label."""
    task, model, judgement = fit.task, fit.model, fit.judgement
    assert task.target is not None
    assert judgement is not None
    count = len(model.class_names)
    columns = {"label": model.class_names.astype(str), "source": shares(task.classes, count)}
    columns |= model.proportions._asdict()
    accuracy = None
    if truth is not None:
        columns["true"] = shares(truth[truth >= 0], count)
        scored = (truth >= 0) & _unlabelled(fit)
        accuracy = float(np.mean((predictions.classes == truth)[scored])) if scored.any() else None
    verdict = [
        _what_was_done(fit, judgement),
        _what_changed(fit, judgement, predictions),
        _shifted_columns(fit, judgement),
        _how_sure(fit, predictions, review),
    ]
    return Findings(
        task.source.name,
        task.target.name,
        [text for text in verdict if text],
        _warnings(fit, judgement, predictions),
        [*notes, *model.backbone.notes(), *_sampling(fit, judgement)],
        [{name: x[row].item() for name, x in columns.items()} for row in range(count)],
        _review(fit, task.target, predictions),
        accuracy,
    )


def _unlabelled(fit: Fit) -> np.ndarray:
    labelled = fit.task.labelled
    return np.ones(len(fit.task.target or ()), bool) if labelled is None else labelled < 0


def _what_was_done(fit: Fit, judgement: Judgement) -> str:
    method, evidence, weights = fit.settings.method, judgement.evidence, judgement.weights
    if method != "auto":
        text = f"{NETS[method]}, as --method {method} asks."
    elif evidence is None:
        text = f"{NETS['wdan-plus']}, since a net that learns from pixels can learn the target's."
    elif weights.get("fallback", 0) > 0.5:
        text = (
            "Little was adapted. The source model's scores are so different on the target that "
            "nothing built on them could be trusted, so plain logistic regression has most say."
        )
    else:
        heard = {x: weights[x] for x in OPINIONS if weights.get(x, 0) >= MIN_WEIGHT}
        says = [f"{OPINIONS[name]} ({weight:.0%})" for name, weight in heard.items()]
        text = (
            f"The result is a weighted vote. A model of the source alone has "
            f"{1 - sum(heard.values()):.0%} of the say, and the rest goes to its corrections by "
            f"{', '.join(says[:-1])}{' and ' * (len(says) > 1)}{''.join(says[-1:])}."
        )
        if weights["label shift"] < MIN_WEIGHT:
            text += " The proportions were not re-estimated, as that model's parts dispute them."
        if weights.get("wdan", 0) < MIN_WEIGHT:
            text += " No net was trained to match the domains, as the classes form no clusters."
    if labelled := int((~_unlabelled(fit)).sum()):
        text += f" Your {labelled} labels then corrected the result."
    return text + " The proportions are the ones you gave." * (fit.task.proportions is not None)


def _what_changed(fit: Fit, judgement: Judgement, predictions: Predictions) -> str:
    parts = []
    if fit.source_accuracy is not None:
        parts.append(f"The held-out source accuracy is {fit.source_accuracy:.1%}.")
    if judgement.unadapted is not None:
        changed = predictions.classes[judgement.target.places] != judgement.unadapted
        parts.append(
            f"Adapting changed {changed.sum():,} of {len(changed):,} predictions "
            f"({changed.mean():.1%})."
        )
    return " ".join(parts)


def _shifted_columns(fit: Fit, judgement: Judgement) -> str:
    """By how far the target's mean is from the source's under the target's class proportions."""
    backbone, source, target = fit.model.backbone, judgement.source, judgement.target
    if fit.task.source.are_images or len(set(backbone.columns)) < 2:
        return ""
    scaling = Scaling.of(source.rows, target.rows)
    members = one_hot(source.classes, len(fit.model.class_names))
    expected = members / members.sum(0) @ fit.model.proportions.estimate @ scaling(source.rows)
    moved, names = np.abs(scaling(target.rows).mean(0) - expected), np.array(backbone.columns)
    shifts = {}
    for name in dict.fromkeys(backbone.columns):
        own = names == name
        # Among an embedding's hundreds of numbers, some move far by chance.
        is_embedded = backbone.embedded[own].any()
        shifts[name] = np.sqrt(np.square(moved[own]).mean()) if is_embedded else moved[own].max()
    most = [x for x in sorted(shifts, key=lambda x: -shifts[x]) if shifts[x] >= MIN_COLUMN_SHIFT]
    if not most:
        return "No column shifted by more than the class proportions explain."
    named = listing(f"{name} ({shifts[name]:.1f})" for name in most[:4])
    return f"The columns that shifted most, in standard deviations, are {named}."


def _how_sure(fit: Fit, predictions: Predictions, review: str) -> str:
    unlabelled, (_, low, high) = _unlabelled(fit), fit.model.proportions
    if not unlabelled.any():
        return ""
    expected, labelled = (
        float(predictions.probabilities[unlabelled].max(1).mean()),
        (~unlabelled).sum(),
    )
    how = f"fill in the labels in {review}, and run again with --labelled {review}."
    if labelled:
        least, most = doubt.accuracy_interval(expected, int(labelled))
        return (
            f"By your labels, the estimated accuracy on the other rows is {expected:.0%} "
            f"({least:.0%} to {most:.0%}). To narrow that, {how}"
        )
    start = f"The model expects to be right on {expected:.0%} of the target"
    if expected >= SETTLED_CONFIDENCE and (high - low).max() <= SETTLED_WIDTH:
        return f"{start}, so labels would change little. To check that, {how}"
    return (
        f"{start}, but without labels a shift of the data can look just like a change of "
        f"proportions. Label some rows: {how}"
    )


def _warnings(fit: Fit, judgement: Judgement, predictions: Predictions) -> list[str]:
    found = []
    if strange := int((predictions.unfamiliar > 0.5).sum()):
        found.append(
            f"{strange:,} of {len(predictions.ids):,} target rows are like nothing in the source. "
            "They have a high 'unfamiliar' score and a low confidence, and did not teach the model."
        )
    if judgement.evidence and judgement.evidence.skill < MIN_SKILL:
        found.append("Even in the source, the columns say little about the class.")
    counts = np.bincount(fit.task.classes)
    if len(rare := fit.model.class_names[counts < 5]):
        found.append(f"These classes have under 5 source rows, too few to learn: {listing(rare)}.")
    return found


def _sampling(fit: Fit, judgement: Judgement) -> list[str]:
    if judgement.trained and fit.task.source.are_images:
        return []
    sizes = (
        ("source", len(judgement.source), len(fit.task.source)),
        ("target", len(fit.encoded or ()), len(fit.task.target or ())),
    )
    return [
        f"The model was fitted on {used:,} of the {name}'s {whole:,} rows."
        for name, used, whole in sizes
        if used < whole
    ]


def _review(fit: Fit, target: Samples, predictions: Predictions) -> list[dict[str, Any]]:
    assert fit.review is not None
    (columns, cells), ids = shown_cells(target, fit.review), distinct_ids(target.ids)
    return [
        {
            "id": ids[row],
            "predicted": str(fit.model.class_names[predictions.probabilities[row].argmax()]),
            "confidence": float(predictions.probabilities[row].max()),
            "cells": {
                k: str(x)[:CELL_LENGTH] for k, x in zip(columns[:SHOWN_CELLS], helps, strict=False)
            },
            "thumbnail": _thumbnail(target, row) if target.are_images else None,
        }
        for row, helps in zip(fit.review, cells, strict=True)
    ]


def _thumbnail(samples: Samples, row: int) -> str:
    """A JPEG file in base 64."""
    import cv2

    from .backbones.images import some_images

    (image,) = some_images(samples.take([row]))
    if image.dtype != np.uint8:
        image = (255 * (image - image.min()) / max(np.ptp(image), 1e-20)).astype(np.uint8)
    height, width = (max(round(x * THUMBNAIL / max(image.shape[:2])), 1) for x in image.shape[:2])
    small = ImageFormat(height, width, antialias=True).convert(np.ascontiguousarray(image))
    return base64.b64encode(cv2.imencode(".jpg", small)[1].tobytes()).decode()
