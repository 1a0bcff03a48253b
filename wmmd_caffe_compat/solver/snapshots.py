"""Snapshots, with the part that stock Caffe lacks: what layers and the CEM step carry along."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter
from wmmd_caffe_compat.formats.solverstate import SolverState, write_solverstate
from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.parameters import to_numpy

from .folder import RunFolder
from .update import Updater

log = logging.getLogger(__name__)

_TARGET_PRIOR = "target_prior"


@dataclass(frozen=True)
class Lineage:
    """What every state says of the run that wrote it, as in `SolverState`."""

    run: str
    generation: int
    ingredients: dict[str, str]


def _keyed_layers(nets: Sequence[NetModule]) -> Iterator[tuple[str, Layer]]:
    for number, net in enumerate(nets):
        seen: list[str] = []
        for layer in net.layers:
            yield f"net{number}/{layer.param.name}/{seen.count(layer.param.name)}", layer
            seen.append(layer.param.name)


def collect_state(nets: Sequence[NetModule]) -> dict[str, np.ndarray]:
    """`nets` is the train net, then the test nets."""
    arrays = {
        f"{key}/{name}": to_numpy(value).copy()
        for key, layer in _keyed_layers(nets)
        for name, value in layer.saved_state().items()
    }
    return arrays | {key: to_numpy(value).copy() for key, value in _cem_state(nets[0]).items()}


def _cem_state(net: NetModule) -> dict[str, Tensor]:
    """The CEM's own tensors. A state files the pseudo-labels under the target's layer."""
    cem = net.context.state.cem
    if cem is None:
        return {}
    targets = (
        key for key, x in _keyed_layers([net]) if isinstance(x, DatasetLayer) and x.is_target
    )
    labels = {f"{key}/pseudo_labels": cem.pseudo_labels for key in targets}
    return labels | {_TARGET_PRIOR: cem.target_prior}


def write_snapshot(
    solver: SolverParameter,
    nets: Sequence[NetModule],
    updater: Updater,
    current_step: int,
    folder: RunFolder,
    lineage: Lineage,
) -> Path:
    """Returns the weights' path. They are written first, so every state on disk can be resumed."""
    context, is_hdf5 = nets[0].context, solver.snapshot_format == SolverParameter.HDF5
    form, suffix = ("HDF5", ".h5") if is_hdf5 else ("binary proto", "")
    path, model = (
        folder.claim(folder.snapshot(context.state.iteration, kind + suffix))
        for kind in (".solverstate", ".caffemodel")
    )
    log.info("Snapshotting to %s file %s", form, model)
    nets[0].save_weights(model, updater.last_steps if solver.snapshot_diff else None)
    log.info("Snapshotting solver state to %s file %s", form, path)
    history, arrays = updater.history(), collect_state(nets)
    state = SolverState(
        context.state.iteration,
        str(model),
        current_step,
        history,
        context.state.seed,
        arrays,
        **vars(lineage),
    )
    write_solverstate(path, state)
    return model


def restore_state(nets: Sequence[NetModule], arrays: dict[str, np.ndarray]) -> None:
    for name, current in collect_state(nets).items():
        stored = arrays.get(name, current)
        require(
            stored.shape == current.shape or 0 in (stored.size, current.size),
            f"its '{name}' is {stored.shape} where this run has {current.shape}, so the data or "
            "the net has changed. Start from the snapshot's weights with --weights instead",
        )
    for key, layer in _keyed_layers(nets):
        names = {name: f"{key}/{name}" for name in layer.saved_state()}
        if all(stored in arrays for stored in names.values()):
            layer.restore_state({name: torch.tensor(arrays[x]) for name, x in names.items()})
        elif arrays:
            log.warning(
                "The snapshot has no state for layer %s, which starts afresh", layer.param.name
            )
    for key, tensor in _cem_state(nets[0]).items():
        if key in arrays and arrays[key].size:
            tensor.copy_(torch.from_numpy(arrays[key]))
    if cem := nets[0].context.state.cem:
        cem.set_target_prior(cem.target_prior)  # α follows from it


def weights_of(state: Path, learned_net: str) -> Path:
    """Look beside the state first, so that a moved or copied folder never mixes two runs."""
    name = PureWindowsPath(learned_net).name  # which splits at both kinds of slash
    twin = ".caffemodel".join(state.name.rsplit(".solverstate", 1))
    places = [state.parent / name, state.with_name(twin), Path(learned_net)]
    for place in places:
        if place != state and place.is_file():
            return place
    raise InputError(
        f"{state}: cannot find its weights '{learned_net}'; put '{name}' beside the solver state"
    )
