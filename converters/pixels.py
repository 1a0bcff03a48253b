"""How pixels become a net's input: to record beside a converted model, or to build into it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.layers import Shape

from .onnx_builder import Builder


@dataclass(frozen=True)
class Pixels:
    """input = (pixel - mean) * scale, with pixels from 0 to 255 in BGR order."""

    mean: np.ndarray  # (channels, 1, 1), or (channels, height, width) at the centre crop
    scale: float
    resize: tuple[int, int]
    crop: int
    takes_rgb: bool = False  # applies to a graph that has the preprocessing folded in

    @classmethod
    def of(
        cls, form: ImageFormat, transformer: Transformer, shape: Shape, takes_rgb: bool = False
    ) -> "Pixels":
        param = transformer.param
        return cls(
            transformer.mean_at(shape),
            param.scale,
            (form.height, form.width),
            param.crop_size,
            takes_rgb,
        )

    def described(self, folded: bool) -> dict[str, Any]:
        is_image = self.mean.ndim == 3
        order = "RGB" if self.takes_rgb else "BGR" if len(self.mean) == 3 else "grey"
        return {
            "formula": "(x - mean) * scale",
            "folded_into_graph": folded,
            "channels": order if is_image else None,
            "pixel_range": [0, 255] if is_image else None,
            "resize": list(self.resize) if is_image else None,
            "centre_crop": self.crop or None,
            "mean": (self.mean.ravel() if self.mean.size == len(self.mean) else self.mean).tolist(),
            "scale": self.scale,
        }

    def emit(self, g: Builder, x: str) -> str:
        g.sizes_are_fixed |= self.mean.size > len(self.mean)
        x = g.op("Gather", x, [2, 1, 0], axis=1) if self.takes_rgb else x
        return g.affine(g.op("Sub", x, self.mean) if self.mean.any() else x, self.scale)

    def undo(self, blob: np.ndarray) -> np.ndarray:
        """The folded graph's input that gives `blob`."""
        raw = (blob / self.scale + self.mean).astype(np.float32)
        return np.ascontiguousarray(raw[:, ::-1]) if self.takes_rgb else raw
