"""The end of a solver's run: its summary, and what its report shows of the trained net."""

import logging

import numpy as np

from wmmd_caffe_compat.solver.folder import REPORT
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.summary import Summary, TargetResult, summarize

from .charts import view_record
from .collapse import collapse_warning, crowded_classes, witnessed_proportions
from .page import report_page

log = logging.getLogger(__name__)

EMBEDDED_ROWS = 250  # of each domain


def conclude(solver: Solver, reports: bool = True) -> Summary:
    """Summarise a finished run and write its report."""
    summary = summarize(solver)
    shares, witnessed = summary.estimated_prior or [], summary.true_prior
    if not witnessed and len(crowded_classes(shares)):
        witnessed = witnessed_proportions(solver)
        solver.record("witness", solver.iteration, proportions=witnessed)
    if warning := collapse_warning(shares, witnessed):
        log.warning("%s", warning)
    if reports:
        if summary.target:
            _record_view(solver, summary.target)
        solver.folder.write(REPORT, report_page(solver.folder.records))
        log.info("Report: %s", solver.folder.records / REPORT)
    return summary


def _record_view(solver: Solver, target: TargetResult) -> None:
    domains, rng = solver.domains, np.random.default_rng(0)
    assert domains is not None
    layers, classes = (domains.source, domains.target), domains.classes
    samples = [
        domains.predict(x, np.sort(rng.permutation(len(x.dataset))[:EMBEDDED_ROWS])) for x in layers
    ]
    source_labels = np.asarray(domains.source.dataset.labels()).astype(int).ravel()
    counts = np.bincount(source_labels[source_labels >= 0], minlength=classes)[:classes]
    view = view_record(
        [str(x) for x in range(classes)],
        counts / counts.sum(),
        [sample.features.cpu().numpy() for sample in samples],
        [sample.scores.argmax(1).cpu().numpy() for sample in samples],
        target.labels,
        target.scores.argmax(1),
    )
    solver.record("view", solver.iteration, **view)
