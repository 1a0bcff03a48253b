"""pycaffe's `coord_map`: how positions in one top of a NetSpec correspond to those in another.

A map is (axis, scale, shift), and sends position x to scale * x + shift along the axes after
`axis`. An axis of None fits any.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.net_spec import Function, Top, layers

Map = tuple[int | None, Any, Any]

IDENTITY: Map = None, 1, 0
PASS_THROUGH_LAYERS = (
    "AbsVal BatchNorm Bias BNLL Clip Dropout Eltwise ELU Exp Log LRN MVN Power PReLU ReLU Scale "
    "Sigmoid Split Swish TanH Threshold"
).split()


class UndefinedMapException(Exception):
    """The layer does not keep positions, as InnerProduct does not."""


class AxisMismatchException(Exception):
    """Two maps have different spatial axes."""


class CropError(InputError, AssertionError):
    """Scripts for pycaffe catch it as an AssertionError."""


def conv_params(fn: Function) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The axis, stride, dilated kernel size and padding of a convolution or pooling."""
    settings = fn.params.get("convolution_param") or fn.params.get("pooling_param") or fn.params

    def per_axis(name: str, default: int) -> np.ndarray:
        pair = [f"{name.removesuffix('_size')}_{side}" for side in "hw"]
        if any(key in settings for key in pair):
            return np.array([settings.get(key, default) for key in pair])
        return np.array(settings.get(name, default), ndmin=1)

    kernel = per_axis("kernel_size", 0)
    require(kernel.all(), f"a {fn.type_name} layer without a kernel size has no coordinate map")
    extent = per_axis("dilation", 1) * (kernel - 1) + 1
    return settings.get("axis", 1), per_axis("stride", 1), extent, per_axis("pad", 0)


def crop_params(fn: Function) -> tuple[int, np.ndarray]:
    """The first axis that is cut, and the offsets."""
    settings = fn.params.get("crop_param", fn.params)
    return settings.get("axis", 2), np.array(settings.get("offset", 0), ndmin=1)


def coord_map(fn: Function) -> Map:
    """From a layer's bottom to its top."""
    if fn.type_name in PASS_THROUGH_LAYERS:
        return IDENTITY
    if fn.type_name == "Crop":
        axis, offset = crop_params(fn)
        return axis - 1, 1, -offset
    if fn.type_name not in ("Convolution", "Deconvolution", "Im2col", "Pooling"):
        raise UndefinedMapException(fn.type_name)
    axis, stride, extent, pad = conv_params(fn)
    to_window_centre = axis, stride, (extent - 1) / 2 - pad
    return to_window_centre if fn.type_name == "Deconvolution" else inverse(to_window_centre)


def compose(base_map: Map, next_map: Map) -> Map:
    """`next_map`, and then `base_map`."""
    axes = {base_map[0], next_map[0]} - {None}
    if len(axes) > 1:
        raise AxisMismatchException(f"the layers' axes are {base_map[0]} and {next_map[0]}")
    _, scale, shift = base_map
    return next(iter(axes), None), scale * next_map[1], scale * next_map[2] + shift


def inverse(coord_map: Map) -> Map:
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _ancestors(top: Top) -> Iterator[tuple[Top, Map]]:
    """The top and those that it comes from, nearest first, each with its map to `top`."""
    maps, waiting = {top: IDENTITY}, [top]
    for each in waiting:
        yield each, maps[each]
        fn = each.fn
        try:
            through = compose(maps[each], coord_map(fn))
        except UndefinedMapException:
            continue
        # Crop's second bottom only gives a size.
        for bottom in fn.inputs[:1] if fn.type_name == "Crop" else fn.inputs:
            if bottom not in maps:
                maps[bottom] = through
                waiting.append(bottom)


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """By way of a top that both come from."""
    sources = dict(_ancestors(top_from))
    for ancestor, onwards in _ancestors(top_to):
        if ancestor in sources:
            return compose(onwards, inverse(sources[ancestor]))
    raise RuntimeError("no layers that keep positions lead to both tops, so there is no map")


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts `top_from` to the part that lines up with `top_to`."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offsets = -np.array(shift, ndmin=1)
    if not np.allclose(scale, 1):
        raise CropError(f"the two tops differ in scale by {scale}, so no crop lines them up")
    if (offsets < 0).any() or not np.allclose(offsets, offsets.round()):
        raise CropError(f"a crop needs whole offsets of 0 or more, not {offsets}; change a pad")
    settings = {"axis": 2 if axis is None else axis + 1, "offset": offsets.round().astype(int)}
    return layers.Crop(top_from, top_to, crop_param=settings)
