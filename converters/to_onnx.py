"""Exporting a deploy net to ONNX, and proving the result in ONNX Runtime."""

import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import naming
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.graph import (
    Export,
    Stage,
    check_convertible,
    export_graph,
    graph_inputs,
    save_model,
)

from . import checking
from .job import NET_SETTINGS, PIXEL_SETTINGS, Job, writes
from .onnx_decisions import Staged, decided_values
from .onnx_preprocessing import InputStage

log = logging.getLogger(__name__)


def _run(
    net: NetModule, session: Any, feed: checking.Feed, folded: Stage | None
) -> list[np.ndarray]:
    return session.run(None, graph_inputs(net, feed, folded))


def _first_difference(net: NetModule, feed: checking.Feed, folded: Stage | None) -> str:
    values = [top for node in net.graph.nodes if node.bottoms for top in node.tops]
    with tempfile.TemporaryDirectory() as folder:
        save_model(export_graph(net, values, folded).model, path := Path(folder, "layers.onnx"))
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
) -> Export:
    check_convertible(net)
    stage, described = None, {}
    if preprocessing:
        require(
            net.inputs and [*net.inputs][1:] in ([], ["im_info"]),
            "preprocessing applies to a net with one input",
        )
        stage = InputStage(preprocessing, net.shapes[next(iter(net.inputs.values()))], rgb and fold)
        described["preprocessing"] = json.dumps(stage.described(fold))
    export = export_graph(net, [net.graph.value(name) for name in outputs], stage if fold else None)
    helper.set_model_props(export.model, {**described, **(metadata or {})})
    return export


def _verify(net: NetModule, export: Export, saved: Path | bytes) -> float:
    """The largest relative error of `saved`, which is the export's model."""
    feeds = list(checking.trials(net, export.axes))
    try:
        onnx.checker.check_model(saved)
        session = checking.onnx_session(saved)
        results = [_run(net, session, feed, export.folded) for feed in feeds]
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise checking.MismatchError(f"ONNX Runtime cannot run the conversion: {error}") from error
    del session
    errors, staged = [], Staged(net, export.outputs, export.folded)
    for feed, found in zip(feeds, results, strict=True):
        expected = checking.net_results(net, feed, export.outputs)
        errors.append(checking.largest_error(found, expected))
        if errors[-1] > checking.TOLERANCE and decided_values(net):
            errors[-1] = staged.error(feed)
        elif errors[-1] > checking.TOLERANCE:
            where = _first_difference(net, feed, export.folded)
            raise checking.MismatchError(f"the conversion is off by {errors[-1]:.2g}; {where}")
        if not all(np.isfinite(x).all() for x in expected):
            log.warning("The net's own output is not finite, so the check proves less")
    return max(*errors, staged.error_with_detections(feeds[0]))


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
        save_model(export.model, draft := Path(folder, path.name))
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
