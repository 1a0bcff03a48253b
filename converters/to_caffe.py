"""Rewriting Caffe's own files: current formats, stock fields, and means."""

import io

import numpy as np

from wmmd_caffe_compat.data.transformer import read_mean_image
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import StoredBlob, write_mean
from wmmd_caffe_compat.formats.files import find, write_bytes, write_text
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, Weights, read_weights, write_weights
from wmmd_caffe_compat.layers import LAYERS, is_stock
from wmmd_caffe_compat.net.inference import read_staged
from wmmd_caffe_compat.net.parameters import saved_layer

from .job import NET_SETTINGS, PIXEL_SETTINGS, Job, writes


def _current_layers(weights: Weights) -> list[SavedLayer]:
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
    """When blobs always had four axes, only convolutions and the forks' BN meant all four."""
    if not blob.legacy or kind == "BN" or (index == 0 and "onvolution" in kind):
        return blob.values
    rank = 2 if index == 0 and kind == "InnerProduct" else 1
    leading = blob.values.shape[:-rank]
    return blob.values.reshape(blob.values.shape[-rank:]) if set(leading) == {1} else blob.values


def _check_stock(net: pb.NetParameter) -> None:
    foreign = [f"'{x.name}' ({x.type})" for x in net.layer if not is_stock(LAYERS[x.type])]
    require(
        not foreign, f"stock Caffe lacks the layers {listing(foreign)}, which the prediction needs"
    )


def weights_of(job: Job) -> list[SavedLayer]:
    """For the formats that hold only weights."""
    job.allow(*NET_SETTINGS, "weights")
    require(job.files, f"{job.output}: this conversion needs --weights")
    if job.checkpoint:
        layers = job.net.layers
        return [saved_layer(layers[index]) for index in job.filled]
    stored = [layer for path in job.files for layer in read_weights(path)]
    if not job.model:
        return _current_layers(stored)
    # The net supplies shared blobs. Layers that only train are carried over as they are.
    layers_of_net = [saved_layer(layer) for layer in job.net.layers if layer.blobs]
    names = {layer.param.name for layer in layers_of_net}
    return layers_of_net + _current_layers([layer for layer in stored if layer.name not in names])


@writes(".caffemodel", ".h5", ".hdf5")
def _write_weights(job: Job) -> float | None:
    layers, as_hdf5 = weights_of(job), job.output.suffix.lower() != ".caffemodel"
    write_weights(job.output, "", layers, as_hdf5)
    return job.import_error


@writes(".prototxt")
def _write_prototxt(job: Job) -> None:
    if job.upgrade_only:
        job.allow("model", "upgrade_only")
        require(job.model, "--upgrade-only needs --model")
        param = read_staged(job.model or "").param
    else:
        job.allow(*NET_SETTINGS, *PIXEL_SETTINGS, "weights")
        param = job.deployed.source.param
        _check_stock(param)
        if job.files:
            job.whole_net()
        if job.given(*PIXEL_SETTINGS):  # record only what fits the input
            job.deployed.preprocessing().mean_at(tuple(param.layer[0].input_param.shape[0].dim))
    write_text(job.output, to_prototxt(param))


@writes(".npy", ".binaryproto")
def _write_mean(job: Job) -> None:
    job.allow("weights", "mean_file")
    sources = [*job.files, *([find(job.mean_file)] if job.mean_file else [])]
    require(len(sources) == 1, "give the mean to convert with --mean-file")
    mean = read_mean_image(sources[0]).transpose(2, 0, 1)
    if job.output.suffix.lower() == ".npy":
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(mean))
        write_bytes(job.output, buffer.getvalue())
    else:
        write_mean(job.output, mean)
