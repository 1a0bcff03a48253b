"""The outcome of a finished run. This is where a target's true labels are read, to score it."""

from dataclasses import dataclass

import numpy as np

from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.net.inference import deployment

from .solver import Solver
from .target import Domains

DEPLOY = "resolved_deploy.prototxt"
UNKNOWN = -1


@dataclass(frozen=True)
class TargetResult:
    scores: np.ndarray  # (rows, classes), before the softmax
    labels: np.ndarray  # the true ones, or UNKNOWN


@dataclass(frozen=True)
class Summary:
    model: str | None
    target: TargetResult | None = None
    estimated_prior: list[float] | None = None
    true_prior: list[float] | None = None
    accuracy: float | None = None

    def text(self, class_names: list[str] | None = None) -> str:
        lines = [] if self.accuracy is None else [f"Target accuracy: {self.accuracy:.1%}"]
        if self.estimated_prior:
            names = class_names or [str(x) for x in range(len(self.estimated_prior))]
            rows = {"Class": names}
            for title, shares in (("Estimated", self.estimated_prior), ("True", self.true_prior)):
                if shares:
                    rows[f"{title} proportions"] = [f"{share:.3f}" for share in shares]
            widths = [max(len(name), 5) + 1 for name in names]
            lines += [
                f"{title + ':':<22}" + "".join(map(str.rjust, cells, widths, strict=False))
                for title, cells in rows.items()
            ]
        return "\n".join(
            [*lines, f"Model: {self.model or 'not saved (snapshot_after_train is off)'}"]
        )


def summarize(solver: Solver) -> Summary:
    model = str(solver.model) if solver.model else None
    summary = Summary(model) if solver.domains is None else _adapted(solver, solver.domains, model)
    recorded = {name: value for name, value in vars(summary).items() if name != "target"}
    solver.record("summary", solver.iteration, **recorded)
    return summary


def true_labels(domains: Domains) -> np.ndarray:
    stored = domains.target.dataset.labels()
    # Lists of unlabelled images often carry one dummy label, because Caffe demands one.
    if stored is None or stored.dtype.kind not in "biuf" or len(np.unique(stored)) < 2:
        return np.full(len(domains.target.dataset), UNKNOWN)
    return stored.astype(np.int64).clip(UNKNOWN, domains.classes)


def _adapted(solver: Solver, domains: Domains, model: str | None) -> Summary:
    if solver.keeps_records:
        shapes = {"": (1, *domains.target.shapes[0][1:])}
        deploy = deployment(solver.spec.train, solver.context, shapes)
        solver.folder.write(DEPLOY, to_prototxt(deploy.source.param))
    target = TargetResult(
        domains.predict(domains.target).scores.cpu().numpy(), true_labels(domains)
    )
    predicted, known = target.scores.argmax(1), target.labels != UNKNOWN

    def shares(labels: np.ndarray) -> list[float]:
        return (
            np.bincount(labels, minlength=domains.classes)[: domains.classes] / len(labels)
        ).tolist()

    if not known.any():
        return Summary(model, target, shares(predicted))
    accuracy = float((predicted == target.labels)[known].mean())
    return Summary(model, target, shares(predicted), shares(target.labels[known]), accuracy)
