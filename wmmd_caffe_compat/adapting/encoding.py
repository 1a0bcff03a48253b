"""Choosing as many rows as help, and encoding them."""

import numpy as np

from wmmd_caffe_compat.adaptation.priors import NO_LABEL
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.errors import InputError

from .backbones import Backbone, UnreadableImages
from .task import Domain, Settings, Task

KEPT_OF_EACH_CLASS = 20


def fair_sample(classes: np.ndarray, size: int, seed: int) -> np.ndarray:
    """About `size` sorted row numbers, with the classes in proportion and no rare one lost."""
    if len(classes) <= size:
        return np.arange(len(classes))
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    _, starts, counts = np.unique(classes[order], return_index=True, return_counts=True)
    quotas = np.maximum(np.rint(counts * size / len(classes)), KEPT_OF_EACH_CLASS)
    ranks = np.arange(len(classes)) - starts.repeat(counts)
    return np.sort(order[ranks < quotas.repeat(counts)])


def target_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Every labelled row, and the same others whichever rows are labelled."""
    drawn = fair_sample(np.zeros(len(labels), int), size, seed)
    return np.union1d(drawn, np.flatnonzero(labels != NO_LABEL))


def encode_task(
    task: Task, backbone: Backbone, sizes: tuple[int, int], settings: Settings
) -> tuple[Domain, Domain | None]:
    """`sizes` are the most rows of the source and of the target."""
    parts = [(task.source, task.classes, fair_sample(task.classes, sizes[0], settings.seed))]
    if task.target is not None:
        labels = np.full(len(task.target), NO_LABEL) if task.labelled is None else task.labelled
        parts.append((task.target, labels, target_sample(labels, sizes[1], settings.seed)))
    domains, faults = [], []
    for samples, classes, places in parts:
        try:
            domains.append(_encoded(samples, classes, places, backbone, settings))
        except UnreadableImages as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return domains[0], domains[1] if task.target is not None else None


def _encoded(
    samples: Samples,
    classes: np.ndarray,
    places: np.ndarray,
    backbone: Backbone,
    settings: Settings,
) -> Domain:
    chosen = samples if len(places) == len(samples) else samples.take(places)
    with settings.progress(f"Reading {samples.name}", len(chosen)) as show:
        rows = backbone.encode(chosen, show)
    paths = np.array(chosen.images.paths) if chosen.images else None
    return Domain(rows, classes[places], places, paths)
