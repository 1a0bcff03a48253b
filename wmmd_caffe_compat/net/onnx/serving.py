"""Running a net of fixed size and weights through ONNX Runtime, which has less to do per layer."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wmmd_caffe_compat.layers.registry import is_built_in
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values
from wmmd_caffe_compat.net.speed.passes import are_switched_on

log = logging.getLogger(__name__)

MAX_PARAMETERS = 1 << 25  # the weights are held several times over
Run = Callable[[Values], Sequence[Tensor]]


def suits_onnx(net: NetModule) -> bool:
    options, size = net.context.options, sum(x.tensor.numel() for x in net.params.learnables)
    is_plain = options.device.type == "cpu" and options.precision == "float32"
    is_plain &= all(is_built_in(node.kind) for node in net.graph.nodes)  # whose forms are tested
    return is_plain and are_switched_on() and size <= MAX_PARAMETERS


def onnx_run(net: NetModule, outputs: Sequence[int], threads: int = 0) -> Run | None:
    """For inputs of the net's present shapes. None where the net should run as it is."""
    if not suits_onnx(net):
        return None
    from .graph import check_convertible, export_graph
    from .runtime import onnx_session

    try:
        check_convertible(net)
        model = export_graph(net, outputs, has_free_axes=False).model
        session = onnx_session(model.SerializeToString(), threads=threads)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        log.debug("ONNX Runtime is not used: %s", error)
        return None

    def run(feed: Values) -> list[Tensor]:
        given = {name: feed[value].numpy() for name, value in net.inputs.items()}
        return list(map(torch.from_numpy, session.run(None, given)))

    return run
