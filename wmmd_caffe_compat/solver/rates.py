"""Learning-rate policies."""

import math
from collections.abc import Callable

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter

# The factor on base_lr, from the solver, the iteration and the number of steps down so far.
_POLICIES: dict[str, Callable[[SolverParameter, int, int], float]] = {
    "fixed": lambda s, i, steps: 1.0,
    "step": lambda s, i, steps: s.gamma**steps,
    "multistep": lambda s, i, steps: s.gamma**steps,
    "exp": lambda s, i, steps: s.gamma**i,
    "inv": lambda s, i, steps: (1 + s.gamma * i) ** -s.power,
    "poly": lambda s, i, steps: max(1 - i / s.max_iter, 0) ** s.power,
    "sigmoid": lambda s, i, steps: (1 + math.tanh(s.gamma * (i - s.stepsize) / 2)) / 2,
}


def check_rate_policy(solver: SolverParameter) -> None:
    policy = solver.lr_policy
    require(policy in _POLICIES, f"lr_policy is '{policy}'; choose from {', '.join(_POLICIES)}")
    require(policy != "step" or solver.stepsize > 0, "lr_policy 'step' needs a positive stepsize")
    require(policy != "poly" or solver.max_iter > 0, "lr_policy 'poly' needs a positive max_iter")
    require(policy == "sigmoid" or solver.gamma >= 0, "gamma must not be negative")


class RateSchedule:
    def __init__(self, solver: SolverParameter) -> None:
        self._solver = solver
        self.current_step = 0

    def advance(self, iteration: int) -> float:
        """The rate for `iteration`. As in Caffe, multistep takes at most one step in each call."""
        solver = self._solver
        if solver.lr_policy == "step":
            self.current_step = iteration // solver.stepsize
        elif solver.lr_policy == "multistep":
            pending = solver.stepvalue[self.current_step :]
            self.current_step += bool(pending and iteration >= pending[0])
        try:
            return solver.base_lr * _POLICIES[solver.lr_policy](
                solver, iteration, self.current_step
            )
        except OverflowError, ZeroDivisionError:
            return math.inf
