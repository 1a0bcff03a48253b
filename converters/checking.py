"""Comparing a converted model with the net, on random inputs."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wmmd_caffe_compat.layers.forks.regions import Proposal, RegionPooling
from wmmd_caffe_compat.layers.forks.resizing import Upsample
from wmmd_caffe_compat.layers.stock.linear import Embed
from wmmd_caffe_compat.layers.stock.recurrent import Recurrent
from wmmd_caffe_compat.net.devices import default_device
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.sizes import FreeAxis, trial_shapes

TOLERANCE = 1e-3  # of a blob's largest value; rounding alone stays well below this
SMALLEST_SCALE = 1e-3  # a blob that is all but zero holds only rounding
# Nets take either small numbers or raw pixels, and at the wrong scale can give a constant.
INPUT_SCALES = (1.0, 30.0)
Feed = dict[int, np.ndarray]


class MismatchError(RuntimeError):
    """The conversion does not compute what the net does."""


def trials(net: NetModule, axes: list[FreeAxis]) -> Iterator[Feed]:
    rng = np.random.default_rng(0)
    for shapes, scale in zip(trial_shapes(net, axes), INPUT_SCALES, strict=True):
        feed = {}
        for value, shape in shapes.items():
            count = _index_range(net, value)
            drawn = rng.integers(count, size=shape) if count else scale * rng.normal(size=shape)
            feed[value] = np.array(drawn, dtype=np.float32)
        _describe_the_image(net, feed, rng)
        yield feed


def _describe_the_image(net: NetModule, feed: Feed, rng: np.random.Generator) -> None:
    """Make a region detector's other inputs, `im_info` or regions, fit its image."""
    images, _, height, width = next((x.shape for x in feed.values() if x.ndim == 4), (1,) * 4)
    for node in net.graph.of_kind(Proposal):
        if (info := feed.get(node.bottoms[2])) is not None:
            info[...] = 1
            info.flat[:2] = height, width
    for node in net.graph.of_kind(RegionPooling):
        if (regions := feed.get(node.bottoms[1])) is not None:
            corners = np.sort(rng.random((len(regions), 2, 2)), axis=1) * (width, height)
            rows = np.column_stack(
                [rng.integers(images, size=len(regions)), corners.reshape(-1, 4)]
            )
            regions[...] = rows.reshape(regions.shape)
    for node in net.graph.of_kind(Upsample):
        for mask in feed.keys() & node.bottoms[1:]:
            feed[mask][...] = rng.integers(feed[mask][0, 0].size, size=feed[mask].shape)


def _index_range(net: NetModule, value: int) -> int:
    """How many whole numbers an input may hold, or 0 if it holds real values."""
    for node in net.graph.consumers(value):
        kind, place = node.param.type, node.bottoms.index(value)
        if node.kind is Embed:
            return node.param.embed_param.input_dim
        if kind == "BatchReindex" and place == 1:
            return 1
        if (kind, place) in (
            ("LSTM", 1),
            ("RNN", 1),
            ("LSTMUnit", 2),
            ("Filter", len(node.bottoms) - 1),
        ):
            return 2
    return 0


@torch.no_grad()
def net_results(net: NetModule, feed: Feed, values: Sequence[int]) -> list[np.ndarray]:
    """From a fresh start, and leaving the net at its declared size."""
    original = {value: net.shapes[value] for value in feed}
    for layer in net.layers:
        if isinstance(layer, Recurrent):
            layer.carried = torch.zeros(0)
    device = net.context.options.device
    found = net.run({value: torch.from_numpy(x).to(device) for value, x in feed.items()}, values)
    net.reshape(original)
    return [found[value].cpu().numpy() for value in values]


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """Infinite where the shapes differ, or where only one of the two is finite."""
    finite = np.isfinite(expected)
    if found.shape != expected.shape or (np.isfinite(found) != finite).any():
        return np.inf
    difference = np.abs(found[finite].astype(np.float64) - expected[finite])
    return float(difference.max(initial=0) / np.abs(expected[finite]).max(initial=SMALLEST_SCALE))


def largest_error(found: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    return max(map(relative_error, found, expected, strict=True))


def onnx_session(model: Path | bytes) -> Any:
    """On the GPU where there is one, which is where a converted model is likely to be served."""
    from wmmd_caffe_compat.net.onnx import runtime

    return runtime.onnx_session(model, gpu=default_device().type == "cuda")
