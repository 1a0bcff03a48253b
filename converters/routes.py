"""From wmmd-convert's flags to a conversion. A route that verifies returns its largest error."""

import argparse
import logging
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from wmmd_caffe_compat.cli.nets import find_weights, new_context, read_model
from wmmd_caffe_compat.cli.predict import image_options
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.experiments.predicting import ImageOptions
from wmmd_caffe_compat.formats.files import check_output, find, write_text
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, read_weights, write_weights
from wmmd_caffe_compat.net.inference import Deployment, Preprocessing, deployment, trained_module
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.parameters import saved_layer

from . import checkpoints
from .from_checkpoint import SourceInput, import_checkpoint
from .pixels import Pixels
from .to_caffe import check_stock, convert_mean, current_layers
from .to_onnx import export_onnx
from .to_torch import export_program, export_safetensors

log = logging.getLogger(__name__)

_NET_FLAGS = "model stage dialect allow_python layers blob input_shape"
_PIXEL_FLAGS = "mean_value mean_file scale resize"
_CHECKPOINT_FLAGS = "source_mean source_std source_order rename"


class _Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.output = arguments, arguments.output
        self.context = new_context(arguments)
        self.weights = find_weights(arguments.weights)
        for path in self.weights:
            require(
                path.suffix.lower() not in checkpoints.PICKLE_SUFFIXES,
                f"{path}: such files are pickles, which can run code. Save it as safetensors",
            )
        self.checkpoint = next(
            (x for x in self.weights if x.suffix.lower() in checkpoints.SUFFIXES), None
        )
        require(not self.checkpoint or len(self.weights) == 1, "give one checkpoint at a time")
        self.filled: list[int] = []
        self.import_error: float | None = None
        model = find(arguments.model) if arguments.model else None
        check_output(self.output, model, *self.weights, arguments.mean_file)

    def allow(self, *groups: str) -> None:
        """Refuse the flags that this route would ignore."""
        allowed = {"output", "command", "words", *" ".join(groups).split()}
        if self.checkpoint and "weights" in allowed:
            allowed |= {*_NET_FLAGS.split(), *_PIXEL_FLAGS.split(), *_CHECKPOINT_FLAGS.split()}
        given = (
            name
            for name, value in vars(self.arguments).items()
            if value or isinstance(value, float)
        )
        idle = [f"--{name.replace('_', '-')}" for name in given if name not in allowed]
        require(not idle, f"{listing(idle)}: has no effect on this conversion; remove it")

    @cached_property
    def deployed(self) -> Deployment:
        require(self.arguments.model, f"{self.output}: this conversion needs --model")
        shapes = {"": self.arguments.input_shape} if self.arguments.input_shape else {}
        known = [] if self.checkpoint else self.weights
        return deployment(
            read_model(self.arguments), self.context, shapes, self.arguments.blob, weights=known
        )

    @cached_property
    def net(self) -> NetModule:
        if not self.checkpoint:
            net = trained_module(self.deployed, self.context, self.weights)
            if not self.weights and net.params.learnables:
                log.warning("There is no --weights, so the parameters come from their fillers")
            return net
        net, given = trained_module(self.deployed, self.context, []), self.arguments
        source = None
        if given.source_mean or given.source_std or given.source_order:
            source = SourceInput(
                given.source_mean or (0,), given.source_std or (1,), given.source_order == "bgr"
            )
        require(all("=" in pair for pair in given.rename), "--rename takes LAYER=MODULE")
        names = dict(pair.split("=", 1) for pair in given.rename)
        pixels = self.pixels(always=bool(source))
        self.filled, self.import_error = import_checkpoint(
            net, self.checkpoint, names, source, pixels
        )
        return net

    def whole_net(self) -> NetModule:
        left = [
            x.param.name for i, x in enumerate(self.net.layers) if x.blobs and i not in self.filled
        ]
        require(
            not (self.checkpoint and left), f"{self.checkpoint}: has no weights for {listing(left)}"
        )
        return self.net

    def preprocessing(self, always: bool = False) -> tuple[Preprocessing, Pixels] | None:
        options, known = image_options(self.arguments), self.deployed.preprocessing
        if not (always or known or options != ImageOptions(options.input_shape)):
            return None
        inputs = self.deployed.source.param.layer[0].input_param.shape
        require(len(inputs) == 1, "preprocessing applies to a net with one input")
        shape, rgb = tuple(inputs[0].dim), self.arguments.rgb
        require(not rgb or (len(shape), shape[1]) == (4, 3), "--rgb needs a three-channel input")
        form, transformer = options.applied_to(known, shape, self.deployed.source.origin)
        return Preprocessing(form, transformer.param), Pixels.of(form, transformer, shape, rgb)

    def pixels(self, always: bool = False) -> Pixels | None:
        found = self.preprocessing(always)
        return found and found[1]


def _to_onnx(job: _Job) -> float:
    fold = job.arguments.fold_preprocessing
    job.allow(_NET_FLAGS, _PIXEL_FLAGS, "weights fold_preprocessing", "rgb" * fold)
    net = job.whole_net()
    try:
        pixels = job.pixels(always=fold)
    except InputError as error:
        if fold or image_options(job.arguments) != ImageOptions(job.arguments.input_shape):
            raise
        pixels = None
        log.warning("The preprocessing is not recorded: %s", error)
    return export_onnx(net, job.deployed.outputs, job.output, pixels, fold)


def _to_program(job: _Job) -> float:
    job.allow(_NET_FLAGS, "weights")
    return export_program(job.whole_net(), job.deployed.outputs, job.output)


def _to_prototxt(job: _Job) -> None:
    if job.arguments.upgrade_only:
        job.allow("model upgrade_only")
        require(job.arguments.model, "--upgrade-only needs --model")
        param = read_model(job.arguments).param
    else:
        job.allow(_NET_FLAGS, _PIXEL_FLAGS, "weights")
        param = job.deployed.source.param
        check_stock(param)
        if job.weights:
            job.whole_net()
        if image_options(job.arguments) != ImageOptions(job.arguments.input_shape) and (
            found := job.preprocessing()
        ):
            found[0].record(param.layer[0], job.deployed.source.origin)
    write_text(job.output, to_prototxt(param))


def _weights(job: _Job) -> list[SavedLayer]:
    job.allow(_NET_FLAGS, "weights")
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


def _to_caffemodel(job: _Job) -> float | None:
    layers = _weights(job)
    write_weights(job.output, "", layers, as_hdf5=job.output.suffix.lower() in (".h5", ".hdf5"))
    return job.import_error


def _to_safetensors(job: _Job) -> None:
    export_safetensors(_weights(job), job.output)


def _to_mean(job: _Job) -> None:
    job.allow("weights mean_file")
    sources = [*job.weights, *map(find, filter(None, [job.arguments.mean_file]))]
    require(len(sources) == 1, "give the mean to convert with --mean-file")
    convert_mean(sources[0], job.output)


_ROUTES: dict[str, Callable[[_Job], float | None]] = {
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
    return _ROUTES[output.suffix.lower()](_Job(arguments))
