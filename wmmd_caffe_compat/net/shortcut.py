"""A script's repeated forward passes of a fork's net, run as one graph in ONNX Runtime.

Detectors have hundreds of small layers, and scripts call them on image after image. Blobs that the
script does not read are computed only if it does so after all, so it sees no difference.
"""

import math
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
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

    def __init__(self, engine: Stepwise, feed: Values, outputs: list[int]) -> None:
        self.net, self.outputs = deepcopy(engine.module).requires_grad_(False), outputs
        self.net.reshape({value: tuple(x.shape) for value, x in feed.items()})
        self.run = onnx_run(self.net, outputs)
        self._memories = _parameter_memories(engine)
        self._live = [x.tensor.detach().numpy().data for x in engine.module.params.learnables]
        self._weights = list(map(bytearray, self._live))

    def has_weights_of(self, engine: Stepwise) -> bool:
        """A script can write to them through any array, so only their bytes tell."""
        return self._memories == _parameter_memories(engine) and self._weights == self._live


def _parameter_memories(engine: Stepwise) -> list[Memory]:
    return [blob.values for blobs in engine.params.of_layer.values() for blob in blobs]


class _Unread:
    """The values that a pass did not keep. Until one is read, it can stand for later passes too."""

    def __init__(self, net: NetModule, feed: Values, values: set[int]) -> None:
        self._net, self.feed, self._values = net, feed, values
        self.computed: Values = {}

    def get(self, value: int) -> Tensor:
        self.computed = self.computed or self._net.run(self.feed, self._values)
        return self.computed[value]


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
        self._situation: object = None  # what the conversion, or the wait for one, holds for
        self._unread: _Unread | None = None  # if the last pass came this way
        self._left: object = None  # how that pass left the blobs
        self._arrays: list[np.ndarray] = []
        self._shown: list[tuple[Blob, int]] = []  # the writes that each pass makes at once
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
                for node, layer in zip(module.graph.nodes, module.layers, strict=True)
            )
        )

    def forward(self, start: int, end: int) -> bool:
        """Run those entries, if they are the whole net and this is the faster way."""
        engine, unread, self._unread = self._engine, self._unread, None
        if not (self._is_possible and start <= self._first and end == len(engine.links) - 1):
            return False
        layers = engine.module.layers
        if any(engine.callbacks.values()) or any(x.training or x.has_hooks for x in layers):
            return False
        if not unread or unread.computed or self._left != self._state_of_blobs():
            unread, held = None, self._held()
            if any(held.pop(x.values, None) != value for value, x in self._inputs.items()):
                return False  # a layer works in place on an input
            self._wanted.update(value for memory, value in held.items() if memory.is_watched)
        if not (converted := self._conversion()) or not converted.run:
            return False
        feed = self._feed()
        found = dict(zip(converted.outputs, converted.run(feed), strict=True))
        self._unread = unread or self._defer(converted, feed)
        self._unread.feed = feed
        for blob, value in self._shown:
            blob.write(found[value])
        self._left = self._state_of_blobs()
        return True

    def _held(self) -> dict[Memory, int]:
        """Blobs may share their memory, which then holds the value that was written last."""
        return {blob.values: value for blob, value in self._writes}

    def _state_of_blobs(self) -> object:
        return [(blob.values, blob.shape) for blob, _ in self._writes]

    def _feed(self) -> Values:
        return {value: blob.read(self._engine.device) for value, blob in self._inputs.items()}

    def _conversion(self) -> _Converted | None:
        engine = self._engine
        situation = [x.shape for x in self._inputs.values()], len(self._wanted), engine.device
        is_stale = situation != self._situation
        if is_stale or (self._converted and not self._converted.has_weights_of(engine)):
            self._converted, self._situation, self._repeats = None, situation, 0
        self._repeats += 1
        if not self._converted and self._repeats >= self._needed and suits_onnx(engine.module):
            engine.params.synchronize()
            self._converted = _Converted(engine, self._feed(), sorted(self._wanted))
            self._is_possible = self._converted.run is not None
            self._needed *= PATIENCE
        return self._converted

    def _defer(self, converted: _Converted, feed: Values) -> _Unread:
        """Let each blob that the script does not read compute its values on demand."""
        shapes = converted.net.shapes
        for blob, value in self._writes:
            if value not in converted.outputs:
                blob.reshape(*shapes[value])
        held = self._held()
        for blob in self._inputs.values():
            del held[blob.values]
        unread = _Unread(converted.net, feed, set(held.values()))
        for memory, value in held.items():
            if value not in converted.outputs:
                memory.defer(math.prod(shapes[value]), partial(unread.get, value))
        self._shown = [
            (x, y) for x, y in self._writes if y in converted.outputs and held.get(x.values) == y
        ]
        # While an array lives, a blob is updated in place, and not gathered at its largest size.
        self._arrays = [x.data for x in (*self._inputs.values(), *dict(self._shown))]
        return unread

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be copied."""
        return vars(self) | {"_converted": None, "_unread": None, "_arrays": []}
