"""Photographs through a frozen vision model of the transformers library."""

import json
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import InputError, require

from .base import Request, Runtime, register
from .graphs import MODEL_FILE, Normalized, read_graph, traced
from .images import ImageBackbone
from .pretrained import Checkpoint, arithmetic, computing, transformers

if TYPE_CHECKING:
    from onnx import ModelProto

log = logging.getLogger(__name__)

DEFAULT = "facebook/dinov2-small"
WEIGHTS_FILE = "backbone.safetensors"  # only for a model that ONNX cannot hold
FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
PROBED_VALUES = 8


class _Pooled(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = getattr(model, "vision_model", model)  # CLIP's also has a half for texts
        # The pooler above a class token may never have been trained.
        self._has_class_token = hasattr(getattr(self.model, "embeddings", None), "cls_token")

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=pixels)
        if self._has_class_token:
            return output.last_hidden_state[:, 0]
        pooled = getattr(output, "pooler_output", None)
        return output.last_hidden_state if pooled is None else pooled


def _preprocessing(checkpoint: Checkpoint) -> Preprocessing:
    """The model's own, as its image processor states it."""
    with checkpoint.reading(), transformers():
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        stated = AutoImageProcessor.from_pretrained(
            checkpoint.folder, trust_remote_code=False
        ).to_dict()
        size, crop = dict(stated["size"]), 0
        side = size.get("shortest_edge") or 0
        if stated.get("do_center_crop"):
            crop = dict(stated["crop_size"])["height"]
        elif side:  # a batch needs one size; ConvNeXt's processor states the margin
            crop, side = side, int(side / (stated.get("crop_pct") or 1))
        height, width = (0, 0) if side else (size["height"], size["width"])
        form = ImageFormat(
            height, width, True, side, FILTERS.get(int(stated["resample"]), "bicubic"), True
        )
        unit = 1 / stated["rescale_factor"] if stated.get("do_rescale") else 1
        mean, std = (
            (stated["image_mean"], stated["image_std"]) if stated.get("do_normalize") else (0, 1)
        )
    mean, std = (tuple((unit * np.ravel(x)).round(6)) for x in (mean, std))
    return Preprocessing(form, rgb=True, crop=crop, mean=mean, std=std)


@register
class VisionModel(ImageBackbone):
    """A row is the class token, or the model's own pooling where it has no such token."""

    kind = "vision"
    is_asked_last = True

    def __init__(self, model: Any, settings: dict[str, Any], runtime: Runtime) -> None:
        preprocessing = Preprocessing.from_dict(settings["preprocessing"])
        form, crop = preprocessing.form, preprocessing.crop
        self._input_shape = 3, crop or form.height, crop or form.width
        self._net = Normalized(_Pooled(model), preprocessing).to(runtime.options.device)
        self._precision = arithmetic(runtime, settings["precision"])
        ramp = torch.linspace(
            0, 255, int(np.prod(self._input_shape)), device=runtime.options.device
        )
        with torch.no_grad():
            (row,) = self._net(ramp.reshape(1, *self._input_shape))
        self._settings = settings | {"probe": row[:PROBED_VALUES].tolist()}
        identity = f"{settings['identity']} {runtime.options.device.type} {self._precision}"
        super().__init__(preprocessing, (len(row),), runtime, identity)

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        net = request.net
        if (
            not request.source.are_images
            or not isinstance(net, str | None)
            or request.name == "mlp"
        ):
            return None
        checkpoint = Checkpoint.find(request.weights or net or DEFAULT)
        require(
            checkpoint.json("preprocessor_config.json"),
            f"{checkpoint.name} is not a model for images, as it has no preprocessor_config.json",
        )
        model = checkpoint.model()
        config = json.loads(model.config.to_json_string(use_diff=False))
        settings = {
            "name": checkpoint.name,
            "revision": checkpoint.revision,
            "identity": checkpoint.identity(),
            "config": _without_names(config),
            "preprocessing": _preprocessing(checkpoint).to_dict(),
            "precision": arithmetic(request.runtime),
        }
        with checkpoint.reading():
            return cls(model, settings, request.runtime)

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        """The same torch module as before, so that the same images give the same rows."""
        with Checkpoint(str(folder), None, folder).reading(), transformers() as library:
            config = library.AutoConfig.for_model(**description["config"])
            model = library.AutoModel.from_config(config, trust_remote_code=False)
            # The graph leaves out weights that its rows do not need.
            _Pooled(model).load_state_dict(_saved_weights(folder), strict=False)
            backbone = cls(model.eval().requires_grad_(False), description, runtime)
        found, expected = np.array(backbone._settings["probe"]), np.array(description["probe"])
        require(
            np.abs(found - expected).max() <= 0.02 * np.abs(expected).max(),
            f"{folder / MODEL_FILE}: does not hold the backbone that was saved; copy it again",
        )
        return backbone

    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        with computing(self._runtime, self._precision):
            return self._net(self._as_input(pixels).to(self._runtime.options.device)).cpu().numpy()

    def notes(self) -> list[str]:
        name, steps = self._settings["name"], ", ".join(self._steps())
        return [f"Images are {steps}, and embedded by {name} in {self._precision}."]

    def feeding(self) -> dict[str, str]:
        model = {key: self._settings[key] for key in ("name", "revision")}
        return super().feeding() | {"backbone": json.dumps(model)}

    @cached_property
    def _graph(self) -> ModelProto | None:
        try:
            return traced(self._net, self._input_shape)
        except InputError as error:
            log.warning("%s: %s, so model.onnx takes its rows", self._settings["name"], error)
            return None

    def onnx(self) -> ModelProto | None:
        return self._graph

    def save(self, folder: Path) -> None:
        if self._graph is None:
            from safetensors.torch import save_model

            save_model(self._net.backbone, str(folder / WEIGHTS_FILE))


def _without_names(config: dict[str, Any]) -> dict[str, Any]:
    """Neither the path that it was loaded from, nor the classes that it was trained on."""
    return {
        key: _without_names(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if key not in ("_name_or_path", "id2label", "label2id", "auto_map")
    }


def _saved_weights(folder: Path) -> dict[str, torch.Tensor]:
    from onnx import numpy_helper
    from safetensors.torch import load_file

    if (folder / WEIGHTS_FILE).exists():
        return load_file(folder / WEIGHTS_FILE)
    graph = read_graph(folder / MODEL_FILE).graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:  # equal weights are stored once
        if node.op_type == "Identity" and node.input[0] in arrays:
            arrays[node.output[0]] = arrays[node.input[0]]
    return {name.partition("backbone.")[2]: torch.tensor(x) for name, x in arrays.items()}
