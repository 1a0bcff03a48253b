"""What wmmd-convert's flags name: the net, its weights and its preprocessing, read on demand."""

import argparse
import logging
from functools import cached_property

from wmmd_caffe_compat.cli.nets import find_weights, net_options, read_model
from wmmd_caffe_compat.cli.predict import image_options
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats.files import check_output, find
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.net.inference import Deployment, Preprocessing, deployment, trained_module
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.predicting import ImageOptions

from . import checkpoints
from .from_checkpoint import SourceInput, import_checkpoint
from .pixels import Pixels

log = logging.getLogger(__name__)


NET_FLAGS = "model stage dialect allow_python layers blob input_shape"
PIXEL_FLAGS = "mean_value mean_file scale resize"
_CHECKPOINT_FLAGS = "source_mean source_std source_order rename"


class Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.output = arguments, arguments.output
        self.context = Context(net_options(arguments))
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
            allowed |= {*NET_FLAGS.split(), *PIXEL_FLAGS.split(), *_CHECKPOINT_FLAGS.split()}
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
