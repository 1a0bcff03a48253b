"""Which data layer is the source and which the target, and who may read their labels."""

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.labels import Classifying
from wmmd_caffe_compat.layers.stock.scoring import Accuracy
from wmmd_caffe_compat.layers.stock.shaping import Slice

from .graph import Graph, Node
from .module import NetModule


def datasets_behind(graph: Graph, *values: int) -> list[Node]:
    return [node for node in graph.ancestors(values) if issubclass(node.kind, DatasetLayer)]


def target_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.param.domain == pb.LayerParameter.TARGET]


def hide_target_labels(param: pb.NetParameter) -> None:
    """Mark a train net's target layer, and route its true labels to Accuracy layers alone."""
    graph = Graph(param)
    class_labels = [node.bottoms[1] for node in graph.of_kind(Classifying) if node.kind.is_loss]
    for node in graph.of_kind(WeightedMMDLoss):
        labelled = datasets_behind(graph, *(node.bottoms[2:] or class_labels[:1]))
        for candidate in datasets_behind(graph, node.bottoms[1]):
            if labelled and candidate not in labelled and not candidate.param.HasField("domain"):
                candidate.param.domain = pb.LayerParameter.TARGET
    for target in target_nodes(graph):
        with located(target):
            require(
                issubclass(target.kind, DatasetLayer),
                "only Data, ImageData and ArrayData layers can have domain: TARGET",
            )
            require(
                all(
                    reader.kind is Accuracy
                    for top in target.tops[2:]
                    for reader in graph.consumers(top)
                ),
                "only Accuracy may read the target's true labels (its third top)",
            )
        target.param.phase = pb.TRAIN
        for reader in graph.of_kind(Accuracy):
            if reader.bottoms[1] in target.tops[1:2]:
                if len(target.param.top) == 2:
                    target.param.top.append(f"{target.param.top[1]}/true")
                    _silence(param, target.param.top[1])
                reader.param.bottom[1] = target.param.top[2]


def _silence(param: pb.NetParameter, blob: str) -> None:
    param.layer.add(name=f"{blob}/silence", type="Silence", bottom=[blob], phase=pb.TRAIN)


def check_labels(net: NetModule) -> None:
    """Refuse, before any work, listed labels that a layer reading them has no class for."""
    for node in net.graph.of_kind(Classifying):
        reader, producer = net.layers[node.index], net.graph.producers[node.bottoms[1]]
        assert isinstance(reader, Classifying)
        column = None
        if producer.kind is Slice and net.shapes[producer.bottoms[0]][1:] == (len(producer.tops),):
            column = producer.tops.index(node.bottoms[1])  # of a list with several label columns
            producer = net.graph.producers[producer.bottoms[0]]
        data = net.layers[producer.index]
        if not isinstance(data, DatasetLayer):
            continue
        with located(f"{net.source}: {node}"):
            if data.is_target and node.bottoms[1] == producer.tops[1]:
                require(
                    reader.ignored == NO_LABEL,
                    f"pseudo-labels need loss_param {{ ignore_label: {NO_LABEL} }}",
                )
            elif data.dataset.labels_are_listed:
                check_label_range(
                    data, reader.class_count(net.shapes[node.bottoms[0]]), reader.ignored, column
                )


def check_label_range(
    data: DatasetLayer, classes: int, ignored: int | None, column: int | None = None
) -> np.ndarray:
    """Return the labels that count."""
    stored = data.dataset.labels()
    require(stored is not None, f"{data.dataset.name} has no labels")
    labels = np.asarray(stored).astype(np.int64)
    if column is not None and labels.ndim == 2:
        labels = labels[:, column]
    wrong = np.argwhere(((labels < 0) | (labels >= classes)) & (labels != ignored))
    if len(wrong):
        places = (f"{data.dataset.place(at[0])}: label {labels[tuple(at)]}" for at in wrong[:1000])
        raise InputError(
            f"{len(wrong)} labels are outside its {classes} classes (0 to {classes - 1}):\n  "
            + listing(places, 5, "\n  ")
            + "\nNumber the classes from 0, or raise the last layer's num_output"
        )
    return labels[labels != ignored]
