"""Training runs that are done once, and picked up again after an interruption."""

import gc
import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from wmmd_caffe_compat.data.dataset import file_stamps
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.files import cache_folder, find, whole_file
from wmmd_caffe_compat.formats.locking import locked_folder
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.stock.scoring import Accuracy
from wmmd_caffe_compat.net.devices import solver_device
from wmmd_caffe_compat.net.speed.precision import use_precision
from wmmd_caffe_compat.solver.inputs import code_files, data_files
from wmmd_caffe_compat.solver.resolved import resolved_prototxts
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import SolverSpec, read_solver
from wmmd_caffe_compat.solver.summary import summarize

PACKAGE = Path(__file__).parents[1]
OUTCOME = "outcome.npz"


@dataclass(frozen=True)
class Recipe:
    solver: str
    settings: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    dialect: str = ""

    def having(self, *settings: str) -> Recipe:
        return replace(self, settings=(*self.settings, *settings))


@dataclass(frozen=True)
class Outcome:
    folder: Path
    scores: np.ndarray  # (target rows, classes)
    labels: np.ndarray  # for scoring only; negative where unknown
    estimated_prior: np.ndarray

    @property
    def accuracy(self) -> float | None:
        known = self.labels >= 0
        return float((self.scores.argmax(1) == self.labels)[known].mean()) if known.any() else None

    @property
    def prior_error(self) -> float:
        """The total variation between the estimated and the true class proportions."""
        known = self.labels[self.labels >= 0]
        true = np.bincount(known, minlength=len(self.estimated_prior)) / len(known)
        return float(np.abs(true - self.estimated_prior).sum() / 2)


@cache
def _code_digest() -> bytes:
    """So that results are never reused across a change that could alter them."""
    packages = ("adaptation", "data", "formats", "layers", "net", "solver")
    sources = sorted(path for name in packages for path in (PACKAGE / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _files_read(spec: SolverSpec) -> list[str]:
    layers = [(x, net.origin) for net in (spec.train, *spec.tests) for x in net.param.layer]
    return [path for x, origin in layers for path in (*data_files(x, origin), *code_files(x))]


@contextmanager
def _only_errors() -> Iterator[None]:
    """Each run's own numbers are in its metrics.jsonl."""
    loggers = [
        logging.getLogger(f"wmmd_caffe_compat.{x}") for x in ("formats", "layers", "net", "solver")
    ]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)


@dataclass
class Runner:
    """Each run's folder is named by a digest of all that it depends on, so tables share runs."""

    folder: Path
    locate: Callable[[str, Path | None], Path] = find
    train: Callable[[Solver], bool] = Solver.solve  # returns whether the run reached its end
    options: Options = Options()
    device: torch.device | None = None  # by default each solver's own

    def _prepare(self, recipe: Recipe) -> tuple[SolverSpec, list[Path], Path]:
        spec = read_solver(recipe.solver, recipe.settings, dialect=recipe.dialect)
        weights = [self.locate(name, None) for name in recipe.weights] or spec.weights(self.locate)
        prototxts = resolved_prototxts(spec, spec.param.random_seed, weights)
        texts = json.dumps([prototxts, self.options.precision]).encode()
        digest = hashlib.sha256(
            _code_digest() + texts + file_stamps([*weights, *_files_read(spec)])
        )
        return spec, weights, self.folder / digest.hexdigest()[:12]

    def _solver(self, spec: SolverSpec, weights: list[Path], folder: Path) -> Solver:
        gc.collect()  # the last run's solver refers to itself, and holds its weights
        device = self.device or solver_device(spec.param)
        options = replace(self.options, device=device, feature_folder=cache_folder() / "features")
        use_precision(options)
        solver = Solver(spec, folder, weights, Context(options))
        if state := solver.folder.latest_state():
            solver.restore(state)
        return solver

    def trained(self, recipe: Recipe) -> Solver:
        """The solver at the end of a run. What no snapshot keeps is trained again."""
        with _only_errors():
            return self._trained(*self._prepare(recipe))

    def finished(self, recipe: Recipe) -> Outcome | None:
        with _only_errors():
            folder = self._prepare(recipe)[2]
        return _outcome(folder) if (folder / OUTCOME).exists() else None

    def run(self, recipe: Recipe) -> Outcome:
        with _only_errors():
            spec, weights, folder = self._prepare(recipe)
            if not (folder / OUTCOME).exists():
                self._trained(spec, weights, folder)
        return _outcome(folder)

    def _trained(self, spec: SolverSpec, weights: list[Path], folder: Path) -> Solver:
        with locked_folder(folder):
            solver = self._solver(spec, weights, folder)
            if (folder / OUTCOME).exists() and solver.iteration >= spec.param.max_iter:
                return solver
            _check_scorable(solver)
            if not self.train(solver):
                raise KeyboardInterrupt
            arrays = _target_arrays(solver)
            with whole_file(folder / OUTCOME) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
        return solver


def _outcome(folder: Path) -> Outcome:
    with np.load(folder / OUTCOME) as stored:
        return Outcome(folder, **stored)


def _check_scorable(solver: Solver) -> None:
    require(
        solver.domains
        or (any(solver.param.test_iter[:1]) and solver.test_nets[0].graph.of_kind(Accuracy)),
        f"{solver.spec.origin}: to be compared, a run needs a target (domain: TARGET) or a test "
        "net with an Accuracy layer and a test_iter above 0",
    )


@torch.no_grad()
def _target_arrays(solver: Solver) -> dict[str, np.ndarray]:
    summary = summarize(solver)
    if summary.target:
        scores, labels = summary.target.scores, summary.target.labels
        return {
            "scores": scores,
            "labels": labels,
            "estimated_prior": np.array(summary.estimated_prior),
        }
    net = solver.test_nets[0]
    wanted = net.graph.of_kind(Accuracy)[-1].bottoms
    for layer in net.layers:  # so that every candidate is judged on the same rows
        if isinstance(layer, Stream):
            layer.position = 0
    passes = [net.run(keep=wanted) for _ in range(solver.param.test_iter[0])]
    scores, labels = (torch.cat([x[value] for x in passes]).cpu().numpy() for value in wanted)
    scores = scores.reshape(labels.size, -1)
    prior = np.bincount(scores.argmax(1), minlength=scores.shape[1]) / len(scores)
    return {"scores": scores, "labels": labels.ravel().astype(np.int64), "estimated_prior": prior}
