"""Caffe on PyTorch, with weighted-MMD domain adaptation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adaptation.mmd import WeightedMMD as WeightedMMD
    from .errors import InputError as InputError

__version__ = "0.1.0"

# Names load on first use, so that a command's --help does not wait for torch.
_EXPORTS = {
    ".adaptation.mmd": ["WeightedMMD"],
    ".errors": ["InputError"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
