"""A script's repeated forward passes of a fork's net, run as one graph in ONNX Runtime.

Detectors have hundreds of small layers, and scripts call them on image after image. Blobs that the
script does not read are computed only if it does so after all, so it sees no difference.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from typing import Any

from torch import Tensor

from wmmd_caffe_compat.layers import is_stock
from wmmd_caffe_compat.layers.blob import Blob
from wmmd_caffe_compat.layers.data.inputs import Input
from wmmd_caffe_compat.layers.memory import Memory
from wmmd_caffe_compat.layers.stock.recurrent import Recurrent

from .module import NetModule
from .onnx.serving import onnx_run, suits_onnx
from .plan import Values
from .stepwise import Stepwise

FIRST_REPEATS = 3  # passes alike before the first conversion
PATIENCE = 4  # each further one waits so many times longer, so a restless script loses little


class _Converted:
    """A copy of the net as it stood, for inputs of one size."""

    def __init__(self, module: NetModule, feed: Values, outputs: list[int]) -> None:
        self.net, self.outputs = deepcopy(module).requires_grad_(False), outputs
        self.net.reshape({value: tuple(x.shape) for value, x in feed.items()})
        self.run = onnx_run(self.net, outputs)
        self._weights = [bytearray(x) for x in _storages(module)]

    def has_weights_of(self, module: NetModule) -> bool:
        """A script can write to them through any array, so only their bytes tell."""
        return self._weights == _storages(module)


def _storages(module: NetModule) -> list[Any]:
    return [item.tensor.detach().numpy().data for item in module.params.learnables]


class Shortcut:
    def __init__(self, engine: Stepwise) -> None:
        self._engine, links = engine, engine.links
        self._inputs = {
            value: blob
            for link in links
            if isinstance(link.layer, Input)
            for value, blob in zip(link.entry.values, link.tops, strict=True)
        }
        self._first = next((x.index for x in links if not isinstance(x.layer, Input)), 0)
        self._writes: list[tuple[Blob, int]] = [
            pair for link in links for pair in zip(link.tops, link.entry.values, strict=True)
        ]
        self._is_possible = self._is_plain()
        self._wanted = set(engine.module.graph.outputs.values())
        self._converted: _Converted | None = None
        self._situation: object = None
        self._repeats, self._needed = 0, FIRST_REPEATS

    def _is_plain(self) -> bool:
        """Whether a pass is a function of the inputs, with nothing to keep for a backward pass."""
        module = self._engine.module
        return not (
            self._engine.flows
            or all(is_stock(node.kind) for node in module.graph.nodes)
            or any(
                (not node.bottoms and node.kind is not Input)
                or any(node.loss_weights)
                or module.graph.varying.intersection(node.bottoms)
                or isinstance(layer, Recurrent)
                or layer.moving_blobs()
                or not type(layer).__module__.startswith("wmmd_caffe_compat.")
                for node, layer in zip(module.graph.nodes, module.layers, strict=True)
            )
        )

    def forward(self, start: int, end: int) -> bool:
        """Run those entries, if they are the whole net and this is the faster way."""
        engine, module = self._engine, self._engine.module
        if not (self._is_possible and start <= self._first and end == len(engine.links) - 1):
            return False
        if any(engine.callbacks.values()) or any(x.training or x.has_hooks for x in module.layers):
            return False
        # Blobs may share their memory, which then holds what was written last.
        held = {blob.values: value for blob, value in self._writes}
        if any(held.pop(x.values, None) != value for value, x in self._inputs.items()):
            return False
        self._wanted.update(value for memory, value in held.items() if memory.is_watched)
        engine.params.synchronize()
        if not (converted := self._conversion()) or not converted.run:
            return False
        feed = self._feed()
        self._show(
            converted, held, feed, dict(zip(converted.outputs, converted.run(feed), strict=True))
        )
        return True

    def _feed(self) -> Values:
        return {value: blob.read(self._engine.device) for value, blob in self._inputs.items()}

    def _conversion(self) -> _Converted | None:
        module = self._engine.module
        situation = [x.shape for x in self._inputs.values()], len(self._wanted), self._engine.device
        is_stale = situation != self._situation
        if is_stale or (self._converted and not self._converted.has_weights_of(module)):
            self._converted, self._situation, self._repeats = None, situation, 0
        self._repeats += 1
        if not self._converted and self._repeats >= self._needed and suits_onnx(module):
            self._converted = _Converted(module, self._feed(), sorted(self._wanted))
            self._is_possible = self._converted.run is not None
            self._needed *= PATIENCE
        return self._converted

    def _show(
        self, converted: _Converted, held: dict[Memory, int], feed: Values, found: Values
    ) -> None:
        shapes = converted.net.shapes
        rest = cache(partial(converted.net.run, feed, set(held.values())))
        for blob, value in self._writes:
            blob.reshape(*(found[value].shape if value in found else shapes[value]))
        inputs = {blob.values for blob in self._inputs.values()}
        for memory, value in {blob.values: value for blob, value in self._writes}.items():
            if value in found:
                memory.set(found[value])
            elif memory not in inputs:
                memory.defer(math.prod(shapes[value]), partial(_picked, rest, value))

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be copied."""
        return vars(self) | {"_converted": None}


def _picked(values: Callable[[], Values], value: int) -> Tensor:
    return values()[value]
