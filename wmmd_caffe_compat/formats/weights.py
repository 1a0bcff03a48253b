"""Weights files: `.caffemodel` of any generation or fork, and its HDF5 form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import located, require

from . import caffe_pb2 as pb
from .blobs import MAX_MESSAGE_BYTES, StoredBlob, binary_file, pack, unpack_bytes
from .files import StrPath, whole_file
from .hdf5 import is_hdf5, read_hdf5, write_hdf5
from .upgrade import current_type
from .wire import parse_without

_LAYER, _V1_LAYER, _V0_LAYER = 100, 2, 1  # the fields that hold each generation's layers


@dataclass(frozen=True)
class StoredLayer:
    name: str  # which may repeat
    blobs: dict[int, StoredBlob]  # by index; HDF5 files leave out those that a layer only shares
    kind: str = ""  # HDF5 files do not say


Weights = list[StoredLayer]


@dataclass(frozen=True)
class SavedLayer:
    param: pb.LayerParameter
    blobs: Sequence[np.ndarray]
    diffs: Sequence[np.ndarray] | None = None


def read_weights(path: Path) -> Weights:
    weights = _read_hdf5(path) if is_hdf5(path) else _read_binary(path)
    require(weights, f"{path}: holds no weights. Give a .caffemodel file here")
    return weights


def write_weights(
    path: StrPath, name: str, layers: Sequence[SavedLayer], as_hdf5: bool = False
) -> None:
    """Write HDF5 if asked or if the name ends in `.h5`, else Caffe's binary format."""
    if as_hdf5 or Path(path).suffix == ".h5":
        _write_hdf5(path, layers)
        return
    check_binary_size(
        sum(4 * blob.size for layer in layers for blob in (*layer.blobs, *(layer.diffs or ())))
    )
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(pb.NetParameter(name=name).SerializeToString())
        # Messages written end to end merge, so only one layer is in memory at a time.
        for layer in layers:
            part = pb.WeightsFile()
            stored = part.layer.add()
            stored.MergeFromString(layer.param.SerializePartialToString())
            stored.ClearField("blobs")
            for index, values in enumerate(layer.blobs):
                stored.blobs.append(pack(values, layer.diffs[index] if layer.diffs else None))
            file.write(part.SerializeToString())


def check_binary_size(size: int) -> None:
    headroom = 1 << 20  # for names and shapes
    require(
        size + headroom <= MAX_MESSAGE_BYTES,
        f"{size / 2**30:.1f} GiB of parameters is over the 2 GiB that Caffe's binary format holds; "
        "use HDF5 (snapshot_format: HDF5, or a file name that ends in .h5)",
    )


def _read_binary(path: Path) -> Weights:
    with binary_file(path, "a .caffemodel file") as data:
        _, lists = parse_without(data, pb.WeightsFile, (_LAYER, _V1_LAYER))
        layers = [_read_layer(x, pb.WeightsFile.Layer) for x in lists[_LAYER]]
        for old in lists[_V1_LAYER]:
            oldest = parse_without(
                old, pb.WeightsFile.V1Layer, (_V0_LAYER, _blobs_field(pb.WeightsFile.V1Layer))
            )[1][_V0_LAYER]
            layers.append(
                _read_layer(oldest[0], pb.WeightsFile.V0Layer)
                if oldest
                else _read_layer(old, pb.WeightsFile.V1Layer)
            )
    return [layer for layer in layers if layer.blobs]


def _blobs_field(view: Any) -> int:
    return int(view.BLOBS_FIELD_NUMBER)


def _read_layer(data: memoryview, view: Any) -> StoredLayer:
    layer, lifted = parse_without(data, view, [_blobs_field(view)])
    name = layer.name.decode(errors="replace")
    kind = layer.type if isinstance(layer.type, int) else layer.type.decode(errors="replace")
    with located(f"layer '{name}'"):
        blobs = dict(enumerate(map(unpack_bytes, lifted[_blobs_field(view)])))
    return StoredLayer(name, blobs, current_type(kind))


def _read_hdf5(path: Path) -> Weights:
    weights: dict[str, dict[int, StoredBlob]] = {}

    def collect(name: str, node: Any) -> None:
        # A slash in a layer's name makes nested groups.
        layer, _, index = name.rpartition("/")
        if hasattr(node, "shape"):
            values = np.asarray(node[()], dtype=np.float32)
            weights.setdefault(layer, {})[int(index)] = StoredBlob(values)

    with read_hdf5(path, "a Caffe weights file") as file:
        file["data"].visititems(collect)
    return [StoredLayer(name, blobs) for name, blobs in weights.items()]


def _write_hdf5(path: StrPath, layers: Sequence[SavedLayer]) -> None:
    with write_hdf5(path) as file:
        for layer in layers:
            for group, arrays in (("data", layer.blobs), ("diff", layer.diffs or ())):
                for index, values in enumerate(arrays):
                    name = f"{group}/{layer.param.name}/{index}"
                    require(name not in file, f"two layers are named '{layer.param.name}'")
                    file[name] = values.astype(np.float32, copy=False)
