"""The prototxts that record what a run really used."""

import os
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.solverstate import SolverState
from wmmd_caffe_compat.formats.text import read_prototxt, to_prototxt
from wmmd_caffe_compat.net.loading import NetSource

from .folder import RunFolder
from .inputs import file_fields
from .relocating import RESOLVED_SOLVER
from .spec import NET_FIELDS, SolverSpec


def resolved_prototxts(
    spec: SolverSpec, seed: int, weights: Sequence[Path], folder: RunFolder | None = None
) -> dict[str, str]:
    """By file name: a solver and its nets, with overrides applied, that repeat this run.

    Paths into `folder` are relative, so that it can be moved. All others are absolute.
    """
    solver, home = deepcopy(spec.param), folder.records if folder else None
    for field in (*NET_FIELDS, "test_net", "test_net_param", "train_state", "test_state"):
        solver.ClearField(field)
    solver.random_seed = seed
    solver.weights[:] = [_path_from(home, path) for path in weights]
    if folder:
        solver.snapshot_prefix = folder.stem
    solver.train_net = "resolved_train.prototxt"
    solver.test_net.extend(f"resolved_test{number}.prototxt" for number in range(len(spec.tests)))
    nets = zip([solver.train_net, *solver.test_net], [spec.train, *spec.tests], strict=True)
    texts = {name: to_prototxt(_with_paths_from(home, net)) for name, net in nets}
    return texts | {RESOLVED_SOLVER: to_prototxt(solver)}


def write_resolved(spec: SolverSpec, seed: int, weights: Sequence[Path], folder: RunFolder) -> None:
    for name, text in resolved_prototxts(spec, seed, weights, folder).items():
        if not folder.is_input(folder.records / name):
            folder.write(name, text)


def starting_weights(state: SolverState, *folders: RunFolder) -> list[Path]:
    """What the run that wrote `state` began with, by the resolved solver beside its metrics."""
    for records in filter(None, (folder.history(state)[0] for folder in folders)):
        home = records.parent if records.name.startswith("earlier-") else records
        for place in (records, home):  # a later run moves the file only if its own differs
            with suppress(InputError):
                names = read_prototxt(place / RESOLVED_SOLVER, pb.SolverParameter).weights
                return [home / name for name in names if os.path.isfile(home / name)]
    return []


def named_files(spec: SolverSpec) -> list[Path]:
    layers = ((x, net.origin) for net in (spec.train, *spec.tests) for x in net.param.layer)
    return [path for layer, origin in layers for _, _, path in file_fields(layer, origin)]


def _path_from(home: Path | None, path: Path) -> str:
    real = path.parent.resolve() / path.name
    if home and real.is_relative_to(home.resolve()):
        return str(real.relative_to(home.resolve()))
    return os.path.abspath(path)


def _with_paths_from(home: Path | None, source: NetSource) -> pb.NetParameter:
    param = deepcopy(source.param)
    for block, name, path in (x for y in param.layer for x in file_fields(y, source.origin)):
        setattr(block, name, _path_from(home, path))
    return param
