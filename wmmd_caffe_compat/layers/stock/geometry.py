"""Kernel, stride and padding settings, which convolution and pooling spell alike."""

from typing import Any

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Shape


def per_axis(settings: Any, field: str, axes: int, default: int | None) -> Shape:
    """Read `field` as one value for all axes, one for each, or its `_h` and `_w` forms."""
    given: Any = next((value for known, value in settings.ListFields() if known.name == field), [])
    values = [given] if isinstance(given, int) else list(given)
    pair = [f"{field.removesuffix('_size')}_{side}" for side in "hw"]
    if field != "dilation" and any(settings.HasField(name) for name in pair):
        require(not values, f"set {field}, or {pair[0]} and {pair[1]}, not both")
        require(axes == 2, f"{pair[0]} and {pair[1]} need two spatial axes, not {axes}")
        values = [getattr(settings, name) for name in pair]
    if not values and default is not None:
        values = [default]
    require(len(values) in (1, axes), f"give one {field}, or one for each of {axes} spatial axes")
    require(field == "pad" or all(values), f"{field} must be positive along every axis")
    return tuple(values * axes if len(values) == 1 else values)
