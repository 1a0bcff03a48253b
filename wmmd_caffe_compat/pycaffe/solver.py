"""pycaffe's solvers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch

from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.net.devices import solver_device
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values
from wmmd_caffe_compat.solver import solver as training
from wmmd_caffe_compat.solver.executor import Executor
from wmmd_caffe_compat.solver.spec import read_solver

from .mode import new_context
from .net import Net


class _ScriptExecutor(Executor):
    """Runs on the blobs that a script sees, and keeps all of them."""

    weights_change_only_by_training = False  # a script may edit any layer between steps

    def __init__(self) -> None:
        super().__init__()
        self.nets: dict[NetModule, Net] = {}
        self.latest: Values = {}

    def forward(self, net: NetModule, batches: int, keeps_all: bool = False) -> Values:
        engine = self.nets[net].engine
        values = net.run(engine.feed(), keep=range(len(net.shapes)))
        engine.publish(values)
        if torch.is_grad_enabled():
            self.latest = values
            for tensor in values.values():
                if tensor.requires_grad:
                    tensor.retain_grad()
        return values


class Solver:
    """As in pycaffe, `set_mode_gpu` picks the device. So does a stated `solver_mode: GPU`."""

    def __init__(self, path: StrPath, kind: str | None = None) -> None:
        spec = read_solver(path, [f"type={kind}"] if kind else [])
        context = new_context()
        if context.options.device.type == "cpu" and spec.param.HasField("solver_mode"):
            context.options = replace(context.options, device=solver_device(spec.param))
        self._executor = _ScriptExecutor()
        self._solver = training.Solver(
            spec, None, spec.weights(), context, keeps_records=False, executor=self._executor
        )
        self.param = spec.param
        self.net, *self.test_nets = nets = [Net.around(module) for module in self._solver.nets]
        self._executor.nets = {net.module: net for net in nets}
        for net in self.test_nets:
            shared = net.engine.params.keys() & self.net.engine.params.keys()
            net.engine.params.update({tensor: self.net.engine.params[tensor] for tensor in shared})
            net.list_params()

    @property
    def iter(self) -> int:
        return self._solver.iteration

    @contextmanager
    def _synchronized(self) -> Iterator[None]:
        """A script's edits go in before the solver acts, and its results come out after."""
        for net in self._executor.nets.values():
            net.engine.apply_edits()
        yield
        engine = self.net.engine
        for tensor, step in self._solver.updater.last_steps.items():
            engine.params[tensor].gradients.set(step)
        # Last to first, so that an in-place blob ends with its earliest gradient, as in Caffe.
        for value, tensor in sorted(self._executor.latest.items(), reverse=True):
            if tensor.retains_grad and tensor.grad is not None:
                engine.blobs[engine.module.graph.names[value]].gradients.set(tensor.grad)
        self._executor.latest = {}
        for net in self._executor.nets.values():
            net.engine.refresh_params()

    def step(self, iterations: int) -> None:
        with self._synchronized():
            for _ in range(iterations):
                self._solver.step()

    def apply_update(self) -> None:
        """Take one step with the diffs that `net.backward` has accumulated."""
        solver, engine = self._solver, self.net.engine
        with self._synchronized():
            for item in solver.updater.trained:
                item.tensor.grad = (
                    engine.params[item.tensor].gradients.get(engine.device).contiguous().clone()
                )
            solver.updater.apply(self.iter, solver.schedule.advance(self.iter))
            solver.context.state.iteration += 1

    def solve(self, resume_file: StrPath | None = None) -> None:
        if resume_file:
            self.restore(resume_file)
        with self._synchronized():
            self._solver.solve()

    def restore(self, state: StrPath) -> None:
        with self._synchronized():
            self._solver.restore(find(state))

    def snapshot(self) -> None:
        with self._synchronized():
            self._solver.snapshot()


get_solver = Solver
SGDSolver = partial(Solver, kind="SGD")
NesterovSolver = partial(Solver, kind="Nesterov")
AdaGradSolver = partial(Solver, kind="AdaGrad")
RMSPropSolver = partial(Solver, kind="RMSProp")
AdaDeltaSolver = partial(Solver, kind="AdaDelta")
AdamSolver = partial(Solver, kind="Adam")
