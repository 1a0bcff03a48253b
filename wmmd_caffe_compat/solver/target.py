"""Running the classifier under training over all rows of the target."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.stock.linear import InnerProduct
from wmmd_caffe_compat.net.deploy import extract
from wmmd_caffe_compat.net.frozen import FrozenTrunk
from wmmd_caffe_compat.net.loading import NetSource
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values
from wmmd_caffe_compat.net.roles import Roles

BATCH_VALUES = 16 << 20
MAX_BATCH_ROWS = 512


@dataclass(frozen=True)
class Predictions:
    scores: Tensor  # (rows, classes), before the softmax
    features: Tensor  # what the last fully connected layer reads


class Domains:
    """A train net's source and target layers, and its classifier in the TEST phase."""

    def __init__(self, net: NetModule, roles: Roles) -> None:
        graph, scores = net.graph, roles.scores
        require(
            math.prod(net.shapes[scores][2:]) == 1,
            f"{net.source}: adaptation needs one score for each class and row, "
            f"not {net.shapes[scores]}",
        )
        source, target = net.layers[roles.source.index], net.layers[roles.target.index]
        assert isinstance(source, DatasetLayer)
        assert isinstance(target, DatasetLayer)
        self.source, self.target, self.main_loss = source, target, roles.main_loss
        self.classes = net.shapes[scores][1]
        deploy, (scores_name,) = extract(graph, [scores], lambda _: (1, *target.shapes[0][1:]))
        classifier = NetSource(deploy, net.source.origin).in_phase(pb.TEST)
        self._net = NetModule(classifier, net.context, share_with=net)
        require(len(self._net.inputs) == 1, f"{net.source}: the class scores must need one input")
        self.reuses_frozen_layers = True
        self._trunks: dict[DatasetLayer, FrozenTrunk | None] = {}
        self._scores = self._net.graph.value(scores_name)
        by_name = {node.param.name: node for node in self._net.graph.of_kind(InnerProduct)}
        last = roles.last_product
        self._features = by_name[last.param.name].bottoms[0] if last else self._scores

    def _trunk(self, layer: DatasetLayer) -> FrozenTrunk | None:
        if self.reuses_frozen_layers and layer not in self._trunks:
            (fed,), wanted = self._net.inputs.values(), (self._scores, self._features)
            batches = math.inf if layer is self.target else 0  # the source is only ever sampled
            self._trunks[layer] = FrozenTrunk.find(self._net, fed, [layer], wanted, batches)
        return self._trunks.get(layer)

    def predict_together(self, layer: DatasetLayer, rows: np.ndarray) -> Predictions:
        """Each process predicts its share of the rows, and all of them get the whole."""
        team, device = layer.team, layer.context.options.device
        if team.size == 1:
            return self.predict(layer, rows)
        own = self.predict(layer, team.own(np.resize(rows, max(len(rows), team.size))))
        parts = zip(*team.collect((own.scores.cpu(), own.features.cpu())), strict=True)
        return Predictions(*(torch.cat(part)[: len(rows)].to(device) for part in parts))

    @torch.no_grad()
    def predict(self, layer: DatasetLayer, rows: np.ndarray | None = None) -> Predictions:
        rows = np.arange(len(layer.dataset)) if rows is None else rows
        size = min(max(BATCH_VALUES // math.prod(layer.shapes[0][1:]), 1), MAX_BATCH_ROWS)
        (fed,), wanted = self._net.inputs.values(), (self._scores, self._features)
        if (trunk := self._trunk(layer)) is not None:
            parts = np.array_split(rows, -(-len(rows) // MAX_BATCH_ROWS))
            feeds: Iterable[Values] = (trunk.feed_for([part]) for part in parts)
        else:
            feeds = ({fed: batch} for batch in layer.plain_batches(rows, size))
        results = [self._net.run(feed, wanted) for feed in feeds]
        return Predictions(*(torch.cat([x[value].flatten(1) for x in results]) for value in wanted))
