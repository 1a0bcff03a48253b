"""Exporting a deploy net to ONNX, and proving the result in ONNX Runtime."""

import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from wmmd_caffe_compat import __version__
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.files import naming
from wmmd_caffe_compat.layers.stock.elementwise import is_per_channel_scale
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.net.graph import Node
from wmmd_caffe_compat.net.module import NetModule

from . import checking
from .job import NET_SETTINGS, PIXEL_SETTINGS, Job, writes
from .onnx_builder import Builder
from .onnx_layers import EMITTERS, Site
from .onnx_layers.arithmetic import stored_batch_norm
from .onnx_preprocessing import InputStage
from .sizes import FreeAxis, free_axes, symbolic

log = logging.getLogger(__name__)

OPSET, IR_VERSION = 22, 10
MAX_INLINE_BYTES = 2**31 - (16 << 20)


@dataclass(frozen=True)
class _Export:
    model: onnx.ModelProto
    axes: list[FreeAxis]
    outputs: Sequence[int]
    folded: InputStage | None


class _Translation:
    """One pass over the net. `outputs` are values, and `folded` is preprocessing to build in."""

    def __init__(self, net: NetModule, outputs: Sequence[int], folded: InputStage | None) -> None:
        self.net, self.outputs = net, outputs
        self.g = g = Builder(set(net.graph.names))
        self.tensors = {value: name for name, value in net.inputs.items()}
        if folded:
            g.scope = "preprocessing"
            self.tensors = {value: folded.emit(g, name) for name, value in net.inputs.items()}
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
        bottoms = [self.tensors[value] for value in node.bottoms]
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


def _export(net: NetModule, outputs: Sequence[int], folded: InputStage | None) -> _Export:
    done = _Translation(net, outputs, folded)
    axes = free_axes(net, with_image_size=not done.g.sizes_are_fixed)
    filters = any(node.param.type == "Filter" for node in net.graph.nodes)

    def info(name: str, value: int) -> onnx.ValueInfoProto:
        dims: list[int | str | None] = [*symbolic(net, axes, value)]
        if filters and value not in net.inputs.values():  # the data decides how many rows pass
            dims = [None] * len(dims)
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)

    model = onnx.ModelProto(ir_version=IR_VERSION, opset_import=[helper.make_opsetid("", OPSET)])
    model.producer_name, model.producer_version = "wmmd-caffe-compat", __version__
    model.graph.name = net.source.param.name or "net"
    model.graph.node.extend(done.g.nodes)
    model.graph.input.extend(map(info, net.inputs, net.inputs.values()))
    model.graph.output.extend(map(info, done.output_names, outputs))
    while done.g.constants:  # one at a time, so that the weights are not held twice
        model.graph.initializer.append(done.g.constants.pop(0))
    return _Export(model, axes, outputs, folded)


def _save(model: onnx.ModelProto, path: Path) -> None:
    size = sum(4 * int(np.prod(tensor.dims)) for tensor in model.graph.initializer)
    external = size > MAX_INLINE_BYTES
    onnx.save_model(
        model, path, "protobuf", save_as_external_data=external, location=f"{path.name}.data"
    )


def _run(
    net: NetModule, session: Any, feed: checking.Feed, folded: InputStage | None
) -> list[np.ndarray]:
    given = {name: folded.undo(feed[x]) if folded else feed[x] for name, x in net.inputs.items()}
    return session.run(None, given)


def _first_difference(net: NetModule, feed: checking.Feed, folded: InputStage | None) -> str:
    values = [top for node in net.graph.nodes if node.bottoms for top in node.tops]
    with tempfile.TemporaryDirectory() as folder:
        _save(_export(net, values, folded).model, path := Path(folder, "layers.onnx"))
        found = _run(net, checking.onnx_session(path), feed, folded)
    for value, ours, theirs in zip(
        values, checking.net_results(net, feed, values), found, strict=True
    ):
        if (error := checking.relative_error(theirs, ours)) > checking.TOLERANCE:
            return f"the first layer that differs is {net.graph.producers[value]}, by {error:.2g}"
    return "no single layer differs, so the fault is in how ONNX Runtime merges them"


def _described(
    net: NetModule,
    outputs: Sequence[str],
    preprocessing: Preprocessing | None,
    fold: bool,
    metadata: Mapping[str, str] | None,
    rgb: bool,
) -> _Export:
    missing = [str(node) for node in net.graph.nodes if node.param.type not in (*EMITTERS, "Input")]
    require(not missing, f"{net.source}: ONNX has no form for {listing(missing, len(missing))}")
    stage, described = None, {}
    if preprocessing:
        require(len(net.inputs) == 1, "preprocessing applies to a net with one input")
        stage = InputStage(preprocessing, net.shapes[next(iter(net.inputs.values()))], rgb and fold)
        described["preprocessing"] = json.dumps(stage.described(fold))
    export = _export(net, [net.graph.value(name) for name in outputs], stage if fold else None)
    helper.set_model_props(export.model, {**described, **(metadata or {})})
    return export


def _verify(net: NetModule, export: _Export, saved: Path | bytes) -> float:
    """The largest relative error of `saved`, which is the export's model."""
    feeds = list(checking.trials(net, export.axes))
    try:
        onnx.checker.check_model(saved)
        session = checking.onnx_session(saved)
        results = [_run(net, session, feed, export.folded) for feed in feeds]
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise checking.MismatchError(f"ONNX Runtime cannot run the conversion: {error}") from error
    del session
    errors = []
    for feed, found in zip(feeds, results, strict=True):
        expected = checking.net_results(net, feed, export.outputs)
        errors.append(checking.largest_error(found, expected))
        if errors[-1] > checking.TOLERANCE:
            where = _first_difference(net, feed, export.folded)
            raise checking.MismatchError(f"the conversion is off by {errors[-1]:.2g}; {where}")
        if not all(np.isfinite(x).all() for x in expected):
            log.warning("The net's own output is not finite, so the check proves less")
    return max(errors)


def onnx_model(
    net: NetModule,
    outputs: Sequence[str] = (),
    preprocessing: Preprocessing | None = None,
    fold: bool = False,
    metadata: Mapping[str, str] | None = None,
    rgb: bool = False,
) -> onnx.ModelProto:
    """`net` as a verified model in memory, of under 2 GB. `outputs` default to the net's own.

    `preprocessing` is recorded in the metadata. With `fold`, the graph also applies its mean and
    scale, and with `rgb` as well it takes RGB pixels.
    """
    export = _described(net, outputs or [*net.graph.outputs], preprocessing, fold, metadata, rgb)
    _verify(net, export, export.model.SerializeToString())
    return export.model


def export_onnx(
    net: NetModule,
    outputs: Sequence[str],
    path: Path,
    preprocessing: Preprocessing | None = None,
    fold: bool = False,
    metadata: Mapping[str, str] | None = None,
    rgb: bool = False,
) -> float:
    """`onnx_model` of any size, written only if verified. Returns the largest relative error."""
    export = _described(net, outputs, preprocessing, fold, metadata, rgb)
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path), tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        _save(export.model, draft := Path(folder, path.name))
        export = replace(export, model=onnx.ModelProto())  # frees the weights
        error = _verify(net, export, draft)
        for file in sorted(Path(folder).iterdir(), reverse=True):  # the data before its model
            file.replace(path.with_name(file.name))
    return error


@writes(".onnx")
def _write(job: Job) -> float:
    fold = job.fold_preprocessing
    job.allow(*NET_SETTINGS, *PIXEL_SETTINGS, "weights", "fold_preprocessing", *["rgb"] * fold)
    net, preprocessing = job.whole_net(), None
    try:
        if fold or job.deployed.states_preprocessing:
            stated = job.deployed.preprocessing()
            stated.mean_at(net.shapes[0])  # refuses a mean that does not fit the input
            preprocessing = stated
    except InputError as error:
        if fold or job.given(*PIXEL_SETTINGS):
            raise
        log.warning("The preprocessing is not recorded: %s", error)
    return export_onnx(net, job.deployed.outputs, job.output, preprocessing, fold, rgb=job.rgb)
