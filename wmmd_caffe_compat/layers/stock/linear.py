"""Layers that multiply by a learned matrix."""

import math

from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Layer, Shape, canonical_axis
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register


@register("InnerProduct")
class InnerProduct(Layer):
    """x Wᵀ + b, with x flattened from `axis` on. `transpose` stores W as (inputs, outputs)."""

    fields = ("inner_product_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.inner_product_param
        require(settings.num_output, "inner_product_param needs a positive num_output")
        self.axis = canonical_axis(settings.axis, bottoms[0])
        self.inputs, self.outputs = math.prod(bottoms[0][self.axis :]), settings.num_output
        shape = (self.outputs, self.inputs)
        self.add_blob(shape[::-1] if settings.transpose else shape, settings.weight_filler)
        if settings.bias_term:
            self.add_blob((self.outputs,), settings.bias_filler)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(
            math.prod(bottoms[0][self.axis :]) == self.inputs,
            f"it was built for {self.inputs} inputs, but the bottom is now {bottoms[0]}",
        )
        return [(*bottoms[0][: self.axis], self.outputs)]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.axis > 0

    def forward(self, x: Tensor) -> Tensor:
        weight, *bias = self.blobs
        if self.param.inner_product_param.transpose:
            weight = weight.T
        return functional.linear(x.flatten(self.axis), weight, *bias)


@register("Embed")
class Embed(Layer):
    """Looks up a row of (input_dim, num_output) weights for each index, and adds a bias."""

    fields = ("embed_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.embed_param
        require(settings.num_output and settings.input_dim, "set num_output and input_dim")
        self.add_blob((settings.input_dim, settings.num_output), settings.weight_filler)
        if settings.bias_term:
            self.add_blob((settings.num_output,), settings.bias_filler)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        return [(*bottoms[0], self.param.embed_param.num_output)]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return True

    def forward(self, indices: Tensor) -> Tensor:
        weight, *bias = self.blobs
        rows = functional.embedding(as_indices(indices, len(weight), what="index"), weight)
        return rows + bias[0] if bias else rows
