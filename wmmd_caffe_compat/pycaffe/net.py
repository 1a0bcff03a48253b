"""pycaffe's Net."""

import logging
import os
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.errors import InputError, require, suggestion
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import StoredBlob
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.weights import StoredLayer
from wmmd_caffe_compat.layers.blob import Blob, BlobVec
from wmmd_caffe_compat.layers.data.array_files import MemoryData
from wmmd_caffe_compat.layers.stock.python import PythonLayer
from wmmd_caffe_compat.net.graph import ANONYMOUS
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.stepwise import Stepwise

from .mode import new_context

log = logging.getLogger(__name__)

Layer = PythonLayer
Arrays = dict[str, np.ndarray]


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


@dataclass(frozen=True)
class LayerView:
    type: str
    blobs: BlobVec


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
    def around(cls, module: NetModule) -> Self:
        net = cls.__new__(cls)
        net._wrap(module)
        return net

    def _wrap(self, module: NetModule) -> None:
        self.module, self.engine = module, Stepwise(module)
        entries = self.engine.entries
        self.name = module.source.param.name
        named = [name for name in self.engine.blobs if name != ANONYMOUS]
        self.blobs = OrderedDict((name, self.engine.blobs[name]) for name in named)
        self.blob_loss_weights = OrderedDict((x, self.engine.loss_weights[x]) for x in named)
        self._layer_names, self._blob_names = [entry.name for entry in entries], named
        self.list_params()
        self.top_names = OrderedDict((entry.name, entry.tops) for entry in entries)
        self.bottom_names = OrderedDict((entry.name, entry.bottoms) for entry in entries)
        self.inputs = list(module.inputs)
        unread: set[str] = set()
        for entry in entries:
            unread = (unread - set(entry.bottoms)) | set(entry.tops)
        self.outputs = sorted(unread - {ANONYMOUS})

    def list_params(self) -> None:
        self.layers = [self._view(index) for index in range(len(self._layer_names))]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.params = OrderedDict((name, x.blobs) for name, x in self.layer_dict.items() if x.blobs)

    def _view(self, index: int) -> LayerView:
        entry, blobs = self.engine.entries[index], BlobVec()
        if entry.node:
            blobs += (
                self.engine.params[x] for x in self.module.layers[entry.node.index].own_parameters()
            )
        return LayerView(entry.kind, blobs)

    def _index(self, layer: str | None) -> int | None:
        if layer is not None and layer not in self._layer_names:
            raise InputError(
                f"the net has no layer '{layer}'{suggestion(layer, self._layer_names)}"
            )
        return None if layer is None else self._layer_names.index(layer)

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
        self.engine.forward(self._index(start) or 0, self._index(end))
        names = [*(self.outputs if end is None else self.top_names[end]), *(blobs or ())]
        return {name: self.blobs[name].data for name in names if name != ANONYMOUS}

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
        if not any(map(self.engine.runs_backward, self.engine.entries)):
            log.warning("No layer leads to a loss, so backward does nothing; set force_backward")
        self.engine.backward(self._index(start), self._index(end) or 0)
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

    def _in_batches(self, arrays: Arrays, run: Any) -> list[Arrays]:
        require(arrays, "give the input arrays by name")
        first = next(iter(arrays))
        rows, size = len(arrays[first]), self.blobs[first].num
        passes = []
        for start in range(0, rows, size):
            batch = {
                name: np.zeros((size, *np.shape(x)[1:]), np.float32) for name, x in arrays.items()
            }
            for name, padded in batch.items():
                padded[: rows - start] = arrays[name][start : start + size]
            passes.append(
                [{name: np.array(x, ndmin=1) for name, x in part.items()} for part in run(batch)]
            )
        return [
            {name: np.concatenate([part[name] for part in parts])[:rows] for name in parts[0]}
            for parts in zip(*passes, strict=True)
        ]

    def reshape(self) -> None:
        self.engine.reshape()

    def clear_param_diffs(self) -> None:
        for blob in self.engine.params.values():
            blob.diff = 0

    def set_input_arrays(self, data: np.ndarray, labels: np.ndarray) -> None:
        layer = next((x for x in self.module.layers if isinstance(x, MemoryData)), None)
        if layer is None:
            raise InputError("set_input_arrays needs a MemoryData layer")
        layer.reset(np.asarray(data), np.asarray(labels))

    def copy_from(self, weights: StrPath) -> None:
        self.engine.apply_edits()
        self.module.load_weights([find(weights)])
        self.engine.refresh_params()

    load_hdf5 = copy_from

    def share_with(self, other: "Net") -> None:
        """Use `other`'s parameters, from now on, in the layers of the same names."""
        own = [
            StoredLayer(name, {index: StoredBlob(blob.data) for index, blob in enumerate(blobs)})
            for name, blobs in self.params.items()
            if name not in other.params
        ]
        module = NetModule(self.module.source, self.module.context, share_with=other.module)
        module.params.copy(own, required=False)
        self._wrap(module)

    def save(self, path: StrPath) -> None:
        """In HDF5 if the name ends in `.h5`."""
        self.engine.apply_edits()
        self.module.save_weights(path)

    def save_hdf5(self, path: StrPath) -> None:
        self.engine.apply_edits()
        self.module.save_weights(path, as_hdf5=True)
