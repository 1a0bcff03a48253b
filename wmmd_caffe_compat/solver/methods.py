"""The paper's baselines, as restrictions of a WDAN net."""

import logging

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.net.graph import Graph
from wmmd_caffe_compat.net.roles import class_losses, datasets_behind, target_nodes

log = logging.getLogger(__name__)


def restrict_to_method(net: pb.NetParameter, solver: pb.SolverParameter) -> None:
    """Losses that the method lacks get a weight of zero, so their values are still logged."""
    if solver.method == pb.SolverParameter.WDAN:
        return
    name = pb.SolverParameter.Method.Name(solver.method)
    graph = Graph(net)
    adapted = graph.of_kind(WeightedMMDLoss)
    require(adapted, f"method: {name} applies to nets with a WeightedMMDLoss; remove it")
    kept = {"DAN": adapted, "DDC": adapted[:1], "SOURCE": []}[name]
    if name == "DDC":
        adapted[0].param.weighted_mmd_param.num_kernels = 1
    targets, supervised = set(target_nodes(graph)), class_losses(graph)
    dropped = [
        node
        for node in graph.nodes
        if any(node.loss_weights)
        and node not in kept + supervised
        and (node in adapted or targets.intersection(datasets_behind(graph, *node.bottoms)))
    ]
    for node in dropped:
        node.param.loss_weight[:] = [0] * len(node.tops)
    names = ", ".join(node.param.name for node in dropped) or "none"
    log.info("Method %s: alpha stays 1 and cem_param is unused. Losses turned off: %s", name, names)
