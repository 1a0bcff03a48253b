"""The solvers that commands write into a result folder belong to that folder, wherever it is now.

Caffe looks for files from the working directory. For these that could find another run's files of
the same names, and a copy would write into its original.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from wmmd_caffe_compat.formats import caffe_pb2 as pb

from .inputs import path_fields

log = logging.getLogger(__name__)

RESOLVED_SOLVER = "resolved_solver.prototxt"
_WRITTEN_SOLVERS = (RESOLVED_SOLVER, "adapt_solver.prototxt")


class Relocation:
    """Points a solver's paths, and then its nets', at the folder that it is in."""

    def __init__(self, solver: pb.SolverParameter, origin: Path) -> None:
        self._home = origin.parent.absolute()
        # Release 0.1 wrote absolute paths, and its `adapt` set the prefix to the folder itself.
        prefix = Path(solver.snapshot_prefix)
        is_adapts = prefix.is_absolute() and (self._home / "adapt_net.prototxt").exists()
        self._first_home = prefix.parent if is_adapts and prefix.name == "model" else None

    @classmethod
    def of(cls, solver: pb.SolverParameter, origin: Path) -> Relocation | None:
        return cls(solver, origin) if origin.name in _WRITTEN_SOLVERS else None

    def _moved(self, path: str) -> str:
        here = self._home / (Path(path).name if Path(path).parent == self._first_home else path)
        return str(here) if os.path.exists(here) else path

    def move_solver(self, solver: pb.SolverParameter) -> None:
        for name in filter(solver.HasField, ("net", "train_net")):
            setattr(solver, name, self._moved(getattr(solver, name)))
        for paths in (solver.test_net, solver.weights):
            paths[:] = [self._moved(path) for path in paths]
        prefix = Path(solver.snapshot_prefix)
        if not prefix.name:
            return
        is_bare, has_a_run = (
            prefix.name == solver.snapshot_prefix,
            (prefix.parent / RESOLVED_SOLVER).exists(),
        )
        if has_a_run and not is_bare and not prefix.parent.samefile(self._home):
            log.warning("%s holds another run, so this one goes to %s", prefix.parent, self._home)
        if is_bare or has_a_run or self._first_home:
            solver.snapshot_prefix = str(self._home / prefix.name)

    def move_layers(self, layers: Iterable[pb.LayerParameter]) -> None:
        for block, name in (field for layer in layers for field in path_fields(layer)):
            setattr(block, name, self._moved(getattr(block, name)))
