"""Deriving the net that predicts from a net that trains."""

from collections.abc import Callable, Sequence

from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.layers.data.inputs import DummyData, Parameter
from wmmd_caffe_compat.layers.stock.shaping import Concat

from .graph import Graph
from .roles import one_domain_aliases, one_domain_path

_TRAINING_FIELDS = (
    "phase",
    "loss_weight",
    "loss_start_iter",
    "loss_ramp_iter",
    "propagate_down",
    "domain",
)


def extract(
    graph: Graph, outputs: Sequence[int], shape_of: Callable[[int], Shape]
) -> tuple[pb.NetParameter, list[str]]:
    """The layers that compute `outputs` for one domain, and the outputs' names in that net.

    Data layers become an Input layer. Whatever only joins or parts the two domains, or only
    matters in training, is left out. Where the domains' branches join, the target's is kept.
    """
    aliases = one_domain_aliases(graph)
    nodes, needed = one_domain_path(graph, outputs, aliases)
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
