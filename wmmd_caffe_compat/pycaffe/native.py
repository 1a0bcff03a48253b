"""`caffe._caffe`: the names that pycaffe's compiled module has."""

import time

import torch

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats.caffe_pb2 import LayerParameter, SolverParameter
from wmmd_caffe_compat.layers.blob import Blob, BlobVec, RawBlobVec

from .mode import (
    ONE_PROCESS,
    has_nccl,
    init_log,
    layer_type_list,
    log,
    set_device,
    set_mode_cpu,
    set_mode_gpu,
    set_multiprocess,
    set_random_seed,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from .net import Layer, Net
from .solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)

__all__ = [
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Blob",
    "BlobVec",
    "BoolVec",
    "DtypeVec",
    "IntVec",
    "Layer",
    "LayerParameter",
    "LayerVec",
    "NCCL",
    "NesterovSolver",
    "Net",
    "NetVec",
    "RMSPropSolver",
    "RawBlobVec",
    "SGDSolver",
    "Solver",
    "SolverParameter",
    "StringVec",
    "Timer",
    "get_solver",
    "has_nccl",
    "init_log",
    "layer_type_list",
    "log",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
]
__version__ = "1.0.0"  # of the interface

BoolVec = DtypeVec = IntVec = LayerVec = NetVec = StringVec = list


class NCCL:
    """As in a Caffe that was built without it, the name exists and `has_nccl()` is False."""

    def __init__(self, solver: Solver, uid: str) -> None:
        raise InputError(ONE_PROCESS)


class Timer:
    """`ms` is the time from `start` to `stop`. Reading it stops the timer."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        if self._start is None:
            self._start = _now()

    def stop(self) -> None:
        if self._start is not None:
            self._seconds, self._start = _now() - self._start, None

    @property
    def ms(self) -> float:
        self.stop()
        return 1000 * self._seconds


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
