"""Photographs through a frozen ImageNet net in Caffe's form."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.layers import Context

from .base import Request, Runtime, register
from .graphs import OUTPUT, SavedGraph, rows_info
from .images import ImageBackbone

if TYPE_CHECKING:
    from onnx import ModelProto

BLOBS = {"resnet18": "pool", "resnet50": "pool", "vgg16": "fc7"}


@register
class FrozenCaffeNet(ImageBackbone):
    """A row is the blob under the net's classifier. The net sees the whole image, with no crop."""

    kind = "frozen caffe"

    def __init__(self, name: str, weights: Path, runtime: Runtime) -> None:
        from wmmd_caffe_compat.net.loading import read_net
        from wmmd_caffe_compat.net.predicting import Predictor

        source, options = read_net(f"prototxt/imagenet/{name}.prototxt"), runtime.options
        self._name, self._net = name, Predictor(source, [weights], Context(options), BLOBS[name])
        form = ImageFormat(self._net.shape[2], self._net.shape[3], antialias=True)
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._identity = f"{name} {digest} {options.device.type} {options.precision}"
        preprocessing = replace(self._net.preprocessing, form=form, crop=0)
        super().__init__(preprocessing, self._net.output_shape[1:2], runtime, self._identity)

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        if not request.source.are_images or (name := request.name or "") not in BLOBS:
            return None
        from wmmd_caffe_compat.weights.catalog import locate

        return cls(name, locate(request.weights or name), request.runtime)

    def settings(self) -> dict[str, Any]:
        return SavedGraph.settings_of(self, f"{self._identity} in ONNX")

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        batch, stated = self._as_input(pixels), self.preprocessing
        mean, gain = (
            torch.tensor(x(batch.shape)).float() for x in (stated.mean_at, stated.gain_at)
        )
        batch = ((batch - mean) * gain).to(self._runtime.options.device)
        return self._net.forward(batch).flatten(1).cpu().numpy()

    def notes(self) -> list[str]:
        return [f"Images are {', '.join(self._steps())}, and embedded by {self._name}."]

    def onnx(self) -> ModelProto:
        from onnx import helper

        from wmmd_caffe_compat.converters.to_onnx import onnx_model

        model = onnx_model(self._net.net, [BLOBS[self._name]], self.preprocessing, fold=True)
        model.graph.node.append(helper.make_node("Flatten", [model.graph.output[0].name], [OUTPUT]))
        model.graph.output[0].CopyFrom(rows_info(len(self.columns)))
        model.ClearField("metadata_props")
        return model
