"""What a conversion names: the net, its weights and its preprocessing, read on demand."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats.files import StrPath, check_output, find
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.layers.stock.python import import_user_module
from wmmd_caffe_compat.net.inference import Deployment, deployment, read_staged, trained_module
from wmmd_caffe_compat.net.module import NetModule

from . import checkpoints
from .from_checkpoint import import_checkpoint

log = logging.getLogger(__name__)

NET_SETTINGS = ("model", "stage", "dialect", "allow_python", "layers", "blob", "input_shape")
PIXEL_SETTINGS = ("resize", "mean_value", "mean_file", "scale")
_CHECKPOINT_SETTINGS = ("source_mean", "source_std", "source_order", "rename")


@dataclass(kw_only=True)
class Job:
    """The fields are the keywords of `convert`."""

    output: Path
    model: StrPath | None
    weights: Sequence[StrPath]
    blob: Sequence[str]
    stage: str
    dialect: str
    allow_python: bool
    layers: Sequence[str]
    input_shape: Sequence[int] | None
    resize: Sequence[int]
    mean_value: Sequence[float]
    mean_file: StrPath | None
    scale: float | None
    fold_preprocessing: bool
    rgb: bool
    upgrade_only: bool
    source_mean: Sequence[float]
    source_std: Sequence[float]
    source_order: str | None
    rename: Mapping[str, str] | None

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                setattr(self, field.name, value.tolist())
        for name in self.layers:
            import_user_module(name)
        self.context = Context(Options(allow_python=self.allow_python))
        self.files = [find(path) for path in self.weights]
        for path in self.files:
            require(
                path.suffix.lower() not in checkpoints.PICKLE_SUFFIXES,
                f"{path}: such files are pickles, which can run code. Save it as safetensors",
            )
        self.checkpoint = next(
            (x for x in self.files if x.suffix.lower() in checkpoints.SUFFIXES), None
        )
        require(not self.checkpoint or len(self.files) == 1, "give one checkpoint at a time")
        require(self.source_order in (None, "rgb", "bgr"), "--source-order is rgb or bgr")
        self.filled: list[int] = []
        self.import_error: float | None = None
        check_output(self.output, self.model and find(self.model), *self.files, self.mean_file)

    def given(self, *names: str) -> list[str]:
        """Those of `names` that were set."""
        return [x for x in names if getattr(self, x) or (x == "scale" and self.scale is not None)]

    def allow(self, *names: str) -> None:
        """Refuse the settings that this conversion would ignore."""
        allowed = {"output", *names}
        if self.checkpoint and "weights" in allowed:
            allowed |= {*NET_SETTINGS, *PIXEL_SETTINGS, *_CHECKPOINT_SETTINGS}
        idle = self.given(*(x.name for x in fields(self) if x.name not in allowed))
        flags = [f"--{name.replace('_', '-')}" for name in idle]
        require(not idle, f"{listing(flags)}: has no effect on this conversion; remove it")

    @cached_property
    def deployed(self) -> Deployment:
        require(self.model, f"{self.output}: this conversion needs --model")
        deployed = deployment(
            read_staged(self.model or "", self.dialect, self.stage),
            self.context,
            {"": tuple(self.input_shape)} if self.input_shape else {},
            self.blob,
            weights=[] if self.checkpoint else self.files,
        )
        deployed.override(self.resize, self.mean_value, self.mean_file, self.scale)
        return deployed

    @cached_property
    def net(self) -> NetModule:
        if not self.checkpoint:
            net = trained_module(self.deployed, self.context, self.files)
            if not self.files and net.params.learnables:
                log.warning("There is no --weights, so the parameters come from their fillers")
            return net
        net, inputs = trained_module(self.deployed, self.context, []), None
        if self.given("source_mean", "source_std", "source_order"):
            source = Preprocessing.standardized(
                self.source_mean or 0, self.source_std or 1, rgb=self.source_order != "bgr"
            )
            inputs = source, self.deployed.preprocessing()
        self.filled, self.import_error = import_checkpoint(
            net, self.checkpoint, self.rename, inputs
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


Writer = Callable[[Job], float | None]
WRITERS: dict[str, Writer] = {}


def writes(*suffixes: str) -> Callable[[Writer], Writer]:
    """Register a format's writer. One that verifies its file returns the largest error."""

    def register(writer: Writer) -> Writer:
        if taken := WRITERS.keys() & suffixes:
            raise ValueError(f"{listing(taken)} already has a writer")
        WRITERS.update(dict.fromkeys(suffixes, writer))
        return writer

    return register
