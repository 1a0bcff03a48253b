"""Running images or feature rows through a trained net."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.data.arrays import as_items
from wmmd_caffe_compat.data.dataset import ArrayDataset, Dataset
from wmmd_caffe_compat.data.images import ImageCache, ImageFormat
from wmmd_caffe_compat.data.lists import ImageListDataset
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Context, Shape
from wmmd_caffe_compat.net.inference import Preprocessing, deployment, trained_module
from wmmd_caffe_compat.net.loading import NetSource

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageOptions:
    """A user's word on preprocessing, which overrides the prototxt's."""

    input_shape: Shape | None = None
    resize: Sequence[int] = ()
    mean_values: Sequence[float] = ()
    mean_file: str | None = None
    scale: float | None = None

    def applied_to(
        self, known: Preprocessing | None, shape: Shape, origin: Path | None
    ) -> tuple[ImageFormat, Transformer]:
        if known is None and len(shape) == 4 and self == ImageOptions(self.input_shape):
            log.warning(
                "The prototxt does not say how to preprocess, so images stay BGR from 0 to 255. "
                "Give --mean-value, --mean-file or --scale if the net was trained with them"
            )
        transform = pb.TransformationParameter()
        if known:
            transform.MergeFrom(known.transform)
        if self.mean_values or self.mean_file:
            transform.ClearField("mean_file")
            transform.mean_value[:] = self.mean_values
            if self.mean_file:
                transform.mean_file = self.mean_file
        if self.scale is not None:
            transform.scale = self.scale
        transformer = Transformer(transform, origin)
        if len(shape) != 4:
            require(not self.resize, "--resize applies to nets that take images")
            return ImageFormat(color=None), transformer
        require(len(self.resize) <= 2, "--resize takes a size, or a height and a width")
        size = (*self.resize, *self.resize)[:2]
        if not size and known and known.form.height:
            size = known.form.height, known.form.width
        size = size or transformer.mean_size or shape[2:]
        if size != shape[2:] or transform.crop_size:
            require(shape[2] == shape[3], f"images of {size} cannot be cropped to {shape[2:]}")
            transform.crop_size = shape[2]
        return ImageFormat(size[0], size[1], color={1: False, 3: True}.get(shape[1])), transformer


class Predictor:
    def __init__(
        self,
        source: NetSource,
        weights: Sequence[Path],
        context: Context,
        blob: str | None = None,
        options: ImageOptions | None = None,
    ) -> None:
        options = options or ImageOptions()
        shapes = {"": options.input_shape} if options.input_shape else {}
        deployed = deployment(source, context, shapes, [blob] if blob else [], weights=weights)
        require(
            len(deployed.outputs) == 1,
            f"{source}: has the outputs {listing(deployed.outputs)}; choose one with --blob",
        )
        self.net = trained_module(deployed, context, weights)
        self.net.has_fixed_weights = True
        require(
            len(self.net.inputs) == 1,
            f"{source}: has the inputs {listing(self.net.inputs)}, not one",
        )
        (self._input,), self._output = (
            self.net.inputs.values(),
            self.net.graph.value(deployed.outputs[0]),
        )
        self.gives_probabilities = self.net.graph.producers[self._output].param.type == "Softmax"
        self.shape, self.output_shape = (self.net.shapes[x] for x in (self._input, self._output))
        self.form, self.transformer = options.applied_to(
            deployed.preprocessing, self.shape, source.origin
        )

    def dataset(self, samples: Samples) -> Dataset:
        if samples.images:
            require(len(self.shape) == 4, f"the net takes rows of {self.shape[1:]}, not images")
            return ImageListDataset(samples.images, self.form, ImageCache(0))
        rows = np.asarray(samples.rows)
        form = self.form if rows.ndim == 4 else replace(self.form, height=0, width=0)
        return ArrayDataset(samples.name, as_items(rows, form), None)

    @torch.no_grad()
    def forward(self, batch: Tensor) -> Tensor:
        return self.net.run({self._input: batch}, [self._output])[self._output]

    def batches(self, samples: Samples, size: int) -> Iterator[Tensor]:
        dataset, device = self.dataset(samples), self.net.context.options.device
        for batch in self.transformer.plain_batches(dataset, np.arange(len(dataset)), size, device):
            if math.prod(batch.shape[1:]) != math.prod(self.shape[1:]):
                raise InputError(
                    f"{samples.name}: its rows are {tuple(batch.shape[1:])}, "
                    f"and the net takes {self.shape[1:]}"
                )
            result = self.forward(batch.reshape(-1, *self.shape[1:]))
            require(
                result.shape[:1] == batch.shape[:1], "the blob does not have one row for each input"
            )
            yield result.cpu()

    def __call__(
        self, samples: Samples, size: int = 32, show: Callable[[int], None] = lambda _: None
    ) -> np.ndarray:
        results = []
        for result in self.batches(samples, size):
            results.append(result)
            show(min(len(results) * size, len(samples)))
        return torch.cat(results).contiguous().numpy()
