"""A user's own torch module as the backbone. It is saved as an ONNX graph, never as code."""

import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.errors import InputError, require

from .base import BACKBONES, Backbone, Progress, Request, Runtime, first_to_fit, register, silently
from .graphs import Normalized, SavedGraph, Session, traced
from .images import ImageBackbone

if TYPE_CHECKING:
    from onnx import ModelProto

IMAGENET = Preprocessing.standardized(
    (0.485, 0.456, 0.406),
    (0.229, 0.224, 0.225),
    form=ImageFormat(shorter_side=256, antialias=True),
    crop=224,
)
GRAPH_FILE = "backbone.onnx"
BATCH_ROWS = 256


class _Frozen:
    """A copy of the module for inputs of (N, *shape), so that the user's stays as it is."""

    def __init__(
        self, request: Request, stated: Preprocessing | None, shape: tuple[int, ...]
    ) -> None:
        require(not request.weights, "weights apply to a named net; load a module's own into it")
        assert isinstance(request.net, torch.nn.Module)
        self._shape, self._device = shape, request.runtime.options.device
        self._net = Normalized(copy.deepcopy(request.net), stated).to(self._device).float()
        self.name = type(request.net).__name__
        try:
            self.width = self(torch.zeros(2, *shape)).shape[1]
        except (RuntimeError, ValueError, TypeError) as error:
            raise InputError(f"the module does not take inputs of {shape}: {error}") from error

    @torch.no_grad()
    def __call__(self, data: torch.Tensor) -> np.ndarray:
        return self._net(data.contiguous().to(self._device)).cpu().numpy()

    @cached_property
    def model(self) -> ModelProto:
        return traced(self._net, self._shape)


def _is_prepared(request: Request) -> bool:
    """Whether the images are an array of floats, which the user has made for the module."""
    array = request.source.array
    return (
        array is not None and array.dtype.kind == "f" and not hasattr(request.net, "preprocessing")
    )


@register
class ImageModule(ImageBackbone):
    """Images get the module's attribute `preprocessing`, or else what ImageNet models expect."""

    kind = "image module"

    def __init__(self, request: Request) -> None:
        stated = getattr(request.net, "preprocessing", IMAGENET)
        require(
            isinstance(stated, Preprocessing) and (stated.crop or stated.form.height),
            "a module's `preprocessing` must be a Preprocessing with a size or a crop",
        )
        form, crop = stated.form, stated.crop
        shape = 1 if form.color is False else 3, crop or form.height, crop or form.width
        self._module = _Frozen(request, stated, shape)
        super().__init__(stated, (self._module.width,), request.runtime, "")

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        is_module = isinstance(request.net, torch.nn.Module)
        return (
            cls(request)
            if is_module and request.source.are_images and not _is_prepared(request)
            else None
        )

    def settings(self) -> dict[str, Any]:
        return SavedGraph.settings_of(self, "")

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return self._module(self._as_input(pixels))

    def notes(self) -> list[str]:
        return [f"Images are {', '.join(self._steps())}, and embedded by {self._module.name}."]

    def onnx(self) -> ModelProto:
        return self._module.model


@register
class RowModule(Backbone):
    """The module gets encoded rows, or an array of floats as (N, C, H, W), unchanged."""

    kind = "row module"
    is_asked_last = True

    def __init__(
        self, inner: Backbone | None, shape: list[int], run: _Frozen | Session, width: int
    ) -> None:
        self._inner, self._shape, self._run = inner, shape, run
        self.layout = inner.layout if inner else None
        self.columns, self.embedded = ["module"] * width, np.ones(width, bool)

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        if not isinstance(request.net, torch.nn.Module):
            return None
        if request.source.are_images:
            inner, shape = (
                None,
                list(np.asarray(request.source.array).transpose(0, 3, 1, 2).shape[1:]),
            )
        else:
            plain = Request(request.source, request.target, None, None, request.runtime)
            inner = first_to_fit(plain)
            assert inner is not None
            shape = [len(inner.columns)]
        module = _Frozen(request, None, tuple(shape))
        return cls(inner, shape, module, module.width)

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        inner, width = description["inner"], description["width"]
        inner = inner and BACKBONES[inner["kind"]].load(inner, folder, runtime)
        return cls(inner, description["shape"], Session(folder / GRAPH_FILE, width, runtime), width)

    def settings(self) -> dict[str, Any]:
        inner = self._inner and self._inner.describe()
        return {"inner": inner, "shape": self._shape, "width": len(self.columns)}

    def save(self, folder: Path) -> None:
        (folder / GRAPH_FILE).write_bytes(self._run.model.SerializeToString())
        if self._inner:
            self._inner.save(folder)

    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        if self._inner:
            data = self._inner.encode(samples, progress)
        else:
            data = np.asarray(samples.array)
            data = data.transpose(0, 3, 1, 2) if data.ndim == 4 else data
            require(
                list(data.shape[1:]) == self._shape,
                f"{samples.name}: the module takes an array of images of {self._shape}",
            )
        starts = range(0, len(data), BATCH_ROWS)
        rows = np.concatenate(
            [self._run(torch.tensor(data[x : x + BATCH_ROWS]).float()) for x in starts]
        )
        require(np.isfinite(rows).all(), f"{samples.name}: the module's output is not finite")
        progress(len(samples))
        return rows, {}

    def notes(self) -> list[str]:
        return [*(self._inner.notes() if self._inner else ()), "The given module embeds each row."]

    def feeding(self) -> dict[str, str]:
        inner = self._inner.feeding() if self._inner else {"input": "images as given, NCHW"}
        return inner | {"first": f"run {GRAPH_FILE} on that input, and feed its rows"}
