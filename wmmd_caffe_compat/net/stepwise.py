"""Running a net one layer at a time on named blobs, with Caffe's rules for the backward pass.

pycaffe and `wmmd time` need this. Training does not: it runs a whole plan under autograd.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import located
from wmmd_caffe_compat.layers.blob import Blob
from wmmd_caffe_compat.layers.data.inputs import DummyData, Input

from .module import NetModule
from .plan import Values
from .splits import Entry, with_splits


class Stepwise:
    def __init__(self, module: NetModule) -> None:
        self.module, self.device = module, module.context.options.device
        self.entries = with_splits(module.graph)
        self.blobs: dict[str, Blob] = {}
        self.loss_weights: dict[str, float] = {}
        for entry in self.entries:
            for name, value, weight in zip(
                entry.tops, entry.values, entry.loss_weights, strict=True
            ):
                self.blobs.setdefault(name, Blob(module.shapes[value]))
                self.loss_weights[name] = weight
        self.params: dict[Tensor, Blob] = {}
        for item in module.params.learnables:
            blob = self.params[item.tensor] = Blob(item.spec.shape)
            (blob.values.share if item.tensor.is_cpu else blob.values.set)(item.tensor)
        self.fed = self._fed_blobs()
        self._flows = self._backward_flows()
        self._tapes: dict[Entry, tuple[list[Tensor], list[Tensor]]] = {}
        self._seed_losses()

    def _fed_blobs(self) -> dict[str, int]:
        """The blobs that keep what a script writes: inputs, and DummyData's constants."""
        fed: dict[str, int] = {}
        for node, layer in zip(self.module.graph.nodes, self.module.layers, strict=True):
            if isinstance(layer, Input):
                fed |= dict(zip(node.param.top, node.tops, strict=True))
            elif isinstance(layer, DummyData) and all(x.type == "constant" for x in layer.fillers):
                for name, value, tensor in zip(node.param.top, node.tops, layer(), strict=True):
                    fed[name] = value
                    self.blobs[name].values.set(tensor)
        return fed

    def _seed_losses(self) -> None:
        for name, weight in self.loss_weights.items():
            blob = self.blobs[name]
            blob.gradients.reshape(blob.shape)
            if weight and blob.gradients.is_blank:
                blob.diff = weight

    def _backward_flows(self) -> dict[Entry, list[bool]]:
        """For the layers that run backward, which bottoms get a gradient."""
        force = self.module.source.param.force_backward
        needs: set[str] = set()
        flows = {}
        for entry in self.entries:
            node = entry.node
            stated = list(node.param.propagate_down) if node else []
            learns = node and any(x.requires_grad for x in self.module.layers[node.index].blobs)
            flow = [force or wanted for wanted in stated or [x in needs for x in entry.bottoms]]
            if force or learns or needs.intersection(entry.bottoms):
                needs.update(entry.tops)
                flows[entry] = flow
        reaches_loss: set[str] = set()
        for entry in reversed(self.entries):
            if any(entry.loss_weights) or reaches_loss.intersection(entry.tops):
                reaches_loss.update(entry.bottoms)
            elif not force:
                flows.pop(entry, None)
        return flows

    def runs_backward(self, entry: Entry) -> bool:
        return entry in self._flows

    def feed(self) -> Values:
        return {value: self.blobs[name].values.get(self.device) for name, value in self.fed.items()}

    def apply_edits(self) -> None:
        """On a GPU, a script edits host copies of the parameters. Carry those to the device."""
        for tensor, blob in self.params.items():
            blob.values.write_back(tensor)

    def refresh_params(self) -> None:
        for tensor, blob in self.params.items():
            if not tensor.is_cpu:
                blob.values.set(tensor)

    def reshape(self) -> None:
        self.module.reshape({value: self.blobs[name].shape for name, value in self.fed.items()})
        for entry in self.entries:
            for name, value in zip(entry.tops, entry.values, strict=True):
                self.blobs[name].reshape(*self.module.shapes[value])
        self._seed_losses()

    def publish(self, values: Values) -> None:
        """Show the values of a whole pass in the blobs."""
        for entry in self.entries:
            for name, value in zip(entry.tops, entry.values, strict=True):
                self.blobs[name].values.set(values[value])

    def forward(self, start: int = 0, end: int | None = None) -> None:
        """Run the entries from `start` to `end`, both included."""
        if any(self.blobs[x].shape != self.module.shapes[value] for x, value in self.fed.items()):
            self.reshape()
        self.apply_edits()
        for entry in self.entries[start : None if end is None else end + 1]:
            self.forward_entry(entry)
        self.refresh_params()

    def forward_entry(self, entry: Entry) -> None:
        if not entry.bottoms and set(entry.tops) <= set(self.fed):
            return
        bottoms = [self.blobs[name].values.get(self.device).detach() for name in entry.bottoms]
        for tensor, flows in zip(bottoms, self._flows.get(entry, ()), strict=False):
            tensor.requires_grad_(flows)
        if entry.node is None:
            tops = bottoms * len(entry.tops)
        else:
            layer = self.module.layers[entry.node.index]
            with (
                located(entry.node),
                torch.set_grad_enabled(entry in self._flows),
                self._thawed(entry),
            ):
                result = layer(*bottoms)
            tops = [result] if isinstance(result, Tensor) else list(result)
        self._tapes[entry] = bottoms, tops
        for name, tensor in zip(entry.tops, tops, strict=True):
            self.blobs[name].values.set(tensor)

    @contextmanager
    def _thawed(self, entry: Entry) -> Iterator[list[Tensor]]:
        """The entry's parameters that take a gradient: with force_backward, frozen ones too."""
        layer = entry.node and self.module.layers[entry.node.index]
        pairs = zip(layer.own_parameters(), layer.blob_specs, strict=True) if layer else ()
        learned = list(dict.fromkeys(tensor for tensor, spec in pairs if spec.learned))
        force = self.module.source.param.force_backward
        frozen = [tensor for tensor in learned if force and not tensor.requires_grad]
        for tensor in frozen:
            tensor.requires_grad_(True)
        try:
            yield [tensor for tensor in learned if tensor.requires_grad]
        finally:
            for tensor in frozen:
                tensor.requires_grad_(False)

    def backward(self, start: int | None = None, end: int = 0) -> None:
        """Run the entries from `start` down to `end`. Parameters' diffs accumulate."""
        self._seed_losses()
        for entry in reversed(self.entries[end : None if start is None else start + 1]):
            self.backward_entry(entry)

    def backward_entry(self, entry: Entry) -> None:
        if entry not in self._flows or entry not in self._tapes:
            return
        bottoms, tops = self._tapes[entry]
        live = [
            (name, top) for name, top in zip(entry.tops, tops, strict=True) if top.requires_grad
        ]
        flowing = [
            (name, x) for name, x in zip(entry.bottoms, bottoms, strict=True) if x.requires_grad
        ]
        with self._thawed(entry) as parameters:
            wanted = [*(tensor for _, tensor in flowing), *parameters]
            if live and wanted:
                seeds = [self._gradient(name) for name, _ in live]
                found = torch.autograd.grad(
                    [top for _, top in live],
                    wanted,
                    seeds,
                    retain_graph=True,
                    materialize_grads=True,
                )
            else:
                found = tuple(map(torch.zeros_like, wanted))
        for (name, _), gradient in zip(flowing, found, strict=False):
            self.blobs[name].gradients.set(gradient)
        for tensor, gradient in zip(parameters, found[len(flowing) :], strict=True):
            total = self.params[tensor].gradients
            total.set(gradient if total.is_blank else total.get(self.device) + gradient)

    def _gradient(self, name: str) -> Tensor:
        blob = self.blobs[name]
        blob.gradients.reshape(blob.shape)
        return blob.gradients.get(self.device)
