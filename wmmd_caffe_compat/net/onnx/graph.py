"""A net as an ONNX graph."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx
from onnx import helper

from wmmd_caffe_compat import __version__
from wmmd_caffe_compat.errors import listing, located, require
from wmmd_caffe_compat.layers.forks.boxes import Detections
from wmmd_caffe_compat.layers.registry import is_built_in
from wmmd_caffe_compat.layers.stock.elementwise import is_per_channel_scale
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.net.graph import Node
from wmmd_caffe_compat.net.module import NetModule

from .builder import Builder
from .layers import EMITTERS, Site
from .layers.arithmetic import stored_batch_norm
from .sizes import FreeAxis, free_axes, symbolic

OPSET, IR_VERSION = 22, 10
ROI_POOL_OPSET = 21  # the last in which ONNX Runtime has MaxRoiPool
MAX_INLINE_BYTES = 2**31 - (16 << 20)


class Stage(Protocol):
    """Preprocessing that is built into the graph."""

    def emit(self, g: Builder, x: str) -> str: ...

    def undo(self, blob: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Export:
    model: onnx.ModelProto
    axes: list[FreeAxis]
    outputs: Sequence[int]
    folded: Stage | None
    cuts: dict[int, str]  # the inputs that stand in for the values at which the graph was cut


class _Translation:
    """One pass over the net. `outputs` are values, and `folded` is preprocessing to build in.

    Layers read each value in `cuts` from an input of its own, not from the layer before.
    """

    def __init__(
        self,
        net: NetModule,
        outputs: Sequence[int],
        folded: Stage | None,
        cuts: Collection[int],
    ) -> None:
        self.net, self.outputs = net, outputs
        self.g = g = Builder(set(net.graph.names))
        self.tensors = {value: name for name, value in net.inputs.items()}
        self.cuts = {value: g.fresh(f"{net.graph.names[value]}@given") for value in cuts}
        if folded:
            g.scope = "preprocessing"
            image = next(iter(self.tensors))  # a region detector's im_info follows it
            self.tensors[image] = folded.emit(g, self.tensors[image])
        for node in net.graph.nodes:
            if node.tops and node.tops[0] not in self.tensors:
                with located(f"{net.source}: {node}"):
                    self._add(node)
        self.output_names = [self._finish(value) for value in outputs]

    def _wanted_name(self, value: int) -> str:
        """A blob's name goes to its last value. Earlier ones also carry their layer's."""
        name = self.net.graph.names[value]
        if self.net.graph.latest[name] == value and name not in self.net.inputs:
            return name
        return self.g.fresh(f"{name}@{self.net.graph.producers[value].param.name}")

    def _add(self, node: Node) -> None:
        g, first = self.g, len(self.g.nodes)
        g.scope = node.param.name or node.param.type
        bottoms = [self.cuts.get(value, self.tensors[value]) for value in node.bottoms]
        site = Site(self.net.layers[node.index], bottoms, self.net.bottom_shapes(node))
        if scale := self._scale_after(node):
            tops: Sequence[str] = [stored_batch_norm(g, site, *self.net.layers[scale.index].blobs)]
            node = scale
        else:
            emitted = EMITTERS[node.param.type](g, site)
            tops = [emitted] if isinstance(emitted, str) else emitted
        for value, tensor in zip(node.tops, tops, strict=True):
            name = self._wanted_name(value)
            self.tensors[value] = name if g.rename(tensor, name, first) else tensor

    def _scale_after(self, node: Node) -> Node | None:
        layer, readers = self.net.layers[node.index], self.net.graph.consumers(node.tops[0])
        if isinstance(layer, BatchNorm) and layer.uses_stored_statistics and len(readers) == 1:
            fits = is_per_channel_scale(self.net.layers[readers[0].index])
            return readers[0] if fits and node.tops[0] not in self.outputs else None
        return None

    def _finish(self, value: int) -> str:
        tensor, name = self.tensors[value], self.net.graph.names[value]
        if tensor == name and name not in self.net.inputs:
            return name
        name = self._wanted_name(value)
        self.g.nodes.append(helper.make_node("Identity", [tensor], [name], self.g.fresh("output")))
        return name


def graph_inputs(
    net: NetModule, values: dict[int, np.ndarray], folded: Stage | None
) -> dict[str, np.ndarray]:
    """What the graph takes, for the net's inputs to have those values."""
    given = {name: values[value] for name, value in net.inputs.items()}
    return given | {name: folded.undo(given[name]) for name in [*given][:1] if folded}


def check_convertible(net: NetModule) -> None:
    missing = [str(node) for node in net.graph.nodes if not _has_form(node)]
    require(not missing, f"{net.source}: ONNX has no form for {listing(missing, len(missing))}")


def _has_form(node: Node) -> bool:
    """A fork layer's form does not fit a user's layer that has taken its name."""
    emitter = EMITTERS.get(node.param.type)
    if emitter and emitter.__module__.startswith(f"{__package__}."):
        return is_built_in(node.kind)
    return bool(emitter) or node.param.type == "Input"


def _dims(net: NetModule, axes: list[FreeAxis], value: int) -> Sequence[int | str | None]:
    shape, kind = net.shapes[value], net.graph.producers[value].kind
    if issubclass(kind, Detections):
        return [1, 1, f"{net.graph.names[value]}_rows", shape[3]]
    return [None] * len(shape) if value in net.graph.varying else symbolic(net, axes, value)


def export_graph(
    net: NetModule,
    outputs: Sequence[int],
    folded: Stage | None = None,
    cuts: Collection[int] = (),
    has_free_axes: bool = True,
) -> Export:
    done = _Translation(net, outputs, folded, cuts)
    axes = free_axes(net, not done.g.sizes_are_fixed) if has_free_axes else []

    def info(name: str, value: int) -> onnx.ValueInfoProto:
        is_open = cuts and value not in net.inputs.values()
        dims = [None] * len(net.shapes[value]) if is_open else _dims(net, axes, value)
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)

    pools_regions = any(node.op_type == "MaxRoiPool" for node in done.g.nodes)
    opset = helper.make_opsetid("", ROI_POOL_OPSET if pools_regions else OPSET)
    model = onnx.ModelProto(ir_version=IR_VERSION, opset_import=[opset])
    model.producer_name, model.producer_version = "wmmd-caffe-compat", __version__
    model.graph.name = net.source.param.name or "net"
    model.graph.node.extend(done.g.nodes)
    model.graph.input.extend(map(info, net.inputs, net.inputs.values(), strict=True))
    model.graph.input.extend(map(info, done.cuts.values(), done.cuts, strict=True))
    model.graph.output.extend(map(info, done.output_names, outputs, strict=True))
    while done.g.constants:  # one at a time, so that the weights are not held twice
        model.graph.initializer.append(done.g.constants.pop(0))
    return Export(model, axes, outputs, folded, done.cuts)


def save_model(model: onnx.ModelProto, path: Path) -> None:
    size = sum(4 * int(np.prod(tensor.dims)) for tensor in model.graph.initializer)
    external = size > MAX_INLINE_BYTES
    onnx.save_model(
        model, path, "protobuf", save_as_external_data=external, location=f"{path.name}.data"
    )
