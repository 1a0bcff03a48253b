"""The layer registry, and one module for each family of layers."""

from . import (  # noqa: F401  (importing a module registers its layers)
    activation,
    convolution,
    datasets,
    elementwise,
    inputs,
    linear,
    loss,
    normalization,
    pooling,
    scoring,
    shaping,
    weighted_mmd,
)
from .base import Count, Layer, Shape
from .context import Context
from .registry import LAYERS, register

__all__ = ["LAYERS", "Context", "Count", "Layer", "Shape", "register"]
