"""Several opinions on the target's classes, weighed by evidence that needs no target label.

Without labels no one account of a shift can be proved, so each gets the say that its evidence
earns, and the model of the source always keeps some.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, softmax

from .probabilities import normalized, one_hot, total_variation, under_label_shift, with_proportions
from .source_model import SourceModel
from .structure import Clustering, Structure

LABEL_SHIFT_DAMPING, TRIAL_DAMPING = 0.15, 0.05
GENTLE = Clustering(start=0.7, distance=0.45, size=0.7, neighbours=0, shrinkage=0.35, sharpness=2)
BOLD = Clustering(start=0.4, distance=0.5, size=0.5, neighbours=0.6, shrinkage=0.6)
SOURCE_SAY = 0.5
MIN_CLUSTERING = 0.2
MIN_WEIGHT = 0.02  # an opinion that is slow to form is left out below it
BOLD_BALANCING = 0.55  # how far its start is moved back to the source's proportions


@dataclass(frozen=True)
class Evidence:
    skill: float  # the share of the labels' entropy that the source model removes, held out
    spread: float  # log of the scores' size on the target over that on the source
    dispute: float  # total variation between the members' probabilities on the target
    proportion_dispute: float  # the same between their estimates of its proportions
    clustering: float  # how far neighbouring source rows share a class
    drift: float  # how far the scores may have moved for reasons other than the proportions


@dataclass(frozen=True)
class Rule:
    """How much say each opinion gets, and at which evidence. scripts/tune_auto.py fits these."""

    plain: float = 0.89
    label_shift: float = 0.64
    neighbours: float = 1.34
    clusters: float = 1.46
    realigned: float = 2.44
    wdan: float = 0.84
    max_spread: float = 0.85
    max_proportion_dispute: float = 0.079
    min_dispute: float = 0.088

    def weights(self, evidence: Evidence) -> dict[str, float]:
        agreed = _step(self.max_proportion_dispute - evidence.proportion_dispute, 0.02)
        disputed = _step(evidence.dispute - self.min_dispute, 0.02)
        clustered = _step(evidence.clustering - MIN_CLUSTERING, 0.04)
        says = {
            "plain": self.plain,
            "source": SOURCE_SAY,
            "label shift": self.label_shift * agreed,
            "neighbours": self.neighbours,
            "clusters": self.clusters * clustered,
            "realigned": self.realigned * disputed * max(evidence.clustering, 0),
            "wdan": self.wdan * clustered,
        }
        # Scores that collapse or explode mean that the source model does not carry over.
        trust, total = _step(self.max_spread - abs(evidence.spread), 0.07), sum(says.values())
        return {name: trust * say / total for name, say in says.items()} | {"fallback": 1 - trust}


RULE = Rule()


def _step(excess: float, width: float) -> float:
    """A smooth threshold, so that a small change of the data makes a small change of the result."""
    return float(expit(excess / width))


class Committee:
    """`opinions` are (target rows, classes) probabilities. The caller adds "wdan" if it is wanted.

    With known `proportions`, every opinion starts from them.
    """

    def __init__(
        self,
        model: SourceModel,
        source: Structure,
        target: Structure,
        target_rows: np.ndarray,
        proportions: np.ndarray | None = None,
    ) -> None:
        scores = model.members_scores(target_rows)
        self.evidence = _evidence(model, source, scores, target_rows)
        self.weights = RULE.weights(self.evidence)
        self.members = softmax(scores, axis=2)
        self.unadapted = start = softmax(model.pooled(scores), axis=1)
        # Where no straight line parts the classes, plain logistic regression is no safe fallback.
        has_line = model.weights[0] > model.weights.max() / 2
        plain = self.members[0] if has_line else start
        if proportions is None:
            shifted = under_label_shift(start, model.prior, LABEL_SHIFT_DAMPING)
            balance = (model.prior / (start.mean(0) + 1e-3)) ** BOLD_BALANCING
        else:
            plain, start = (with_proportions(x, proportions) for x in (plain, start))
            shifted, balance = start, np.ones_like(proportions)
        self.opinions = {
            "plain": plain,
            "source": start,
            "label shift": shifted,
            "neighbours": target.smoothed(start),
            "clusters": target.clustered(start, GENTLE),
            "realigned": target.clustered(normalized(start * balance.astype(np.float32)), BOLD),
        }
        if self.weights["fallback"] >= MIN_WEIGHT:
            usual = model.usual_regression(target_rows) if has_line else start
            self.opinions["fallback"] = (
                usual if proportions is None else with_proportions(usual, proportions)
            )

    def pooled(self) -> np.ndarray:
        return pool(self.opinions, self.weights)


def pool(opinions: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return normalized(np.sum([weights[name] * x for name, x in opinions.items()], axis=0))


def spread_to_the_rest(whole: Structure, start: np.ndarray) -> np.ndarray:
    """A best guess for rows that had no say. `start` has the others' beliefs, and the source
    model's view of these."""
    return (whole.smoothed(start) + whole.clustered(start, GENTLE)) / 2


def _evidence(
    model: SourceModel, source: Structure, scores: np.ndarray, target_rows: np.ndarray
) -> Evidence:
    members = softmax(scores, axis=2)
    estimates = np.stack(
        [under_label_shift(x, model.prior, TRIAL_DAMPING).mean(0) for x in members]
    )
    # Measured from zero and not from their mean, or a target of one class would seem collapsed.
    on_target, on_source = model.pooled(scores), model.held_out
    spreads = [np.sqrt(np.square(x).mean()) + 1e-3 for x in (on_target, on_source)]
    doubt = entr(softmax(on_source, axis=1)).sum(1).mean() / entr(model.prior).sum()
    return Evidence(
        skill=float(1 - doubt),
        spread=float(np.log(spreads[0] / spreads[1])),
        dispute=_dispute(members, model.weights),
        proportion_dispute=_dispute(estimates, model.weights),
        clustering=source.agreement(one_hot(model.classes, len(model.prior))),
        drift=model.drift(target_rows, model.weights @ estimates),
    )


def _dispute(views: np.ndarray, weights: np.ndarray) -> float:
    mean = np.tensordot(weights, views, 1)
    return float(weights @ [total_variation(view, mean) for view in views])
