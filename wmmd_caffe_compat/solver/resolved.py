"""The prototxts that record what a run really used."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.data.named import is_named
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.forks.mmd import SampledMMD
from wmmd_caffe_compat.net.loading import NetSource
from wmmd_caffe_compat.net.module import NetModule

from .folder import METRICS_VERSION, RunFolder
from .spec import NET_FIELDS, SolverSpec


def resolved_prototxts(spec: SolverSpec, seed: int) -> dict[str, str]:
    """By file name: a solver and its nets, with overrides applied, that repeat this run."""
    solver = pb.SolverParameter()
    solver.CopyFrom(spec.param)
    for field in (*NET_FIELDS, "test_net", "test_net_param", "train_state", "test_state"):
        solver.ClearField(field)
    solver.random_seed = seed
    solver.train_net = "resolved_train.prototxt"
    solver.test_net.extend(f"resolved_test{number}.prototxt" for number in range(len(spec.tests)))
    nets = zip([solver.train_net, *solver.test_net], [spec.train, *spec.tests], strict=True)
    texts = {name: to_prototxt(with_absolute_paths(net)) for name, net in nets}
    return texts | {"resolved_solver.prototxt": to_prototxt(solver)}


def start_files(spec: SolverSpec, net: NetModule, folder: RunFolder) -> None:
    iteration, seed = net.context.state.iteration, net.context.state.seed
    folder.begin(iteration)
    for name, text in resolved_prototxts(spec, seed).items():
        if not folder.is_input(folder.path / name):
            folder.write(name, text)


def start_record(net: NetModule) -> dict[str, Any]:
    measures = [x for x in net.graph.nodes if issubclass(x.kind, WeightedMMDLoss | SampledMMD)]
    return {
        "version": METRICS_VERSION,
        "net": net.source.param.name,
        "seed": net.context.state.seed,
        "discrepancies": [name for node in measures for name in node.param.top],
    }


def _file_fields(param: pb.NetParameter, origin: Path | None) -> Iterator[tuple[Any, str, Path]]:
    """Each block and field that names an existing file, with that file."""
    for field, block in (item for layer in param.layer for item in layer.ListFields()):
        for name in ("source", "mean_file"):
            path = getattr(block, name, "")
            if path and not (field.name == "array_data_param" and is_named(path)):
                with suppress(InputError):
                    yield block, name, find(path, origin)


def named_files(spec: SolverSpec) -> list[Path]:
    nets = (spec.train, *spec.tests)
    return [path for net in nets for _, _, path in _file_fields(net.param, net.origin)]


def with_absolute_paths(source: NetSource) -> pb.NetParameter:
    param = pb.NetParameter()
    param.CopyFrom(source.param)
    for block, name, path in _file_fields(param, source.origin):
        setattr(block, name, os.path.abspath(path))
    return param
