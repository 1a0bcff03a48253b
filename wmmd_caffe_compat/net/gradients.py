"""One layer's backward pass, from the blobs that Caffe's own reads.

A script may edit blobs between the passes, so it matters whether a layer takes its gradient from
its bottoms, its tops, or notes of its forward pass. A layer without a rule here uses notes alone:
the graph that autograd recorded. It therefore needs no entry in this file.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import EltwiseParameter, LRNParameter
from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.stock.normalization import add_nearby_products, channel_scale

from .plan import Call, as_list
from .speed.passes import are_switched_on
from .speed.products import ByTranspose, suits_onednn

Gradients = Sequence[Tensor | None]  # of the bottoms, then of the parameters


@dataclass(frozen=True)
class Notes:
    """What a forward pass read and wrote, and the parameters that its graph, if any, leads to."""

    bottoms: list[Tensor]
    tops: list[Tensor]
    parameters: list[Tensor] | None = None

    def gradients(self, diffs: Sequence[Tensor], wanted: Sequence[bool]) -> Gradients:
        require(
            [top.numel() for top in self.tops] == [diff.numel() for diff in diffs],
            "its tops no longer fit its bottoms; call reshape() or forward() first",
        )
        pairs = zip(self.tops, diffs, strict=True)
        live = [(top, diff.reshape(top.shape)) for top, diff in pairs if top.requires_grad]
        leaves = [*self.bottoms, *(self.parameters or ())]
        asked = [leaf for leaf, is_wanted in zip(leaves, wanted, strict=True) if is_wanted]
        found: Gradients = [torch.zeros_like(leaf) for leaf in asked if not live]
        if live:
            tops, seeds = zip(*live, strict=True)
            with _differentiable(asked):
                found = torch.autograd.grad(
                    tops, asked, seeds, retain_graph=True, materialize_grads=True
                )
        rest = iter(found)
        return [next(rest) if is_wanted else None for is_wanted in wanted]


def recorded(call: Call, layer: Layer, bottoms: Sequence[Tensor], wanted: Sequence[bool]) -> Notes:
    """Run `call` under autograd. `wanted` has a flag for each bottom, then each parameter."""
    leaves = [x.detach().requires_grad_(flag) for x, flag in zip(bottoms, wanted, strict=False)]
    parameters = layer.own_parameters()
    asked = [x for x, flag in zip(parameters, wanted[len(leaves) :], strict=True) if flag]
    # With these hooks autograd lets a solver change the parameters between the two passes.
    as_they_stand = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x)
    with torch.enable_grad(), _differentiable(asked), as_they_stand:
        return Notes(leaves, as_list(call(*leaves)), parameters)


@contextmanager
def _differentiable(tensors: Sequence[Tensor]) -> Iterator[None]:
    frozen = [tensor for tensor in tensors if not tensor.requires_grad]
    for tensor in frozen:
        tensor.requires_grad_(True)
    try:
        yield
    finally:
        for tensor in frozen:
            tensor.requires_grad_(False)


@contextmanager
def without_trace(layer: Layer) -> Iterator[None]:
    """Undo what a forward pass changes in a layer: its state, and BatchNorm's statistics."""
    state = {name: tensor.clone() for name, tensor in layer.saved_state().items()}
    pairs = zip(layer.own_parameters(), layer.blob_specs, strict=True)
    statistics = [(blob.detach(), blob.detach().clone()) for blob, x in pairs if not x.learned]
    try:
        yield
    finally:
        layer.restore_state(state)
        for blob, before in statistics:
            blob.copy_(before)


@dataclass(frozen=True)
class Standing:
    """A layer's blobs at the time of its backward pass."""

    layer: Any
    bottom: Callable[[int], Tensor]
    top: Callable[[int], Tensor]
    diffs: list[Tensor]
    wanted: list[bool]
    notes: Notes | None  # None before any forward pass at these shapes

    def bottoms(self) -> list[Tensor]:
        return [self.bottom(index) for index in range(len(self.layer.param.bottom))]

    def through(self, call: Call, bottoms: Sequence[Tensor]) -> Gradients:
        return recorded(call, self.layer, bottoms, self.wanted).gradients(self.diffs, self.wanted)


Rule = Callable[[Standing], Gradients]


def from_notes(at: Standing) -> Gradients:
    if at.notes and at.notes.parameters is not None:
        return at.notes.gradients(at.diffs, at.wanted)
    with without_trace(at.layer):
        return at.through(at.layer.forward, at.notes.bottoms if at.notes else at.bottoms())


def _from_bottoms(at: Standing) -> Gradients:
    return at.through(at.layer.forward, at.bottoms())


def _from_kept_bottom(at: Standing) -> Gradients:
    """Working in place, these keep a copy of their bottom."""
    bottoms, param = at.bottoms(), at.layer.param
    if at.notes and param.bottom[0] == param.top[0]:
        bottoms[0] = at.notes.bottoms[0]
    return at.through(at.layer.forward, bottoms)


def _convolution(at: Standing) -> Gradients:
    """Where torch has the operator, without computing the top again."""
    layer, (x, *others), diff = at.layer, at.bottoms(), at.diffs[0]
    is_native = not others and (layer.axis, layer.axes) == (1, 2) and x.numel()
    if not is_native or any(layer.overhang(x.shape[2:])) or layer.reshape(x.shape) != [diff.shape]:
        return _from_bottoms(at)
    if x.is_cpu:
        x, diff = (each.to(memory_format=torch.channels_last) for each in (x, diff))
    weight, transposed = layer.blobs[0].detach(), layer.param.type == "Deconvolution"
    geometry = layer.stride, layer.pad, layer.dilation, transposed, (0, 0), layer.groups
    found = torch.ops.aten.convolution_backward(
        diff, x, weight, [layer.outputs], *geometry, [*at.wanted, False][:3]
    )
    return [each if is_wanted else None for each, is_wanted in zip(found, at.wanted, strict=False)]


def _inner_product(at: Standing) -> Gradients:
    """Without computing the top again."""
    layer, x, diff = at.layer, at.bottom(0), at.diffs[0]
    if layer.param.inner_product_param.transpose or layer.reshape(x.shape) != [diff.shape]:
        return _from_bottoms(at)
    rows, diff = x.reshape(-1, layer.inputs), diff.reshape(-1, layer.outputs)
    is_routed = x.is_cpu and are_switched_on() and suits_onednn(layer, len(rows))
    product = ByTranspose.apply if is_routed else functional.linear
    for_x, for_weight, *for_bias = at.wanted
    return [
        product(diff, layer.blobs[0].detach().T).view(x.shape) if for_x else None,
        product(diff.T, rows.T) if for_weight else None,
        *(diff.sum(0) if is_wanted else None for is_wanted in for_bias),
    ]


def _relu(at: Standing) -> Gradients:
    slope, x = at.layer.param.relu_param.negative_slope, at.bottom(0)
    return [torch.ops.aten.leaky_relu_backward(at.diffs[0].reshape(x.shape), x, slope, False)]


def _elu(at: Standing) -> Gradients:
    below = at.top(0) + at.layer.param.elu_param.alpha
    return [at.diffs[0] * torch.where(at.bottom(0) > 0, 1, below)]


def _sigmoid(at: Standing) -> Gradients:
    y = at.top(0)
    return [at.diffs[0] * y * (1 - y)]


def _tanh(at: Standing) -> Gradients:
    return [at.diffs[0] * (1 - at.top(0).square())]


def _exp(at: Standing) -> Gradients:
    return [at.diffs[0] * at.top(0) * (at.layer.log_base * at.layer.param.exp_param.scale)]


def _softmax(at: Standing) -> Gradients:
    y, diff = at.top(0), at.diffs[0]
    return [(diff - (diff * y).sum(at.layer.axis, keepdim=True)) * y]


def _lrn(at: Standing) -> Gradients:
    settings, diff = at.layer.param.lrn_param, at.diffs[0]
    reach, alpha = settings.local_size // 2, settings.alpha / settings.local_size
    x, y = at.bottom(0), at.top(0)
    scale = channel_scale(at.notes.bottoms[0] if at.notes else x, reach, settings.k, alpha)
    ratios = diff / scale
    nearby = add_nearby_products(ratios * y, ratios, y, reach, 1)
    return [
        torch.addcmul(diff * scale**-settings.beta, x, nearby, value=-2 * alpha * settings.beta)
    ]


def _noted_probabilities(at: Standing, squash: Callable[[Tensor], Tensor]) -> Tensor:
    return squash(at.notes.bottoms[0].detach()) if at.notes else torch.zeros_like(at.bottom(0))


def _softmax_loss(at: Standing) -> Gradients:
    """The forward pass's probabilities, against the labels as they stand."""
    layer = at.layer
    probabilities = _noted_probabilities(at, lambda scores: scores.softmax(layer.axis))

    def with_that_slope(scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        rows, indices, counted = layer.by_position(scores, labels)
        expected = (layer.by_position(probabilities, labels)[0] * rows).sum(1)
        return layer.tops_of(scores, expected - rows.gather(1, indices[:, None])[:, 0], counted)

    return at.through(with_that_slope, at.bottoms())


def _sigmoid_loss(at: Standing) -> Gradients:
    probabilities = _noted_probabilities(at, torch.sigmoid)

    def with_that_slope(scores: Tensor, targets: Tensor) -> Tensor:
        targets = targets.reshape(scores.shape)
        counted = targets.long() != (at.layer.ignored or 0)
        return at.layer.normalized((probabilities - targets) * scores, counted, len(scores))

    return at.through(with_that_slope, at.bottoms())


def _euclidean_loss(at: Standing) -> Gradients:
    noted = at.notes.bottoms if at.notes else [torch.zeros_like(x) for x in at.bottoms()]
    return at.through(at.layer.forward, noted)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(["AbsVal", "BatchReindex", "BNLL", "Clip", "Embed"], _from_bottoms),
    **dict.fromkeys(["Log", "MultinomialLogisticLoss", "Power", "Reduction"], _from_bottoms),
    **dict.fromkeys(["PReLU", "Scale"], _from_kept_bottom),
    **dict.fromkeys(["Convolution", "Deconvolution"], _convolution),
    "ELU": _elu,
    "EuclideanLoss": _euclidean_loss,
    "Exp": _exp,
    "InnerProduct": _inner_product,
    "ReLU": _relu,
    "Sigmoid": _sigmoid,
    "SigmoidCrossEntropyLoss": _sigmoid_loss,
    "Softmax": _softmax,
    "SoftmaxWithLoss": _softmax_loss,
    "TanH": _tanh,
}


def rule_of(layer: Layer) -> Rule:
    param = layer.param
    if param.type == "Eltwise" and param.eltwise_param.operation == EltwiseParameter.PROD:
        return _from_bottoms
    if param.type == "LRN" and param.lrn_param.norm_region == LRNParameter.ACROSS_CHANNELS:
        return _lrn
    return _RULES.get(param.type, from_notes)
