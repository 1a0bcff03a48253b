"""What a net's layers are for: its source, its target, its features and its class scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.labels import Classifying
from wmmd_caffe_compat.layers.stock.linear import InnerProduct
from wmmd_caffe_compat.layers.stock.loss import SoftmaxWithLoss
from wmmd_caffe_compat.layers.stock.scoring import Accuracy
from wmmd_caffe_compat.layers.stock.shaping import Concat, Slice

from .graph import Graph, Node


@dataclass(frozen=True)
class Roles:
    """Of a train net that adapts. Its numbers hold for every graph of that net."""

    source: Node
    target: Node
    main_loss: Node
    scores: int  # the value that holds the class scores
    last_product: Node | None  # the last InnerProduct on the way to them: it reads the features


def settle_roles(param: pb.NetParameter, scores_blob: str = "") -> Roles | None:
    """Hide a train net's target labels and say what its layers are for. None without a target."""
    hide_target_labels(param)
    graph = Graph(param)
    if not (targets := target_nodes(graph)):
        return None
    require(len(targets) == 1, "exactly one data layer may have domain: TARGET")
    losses = class_losses(graph)
    require(losses, "adaptation needs a SoftmaxWithLoss on the source's labels")
    sources = datasets_behind(graph, losses[0].bottoms[1])
    require(len(sources) == 1, f"the labels of {losses[0]} must come from one data layer")
    scores = graph.value(scores_blob) if scores_blob else losses[0].bottoms[0]
    nodes, _ = one_domain_path(graph, [scores], one_domain_aliases(graph))
    products = [node for node in nodes if issubclass(node.kind, InnerProduct)]
    return Roles(sources[0], targets[0], losses[0], scores, products[-1] if products else None)


def is_target(node: Node) -> bool:
    return node.param.domain == pb.LayerParameter.TARGET


def class_losses(graph: Graph) -> list[Node]:
    """The softmax losses on true labels, the main one first: the heaviest, then the latest."""
    losses = [
        node
        for node in graph.of_kind(SoftmaxWithLoss)
        if not is_target(graph.producers[node.bottoms[1]])
    ]
    return sorted(losses, key=lambda node: (node.loss_weights[0], node.index), reverse=True)


def datasets_behind(graph: Graph, *values: int) -> list[Node]:
    return [node for node in graph.ancestors(values) if issubclass(node.kind, DatasetLayer)]


def target_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if is_target(node)]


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


def one_domain_path(
    graph: Graph, outputs: Sequence[int], aliases: dict[int, int]
) -> tuple[list[Node], set[int]]:
    """The nodes that compute `outputs` for one domain, and the values that they need."""
    needed = {aliases.get(value, value) for value in outputs}
    nodes: list[Node] = []
    for node in reversed(graph.nodes):
        if needed.intersection(node.tops):
            nodes.insert(0, node)
            needed.update(aliases.get(value, value) for value in node.bottoms)
    return nodes, needed


def one_domain_aliases(graph: Graph) -> dict[int, int]:
    """For each value that a deploy net has no need of, the value to read in its place."""
    aliases: dict[int, int] = {}
    streams: dict[int, frozenset[Node]] = {}  # the data layers that each value depends on
    mixed: set[int] = set()  # the values whose rows come from several data layers
    for node in graph.nodes:
        upstream = [streams[value] for value in node.bottoms]
        own = frozenset([node] if issubclass(node.kind, Stream) else [])
        streams |= dict.fromkeys(node.tops, own.union(*upstream))
        joins = node.kind is Concat and _is_along_batch(node) and len(set(upstream)) > 1
        parts = node.kind is Slice and _is_along_batch(node) and node.bottoms[0] in mixed
        if joins or (not parts and mixed.intersection(node.bottoms)):
            mixed.update(node.tops)
        if joins or parts or node.kind.only_trains:
            of_target = (x for x in node.bottoms if any(map(is_target, streams[x])))
            main = next(of_target, node.bottoms[0]) if joins else node.bottoms[0]
            for index, top in enumerate(node.tops):
                bottom = node.bottoms[index] if 0 < index < len(node.bottoms) else main
                aliases[top] = aliases.get(bottom, bottom)
    return aliases


def _is_along_batch(node: Node) -> bool:
    concat, cut = node.param.concat_param, node.param.slice_param
    return 0 in (concat.axis, concat.concat_dim, cut.axis, cut.slice_dim)
