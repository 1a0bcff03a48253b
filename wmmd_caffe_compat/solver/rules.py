"""Caffe's six update rules.

Each takes a gradient and its history, updates the history, and returns the step to subtract.
`rate` already includes the parameter's lr_mult.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter


@dataclass(frozen=True)
class Moment:
    solver: SolverParameter
    iteration: int
    rate: float


def _sgd(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    # Unlike in torch.optim, the rate is inside the history.
    return history[0].mul_(at.solver.momentum).add_(gradient, alpha=at.rate)


def _nesterov(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    velocity = _sgd(gradient, history, at)
    return gradient.mul_(at.rate).add_(velocity, alpha=at.solver.momentum)


def _averaged(average: Tensor, values: Tensor, decay: float) -> Tensor:
    return average.mul_(decay).addcmul_(values, values, value=1 - decay)


def _adagrad(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    squares = history[0].addcmul_(gradient, gradient)
    return gradient.div_(squares.sqrt().add_(at.solver.delta)).mul_(at.rate)


def _rmsprop(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    squares = _averaged(history[0], gradient, at.solver.rms_decay)
    return gradient.div_(squares.sqrt().add_(at.solver.delta)).mul_(at.rate)


def _adadelta(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    decay, delta = at.solver.momentum, at.solver.delta
    squares = _averaged(history[0], gradient, decay)
    step = gradient.mul_(((history[1] + delta) / (squares + delta)).sqrt_())
    _averaged(history[1], step, decay)
    return step.mul_(at.rate)


def _adam(gradient: Tensor, history: Sequence[Tensor], at: Moment) -> Tensor:
    first, second, count = at.solver.momentum, at.solver.momentum2, at.iteration + 1
    mean = history[0].lerp_(gradient, 1 - first)
    squares = _averaged(history[1], gradient, second)
    # Unlike in torch.optim, delta is added before the bias correction.
    correction = math.sqrt(1 - second**count) / (1 - first**count)
    return (mean / squares.sqrt().add_(at.solver.delta)).mul_(at.rate * correction)


@dataclass(frozen=True)
class Rule:
    step: Callable[[Tensor, Sequence[Tensor], Moment], Tensor]
    histories: int = 1
    takes_momentum: bool = True


RULES = {
    "SGD": Rule(_sgd),
    "Nesterov": Rule(_nesterov),
    "AdaGrad": Rule(_adagrad, takes_momentum=False),
    "RMSProp": Rule(_rmsprop, takes_momentum=False),
    "AdaDelta": Rule(_adadelta, histories=2),
    "Adam": Rule(_adam, histories=2),
}


def check_rule(solver: SolverParameter) -> None:
    require(solver.type in RULES, f"type is '{solver.type}'; choose from {', '.join(RULES)}")
    require(
        RULES[solver.type].takes_momentum or not solver.momentum,
        f"{solver.type} takes no momentum; remove it",
    )
    for name in ("momentum", "momentum2", "rms_decay"):
        require(0 <= getattr(solver, name) < 1, f"{name} must be at least 0 and below 1")
    require(solver.regularization_type in ("L1", "L2"), "regularization_type must be L1 or L2")
