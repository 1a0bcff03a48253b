"""The layer registry, and one module for each family of layers."""

from typing import Any

from wmmd_caffe_compat.formats.net_spec import layer_function

from . import (  # noqa: F401  (importing a module registers its layers)
    activation,
    array_files,
    convolution,
    datasets,
    elementwise,
    fork_gradients,
    fork_mmd,
    inputs,
    linear,
    loss,
    mixed,
    normalization,
    pooling,
    python,
    recurrent,
    scoring,
    self_training,
    shaping,
    weighted_mmd,
    window_data,
)
from .base import Count, Layer, Shape
from .context import Context
from .registry import LAYERS, is_stock, register

__all__ = ["LAYERS", "Context", "Count", "Layer", "Shape", "is_stock", "register"]


def __getattr__(name: str) -> Any:
    """pycaffe's `layers.Convolution(...)`, for building a net with NetSpec."""
    if name[:1].isupper() or name in LAYERS:
        return layer_function(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
