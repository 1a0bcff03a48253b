"""Two ways to a view of the target: through feature rows, or a net trained on pixels."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import softmax

from wmmd_caffe_compat.adaptation.auto.committee import MIN_WEIGHT, Committee, Evidence
from wmmd_caffe_compat.adaptation.auto.doubt import DOUBT
from wmmd_caffe_compat.adaptation.auto.novelty import Novelty
from wmmd_caffe_compat.adaptation.auto.probabilities import logarithm
from wmmd_caffe_compat.adaptation.auto.source_model import SourceModel
from wmmd_caffe_compat.adaptation.auto.structure import Structure
from wmmd_caffe_compat.adaptation.priors import NO_LABEL
from wmmd_caffe_compat.adaptation.scaling import Scaling

from .classifier import Classifier
from .encoding import fair_sample, target_sample
from .recipes import TEMPLATES, Recipe
from .task import Domain, Settings
from .threads import threads_for

log = logging.getLogger(__name__)

LABELLED_SHARE, MOST_REPEATS = 0.1, 10  # of the source, which labelled target rows join
HELD_OUT_SHARE, MOST_HELD_OUT, LEAST_TO_HOLD_OUT = 0.05, 1000, 400
NET_TEMPERING = 0.5  # a net that trained on its own guesses is far too sure of them

Record = Callable[..., None]


@dataclass
class Judgement:
    """What is believed about the familiar target rows, before any of their labels correct it."""

    source: Domain  # as feature rows, or as a net's last features
    target: Domain
    novelty: Novelty
    structure: Structure  # of the target
    probabilities: np.ndarray
    calibrated: np.ndarray
    opinions: dict[str, np.ndarray]
    unadapted: np.ndarray | None  # classes, by a model of the source alone
    source_accuracy: float | None  # on rows that were held out
    trained: Classifier | None  # None where a student must yet learn the probabilities
    source_model: SourceModel | None = None
    evidence: Evidence | None = None
    weights: dict[str, float] = field(default_factory=dict)


def judge_rows(
    source: Domain,
    target: Domain,
    proportions: np.ndarray | None,
    recipe: Recipe,
    settings: Settings,
    record: Record,
) -> Judgement:
    seed, method = settings.seed, settings.method
    scaling = Scaling.of(source.rows, target.rows)
    novelty = Novelty.of(scaling, source.rows, source.classes, target.rows)
    if len(familiar := _familiar(target, novelty)) < len(target):
        target, scaling = familiar, Scaling.of(source.rows, familiar.rows)
    with settings.progress("Modelling the source", 1):
        model = SourceModel(source.rows, source.classes, scaling, seed)
        structures = [Structure(scaling(rows), seed) for rows in (source.rows, target.rows)]
        committee = Committee(model, structures[0], structures[1], target.rows, proportions)
    log.info("%s gives the weights %s", committee.evidence, committee.weights)
    recipe.connect(_with_labelled(source, target), target, scaling)
    trained = None
    if method != "auto" or committee.weights["wdan"] >= MIN_WEIGHT or settings.overrides:
        start = committee.pooled() if method in ("auto", "wdan-plus") else None
        with threads_for(source.rows.shape[1], len(model.prior)):
            trained, _ = train(recipe, start, settings, record)
        own = softmax(trained(target.rows)[0], axis=1)
    if method == "auto" and trained:
        committee.opinions["wdan"] = own
    pooled = committee.pooled()
    return Judgement(
        source,
        target,
        novelty,
        structures[1],
        pooled if method == "auto" else own,
        DOUBT.calibrated(pooled, committee.evidence),
        committee.opinions | {f"member {n}": x for n, x in enumerate(committee.members) if n},
        committee.unadapted.argmax(1),
        model.accuracy,
        None if method == "auto" else trained,
        model,
        committee.evidence,
        {name: committee.weights[name] for name in committee.opinions},
    )


def judge_pixels(
    source: Domain,
    target: Domain,
    proportions: np.ndarray | None,
    recipe: Recipe,
    settings: Settings,
    record: Record,
) -> Judgement:
    is_held_out = _held_out(source.classes, settings.seed)
    recipe.connect(_with_labelled(source[~is_held_out], target), target)
    trained, early = train(recipe, None, settings, record)
    accuracy = None
    if is_held_out.any():
        guesses = trained(source.rows[is_held_out])[0].argmax(1)
        accuracy = float(np.mean(guesses == source.classes[is_held_out]))
    sizes = TEMPLATES["features"].most_rows
    source = source[fair_sample(source.classes, sizes[0], settings.seed)]
    source = Domain(trained(source.rows)[1], source.classes, source.places)
    some = target_sample(target.classes, sizes[1], settings.seed)
    scores, features = trained(target.rows[some])
    scaling = Scaling.of(source.rows, features)
    novelty = Novelty.of(scaling, source.rows, source.classes, features)
    kept = _familiar(Domain(features, target.classes[some], np.arange(len(some))), novelty)
    structure, own = Structure(scaling(kept.rows), settings.seed), softmax(scores[kept.places], 1)
    tempered = softmax(NET_TEMPERING * logarithm(own, 1e-6), axis=1)
    opinions = {"wdan": own, "neighbours": structure.smoothed(own)}
    if early is not None:
        opinions["source"] = early[some][kept.places]
    return Judgement(
        source,
        Domain(kept.rows, kept.classes, target.places[some][kept.places]),
        novelty,
        structure,
        own,
        (tempered + opinions["neighbours"]) / 2,
        opinions,
        None if early is None else opinions["source"].argmax(1),
        accuracy,
        trained,
    )


def train(
    recipe: Recipe, start: np.ndarray | None, settings: Settings, record: Record
) -> tuple[Classifier, np.ndarray | None]:
    """`start` has probabilities for the target's rows, from which α and pseudo-labels begin.

    Also returns the net's probabilities just before it first learned from its own guesses.
    """
    solver, early = recipe.new_solver(record), []
    domains, cem = solver.domains, solver.cem
    assert domains is not None
    if cem and start is not None:
        if not solver.param.cem_param.target_prior:
            cem.start_from(start.mean(0))
        sure = np.where(start.max(1) >= cem.min_confidence, start.argmax(1), NO_LABEL)
        cem.pseudo_labels.copy_(torch.from_numpy(sure))
    with settings.progress("Training", solver.param.max_iter) as show:

        def after_step() -> bool:
            show(solver.iteration)
            if cem and start is None and solver.iteration == solver.param.cem_param.start_iter:
                early.append(domains.predict(domains.target).scores.softmax(1).cpu().numpy())
            return True

        solver.solve(after_step)
    return Classifier.of_trained(solver.net, domains.target.shapes[0][1:]), next(iter(early), None)


def _familiar(target: Domain, novelty: Novelty) -> Domain:
    kept = (novelty(target.rows) <= 0.5) | (target.classes != NO_LABEL)
    return target[kept] if kept.sum() > 1 else target


def _with_labelled(source: Domain, target: Domain) -> Domain:
    known = np.flatnonzero(target.classes != NO_LABEL)
    if not len(known):
        return source
    repeats = np.clip(round(LABELLED_SHARE * len(source) / len(known)), 1, MOST_REPEATS)
    return source + target[known.repeat(repeats)]


def _held_out(classes: np.ndarray, seed: int) -> np.ndarray:
    """A small source, or a small class, has no row to spare."""
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(classes)) * (len(classes) >= LEAST_TO_HOLD_OUT)
    is_large = np.bincount(classes)[classes] >= 1 / HELD_OUT_SHARE
    return (np.random.default_rng(seed).random(len(classes)) < share) & is_large
