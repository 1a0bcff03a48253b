"""Layers for batches that mix both domains, as in WMMD-Caffe and mmd-caffe.

Each row has a pair of labels: (-1, y) for the source, (y, -1) for the target, and
(999, y) for a target row whose label may train.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.data.lists import ImageList, read_image_list
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats.caffe_pb2 import LossParameter
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.layers.base import Count, Shape
from wmmd_caffe_compat.layers.data.datasets import ImageData
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import SoftmaxWithLoss, softmax_terms

HIDDEN_LABEL = 0  # stands for every target row's true label in training


def check_label_pairs(rows: Shape, labels: Shape) -> None:
    require(
        rows and math.prod(labels) == 2 * rows[0],
        f"it needs two labels for each row of {rows}, but the labels are {labels}",
    )


def source_rows(labels: Tensor) -> Tensor:
    return labels.reshape(-1, 2)[:, 0] == NO_LABEL


@register("MixedImageData")
class MixedImageData(ImageData):
    """ImageData with two label columns. An optional third top holds the target prior."""

    tops = Count(2, 3)

    def read_list(self, path: Path, root_folder: str) -> ImageList:
        require(self.param.image_data_param.label_dim == 2, "label_dim must be 1 or 2")
        entries = read_image_list(path, root_folder, label_columns=2)
        require(entries.labels is not None, f"{path}: write two labels after each path")
        labels = np.array(entries.labels)
        if self.training:
            labels[labels[:, 1] == NO_LABEL, 0] = HIDDEN_LABEL
        return replace(entries, labels=labels)

    def setup(self, *bottoms: Shape) -> None:
        super().setup(*bottoms)
        if len(self.param.top) < 3:
            return
        settings, cem = self.param.image_data_param, self.context.state.cem
        self.classes = settings.class_num
        if self.training:
            self.context.state.cem = self._count_source()
        elif cem and not settings.HasField("class_num"):
            self.classes = cem.classes
        self.shapes.append((self.classes,))

    def _count_source(self) -> ClassificationEM:
        pairs = np.asarray(self.dataset.labels())
        rows = np.flatnonzero(pairs[:, 0] == NO_LABEL)
        require(rows.size, f"{self.dataset.name} has no source rows ('path -1 label')")
        if not self.param.image_data_param.HasField("class_num"):
            self.classes = min(int(pairs[rows, 1].max()) + 1, len(rows) + self.classes)
        wrong = rows[(pairs[rows, 1] < 0) | (pairs[rows, 1] >= self.classes)]
        require(
            not wrong.size,
            f"class_num is {self.classes}, but these have labels outside 0 to {self.classes - 1}: "
            f"{listing(map(self.dataset.place, wrong), 3, '; ')}. Set class_num to the class count",
        )
        # The fork's MMD layer counts the target and keeps no pseudo-labels.
        cem = ClassificationEM(pairs[rows, 1], 0, self.classes)
        cem.set_target_prior(torch.full((self.classes,), 1 / self.classes))
        return cem.to(self.context.options.device)

    def label_tops(self, labels: np.ndarray | None, rows: np.ndarray) -> list[Tensor]:
        tops, cem = super().label_tops(labels, rows), self.context.state.cem
        if len(self.shapes) < 3:
            return tops
        if cem and cem.classes == self.classes:
            return [*tops, cem.target_prior.clone()]
        return [*tops, tops[0].new_full((self.classes,), 1 / self.classes)]


@register("MixedSoftmaxWithLoss")
class MixedSoftmaxWithLoss(SoftmaxWithLoss):
    """SoftmaxWithLoss in which unlabelled rows count `target_lambda` times, as their best class."""

    def forward(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        rows, indices, labelled = self.by_position(scores, labels)
        weights = torch.where(labelled, 1, self.param.loss_param.target_lambda)
        terms = weights * softmax_terms(rows, torch.where(labelled, indices, rows.argmax(1)))
        if self.mode == LossParameter.VALID:
            # A batch with no source row would otherwise take a full step on its own guesses.
            return self.tops_with(terms.sum() / weights.sum().clamp_min(1), scores)
        return self.tops_with(self.normalized(terms, weights != 0, len(scores)), scores)
