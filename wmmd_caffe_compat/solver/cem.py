"""The E and C steps of WDAN's classification EM. The M step is ordinary training."""

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.adaptation.estimators import ESTIMATORS
from wmmd_caffe_compat.adaptation.priors import ClassBalance, class_shares
from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.net.domains import check_label_range
from wmmd_caffe_compat.net.module import NetModule

from .target import Domains, Predictions


class ClassificationEM:
    def __init__(self, solver: SolverParameter, net: NetModule, domains: Domains) -> None:
        param = solver.cem_param
        require(
            not param.max_rows or domains.target.is_shuffled,
            "cem_param.max_rows needs a shuffled target, so that its rows are a fair sample",
        )
        require(param.interval > 0, "cem_param.interval must be positive")
        require(0 <= param.damping < 1, "cem_param.damping must be at least 0 and below 1")
        self._param, self._domains = param, domains
        self._batches_between = param.interval * solver.iter_size
        ignored = getattr(net.layers[domains.main_loss.index], "ignored", None)
        with located(domains.main_loss):
            labels = check_label_range(domains.source, domains.classes, ignored)
        shares = class_shares(torch.from_numpy(labels), domains.classes)
        self.balance = net.context.balance = ClassBalance(shares.to(net.context.options.device))
        self.apply_given_prior()

    def apply_given_prior(self) -> None:
        if self._param.target_prior:
            given, classes = torch.tensor(self._param.target_prior), self._domains.classes
            require(
                len(given) == classes and given.min() >= 0 and 0 < given.sum() < torch.inf,
                f"cem_param.target_prior needs a share of 0 or more for each of {classes} classes",
            )
            self.balance.set_target_prior(given / given.sum())

    def is_due(self, iteration: int) -> bool:
        since = iteration - self._param.start_iter
        return since >= 0 and since % self._param.interval == 0

    def update(self) -> None:
        target, rows = self._domains.target, self._rows()
        confidence, labels = self._posteriors(self._domains.predict_together(target, rows)).max(1)
        sure = confidence >= self._param.min_confidence
        target.pseudo_labels[rows] = torch.where(sure, labels, NO_LABEL).cpu()
        if not self._param.target_prior:
            estimate = class_shares(labels, self._domains.classes)
            self.balance.set_target_prior(
                estimate.lerp(self.balance.target_prior, self._param.damping)
            )

    def _posteriors(self, predictions: Predictions) -> Tensor:
        estimator = ESTIMATORS[self._param.Estimator.Name(self._param.estimator)]
        return estimator(predictions.scores, predictions.features)

    def _rows(self) -> np.ndarray:
        target = self._domains.target
        batch_size = target.shapes[0][0] * target.team.size
        batches = max(-(-self._param.max_rows // batch_size), self._batches_between)
        if not self._param.max_rows or batches * batch_size >= len(target.dataset):
            return np.arange(len(target.dataset))
        return np.unique([target.rows_at(target.position + ahead) for ahead in range(batches)])
