"""Crop in the HED fork, which has no fields and aligns its bottoms by the layers before them."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import listing, require

from . import caffe_pb2 as pb
from .dialects import HED

log = logging.getLogger(__name__)

_UNMAPPED = {"InnerProduct", "Reshape", "Flatten", "Permute", "Interp", "Upsample", "SPP", "Tile"}


@dataclass(frozen=True)
class _Grid:
    """Cell i of a blob lies at start + i * step in the input, down and across."""

    start: np.ndarray
    step: np.ndarray
    has_margin: bool = False  # a convolution padded by more than its kernel reaches


def _sides(settings: Any, field: str, default: int) -> np.ndarray:
    stated = {known.name: value for known, value in settings.ListFields()}
    stem, values = field.removesuffix("_size"), np.resize(stated.get(field, default), 2)
    return np.array(
        [stated.get(f"{stem}_{x}", y) for x, y in zip("hw", values, strict=True)], float
    )


def _after(layer: pb.LayerParameter, grid: _Grid) -> _Grid:
    if layer.type not in ("Convolution", "Deconvolution", "Pooling"):
        return grid
    settings = layer.pooling_param if layer.type == "Pooling" else layer.convolution_param
    extent = _sides(settings, "dilation", 1) * (_sides(settings, "kernel_size", 1) - 1)
    stride, pad = _sides(settings, "stride", 1).clip(1), _sides(settings, "pad", 0)
    if layer.type == "Deconvolution":
        step = grid.step / stride
        return replace(grid, start=grid.start - step * (extent / 2 - pad), step=step)
    has_margin = grid.has_margin or bool((pad > extent + 1).all())
    return _Grid(grid.start + grid.step * (extent / 2 - pad), grid.step * stride, has_margin)


def _alignments(net: pb.NetParameter) -> list[tuple[list[int] | None, bool]]:
    """For each Crop, the offsets that align its bottoms if any, and whether it has a margin."""
    grids: dict[str, _Grid | None] = {}
    found = []
    for layer in net.layer:
        bottoms = [grids.get(name) for name in layer.bottom] or [_Grid(np.zeros(2), np.ones(2))]
        grid = bottoms[0] if layer.type not in _UNMAPPED else None
        if layer.type == "Crop":
            like, offsets = bottoms[-1], None
            if grid and like and np.allclose(grid.step, like.step):
                shift = np.floor((like.start - grid.start) / grid.step + 0.5)
                offsets = (
                    shift.astype(int).tolist() if 0 <= min(shift) <= max(shift) < 2**31 else None
                )
            found.append((offsets, bool(grid and grid.has_margin)))
            grid = like
        grids |= dict.fromkeys(layer.top, grid and _after(layer, grid))
    return found


def settle_crops(net: pb.NetParameter, dialect: str) -> None:
    """Write out the offsets of the Crop layers that have no fields.

    Stock Caffe takes 0. That makes no sense after a margin of pure padding, which exists only to
    be cut off, so such a net is the fork's.
    """
    crops = [layer for layer in net.layer if layer.type == "Crop"]
    is_stock = any(layer.HasField("crop_param") for layer in crops)
    upsamples = any(layer.type == "Deconvolution" for layer in net.layer)
    if not crops or (dialect != HED and (is_stock or not upsamples)):
        return
    alignments = _alignments(net)
    shifts = listing("x".join(map(str, x)) for x, _ in alignments if x and any(x))
    aligns = dialect == HED
    if shifts and not dialect:
        aligns = all(x for x, _ in alignments) and any(margin for _, margin in alignments)
        log.warning(
            "The Crop layers have no offsets. They are %s; for %s, give --dialect %s (or a "
            "'dialect' line in the net)",
            *(
                (f"aligned as in the HED fork, at {shifts}", "stock Caffe's 0", "caffe")
                if aligns
                else ("cut at 0, as in stock Caffe", f"the HED fork's {shifts}", HED)
            ),
        )
    for layer, (offsets, _) in zip(crops, alignments, strict=True):
        if layer.HasField("crop_param"):
            continue
        require(
            offsets or not aligns,
            f"layer '{layer.name}': no offset aligns its bottoms; give it a crop_param",
        )
        layer.crop_param.offset.extend(offsets if aligns and offsets else [0])
