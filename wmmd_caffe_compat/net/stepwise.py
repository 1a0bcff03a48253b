"""Running a net as Caffe does: one layer at a time, on blobs that last from call to call.

Each pass works on whatever the blobs hold, and a top takes the shape of the tensor that its layer
returned. pycaffe and `wmmd time` need this. Training does not: it runs a whole plan under autograd.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import located
from wmmd_caffe_compat.layers import Layer, Shape, is_stock
from wmmd_caffe_compat.layers.blob import Blob
from wmmd_caffe_compat.layers.data.inputs import DummyData, Input, Source
from wmmd_caffe_compat.layers.memory import Memory
from wmmd_caffe_compat.layers.stock.python import Python

from .flows import backward_flows, learned_blobs
from .gradients import Notes, Standing, from_notes, recorded, rule_of
from .module import NetModule
from .parameter_blobs import ParameterBlobs
from .plan import Call, Setting, Step, as_list
from .splits import Entry, with_splits
from .wiring import Link, wire


class Stepwise:
    def __init__(self, module: NetModule, original: Stepwise | None = None) -> None:
        """With `original`, it has blobs of its own for repeating that engine's passes."""
        self.module, self._is_forced = module, module.source.param.force_backward
        self.entries: list[Entry] = original.entries if original else with_splits(module.graph)
        self.params: ParameterBlobs = original.params if original else ParameterBlobs(module)
        self.links, self.named_blobs = wire(module, self.entries, adopts=not original)
        self.flows = backward_flows(self.entries, module.layers, self._is_forced)
        self.callbacks: dict[str, list[Callable[[int], object]]] = defaultdict(list)
        self.notes: dict[Entry, Notes] = {}
        self.late_notes: Callable[[], Mapping[Entry, Notes]] = dict  # for entries without any
        self.writers: WeakKeyDictionary[Memory, tuple[Link, int]] = WeakKeyDictionary()
        self._links = dict(zip(self.entries, self.links, strict=True))
        self._learns = not original
        self._calls: dict[Link, tuple[object, Call]] = {}
        for link in self.links:
            if isinstance(link.layer, DummyData):
                self._fill(link, link.layer, constants=True)

    @property
    def device(self) -> torch.device:
        return self.module.context.options.device

    def reshape(self) -> None:
        for link in self.links:
            with located(link.entry):
                if isinstance(link.layer, Python):
                    link.layer.user.reshape(link.bottoms, link.tops)
                elif not isinstance(link.layer, Source):
                    link.reshape_tops(link.top_shapes())

    def forward(self, start: int = 0, end: int | None = None) -> None:
        """Run the entries from `start` to `end`, both included."""
        for link in self._announced(self.links[start : _after(end)], "forward"):
            self.forward_entry(link.entry)

    def backward(
        self, start: int | None = None, end: int = 0, ramps: Mapping[int, float] | None = None
    ) -> None:
        """Run the entries from `start` down to `end`. `ramps` scales losses, by value."""
        for link in self._announced(reversed(self.links[end : _after(start)]), "backward"):
            self.backward_entry(link.entry, ramps)

    def loss(
        self, start: int = 0, end: int | None = None, ramps: Mapping[int, float] | None = None
    ) -> Tensor:
        """Of those entries: the sum of each loss top times its diff, which holds its weight."""
        total = torch.zeros((), device=self.device)
        for link in self.links[start : _after(end)]:
            for place, weight in enumerate(link.entry.loss_weights):
                if weight:
                    top = link.tops[place].read(self.device)
                    total = total + (top * self._top_diff(link, place, ramps)).sum()
        return total

    def _announced(self, links: Iterable[Link], direction: str) -> Iterator[Link]:
        self.params.synchronize()
        for link in links:
            self._call_back(f"before_{direction}", link)
            yield link
            self._call_back(f"after_{direction}", link)
        self.params.synchronize()

    def _call_back(self, event: str, link: Link) -> None:
        for callback in self.callbacks.get(event, ()):
            callback(link.index)
            self.params.synchronize()

    def forward_entry(self, entry: Entry) -> None:
        link = self._links[entry]
        layer = link.layer
        with located(entry):
            if isinstance(layer, Python):
                layer.user.reshape(link.bottoms, link.tops)
                layer.user.forward(link.bottoms, link.tops)
            elif isinstance(layer, DummyData):
                self._fill(link, layer, constants=False)
            elif link.shares_data:
                link.reshape_tops(link.top_shapes())
                link.share_data()
            elif not isinstance(layer, Input):
                self._compute(link)

    def _fill(self, link: Link, layer: DummyData, constants: bool) -> None:
        """Constants are filled once, so a script can use them as inputs."""
        for place, (blob, filler) in enumerate(zip(link.tops, layer.fillers, strict=True)):
            if (filler.type == "constant") == constants:
                blob.write(layer.filled(place, blob.shape))

    def _compute(self, link: Link) -> None:
        entry, layer = link.entry, link.layer
        bottoms = [blob.read(self.device) for blob in link.bottoms]
        runs_backward = entry in self.flows
        if layer is None:
            notes = Notes(bottoms, bottoms * len(link.tops))
        elif runs_backward and _is_recorded(layer):
            notes = recorded(self._call(link, True), layer, bottoms, self._wanted(link))
        else:
            with torch.no_grad():
                notes = Notes(bottoms, as_list(self._call(link, False)(*bottoms)))
        if runs_backward:
            self.notes[entry] = notes
        is_parameter = layer is not None and not bottoms and layer.blob_specs
        for place, (blob, tensor) in enumerate(zip(link.tops, notes.tops, strict=True)):
            blob.write(tensor.detach().clone() if is_parameter else tensor)
            self.writers[blob.values] = link, place

    def _call(self, link: Link, differentiated: bool) -> Call:
        """The layer's forward, checked against its bottoms, through the passes that speed it up."""
        node, layer = link.entry.node, link.layer
        assert node
        assert layer
        given, made = [blob.shape for blob in link.bottoms], link.top_shapes()
        key = given, differentiated, self.device, layer.has_hooks, layer.training
        if link not in self._calls or self._calls[link][0] != key:
            step = self.module.step(node, given, differentiated)
            self._calls[link] = key, self._sped_up(step, [*given, *made]) if given else step.call
        return self._calls[link][1]

    def _sped_up(self, step: Step, shapes: Sequence[Shape]) -> Call:
        count = len(step.bottoms)
        step = replace(step, bottoms=tuple(range(count)), tops=tuple(range(count, len(shapes))))
        setting = Setting(frozenset(step.tops), shapes, self.device, "float32", False, False)
        (step,) = self.module.rewritten([step], setting)
        return step.call

    def _wanted(self, link: Link) -> list[bool]:
        """Which bottoms and parameters get a gradient."""
        assert link.layer
        tensors = link.layer.own_parameters()
        learned = [
            flag and not any(tensors[index] is earlier for earlier in tensors[:index])
            for index, flag in enumerate(learned_blobs(link.layer, self._is_forced))
        ]
        return self.flows[link.entry] + learned

    def backward_entry(self, entry: Entry, ramps: Mapping[int, float] | None = None) -> None:
        """Bottoms' diffs are overwritten, and parameters' diffs add up."""
        link, flow = self._links[entry], self.flows.get(entry)
        if flow is None:
            return
        with located(entry):
            if isinstance(link.layer, Python):
                link.layer.user.backward(link.tops, list(flow), link.bottoms)
            elif link.shares_diff:
                link.share_diff()
            elif link.layer is None or link.shares_data:
                if flow[0]:
                    diffs = [self._top_diff(link, x, ramps) for x in range(len(link.tops))]
                    _write_diff(link.bottoms[0], sum(diffs[1:], diffs[0]))
            else:
                self._differentiate(link, ramps)

    def _differentiate(self, link: Link, ramps: Mapping[int, float] | None) -> None:
        assert link.layer
        wanted, count = self._wanted(link), len(link.bottoms)
        wanted[count:] = [flag and self._learns for flag in wanted[count:]]
        if not any(wanted):
            return
        notes = self._notes_of(link)
        bottom = partial(self._standing, link.bottoms, notes.bottoms if notes else (), link.index)
        top = partial(self._standing, link.tops, notes.tops if notes else (), link.index + 1)
        diffs = [self._top_diff(link, place, ramps) for place in range(len(link.tops))]
        found = rule_of(link.layer)(Standing(link.layer, bottom, top, diffs, wanted, notes))
        for blob, gradient in zip(link.bottoms, found, strict=False):
            if gradient is not None:
                _write_diff(blob, gradient)
        for blob, gradient in zip(self.params.of_layer[link.layer], found[count:], strict=False):
            if gradient is not None:
                memory = blob.gradients
                if not memory.is_blank:
                    gradient = gradient + memory.get(gradient.shape, self.device)
                memory.set(gradient)

    def _top_diff(self, link: Link, place: int, ramps: Mapping[int, float] | None) -> Tensor:
        blob, weight = link.tops[place], link.entry.loss_weights[place]
        if weight and link.overwrites:  # the diff cannot hold both the weight and the gradient
            diff = torch.full(blob.shape, weight, device=self.device)
        else:
            diff = blob.read_diff(self.device)
        return diff * ramps[link.entry.values[place]] if weight and ramps else diff

    def _notes_of(self, link: Link) -> Notes | None:
        notes = self.notes.get(link.entry) or self.late_notes().get(link.entry)
        if notes is None:
            return None
        shapes = [blob.shape for blob in link.bottoms]
        if [x.shape for x in notes.bottoms] != shapes and not link.overwrites:
            return None
        if any(x.device != self.device for x in notes.bottoms):
            bottoms, tops = ([x.to(self.device) for x in xs] for xs in (notes.bottoms, notes.tops))
            return Notes(bottoms, tops)
        return notes

    def _standing(
        self, blobs: Sequence[Blob], noted: Sequence[Tensor], since: int, place: int
    ) -> Tensor:
        """A blob's values, or the true ones if only layers from `since` on overwrote them."""
        now = blobs[place].read(self.device)
        writer, top = self.writers.get(blobs[place].values, (None, 0))
        if noted and writer and writer.overwrites and writer.index >= since:
            written = self._notes_of(writer)
            if written and _is_same(written.tops[top], now):
                return noted[place].detach()
        return now


def _is_recorded(layer: Layer) -> bool:
    """Other layers than Caffe's own may take a pass under autograd for a training step."""
    return rule_of(layer) is from_notes and (torch.is_grad_enabled() or is_stock(type(layer)))


def _after(index: int | None) -> int | None:
    return None if index is None else index + 1


def _is_same(first: Tensor, second: Tensor) -> bool:
    if first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr():
        return first.numel() == second.numel()
    return torch.equal(first.flatten(), second.flatten())


def _write_diff(blob: Blob, gradient: Tensor) -> None:
    if gradient.numel() > blob.gradients.size:  # the script has not reshaped the whole net
        blob.gradients = blob.gradients.grown(gradient.numel())
    blob.gradients.set(gradient)
