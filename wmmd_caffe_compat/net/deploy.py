"""Deriving the net that predicts from a net that trains."""

from collections.abc import Callable, Sequence

from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.layers.data.inputs import DummyData, Parameter
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.stock.loss import SoftmaxWithLoss
from wmmd_caffe_compat.layers.stock.shaping import Concat, Slice

from .graph import Graph, Node

_TRAINING_FIELDS = (
    "phase",
    "loss_weight",
    "loss_start_iter",
    "loss_ramp_iter",
    "propagate_down",
    "domain",
)


def class_losses(graph: Graph) -> list[Node]:
    """The softmax losses on true labels, the main one first: the heaviest, then the latest."""
    losses = [
        node
        for node in graph.of_kind(SoftmaxWithLoss)
        if not _is_target(graph.producers[node.bottoms[1]])
    ]
    return sorted(losses, key=lambda node: (node.loss_weights[0], node.index), reverse=True)


def extract(
    graph: Graph, outputs: Sequence[int], shape_of: Callable[[int], Shape]
) -> tuple[pb.NetParameter, list[str]]:
    """The layers that compute `outputs` for one domain, and the outputs' names in that net.

    Data layers become an Input layer. Whatever only joins or parts the two domains, or only
    matters in training, is left out. Where the domains' branches join, the target's is kept.
    """
    aliases = _aliases(graph)
    needed = {aliases.get(value, value) for value in outputs}
    nodes: list[Node] = []
    for node in reversed(graph.nodes):
        if needed.intersection(node.tops):
            nodes.insert(0, node)
            needed.update(aliases.get(value, value) for value in node.bottoms)
    net = pb.NetParameter()
    inputs = net.layer.add(name="input", type="Input")
    names: dict[int, str] = {}
    for node in nodes:
        names |= {top: graph.names[top] for top in node.tops}
        if not node.bottoms and node.kind not in (Parameter, DummyData):
            for top in sorted(needed.intersection(node.tops)):
                names[top] = _input_name(graph, top, aliases)
                inputs.top.append(names[top])
                inputs.input_param.shape.add(dim=shape_of(top))
            continue
        layer = net.layer.add()
        layer.CopyFrom(node.param)
        for field in _TRAINING_FIELDS:
            layer.ClearField(field)
        if layer.HasField("batch_norm_param") and node.param.phase == pb.TRAIN:
            layer.batch_norm_param.ClearField("use_global_stats")
        layer.bottom[:] = [names[aliases.get(value, value)] for value in node.bottoms]
        for top, bottom, name in zip(node.tops, node.bottoms, layer.bottom, strict=False):
            if graph.names[top] == graph.names[bottom]:
                names[top] = name
        layer.top[:] = [names[top] for top in node.tops]
    if not inputs.top:
        del net.layer[0]
    return net, [names[aliases.get(value, value)] for value in outputs]


def _input_name(graph: Graph, top: int, aliases: dict[int, int]) -> str:
    """The joined batch's name, such as "data", where the top is one domain's half of it."""
    joined = [node for node in graph.of_kind(Concat) if aliases.get(node.tops[0]) == top]
    return graph.names[joined[0].tops[0] if joined else top]


def _aliases(graph: Graph) -> dict[int, int]:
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
            of_target = (x for x in node.bottoms if any(map(_is_target, streams[x])))
            main = next(of_target, node.bottoms[0]) if joins else node.bottoms[0]
            for index, top in enumerate(node.tops):
                bottom = node.bottoms[index] if 0 < index < len(node.bottoms) else main
                aliases[top] = aliases.get(bottom, bottom)
    return aliases


def _is_along_batch(node: Node) -> bool:
    concat, cut = node.param.concat_param, node.param.slice_param
    return 0 in (concat.axis, concat.concat_dim, cut.axis, cut.slice_dim)


def _is_target(node: Node) -> bool:
    return node.param.domain == pb.LayerParameter.TARGET
