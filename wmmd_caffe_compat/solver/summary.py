"""The outcome of a finished run. This is the only place that reads a target's true labels."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

from wmmd_caffe_compat.adaptation.priors import class_shares
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.net.inference import deployment

from .solver import Solver
from .target import Domains

DEPLOY = "resolved_deploy.prototxt"


@dataclass(frozen=True)
class Summary:
    model: str | None
    estimated_prior: list[float] | None = None
    true_prior: list[float] | None = None
    accuracy: float | None = None

    def __str__(self) -> str:
        lines = [] if self.accuracy is None else [f"Target accuracy: {self.accuracy:.1%}"]
        if self.estimated_prior:
            lines.append(_row("Class", [f"{x}" for x in range(len(self.estimated_prior))]))
            for title, shares in (("Estimated", self.estimated_prior), ("True", self.true_prior)):
                if shares:
                    lines.append(_row(f"{title} proportions", [f"{x:.3f}" for x in shares]))
        return "\n".join(
            [*lines, f"Model: {self.model or 'not saved (snapshot_after_train is off)'}"]
        )


def _row(title: str, cells: list[str]) -> str:
    return f"{title + ':':<22}" + "".join(f"{cell:>6}" for cell in cells)


def summarize(solver: Solver) -> Summary:
    model = str(solver.model) if solver.model else None
    summary = Summary(model) if solver.domains is None else _adapted(solver, solver.domains, model)
    solver.folder.record("summary", solver.iteration, **asdict(summary))
    return summary


def _adapted(solver: Solver, domains: Domains, model: str | None) -> Summary:
    deploy = deployment(solver.spec.train, solver.context, {"": (1, *domains.target.shapes[0][1:])})
    solver.folder.write(DEPLOY, to_prototxt(deploy.source.param))
    predictions = domains.predict(domains.target)
    predicted = predictions.scores.argmax(1).cpu()
    shares = (
        solver.cem.estimate(predictions) if solver.cem else class_shares(predicted, domains.classes)
    )
    stored = domains.target.dataset.labels()
    # Lists of unlabelled images often carry one dummy label, because Caffe demands one.
    if stored is None or stored.dtype.kind not in "biuf" or len(np.unique(stored)) < 2:
        return Summary(model, shares.tolist())
    truth = torch.from_numpy(stored.astype(np.int64))
    known = truth >= 0
    true_prior = class_shares(truth[known].clamp_max(domains.classes), domains.classes)
    accuracy = (predicted == truth)[known].double().mean().item()
    return Summary(model, shares.tolist(), true_prior[: domains.classes].tolist(), accuracy)
