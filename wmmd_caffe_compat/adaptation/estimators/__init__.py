"""Estimating the target's labels and class proportions from a classifier's view of it.

An estimator maps (scores, features) to class posteriors for the same rows. The pseudo-labels are
their most probable classes, and the proportions are those labels' shares.
"""

from importlib import import_module
from pkgutil import iter_modules

from .registry import ESTIMATORS, Estimator, find_estimator, register_estimator
from .vote import neighbour_vote

__all__ = ["ESTIMATORS", "Estimator", "find_estimator", "neighbour_vote", "register_estimator"]

# Importing a module registers its estimators, so a new file here needs no other change.
for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)
