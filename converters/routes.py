"""From wmmd-convert's flags to a conversion. A route that verifies returns its largest error."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

from wmmd_caffe_compat.cli.nets import read_model
from wmmd_caffe_compat.cli.predict import image_options
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import find, write_text
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, read_weights, write_weights
from wmmd_caffe_compat.net.parameters import saved_layer
from wmmd_caffe_compat.net.predicting import ImageOptions

from .job import NET_FLAGS, PIXEL_FLAGS, Job
from .to_caffe import check_stock, convert_mean, current_layers
from .to_onnx import export_onnx
from .to_torch import export_program, export_safetensors

log = logging.getLogger(__name__)


def _to_onnx(job: Job) -> float:
    fold = job.arguments.fold_preprocessing
    job.allow(NET_FLAGS, PIXEL_FLAGS, "weights fold_preprocessing", "rgb" * fold)
    net = job.whole_net()
    try:
        pixels = job.pixels(always=fold)
    except InputError as error:
        if fold or image_options(job.arguments) != ImageOptions(job.arguments.input_shape):
            raise
        pixels = None
        log.warning("The preprocessing is not recorded: %s", error)
    return export_onnx(net, job.deployed.outputs, job.output, pixels, fold)


def _to_program(job: Job) -> float:
    job.allow(NET_FLAGS, "weights")
    return export_program(job.whole_net(), job.deployed.outputs, job.output)


def _to_prototxt(job: Job) -> None:
    if job.arguments.upgrade_only:
        job.allow("model upgrade_only")
        require(job.arguments.model, "--upgrade-only needs --model")
        param = read_model(job.arguments).param
    else:
        job.allow(NET_FLAGS, PIXEL_FLAGS, "weights")
        param = job.deployed.source.param
        check_stock(param)
        if job.weights:
            job.whole_net()
        if image_options(job.arguments) != ImageOptions(job.arguments.input_shape) and (
            found := job.preprocessing()
        ):
            found[0].record(param.layer[0], job.deployed.source.origin)
    write_text(job.output, to_prototxt(param))


def _weights(job: Job) -> list[SavedLayer]:
    job.allow(NET_FLAGS, "weights")
    require(job.weights, f"{job.output}: this conversion needs --weights")
    if job.checkpoint:
        layers = job.net.layers
        return [saved_layer(layers[index]) for index in job.filled]
    stored = [layer for path in job.weights for layer in read_weights(path)]
    if not job.arguments.model:
        return current_layers(stored)
    # The net supplies shared blobs. Layers that only train are carried over as they are.
    layers_of_net = [saved_layer(layer) for layer in job.net.layers if layer.blobs]
    names = {layer.param.name for layer in layers_of_net}
    return layers_of_net + current_layers([layer for layer in stored if layer.name not in names])


def _to_caffemodel(job: Job) -> float | None:
    layers = _weights(job)
    write_weights(job.output, "", layers, as_hdf5=job.output.suffix.lower() in (".h5", ".hdf5"))
    return job.import_error


def _to_safetensors(job: Job) -> None:
    export_safetensors(_weights(job), job.output)


def _to_mean(job: Job) -> None:
    job.allow("weights mean_file")
    sources = [*job.weights, *map(find, filter(None, [job.arguments.mean_file]))]
    require(len(sources) == 1, "give the mean to convert with --mean-file")
    convert_mean(sources[0], job.output)


_ROUTES: dict[str, Callable[[Job], float | None]] = {
    ".onnx": _to_onnx,
    ".pt2": _to_program,
    ".safetensors": _to_safetensors,
    ".prototxt": _to_prototxt,
    ".caffemodel": _to_caffemodel,
    ".h5": _to_caffemodel,
    ".hdf5": _to_caffemodel,
    ".npy": _to_mean,
    ".binaryproto": _to_mean,
}


def convert(arguments: argparse.Namespace) -> float | None:
    output: Path = arguments.output
    require(
        output.suffix.lower() in _ROUTES, f"{output}: end the name in one of {' '.join(_ROUTES)}"
    )
    return _ROUTES[output.suffix.lower()](Job(arguments))
