"""Estimators by name."""

from collections.abc import Callable

from torch import Tensor

Estimator = Callable[[Tensor, Tensor], Tensor]
ESTIMATORS: dict[str, Estimator] = {}


def register_estimator(name: str) -> Callable[[Estimator], Estimator]:
    def add(estimator: Estimator) -> Estimator:
        if ESTIMATORS.setdefault(name.lower(), estimator) is not estimator:
            raise ValueError(f"there is already an estimator named {name!r}")
        return estimator

    return add


def find_estimator(wanted: str | Estimator) -> Estimator:
    if callable(wanted):
        return wanted
    if str(wanted).lower() not in ESTIMATORS:
        raise ValueError(f"estimator must be one of {', '.join(ESTIMATORS)}, not {wanted!r}")
    return ESTIMATORS[wanted.lower()]
