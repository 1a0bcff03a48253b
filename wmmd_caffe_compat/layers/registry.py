"""Layer classes by their prototxt type."""

from collections.abc import Callable

from wmmd_caffe_compat.formats import custom_fields

from .base import Layer

LAYERS: dict[str, type[Layer]] = {}
_STOCK_GROUPS = (f"{__package__}.stock.", f"{__package__}.data.")


def register[L: Layer](kind: str, **blocks: type) -> Callable[[type[L]], type[L]]:
    """Make a class the layer of `type: "<kind>"`.

    Each keyword adds a prototxt block of that name, whose fields are those of a dataclass.
    Forks reuse names, so a user's layer or block takes the place of a built-in fork layer's.
    """

    def decorate(layer: type[L]) -> type[L]:
        if kind in LAYERS and (_is_fork(layer) or not _is_fork(LAYERS[kind])):
            raise ValueError(f"layer type {kind!r} is already registered to {LAYERS[kind]}")
        for name, settings in blocks.items():
            custom_fields.declare(name, settings)
        for other, built_in in list(LAYERS.items()):
            if _is_fork(built_in) and blocks.keys() & built_in.fields:
                del LAYERS[other]  # it would see only its block's defaults
        layer.fields = (*layer.fields, *blocks)
        LAYERS[kind] = layer
        return layer

    return decorate


def _is_fork(layer: type[Layer]) -> bool:
    return layer.__module__.startswith(f"{__package__}.forks.")


def is_built_in(layer: type[Layer]) -> bool:
    return layer.__module__.startswith(f"{__package__}.")


def is_stock(layer: type[Layer]) -> bool:
    """Whether BVLC Caffe has the layer too."""
    return layer.__module__.startswith(_STOCK_GROUPS) and layer.__name__ != "ArrayData"
