"""Rewriting Caffe's own files: current formats, stock fields, and means."""

from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.transformer import read_mean_image
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import StoredBlob, write_mean
from wmmd_caffe_compat.formats.files import whole_file
from wmmd_caffe_compat.formats.weights import SavedLayer, Weights
from wmmd_caffe_compat.layers import LAYERS, is_stock


def current_layers(weights: Weights) -> list[SavedLayer]:
    """Every layer of a weights file, with legacy blobs at their true rank."""
    layers = []
    for stored in weights:
        require(
            sorted(stored.blobs) == list(range(len(stored.blobs))),
            f"layer '{stored.name}' shares a blob that the file stores elsewhere; give --model too",
        )
        blobs = [
            _true_rank(stored.kind, index, stored.blobs[index]) for index in sorted(stored.blobs)
        ]
        layers.append(
            SavedLayer(pb.LayerParameter(name=stored.name, type=stored.kind or None), blobs)
        )
    return layers


def _true_rank(kind: str, index: int, blob: StoredBlob) -> np.ndarray:
    """Only convolutions and InnerProduct had parameters when blobs always had four axes."""
    if not blob.legacy or (index == 0 and "onvolution" in kind):
        return blob.values
    rank = 2 if index == 0 and kind == "InnerProduct" else 1
    leading = blob.values.shape[:-rank]
    return blob.values.reshape(blob.values.shape[-rank:]) if set(leading) == {1} else blob.values


def check_stock(net: pb.NetParameter) -> None:
    foreign = [f"'{x.name}' ({x.type})" for x in net.layer if not is_stock(LAYERS[x.type])]
    require(
        not foreign, f"stock Caffe lacks the layers {listing(foreign)}, which the prediction needs"
    )


def convert_mean(source: Path, output: Path) -> None:
    mean = read_mean_image(source).transpose(2, 0, 1)
    if output.suffix.lower() == ".npy":
        with whole_file(output) as scratch, scratch.open("wb") as file:
            np.save(file, np.ascontiguousarray(mean))
    else:
        write_mean(output, mean)
