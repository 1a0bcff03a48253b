"""Solver states: `.solverstate` and its HDF5 form."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import located, require

from . import caffe_pb2 as pb
from .blobs import StoredBlob, binary_file, pack, unpack_bytes
from .files import whole_file
from .hdf5 import is_hdf5, read_hdf5, write_hdf5
from .wire import parse_without

RUN_STATE_VERSION = 1
_HISTORY = 3  # the field's number


@dataclass
class SolverState:
    iteration: int
    learned_net: str
    current_step: int
    history: list[StoredBlob]
    # Stock Caffe writes none of these, and skips them when it reads ours.
    seed: int | None = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    run: str = ""  # as in the metrics' start record
    generation: int = 0  # higher than that of every state that was beside it when its run began
    ingredients: dict[str, str] = field(default_factory=dict)


def read_solverstate(path: Path, with_history: bool = True) -> SolverState:
    if is_hdf5(path):
        state, run = _read_hdf5(path, with_history)
    else:
        with binary_file(path, "a .solverstate file") as data:
            stored, lifted = parse_without(data, pb.SolverState, [_HISTORY])
            require(
                stored.HasField("iter"),
                "this is not a solver state. Give a .solverstate file to --snapshot, and a "
                ".caffemodel file to --weights",
            )
            history = [unpack_bytes(blob) for blob in lifted[_HISTORY] if with_history]
        state = SolverState(
            stored.iter, os.fsdecode(stored.learned_net), stored.current_step, history
        )
        run = stored.run_state
    with located(path):
        require(
            run.version <= RUN_STATE_VERSION,
            f"written by a newer release (format {run.version}); upgrade wmmd-caffe-compat",
        )
        damaged = "the file is damaged; resume from an earlier snapshot"
        require(min(state.iteration, state.current_step, run.seed) >= 0, damaged)
        if run.version:
            state.seed, state.run, state.generation = run.seed, run.run, run.generation
            state.ingredients = {item.name: item.value for item in run.ingredients}
        for array in run.arrays:
            require(len(array.values) == np.prod(array.shape.dim), damaged)
            state.arrays[array.name] = np.array(array.values).reshape(tuple(array.shape.dim))
    return state


def write_solverstate(path: Path, state: SolverState) -> None:
    run = pb.RunState(
        version=RUN_STATE_VERSION, seed=state.seed, run=state.run, generation=state.generation
    )
    for name, value in state.ingredients.items():
        run.ingredients.add(name=name, value=value)
    for name, values in state.arrays.items():
        shape = pb.BlobShape(dim=values.shape)
        run.arrays.add(name=name, shape=shape, values=values.ravel().tolist())
    if path.suffix == ".h5":
        _write_hdf5(path, state, run)
        return
    with whole_file(path) as scratch, scratch.open("wb") as file:
        head = pb.SolverState(learned_net=state.learned_net, current_step=state.current_step)
        file.write(head.SerializeToString())
        for blob in state.history:
            file.write(pb.StateFile(history=[pack(blob.values)]).SerializeToString())
        # The iteration goes last, so that a file cut between two fields is still refused.
        file.write(pb.SolverState(run_state=run).SerializeToString())
        file.write(pb.SolverState(iter=state.iteration).SerializeToString())


def _read_hdf5(path: Path, with_history: bool) -> tuple[SolverState, pb.RunState]:
    with read_hdf5(path, "a solver state") as file:
        history = file["history"] if with_history else {}
        state = SolverState(
            iteration=int(file["iter"][()].item()),
            learned_net=file["learned_net"][()].decode() if "learned_net" in file else "",
            current_step=int(file["current_step"][()].item()),
            history=[StoredBlob(history[str(i)][()].astype("f4")) for i in range(len(history))],
        )
        run = file["run_state"][()].tobytes() if "run_state" in file else b""
        return state, pb.RunState.FromString(run)


def _write_hdf5(path: Path, state: SolverState, run: pb.RunState) -> None:
    with write_hdf5(path) as file:
        file["iter"] = np.array([state.iteration], dtype=np.int32)
        # Caffe reads a C string, so the terminator must be stored.
        name = state.learned_net.encode()
        file["learned_net"] = np.array(name, dtype=f"S{len(name) + 1}")
        file["current_step"] = np.array([state.current_step], dtype=np.int32)
        file["run_state"] = np.frombuffer(run.SerializeToString(), dtype=np.uint8)
        history = file.create_group("history")
        for index, blob in enumerate(state.history):
            history[str(index)] = blob.values
