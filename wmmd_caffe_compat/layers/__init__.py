"""The layer registry, and one folder for each group of layers."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from wmmd_caffe_compat.formats import net_spec

from . import adaptation, data, forks, stock
from .base import Count, Layer, Shape
from .context import Context, Options, RunState
from .registry import LAYERS, is_stock, register

__all__ = [
    "LAYERS",
    "Context",
    "Count",
    "Layer",
    "Options",
    "RunState",
    "Shape",
    "is_stock",
    "register",
]

# Importing a module registers its layers, so a new file in a group needs no other change.
for _group in (stock, data, adaptation, forks):
    for _module in iter_modules(_group.__path__, f"{_group.__name__}."):
        import_module(_module.name)


def __getattr__(name: str) -> Any:
    """pycaffe's `layers.Convolution(...)`, for building a net with NetSpec."""
    if name[:1].isupper() or name in LAYERS:
        return getattr(net_spec.layers, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
