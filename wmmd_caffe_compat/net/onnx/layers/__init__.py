"""Each layer type in ONNX operators, one module for each family."""

from . import (  # noqa: F401  (importing a module registers its emitters)
    arithmetic,
    detection,
    fork_blocks,
    recurrent,
    regions,
    shaping,
    windows,
)
from .registry import EMITTERS, Site, emits

__all__ = ["EMITTERS", "Site", "emits"]
