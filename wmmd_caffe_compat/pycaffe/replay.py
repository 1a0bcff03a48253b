"""A fast training pass keeps few blobs. If a script reads another, the pass is repeated for it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor

from wmmd_caffe_compat.layers import Layer, is_stock
from wmmd_caffe_compat.layers.blob import Blob
from wmmd_caffe_compat.net.gradients import Notes, without_trace
from wmmd_caffe_compat.net.plan import Values
from wmmd_caffe_compat.net.splits import Entry
from wmmd_caffe_compat.net.stepwise import Stepwise
from wmmd_caffe_compat.net.wiring import Link


def is_repeatable(layer: Layer) -> bool:
    """Whether its tops have known shapes, and its forward changes nothing but its saved state."""
    is_known = is_stock(type(layer)) or ".layers.adaptation." in type(layer).__module__
    return is_known and layer.param.type not in ("Python", "HDF5Output", "Filter")


class Replay:
    """Made just before a pass, of which it keeps the inputs, weights and random state."""

    def __init__(self, engine: Stepwise, feed: Values, previous: Replay | None) -> None:
        module = engine.module
        self._engine, self._feed, self._options = engine, feed, module.context.options
        weights = [item.tensor.detach() for item in module.params.learnables]
        if previous and previous._options is self._options:
            self._weights: list[Tensor] = previous._weights
            _copy(self._weights, weights)
        else:
            self._weights = [tensor.clone() for tensor in weights]
        self._states = {
            layer: {name: tensor.clone() for name, tensor in state.items()}
            for layer in module.layers
            if layer.param.bottom and (state := layer.saved_state())
        }
        run = module.context.state
        generators = {
            (device, rank): torch.Generator(device).set_state(generator.get_state())
            for (device, rank), generator in run.generators.items()
        }
        self._run_state, self._ramps = replace(run, generators=generators), module.loss_ramps()

    @contextmanager
    def _back_then(self) -> Iterator[None]:
        engine, context = self._engine, self._engine.module.context
        engine.params.synchronize()
        weights = [item.tensor.detach() for item in engine.module.params.learnables]
        now, run_state = [tensor.clone() for tensor in weights], context.state
        with ExitStack() as undo, torch.enable_grad():
            undo.callback(_copy, weights, now)
            undo.callback(setattr, context, "state", run_state)
            for layer, state in self._states.items():
                undo.enter_context(without_trace(layer))
                layer.restore_state({name: tensor.clone() for name, tensor in state.items()})
            _copy(weights, self._weights)
            context.state = self._run_state
            yield

    @cached_property
    def _after_forward(self) -> Stepwise:
        twin = Stepwise(self._engine.module, self._engine)
        with self._back_then():
            for link in twin.links:
                if link.bottoms or not set(link.entry.values) <= set(self._feed):
                    twin.forward_entry(link.entry)
                else:
                    for blob, value in zip(link.tops, link.entry.values, strict=True):
                        blob.write(self._feed[value])
        return twin

    @cached_property
    def _after_backward(self) -> Stepwise:
        twin = self._after_forward
        with self._back_then():
            for entry in reversed(twin.entries):
                twin.backward_entry(entry, self._ramps)
        return twin

    def _data(self, link: Link, place: int) -> Tensor:
        twin = self._after_forward
        return twin.links[link.index].tops[place].read(twin.device)

    def _diff(self, link: Link, place: int) -> Tensor:
        twin = self._after_backward
        return twin.links[link.index].bottoms[place].read_diff(twin.device)

    def _notes(self) -> Mapping[Entry, Notes]:
        return self._after_forward.notes

    def publish(self, values: Values, seeds: Collection[Blob]) -> None:
        """Leave the engine as that pass would, with what `values` lacks still to be computed."""
        engine, shapes = self._engine, self._engine.module.shapes
        writers = {}
        for link in engine.links:
            if link.bottoms or link.layer and link.layer.blob_specs:
                link.reshape_tops([shapes[value] for value in link.entry.values])
                if link.shares_data:
                    link.share_data()
                else:
                    writers.update({x.values: (link, place) for place, x in enumerate(link.tops)})
        for memory, (link, place) in writers.items():
            compute = partial(self._data, link, place)
            if link.bottoms and (value := link.entry.values[place]) in values:
                compute = partial(Tensor.detach, values[value].detach())
            memory.defer(link.tops[place].count, compute)
        engine.writers.update(writers)
        engine.notes, engine.late_notes = {}, self._notes
        for link in reversed(engine.links):
            flow = engine.flows.get(link.entry)
            if flow and link.shares_diff:
                link.share_diff()
            elif flow:
                for place, blob in enumerate(link.bottoms):
                    if flow[place] and blob.gradients not in {x.gradients for x in seeds}:
                        blob.gradients.defer(blob.count, partial(self._diff, link, place))


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
