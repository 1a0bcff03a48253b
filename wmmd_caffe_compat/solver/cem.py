"""When the solver runs the library's classification EM, and on which rows."""

import numpy as np

from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.adaptation.priors import as_proportions
from wmmd_caffe_compat.errors import InputError, located, require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter
from wmmd_caffe_compat.net.domains import check_label_range
from wmmd_caffe_compat.net.module import NetModule

from .divergence import DivergenceError, check_parameters
from .target import Domains


class CEMSchedule:
    def __init__(self, solver: SolverParameter, net: NetModule, domains: Domains) -> None:
        param = solver.cem_param
        require(
            not param.max_rows or domains.target.is_shuffled,
            "cem_param.max_rows needs a shuffled target, so that its rows are a fair sample",
        )
        require(param.interval > 0, "cem_param.interval must be positive")
        self._param, self._net, self._domains = param, net, domains
        self._batches_between = param.interval * solver.iter_size
        ignored = getattr(net.layers[domains.main_loss.index], "ignored", None)
        with located(domains.main_loss):
            labels = check_label_range(domains.source, domains.classes, ignored)
            require(labels.size, f"{domains.source.dataset.name} has only ignored labels")
        try:
            self.cem = ClassificationEM(
                labels,
                len(domains.target.dataset),
                domains.classes,
                param.Estimator.Name(param.estimator),
                param.damping,
                param.min_confidence,
            ).to(net.context.options.device)
            self.apply_given_prior()
        except ValueError as error:
            raise InputError(f"cem_param.{error}") from None
        self.cem.pseudo_labels = self.cem.pseudo_labels.cpu()  # where the data layer looks them up

    def apply_given_prior(self) -> None:
        if given := list(self._param.target_prior):
            self.cem.set_target_prior(as_proportions(given, self.cem.classes, "target_prior"))
            self.cem.damping = 1

    def is_due(self, iteration: int) -> bool:
        since = iteration - self._param.start_iter
        return since >= 0 and since % self._param.interval == 0

    def update(self) -> None:
        rows = self._rows()
        seen = self._domains.predict_together(self._domains.target, rows)
        try:
            self.cem.update(seen.scores, seen.features, rows)
        except FloatingPointError as error:
            check_parameters(self._net)
            raise DivergenceError(
                f"at iteration {self._net.context.state.iteration} {error}; check "
                f"{self._domains.target.dataset.name} for such values, or lower base_lr"
            ) from None

    def _rows(self) -> np.ndarray:
        target = self._domains.target
        batch_size = target.shapes[0][0] * target.team.size
        batches = max(-(-self._param.max_rows // batch_size), self._batches_between)
        if not self._param.max_rows or batches * batch_size >= len(target.dataset):
            return np.arange(len(target.dataset))
        return np.unique([target.rows_at(target.position + ahead) for ahead in range(batches)])
