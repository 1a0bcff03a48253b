"""Preprocessing in an ONNX model: recorded in its metadata, or built into its graph."""

from typing import Any

import numpy as np

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.net.onnx.builder import Builder


def _compact(values: np.ndarray) -> Any:
    return (values.ravel() if values.size == len(values) else values).tolist()


class InputStage:
    """`preprocessing` for an input of `shape`. With `rgb`, the folded graph takes RGB."""

    def __init__(self, preprocessing: Preprocessing, shape: Shape, rgb: bool = False) -> None:
        self.preprocessing, self.is_image = preprocessing, len(shape) == 4
        self.is_color = self.is_image and shape[1] == 3
        require(self.is_color or not rgb, "--rgb needs a three-channel input")
        self.mean, self.gain = preprocessing.mean_at(shape), preprocessing.gain_at(shape)
        self.swaps = rgb and not preprocessing.rgb

    def described(self, folded: bool) -> dict[str, Any]:
        settings, form = self.preprocessing, self.preprocessing.form
        order = "RGB" if self.swaps or settings.rgb else "BGR"
        described = {
            "formula": "(x - mean) * scale",
            "folded_into_graph": folded,
            "mean": _compact(self.mean),
            "scale": _compact(self.gain) if settings.std else settings.scale,
        }
        of_images = {
            "channels": order if self.is_color else "grey",
            "pixel_range": [0, 255],
            "resize": form.shorter_side or [form.height, form.width],
            "resize_filter": form.filter,
            "antialias": form.antialias,
            "centre_crop": settings.crop or None,
        }
        return described | (of_images if self.is_image else dict.fromkeys(of_images))

    def emit(self, g: Builder, x: str) -> str:
        g.sizes_are_fixed |= self.preprocessing.mean_image is not None
        x = g.op("Gather", x, [2, 1, 0], axis=1) if self.swaps else x
        x = g.op("Sub", x, self.mean) if self.mean.any() else x
        return g.op("Mul", x, self.gain.astype(np.float32)) if (self.gain != 1).any() else x

    def undo(self, blob: np.ndarray) -> np.ndarray:
        """The folded graph's input that gives `blob`."""
        raw = (blob / self.gain + self.mean).astype(np.float32)
        return np.ascontiguousarray(raw[:, ::-1]) if self.swaps else raw
