"""Layer classes by their prototxt type."""

from collections.abc import Callable
from typing import TypeVar

from wmmd_caffe_compat.formats import custom_fields

from .base import Layer

L = TypeVar("L", bound=Layer)

LAYERS: dict[str, type[Layer]] = {}
_STOCK_GROUPS = (f"{__package__}.stock.", f"{__package__}.data.")


def register(kind: str, **blocks: type) -> Callable[[type[L]], type[L]]:
    """Make a class the layer of `type: "<kind>"`.

    Each keyword adds a prototxt block of that name, whose fields are those of a dataclass.
    """

    def decorate(layer: type[L]) -> type[L]:
        if kind in LAYERS:
            raise ValueError(f"layer type {kind!r} is already registered to {LAYERS[kind]}")
        for name, settings in blocks.items():
            custom_fields.declare(name, settings)
        layer.fields = (*layer.fields, *blocks)
        LAYERS[kind] = layer
        return layer

    return decorate


def is_stock(layer: type[Layer]) -> bool:
    """Whether BVLC Caffe has the layer too."""
    return layer.__module__.startswith(_STOCK_GROUPS) and layer.__name__ != "ArrayData"
