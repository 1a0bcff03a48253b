"""pycaffe's Net."""

import logging
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.errors import InputError, require, suggestion
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.weights import SavedLayer, write_weights
from wmmd_caffe_compat.layers.blob import Blob, BlobVec
from wmmd_caffe_compat.layers.data.array_files import MemoryData
from wmmd_caffe_compat.layers.stock.python import Python, PythonLayer
from wmmd_caffe_compat.net.allocator import keep_freed_memory
from wmmd_caffe_compat.net.graph import ANONYMOUS
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.parameters import saved_settings
from wmmd_caffe_compat.net.shortcut import Shortcut
from wmmd_caffe_compat.net.stepwise import Stepwise
from wmmd_caffe_compat.net.wiring import Link

from .mode import new_context
from .placement import Placement

log = logging.getLogger(__name__)

Layer = PythonLayer
Arrays = dict[str, np.ndarray]
Callback = Callable[[int], object]


def load_module(
    prototxt: StrPath,
    weights: StrPath | None = None,
    phase: int = pb.TEST,
    level: int = 0,
    stages: Iterable[str] | None = None,
) -> NetModule:
    """A net as a plain `torch.nn.Module`."""
    require(phase in (pb.TRAIN, pb.TEST), f"the phase must be TRAIN or TEST, not {phase!r}")
    source = read_net(prototxt).in_phase(phase, level, tuple(stages or ()))
    return NetModule(source, new_context(), [find(weights)] if weights else [])


class LayerView(Layer):
    """What `net.layers` shows of a layer that is not written in Python."""

    def __init__(self, kind: str, blobs: BlobVec) -> None:
        self.type, self.blobs = kind, blobs


class Net:
    """`Net(prototxt, phase, weights=...)`, or the older `Net(prototxt, weights, phase)`.

    `net.module` is the same net, with the same parameters, as a `torch.nn.Module`.
    """

    def __init__(
        self,
        network_file: StrPath,
        phase: Any = pb.TEST,
        level: int | None = None,
        stages: Iterable[str] | None = None,
        weights: StrPath | None = None,
    ) -> None:
        if isinstance(phase, str | os.PathLike):
            weights, phase, level = phase, pb.TEST if level is None else level, 0
        self._wrap(load_module(network_file, weights, phase, level or 0, stages))

    @classmethod
    def around(cls, module: NetModule, placement: Placement | None = None) -> Self:
        net = cls.__new__(cls)
        net._wrap(module, placement)
        return net

    def _wrap(self, module: NetModule, placement: Placement | None = None) -> None:
        self.module, self._engine = module, Stepwise(module)
        self._shortcut = None if placement else Shortcut(self._engine)  # a solver has its own
        self._placement = placement or Placement()
        self._placement.engines.append(self._engine)
        links, named = self._engine.links, self._engine.named_blobs
        self.name = module.source.param.name
        self._layer_names = [link.entry.name for link in links]
        self._blob_names = [name for name, _ in named]
        self._blobs = BlobVec(blob for _, blob in named)
        self._ids = {blob: index for index, blob in enumerate(self._blobs)}
        weights: dict[Blob, float] = {}
        unread: dict[str, Blob] = {}
        for link in links:
            weights |= dict(zip(link.tops, link.entry.loss_weights, strict=True))
            for name in link.entry.bottoms:
                unread.pop(name, None)
            unread |= dict(zip(link.entry.tops, link.tops, strict=True))
        unread.pop(ANONYMOUS, None)
        self._blob_loss_weights = [weights[blob] for blob in self._blobs]
        self._inputs = [self._blob_names.index(name) for name in module.inputs]
        self._outputs = [self._ids[unread[name]] for name in sorted(unread)]
        self.layers = [self._view(link) for link in links]
        self.blobs = OrderedDict(named)
        self.blob_loss_weights = OrderedDict((name, weights[blob]) for name, blob in named)
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.params = OrderedDict(
            (name, layer.blobs)
            for name, layer in zip(self._layer_names, self.layers, strict=True)
            if layer.blobs
        )
        self.top_names = OrderedDict((x.entry.name, list(x.entry.tops)) for x in links)
        self.bottom_names = OrderedDict((x.entry.name, list(x.entry.bottoms)) for x in links)
        self.inputs, self.outputs = list(module.inputs), sorted(unread)

    def _view(self, link: Link) -> Layer:
        if isinstance(link.layer, Python):
            return link.layer.user
        blobs = self._engine.params.of_layer[link.layer] if link.layer else BlobVec()
        return LayerView(link.entry.kind, blobs)

    def _bottom_ids(self, layer: int) -> list[int]:
        return [self._ids[blob] for blob in self._engine.links[layer].bottoms]

    def _top_ids(self, layer: int) -> list[int]:
        return [self._ids[blob] for blob in self._engine.links[layer].tops]

    def _forward(self, start: int, end: int) -> float:
        """Run the layers of those indices and all between, and return their loss."""
        self._check_span(start, end)
        self._placement.follow_mode()
        if self._shortcut and self._shortcut.forward(start, end):
            return 0.0
        self._engine.forward(start, end)
        return self._engine.loss(start, end).item()

    def _backward(self, start: int, end: int) -> None:
        self._check_span(end, start)
        self._placement.follow_mode()
        if not self._engine.flows:
            log.warning("No layer leads to a loss, so backward does nothing; set force_backward")
        keep_freed_memory()
        self._engine.backward(start, end)

    def _check_span(self, first: int, last: int) -> None:
        count = len(self.layers)
        require(first >= 0 and -1 <= last < count, f"the layers' indices are 0 to {count - 1}")

    def before_forward(self, callback: Callback) -> None:
        """Call it with each layer's index, before that layer runs."""
        self._engine.callbacks["before_forward"].append(callback)

    def after_forward(self, callback: Callback) -> None:
        self._engine.callbacks["after_forward"].append(callback)

    def before_backward(self, callback: Callback) -> None:
        self._engine.callbacks["before_backward"].append(callback)

    def after_backward(self, callback: Callback) -> None:
        self._engine.callbacks["after_backward"].append(callback)

    def _index(self, layer: str | None, default: int) -> int:
        if layer is not None and layer not in self._layer_names:
            raise InputError(
                f"the net has no layer '{layer}'{suggestion(layer, self._layer_names)}"
            )
        return default if layer is None else self._layer_names.index(layer)

    def _given(self, arrays: Arrays, expected: list[str]) -> Iterable[tuple[Blob, np.ndarray]]:
        require(not arrays or set(arrays) == set(expected), f"give all of {expected}, or none")
        for name, array in arrays.items():
            shape = self.blobs[name].shape
            require(
                np.shape(array)[:1] == shape[:1],
                f"'{name}' is {shape} and the array {np.shape(array)}; reshape the blob first",
            )
            yield self.blobs[name], array

    def forward(
        self,
        blobs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: np.ndarray,
    ) -> Arrays:
        """Returns the outputs (or `end`'s tops) and `blobs`, as arrays that later passes reuse."""
        for blob, array in self._given(inputs, self.inputs):
            blob.data = array
        self._forward(self._index(start, 0), self._index(end, len(self.layers) - 1))
        names = [*(self.outputs if end is None else self.top_names[end]), *(blobs or ())]
        return {name: self.blobs[name].data for name in names}

    def backward(
        self,
        diffs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: np.ndarray,
    ) -> Arrays:
        """Returns the diffs of the inputs (or `end`'s bottoms) and of `diffs`."""
        for blob, array in self._given(outputs, self.outputs):
            blob.diff = array
        self._backward(self._index(start, len(self.layers) - 1), self._index(end, 0))
        names = [*(self.inputs if end is None else self.bottom_names[end]), *(diffs or ())]
        return {name: self.blobs[name].diff for name in names}

    def forward_all(self, blobs: Sequence[str] | None = None, **inputs: np.ndarray) -> Arrays:
        """Any number of rows, in batches of the net's size."""
        return self._in_batches(inputs, lambda batch: [self.forward(blobs, None, None, **batch)])[0]

    def forward_backward_all(
        self,
        blobs: Sequence[str] | None = None,
        diffs: Sequence[str] | None = None,
        **arrays: np.ndarray,
    ) -> tuple[Arrays, Arrays]:
        def both(batch: Arrays) -> list[Arrays]:
            inputs = {name: batch.pop(name) for name in self.inputs if name in batch}
            return [
                self.forward(blobs, None, None, **inputs),
                self.backward(diffs, None, None, **batch),
            ]

        outputs, gradients = self._in_batches(arrays, both)
        return outputs, gradients

    def _batch(self, arrays: Arrays) -> Iterator[Arrays]:
        """Batches of the net's size. The last is filled up with zeros."""
        first = next(iter(arrays))
        rows, size = len(arrays[first]), self.blobs[first].shape[0]
        for start in range(0, rows, size):
            batch = {name: np.asarray(x[start : start + size]) for name, x in arrays.items()}
            yield {
                name: np.concatenate([x, np.zeros((size - len(x), *x.shape[1:]), x.dtype)])
                for name, x in batch.items()
            }

    def _in_batches(self, arrays: Arrays, run: Callable[[Arrays], list[Arrays]]) -> list[Arrays]:
        require(arrays, "give the input arrays by name")
        first = next(iter(arrays))
        rows = len(arrays[first])
        passes = [
            [{name: np.array(x, ndmin=1) for name, x in part.items()} for part in run(batch)]
            for batch in self._batch(arrays)
        ]
        padded = len(passes) * self.blobs[first].shape[0]

        def joined(parts: list[np.ndarray]) -> np.ndarray:
            whole = np.concatenate(parts)  # a detector's output has its own number of rows
            return whole[:rows] if len(whole) == padded else whole

        return [
            {name: joined([part[name] for part in parts]) for name in parts[0]}
            for parts in zip(*passes, strict=True)
        ]

    def reshape(self) -> None:
        self._engine.reshape()

    def clear_param_diffs(self) -> None:
        self._engine.params.clear_diffs()

    def set_input_arrays(self, data: np.ndarray, labels: np.ndarray) -> None:
        """MemoryData reads from these very arrays, so a script may refill them."""
        layer = next((x for x in self.module.layers if isinstance(x, MemoryData)), None)
        if layer is None:
            raise InputError("set_input_arrays needs a MemoryData layer")
        layer.reset(np.asarray(data), np.asarray(labels))

    _set_input_arrays = set_input_arrays

    def copy_from(self, weights: StrPath) -> None:
        self._engine.params.synchronize()
        self.module.load_weights([find(weights)])
        self._engine.params.synchronize()

    load_hdf5 = copy_from

    def share_with(self, other: Net) -> None:
        """Use `other`'s parameters, from now on, in the layers of the same names."""
        self._placement.follow_mode()
        self._engine.params.share(other._engine.params)

    def save(self, path: StrPath) -> None:
        """In HDF5 if the name ends in `.h5`."""
        write_weights(path, self.name, self._saved_layers())

    def save_hdf5(self, path: StrPath) -> None:
        write_weights(path, self.name, self._saved_layers(), as_hdf5=True)

    def _saved_layers(self) -> list[SavedLayer]:
        """From the blobs, which a script may have reshaped."""
        return [
            SavedLayer(saved_settings(layer), [blob.data for blob in blobs])
            for layer, blobs in self._engine.params.of_layer.items()
        ]
