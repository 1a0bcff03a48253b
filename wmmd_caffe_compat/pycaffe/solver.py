"""pycaffe's solvers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar

from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.net.allocator import keep_freed_memory
from wmmd_caffe_compat.net.devices import solver_device
from wmmd_caffe_compat.solver import solver as training
from wmmd_caffe_compat.solver.spec import SolverSpec, read_solver
from wmmd_caffe_compat.solver.update import Updater

from .executor import Callback, ScriptExecutor
from .mode import new_context
from .net import Net
from .placement import Placement


class Solver:
    """As in pycaffe, `set_mode_gpu` picks the device. So does a stated `solver_mode: GPU`."""

    type: ClassVar[str | None] = None  # overrides the file's

    def __init__(self, path: StrPath) -> None:
        self._set_up(read_solver(path, [f"type={self.type}"] if self.type else []))

    def _set_up(self, spec: SolverSpec) -> None:
        keep_freed_memory()
        context = new_context()
        if context.options.device.type == "cpu" and spec.param.HasField("solver_mode"):
            context.options = replace(context.options, device=solver_device(spec.param))
        self._executor, self._placement = ScriptExecutor(), Placement(self._move_history)
        self._solver = training.Solver(
            spec, None, spec.weights(), context, keeps_records=False, executor=self._executor
        )
        self.param = spec.param
        self.net, *self.test_nets = (Net.around(x, self._placement) for x in self._solver.nets)
        self._executor.attach(*self._placement.engines)
        for net in self.test_nets:
            net.share_with(self.net)

    @property
    def iter(self) -> int:
        return self._solver.iteration

    def _move_history(self) -> None:
        solver = self._solver
        history = solver.updater.history()
        solver.updater = Updater(
            self.param, solver.net.params.learnables, solver.context.options.team
        )
        solver.updater.restore(history)
        solver._losses.clear()

    @contextmanager
    def _acting(self) -> Iterator[None]:
        """A script's edits go in before the solver acts, and its results come out after."""
        self._placement.follow_mode()
        self._executor.synchronize()
        before = self.iter
        try:
            yield
        finally:
            self._executor.synchronize()
            if self.iter > before and self._solver.updater.last_steps:
                self._show_update()

    def _show_update(self) -> None:
        """Caffe leaves in each parameter's diff what it subtracted from the values."""
        steps = self._solver.updater.last_steps
        for item, blob in self.net._engine.params.owners.items():
            blob.gradients.clear()
            if item.tensor in steps:
                blob.gradients.set(steps[item.tensor])

    def add_callback(self, on_start: Callback, on_gradients_ready: Callback) -> None:
        """Call the first before each step's passes, and the second before its update."""
        self._executor.callbacks.append((on_start, on_gradients_ready))

    def step(self, iterations: int) -> None:
        with self._acting():
            self._executor.expect(iterations, self.param.iter_size)
            for _ in range(iterations):
                self._solver.step()

    def apply_update(self) -> None:
        """Take one step with the diffs that `net.backward` has accumulated."""
        solver = self._solver
        with self._acting():
            self._executor.take_gradients()
            solver.updater.apply(self.iter, solver.schedule.advance(self.iter))
            solver.context.state.iteration += 1

    def solve(self, resume_file: StrPath | None = None) -> None:
        if resume_file:
            self.restore(resume_file)
        with self._acting():
            self._executor.expect(max(self.param.max_iter - self.iter, 0), self.param.iter_size)
            self._solver.solve()

    def restore(self, state: StrPath) -> None:
        engine = self.net._engine
        for blob in engine.params.owners.values():  # a diff may be showing the history itself
            if not blob.gradients.is_blank:
                blob.gradients.set(blob.read_diff(engine.device).clone())
        self._solver.updater.last_steps.clear()
        with self._acting():
            self._solver.restore(find(state))

    def snapshot(self) -> None:
        with self._acting():
            self._solver.snapshot()

    def share_weights(self, net: Net) -> None:
        """Make `net` use the train net's parameters."""
        net.share_with(self.net)


class SGDSolver(Solver):
    type = "SGD"


class NesterovSolver(Solver):
    type = "Nesterov"


class AdaGradSolver(Solver):
    type = "AdaGrad"


class RMSPropSolver(Solver):
    type = "RMSProp"


class AdaDeltaSolver(Solver):
    type = "AdaDelta"


class AdamSolver(Solver):
    type = "Adam"


def get_solver(path: StrPath) -> Solver:
    """The solver of the type that the file states."""
    spec = read_solver(path)
    kind = next((x for x in Solver.__subclasses__() if x.type == spec.param.type), Solver)
    solver = kind.__new__(kind)
    solver._set_up(spec)
    return solver
