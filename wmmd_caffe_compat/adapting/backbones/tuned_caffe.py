"""Pixels for the ImageNet nets that are fine-tuned whole."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.layers import Context

from .base import Request, Runtime, register
from .images import ImageBackbone

NETS = ("caffenet", "googlenet")
UNCROPPED = ("googlenet",)  # whose recipe sees whole images, at the size of the net's input


@register
class TunedCaffeNet(ImageBackbone):
    """Images are only resized. Cropping and the mean are left to the recipe's data layers."""

    kind = "tuned caffe"

    def __init__(self, name: str, preprocessing: Preprocessing, runtime: Runtime) -> None:
        form, self.recipe = preprocessing.form, name
        super().__init__(preprocessing, (form.height, form.width, 3), runtime, "")

    @classmethod
    def fit(cls, request: Request) -> Self | None:
        if not request.source.are_images or (name := request.name or "") not in NETS:
            return None
        from wmmd_caffe_compat.net.inference import deployment
        from wmmd_caffe_compat.net.loading import read_net
        from wmmd_caffe_compat.weights.catalog import locate

        stated = deployment(
            read_net(f"prototxt/imagenet/{name}.prototxt"), Context()
        ).preprocessing()
        if name in UNCROPPED:
            side = stated.crop
            stated = replace(stated, crop=0, form=replace(stated.form, height=side, width=side))
        backbone = cls(
            name, replace(stated, form=replace(stated.form, antialias=True)), request.runtime
        )
        backbone.weights = locate(request.weights or name)
        return backbone

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        return cls(
            description["net"], Preprocessing.from_dict(description["preprocessing"]), runtime
        )

    def settings(self) -> dict[str, Any]:
        return {"net": self.recipe, "preprocessing": self.preprocessing.to_dict()}

    def _prepared(self, image: np.ndarray) -> np.ndarray:
        return self.preprocessing.form.convert(image)

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def notes(self) -> list[str]:
        return [f"Images are {', '.join(self._steps())}, and {self.recipe} is fine-tuned on them."]
