"""From a task to a model. Nothing here writes a file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from wmmd_caffe_compat.adaptation.auto import doubt, feedback
from wmmd_caffe_compat.adaptation.auto.committee import spread_to_the_rest
from wmmd_caffe_compat.adaptation.auto.distilling import distilled
from wmmd_caffe_compat.adaptation.auto.novelty import Novelty
from wmmd_caffe_compat.adaptation.auto.probabilities import (
    calibration,
    normalized,
    one_hot,
    shares,
    with_proportions,
)
from wmmd_caffe_compat.adaptation.auto.source_model import SourceModel
from wmmd_caffe_compat.adaptation.auto.structure import Structure
from wmmd_caffe_compat.adaptation.priors import NO_LABEL
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.errors import require

from .backbones import choose_backbone
from .classifier import Classifier
from .encoding import encode_task
from .judging import Judgement, judge_pixels, judge_rows
from .model import Model, Predictions
from .recipes import TEMPLATES, Recipe
from .task import Domain, Settings, Task
from .threads import threads_for

REVIEW_ROWS = 30
SOURCE_WEIGHT = 1 / 3  # in a student's lessons, against the target's 1
LABELLED_WEIGHT = 10
UNMEASURED_DRIFT = 1.0  # for a net on pixels; about the largest seen on rows


@dataclass(frozen=True)
class Fit:
    """A model, and what a report needs to say about it."""

    task: Task
    settings: Settings
    model: Model
    recipe: Recipe
    records: list[dict[str, Any]]  # the solver's metrics
    source_accuracy: float | None  # on held-out rows
    encoded: Domain | None = None  # the target's rows that were fitted on, familiar or not
    judgement: Judgement | None = None
    review: np.ndarray | None = None  # the target's rows that are worth labelling

    def predict_target(self) -> Predictions:
        target, encoded = self.task.target, self.encoded
        assert target is not None
        if encoded and len(encoded) == len(target):
            return Predictions(target.ids, *self.model.classify(encoded.rows))
        with self.settings.progress("Predicting", len(target)) as show:
            return self.model.predict(target, show)


def fit(task: Task, settings: Settings) -> Fit:
    if task.target is None:
        require(task.labelled is None, "labelled target rows need a target")
        require(task.proportions is None, "known proportions need a target")
        require(settings.method in ("auto", "source"), f"{settings.method} needs a target")
    backbone = choose_backbone(
        task.source,
        task.target,
        settings.net,
        settings.weights,
        settings.options,
        settings.store,
        settings.only_float32,
    )
    takes_rows = backbone.recipe == "features"
    if task.target is None and not takes_rows:
        settings = replace(settings, method="source")
    recipe = Recipe(backbone, task.classes, task.proportions, settings)
    source, target = encode_task(task, backbone, TEMPLATES[backbone.recipe].most_rows, settings)
    records: list[dict[str, Any]] = []

    def record(kind: str, iteration: int, **fields: Any) -> None:
        records.append({"kind": kind, "iteration": iteration, **fields})

    # NumPy, SciPy and torch each have their own threads, which starve one another in turn.
    with threadpool_limits(1, user_api="blas"):
        if target is None and settings.method == "auto":
            classifier, novelty, accuracy = _fit_source(source, recipe.steps, settings)
            judgement = None
        else:
            # A recipe always reads a target, though the method `source` learns nothing from it.
            seen = target or replace(source, classes=np.full(len(source), NO_LABEL))
            judge = judge_rows if takes_rows else judge_pixels
            judgement = judge(source, seen, task.proportions, recipe, settings, record)
            classifier, proportions, review = _conclude(judgement, seen, task, recipe, settings)
            novelty, accuracy = judgement.novelty, judgement.source_accuracy
    if target is None:
        proportions = doubt.Proportions(*[shares(task.classes, 0)] * 3)
    model = Model(backbone, classifier, task.class_names, proportions, novelty)
    fitted = Fit(task, settings, model, recipe, records, accuracy)
    return replace(fitted, encoded=target, judgement=judgement, review=review) if target else fitted


def _conclude(
    judgement: Judgement, whole: Domain, task: Task, recipe: Recipe, settings: Settings
) -> tuple[Classifier, doubt.Proportions, np.ndarray]:
    """Bring in what the user knows, and make the net that says the result."""
    target, points = judgement.target, judgement.structure.points
    believed, calibrated = judgement.probabilities, judgement.calibrated
    known, opinions = target.classes != NO_LABEL, list(judgement.opinions.values())
    if known.any():
        believed = believed if judgement.trained is None else (believed + calibrated) / 2
        believed = calibrated = feedback.corrected(believed, opinions, points, target.classes)
    if task.proportions is None:
        drift = judgement.evidence.drift if judgement.evidence else UNMEASURED_DRIFT
        proportions = doubt.DOUBT.proportions(believed, opinions, drift, int(known.sum()))
    else:
        proportions = doubt.Proportions(*[task.proportions] * 3)
        believed, calibrated = (
            with_proportions(x, task.proportions) for x in (believed, calibrated)
        )
    classifier = judgement.trained or _student(judgement, whole, believed, recipe.steps, settings)
    scores = classifier(whole.rows[np.searchsorted(whole.places, target.places)])[0]
    # A student has learned the corrections. Another net takes them as one offset for each class.
    is_corrected = bool(judgement.trained) and (known.any() or task.proportions is not None)
    classifier.calibrate(calibration(scores, calibrated, is_corrected))
    chosen = feedback.rows_to_review(believed, points, known, REVIEW_ROWS, settings.seed)
    return classifier, proportions, target.places[chosen]


def _student(
    judgement: Judgement, whole: Domain, believed: np.ndarray, steps: int, settings: Settings
) -> Classifier:
    source, target, model = judgement.source, judgement.target, judgement.source_model
    assert model is not None
    rows, lessons = [target.rows], [believed]
    weights = [np.where(target.classes == NO_LABEL, 1.0, LABELLED_WEIGHT)]
    if (unfamiliar := ~np.isin(whole.places, target.places)).any():
        # They have changed no belief about the other rows, but they need a label too.
        start = softmax(model.scores(whole.rows), axis=1)
        start[~unfamiliar] = believed
        guesses = spread_to_the_rest(Structure(model.scaling(whole.rows), settings.seed), start)
        rows.append(whole.rows[unfamiliar])
        lessons.append(guesses[unfamiliar])
        weights.append(np.ones(unfamiliar.sum()))
    # The source keeps the net sensible away from the target's rows, under the target's proportions.
    others, said = _source_lessons(source, model, settings.seed)
    rows.append(others)
    lessons.append(normalized(said * (believed.mean(0) + 1e-4) / model.prior))
    weights.append(np.full(len(others), SOURCE_WEIGHT * weights[0].sum() / len(others)))
    joined = [np.concatenate(parts) for parts in (rows, lessons, weights)]
    return _taught(joined[0], joined[1], joined[2], model.scaling, steps, settings)


def _fit_source(
    source: Domain, steps: int, settings: Settings
) -> tuple[Classifier, Novelty, float | None]:
    scaling = Scaling.of(source.rows)
    model = SourceModel(source.rows, source.classes, scaling, settings.seed)
    rows, lessons = _source_lessons(source, model, settings.seed)
    classifier = _taught(rows, lessons, np.ones(len(rows)), scaling, steps, settings)
    return classifier, Novelty.of(scaling, source.rows, source.classes, None), model.accuracy


def _source_lessons(source: Domain, model: SourceModel, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The source's rows, and as many rows between them, with the source model's probabilities."""
    rng = np.random.default_rng(seed)
    mix = rng.uniform(0, 0.5, (len(source), 1)).astype(np.float32)
    between = (1 - mix) * source.rows + mix * source.rows[rng.permutation(len(source))]
    # On rows that it was fitted to, the model is too sure.
    own = softmax(model.held_out, axis=1)
    is_alone = np.bincount(source.classes)[source.classes] < 3
    own[is_alone] = one_hot(source.classes[is_alone], own.shape[1])
    lessons = np.concatenate([own, softmax(model.scores(between), axis=1)])
    return np.concatenate([source.rows, between]), lessons


def _taught(
    rows: np.ndarray,
    lessons: np.ndarray,
    weights: np.ndarray,
    scaling: Scaling,
    steps: int,
    settings: Settings,
) -> Classifier:
    with (
        settings.progress("Distilling", steps) as show,
        threads_for(rows.shape[1], lessons.shape[1]),
    ):
        student = distilled(scaling(rows), lessons, weights, steps, settings.seed, show)
    return Classifier.of_student(student, scaling, settings.options)
