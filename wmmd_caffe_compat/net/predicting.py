"""Running images or feature rows through a trained net."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.data.arrays import as_items
from wmmd_caffe_compat.data.dataset import ArrayDataset, Dataset
from wmmd_caffe_compat.data.images import ImageCache
from wmmd_caffe_compat.data.lists import ImageListDataset
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.layers import Context, Shape
from wmmd_caffe_compat.net.inference import deployment, trained_module
from wmmd_caffe_compat.net.loading import NetSource
from wmmd_caffe_compat.net.onnx.rows import RowRun, onnx_row_run


class Predictor:
    """`overrides` are the keywords of `Deployment.override`, such as `mean_value`."""

    def __init__(
        self,
        source: NetSource,
        weights: Sequence[Path],
        context: Context,
        blob: str | None = None,
        input_shape: Shape | None = None,
        rgb: bool = False,
        std: Sequence[float] = (),
        **overrides: Any,
    ) -> None:
        shapes = {"": input_shape} if input_shape else {}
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
        deployed.override(**overrides)
        self.preprocessing = replace(deployed.preprocessing(), rgb=rgb, std=tuple(std))
        require(
            not rgb or (len(self.shape), self.shape[1:2]) == (4, (3,)), "--rgb needs colour images"
        )
        self.transformer = Transformer(self.preprocessing)
        self._through_onnx: RowRun | None = None

    def expect(self, rows: int, batch_size: int) -> None:
        """Prepare for so many rows. The net's weights must not change afterwards."""
        self._through_onnx = onnx_row_run(self.net, self._output, rows, batch_size)

    def dataset(self, samples: Samples) -> Dataset:
        form = self.preprocessing.form
        if samples.images:
            require(len(self.shape) == 4, f"the net takes rows of {self.shape[1:]}, not images")
            return ImageListDataset(samples.images, form, ImageCache(0))
        rows = np.asarray(samples.rows)
        form = form if rows.ndim == 4 else replace(form, height=0, width=0)
        return ArrayDataset(samples.name, as_items(rows, form), None)

    @torch.no_grad()
    def forward(self, batch: Tensor) -> Tensor:
        if self._through_onnx:
            return self._through_onnx(batch)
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
