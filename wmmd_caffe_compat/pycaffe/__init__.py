"""The classes and functions of pycaffe, which the package exports under their own names."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Scripts also find the classes here, as in `caffe.pycaffe.Net`."""
    if name[:1].isupper():
        return getattr(import_module(".native", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
