"""Trying settings, and choosing among them without the target's labels."""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.overrides import Override
from wmmd_caffe_compat.solver.divergence import DivergenceError

from .runs import Outcome, Recipe, Runner

log = logging.getLogger(__name__)

MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Candidate:
    settings: tuple[str, ...]
    outcome: Outcome | None  # None if training diverged
    score: float = -math.inf


def grid(variations: Sequence[str]) -> list[tuple[str, ...]]:
    """From texts like KEY=A,B,C. Keys joined by + take each value together."""
    axes = []
    for variation in map(Override.parse, variations):
        values = [value.strip() for value in variation.value.split(",")]
        require(all(values), f"--vary {variation.key}: list its values, separated by commas")
        axes.append([[f"{key}={value}" for key in variation.key.split("+")] for value in values])
    count = math.prod(map(len, axes))
    require(
        2 <= count <= MAX_CANDIDATES, f"a sweep takes 2 to {MAX_CANDIDATES} candidates, not {count}"
    )
    return [tuple(itertools.chain(*choice)) for choice in itertools.product(*axes)]


def consensus_scores(scores: Sequence[np.ndarray]) -> np.ndarray:
    """For each model, the share of rows on which it agrees with the mean of all the models.

    Models trained with different settings err in different places, so their mean prediction
    stands in for the labels. Unlike entropy or diversity, this assumes nothing about the
    target's class proportions.
    """
    require(
        len({x.shape for x in scores}) == 1, "the candidates must predict the same rows and classes"
    )
    consensus = np.sum([softmax(x, axis=1) for x in scores], axis=0).argmax(1)
    return np.array([(x.argmax(1) == consensus).mean() for x in scores])


def sweep(recipe: Recipe, variations: Sequence[str], runner: Runner) -> list[Candidate]:
    choices = grid(variations)
    for settings in choices:  # a misspelled value should not wait for the runs before it
        runner.finished(recipe.having(*settings))
    outcomes: list[Outcome | None] = []
    for number, settings in enumerate(choices, start=1):
        log.info("Candidate %d of %d: %s", number, len(choices), " ".join(settings))
        try:
            outcomes.append(runner.run(recipe.having(*settings)))
        except DivergenceError as error:
            log.warning("It diverged: %s", error)
            outcomes.append(None)
    require(any(outcomes), "every candidate diverged; try lower rates")
    scores = iter(consensus_scores([x.scores for x in outcomes if x]))
    return [
        Candidate(x, y, next(scores)) if y else Candidate(x, y)
        for x, y in zip(choices, outcomes, strict=True)
    ]
