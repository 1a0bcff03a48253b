"""Layers written for pycaffe, with their own forward and backward on NumPy arrays."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from wmmd_caffe_compat.aliases import stand_in_for_caffe
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.caffe_pb2 import LayerParameter
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.blob import Blob, BlobVec, RawBlobVec
from wmmd_caffe_compat.layers.memory import Memory, ParameterMemory
from wmmd_caffe_compat.layers.registry import register


class PythonLayer:
    """The base class that pycaffe calls `caffe.Layer`."""

    type = "Python"
    param_str: str
    phase: int

    def __init__(self, param: LayerParameter | None = None) -> None:
        self.blobs = BlobVec()

    def setup(self, bottom: list[Blob], top: list[Blob]) -> None: ...

    def reshape(self, bottom: list[Blob], top: list[Blob]) -> None: ...

    def forward(self, bottom: list[Blob], top: list[Blob]) -> None: ...

    def backward(self, top: list[Blob], propagate_down: list[bool], bottom: list[Blob]) -> None: ...


def import_user_module(name: str) -> ModuleType:
    """Import from PYTHONPATH or the working directory, with `import caffe` giving this package."""
    stand_in_for_caffe()
    require(all(map(str.isidentifier, name.split("."))), f"'{name}' is not a module's name")
    sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except (ImportError, SyntaxError) as error:
        raise InputError(
            f"cannot import '{name}': {error}. It must be Python 3 code, in the working directory "
            "or on PYTHONPATH"
        ) from error
    finally:
        sys.path.pop()


class _Bridge(torch.autograd.Function):
    """Takes a Python layer, then its bottoms, then its parameters."""

    @staticmethod
    def forward(ctx: Any, layer: Python, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.layer, ctx.device = (
            layer,
            tensors[0].device if tensors else layer.context.options.device,
        )
        for blob, tensor in zip(layer.inputs, tensors, strict=True):
            if not isinstance(blob.values, ParameterMemory):  # which is that tensor already
                blob.write(tensor)
        for blob in layer.bottom:  # not in `backward`: some losses write their diffs in `forward`
            blob.gradients.clear()
        layer.user.reshape(layer.bottom, layer.top)
        layer.user.forward(layer.bottom, layer.top)
        return tuple(blob.read(ctx.device).clone() for blob in layer.top)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, needed = ctx.layer, ctx.needs_input_grad[1:]
        with _scratch_diffs([*layer.user.blobs, *layer.top]):
            for blob, gradient in zip(layer.top, gradients, strict=True):
                blob.gradients.set(gradient)
            layer.user.backward(layer.top, list(needed[: len(layer.bottom)]), layer.bottom)
            pairs = zip(layer.inputs, needed, strict=True)
            found = [blob.read_diff(ctx.device) if wanted else None for blob, wanted in pairs]
        return None, *found


@contextmanager
def _scratch_diffs(blobs: list[Blob]) -> Iterator[None]:
    """The lasting diffs belong to the script: they hold loss weights, and sums over passes."""
    lasting = {blob: blob.gradients for blob in blobs}
    for blob in blobs:
        blob.gradients = Memory(blob.gradients.size)
    try:
        yield
    finally:
        for blob, memory in lasting.items():
            blob.gradients = memory


@register("Python")
class Python(Layer):
    """Runs the class `layer` of `module`. Commands allow it only with --allow-python."""

    bottoms = tops = Count(0, None)
    fields = ("python_param",)
    sizes_vary = True

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.python_param
        require(
            self.context.options.allow_python,
            f"it would run the code in module '{settings.module}'; if you trust that code, "
            "pass --allow-python",
        )
        kind = getattr(import_user_module(settings.module), settings.layer, None)
        if not (isinstance(kind, type) and issubclass(kind, PythonLayer)):
            raise InputError(f"'{settings.module}' has no caffe.Layer named '{settings.layer}'")
        self.user = kind(self.param)
        self.user.param_str, self.user.phase = settings.param_str, self.param.phase
        vars(self.user).setdefault("param_str_", settings.param_str)  # its name in older forks
        vars(self.user).setdefault("blobs", BlobVec())
        self.bottom = RawBlobVec(Blob(shape) for shape in bottoms)
        self.top = RawBlobVec(
            self.bottom[index] if self.param.bottom[index : index + 1] == [name] else Blob()
            for index, name in enumerate(self.param.top)
        )
        self.user.setup(self.bottom, self.top)
        self.inputs = [*self.bottom, *self.user.blobs]
        for blob in self.user.blobs:
            self.add_blob(blob.shape, values=blob.data)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        for blob, shape in zip(self.bottom, bottoms, strict=True):
            blob.reshape(*shape)
        self.user.reshape(self.bottom, self.top)
        return [blob.shape for blob in self.top]

    def forward(self, *bottoms: Tensor) -> tuple[Tensor, ...]:
        return _Bridge.apply(self, *bottoms, *self.blobs)
