"""A Caffe net as a torch module."""

import logging
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from wmmd_caffe_compat.adaptation.ramps import ramp
from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.custom_fields import extended
from wmmd_caffe_compat.formats.files import StrPath
from wmmd_caffe_compat.formats.weights import write_weights
from wmmd_caffe_compat.layers import Context, Layer, Shape
from wmmd_caffe_compat.layers.data.inputs import Input, Source

from .graph import Graph, Node
from .limits import check_blob, check_memory
from .loading import NetSource
from .parameters import Parameters, saved_layer
from .plan import Call, Plan, Setting, Step, Tops, Values
from .speed.passes import PASSES, Pass

log = logging.getLogger(__name__)


class NetModule(nn.Module):
    """Calling it takes the Input layers' blobs, in order or by name, and returns the outputs.

    `source` holds the layers of one phase. Parameters come from the layers of the same name in
    `share_with`, else from the `weights` files, else from their fillers, which
    `complete` forbids.
    """

    def __init__(
        self,
        source: NetSource,
        context: Context | None = None,
        weights: Sequence[Path] = (),
        share_with: NetModule | None = None,
        complete: bool = False,
    ) -> None:
        super().__init__()
        self.context = context or Context()
        self.source = source = source.with_built_in_layers(self.context.options.allow_python)
        self.training = source.param.state.phase == pb.TRAIN
        self.passes: Sequence[Pass] = PASSES
        self.has_fixed_weights = False  # a promise that only the net's owner can make
        self.params = Parameters()
        self.layers: list[Layer] = []
        self.shapes: list[Shape] = []  # by value
        self._plans: dict[Hashable, Plan] = {}
        with located(source):
            self.graph = Graph(source.param)
            for node in self.graph.nodes:
                with located(node):
                    self._add_layer(node)
            self._check_memory()
            self.params.allocate(
                self.context.options.device, share_with.params if share_with else None
            )
        self.stack = nn.ModuleList(self.layers).to(self.context.options.device)
        for layer in self.layers:
            self.context.state.moving_blobs.update(layer.moving_blobs())
        self.inputs = {
            self.graph.names[top]: top for node in self.graph.of_kind(Input) for top in node.tops
        }
        self._loss_terms = [
            (top, weight, node.param)
            for node in self.graph.nodes
            for top, weight in zip(node.tops, node.loss_weights, strict=True)
            if weight
        ]
        self.results = frozenset([*self.graph.outputs.values(), *(x[0] for x in self._loss_terms)])
        if weights and (self.params.learnables or not complete):
            self.load_weights(weights, complete)
        self.params.fill_rest(self.context)

    def _add_layer(self, node: Node) -> None:
        layer = node.kind(node.param, self.context, self.source.origin)
        for field, _ in extended(node.param).ListFields():
            if field.name.endswith("_param") and field.name not in layer.fields:
                log.warning("The %s does not use its %s", node, field.name)
        if layer.team.size > 1 and not node.bottoms and not layer.shares_rows:
            raise InputError("it cannot share out its rows among processes; train in one")
        layer.setup(*self.bottom_shapes(node))
        for spec in layer.blob_specs:
            check_blob(spec.shape)
        self.params.declare(layer)
        self.layers.append(layer)
        self.shapes += self._top_shapes(node)

    def bottom_shapes(self, node: Node) -> list[Shape]:
        return [self.shapes[value] for value in node.bottoms]

    def _top_shapes(self, node: Node) -> list[Shape]:
        shapes = self.layers[node.index].reshape(*self.bottom_shapes(node))
        require(len(shapes) == len(node.tops), f"it gives {len(shapes)} tops, not {len(node.tops)}")
        for shape in shapes:  # a layer may find nothing, but an input of size 0 is a mistake
            check_blob(shape if issubclass(node.kind, Source) else tuple(n or 1 for n in shape))
        return shapes

    def _check_memory(self) -> None:
        """A lower bound: parameters, their gradients and history, and what backward keeps."""
        learned = [item for item in self.params.learnables if item.lr_mult and self.training]
        trained = {name for item in learned for name, _, _ in item.slots}
        held = [item.spec.shape for item in self.params.learnables + 2 * learned]
        for node in self.graph.nodes:
            if not node.bottoms or node.param.name in trained:
                held += [self.shapes[top] for top in node.tops]
        check_memory(held, self.context.options.device)

    def load_weights(self, paths: Sequence[Path], complete: bool = False) -> None:
        if left := self.params.load(paths):
            require(
                not complete,
                f"{listing(paths)}: lacks the layers {listing(left)} of {self.source}. "
                "Give the weights that were trained with this net",
            )
            log.warning("Layers left at their initial values: %s", listing(left, most=len(left)))

    def save_weights(
        self, path: StrPath, diffs: dict[Tensor, Tensor] | None = None, as_hdf5: bool = False
    ) -> None:
        layers = [saved_layer(layer, diffs) for layer in self.layers]
        write_weights(path, self.source.param.name, layers, as_hdf5)

    def reshape(self, shapes: dict[int, Shape]) -> None:
        """Give input values new shapes, and check that every layer can follow."""
        self._plans.clear()
        previous = list(self.shapes)
        try:
            for node in self.graph.nodes:
                with located(f"{self.source}: {node}"):
                    tops = self._top_shapes(node) if node.bottoms else []
                for top, shape in zip(
                    node.tops, tops or map(previous.__getitem__, node.tops), strict=True
                ):
                    self.shapes[top] = shapes.get(top, shape)
        except InputError:
            self.shapes = previous
            raise

    def forward(self, *inputs: Tensor, **named: Tensor) -> dict[str, Tensor]:
        given = dict(zip(self.inputs, inputs, strict=False)) | named
        if set(given) != set(self.inputs) or len(inputs) + len(named) != len(given):
            raise InputError(f"{self.source}: give one tensor for each input: {list(self.inputs)}")
        values = self.run({self.inputs[name]: tensor for name, tensor in given.items()})
        return {name: values[value] for name, value in self.graph.outputs.items()}

    def run(self, feed: Values | None = None, keep: Collection[int] | None = None) -> Values:
        """Compute the values in `keep`, by default the outputs and losses."""
        feed, kept = feed or {}, self.results if keep is None else frozenset(keep)
        if torch.compiler.is_exporting():
            return Plan(self.steps(feed), kept).run(dict(feed))
        if any(x.shape != self.shapes[value] for value, x in feed.items()):
            self.reshape({value: tuple(x.shape) for value, x in feed.items()})
        tensors = [*feed.values(), *(item.tensor for item in self.params.learnables)]
        device = tensors[0].device if tensors else self.context.options.device
        flags = tuple(x.requires_grad for x in tensors) if torch.is_grad_enabled() else None
        hooked = tuple(layer.has_hooks for layer in self.layers)
        if (key := (tuple(feed), kept, device, flags, hooked)) not in self._plans:
            self._plans[key] = self.plan(self.steps(feed), kept, device, self.has_fixed_weights)
        return self._plans[key].run(dict(feed))

    def plan(
        self, steps: list[Step], keep: Collection[int], device: torch.device, is_fixed: bool
    ) -> Plan:
        precision, compiles = self.context.options.precision, self.context.options.compiles
        setting = Setting(frozenset(keep), self.shapes, device, precision, compiles, is_fixed)
        return Plan(self.rewritten(steps, setting), keep)

    def rewritten(self, steps: list[Step], setting: Setting) -> list[Step]:
        for rewrite in self.passes:
            steps = rewrite(steps, setting)
        return steps

    def steps(self, feed: Values) -> list[Step]:
        """One step for each layer, except those that only lead to given values."""
        differentiated = {value for value, x in feed.items() if x.requires_grad}
        steps, skipped = [], self._leading_to(feed)
        for node, layer in zip(self.graph.nodes, self.layers, strict=True):
            if node in skipped:
                continue
            needs_gradient = torch.is_grad_enabled() and (
                any(blob.requires_grad for blob in layer.blobs)
                or not differentiated.isdisjoint(node.bottoms)
            )
            if needs_gradient:
                differentiated.update(node.tops)
            step = self.step(node, self.bottom_shapes(node), needs_gradient)
            if not all(node.param.propagate_down):
                step = replace(step, call=partial(_cutting, step.call, node.param), plain=False)
            if layer.team.size > 1 and layer.whole_batch_bottoms():
                step = replace(step, call=partial(_gathering, step.call, layer), plain=False)
            steps.append(step)
        return steps

    def step(self, node: Node, shapes: Sequence[Shape], differentiated: bool) -> Step:
        """A layer with hooks is called once, on the whole batch, and is merged with no other."""
        layer = self.layers[node.index]
        plain = not layer.has_hooks
        call, rowwise = layer.forward if plain else layer, plain and layer.is_rowwise(*shapes)
        varies = not self.graph.varying.isdisjoint(node.tops)
        return Step(call, node.bottoms, node.tops, layer, rowwise, differentiated, plain, varies)

    def _leading_to(self, feed: Values) -> set[Node]:
        found: set[Node] = set()
        for node in reversed(self.graph.ancestors(feed)):
            readers = [set(self.graph.consumers(top)) for top in node.tops if top not in feed]
            if all(nodes and nodes <= found for nodes in readers):
                found.add(node)
        return found

    def loss_ramps(self) -> dict[int, float]:
        """By value: the share of its weight that each loss has at the current iteration."""
        iteration = self.context.state.iteration
        return {
            value: ramp(iteration, param.loss_ramp_iter, param.loss_start_iter)
            for value, _, param in self._loss_terms
        }

    def loss_weights(self) -> dict[int, float]:
        """By value, at the current iteration."""
        ramps = self.loss_ramps()
        return {value: weight * ramps[value] for value, weight, _ in self._loss_terms}

    def loss(self, values: Values) -> Tensor:
        total = torch.zeros((), device=self.context.options.device)
        for value, weight in self.loss_weights().items():
            term = values[value]
            total = total.add(term.sum() if term.dim() else term, alpha=weight)
        return total

    def train(self, mode: bool = True) -> Self:
        self._plans.clear()
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        """Plans call this module's own layers, so a copy makes new ones."""
        return super().__getstate__() | {"_plans": {}}


def _cutting(call: Call, param: pb.LayerParameter, *bottoms: Tensor) -> Tops:
    flags = param.propagate_down
    return call(*(x if flag else x.detach() for x, flag in zip(bottoms, flags, strict=True)))


def _gathering(call: Call, layer: Layer, *bottoms: Tensor) -> Tops:
    whole = layer.whole_batch_bottoms()
    return call(*(layer.team.gather(x) if index in whole else x for index, x in enumerate(bottoms)))
