"""Layers whose tops come from the caller, from fillers or from a parameter."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.data.transfer import sent
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import FillerParameter
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.fillers import check_filler, fill
from wmmd_caffe_compat.layers.registry import register


class Source(Layer):
    """A layer without bottoms. `setup` sets the shapes of its tops."""

    bottoms, tops = Count(0, 0), Count(1, None)
    shares_rows = True
    shapes: list[Shape]

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        return self.shapes

    def on_device(self, values: np.ndarray) -> Tensor:
        return sent(values.astype(np.float32), self.context.options.device)

    def _for_each_top[T](self, items: Sequence[T], what: str) -> list[T]:
        tops = len(self.param.top)
        require(len(items) in (1, tops), f"give one {what}, or one for each of the {tops} tops")
        return list(items) * (tops // len(items))


@register("Input")
class Input(Source):
    """Blobs that the caller fills. Until then they are zero.

    Its other two blocks change nothing here. They record how an image becomes such a blob, for
    `wmmd predict` and `wmmd-convert`.
    """

    fields = ("input_param", "transform_param", "image_data_param")

    def setup(self, *bottoms: Shape) -> None:
        shapes = [tuple(shape.dim) for shape in self.param.input_param.shape]
        self.shapes = self._for_each_top(shapes or [()], "shape")

    def forward(self) -> tuple[Tensor, ...]:
        return tuple(
            torch.zeros(shape, device=self.context.options.device) for shape in self.shapes
        )


@register("DummyData")
class DummyData(Source):
    """Blobs from fillers. Random fillers draw again on every pass."""

    fields = ("dummy_data_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.dummy_data_param
        sizes = {name: getattr(settings, name) for name in ("num", "channels", "height", "width")}
        if any(sizes.values()):
            require(
                not settings.shape, "give 'shape', or num, channels, height and width, not both"
            )
            columns = (self._for_each_top(values, name) for name, values in sizes.items())
            self.shapes = list(zip(*columns, strict=True))
        else:
            self.shapes = self._for_each_top([tuple(x.dim) for x in settings.shape], "shape")
        self.fillers = self._for_each_top(
            settings.data_filler or [FillerParameter()], "data_filler"
        )
        for filler, shape in zip(self.fillers, self.shapes, strict=True):
            check_filler(filler, shape)

    def forward(self) -> tuple[Tensor, ...]:
        return tuple(self.filled(top, shape) for top, shape in enumerate(self.shapes))

    def filled(self, top: int, shape: Shape) -> Tensor:
        device = self.context.options.device
        blob = torch.empty(shape, device=device)
        return fill(blob, self.fillers[top], self.context.generator(device))


@register("Parameter")
class Parameter(Source):
    """A learned blob, which starts at zero."""

    tops = Count(1, 1)
    fields = ("parameter_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.shapes = [tuple(self.param.parameter_param.shape.dim)]
        self.add_blob(self.shapes[0])

    def forward(self) -> Tensor:
        return self.blobs[0]
