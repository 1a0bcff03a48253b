"""How a script's solver runs its nets: as fast as `wmmd-solve`, yet as if on the script's blobs.

A pass takes one of three routes:
- layer by layer on the blobs, if the script has changed what Caffe's pass would compute;
- the solver's own plan, if no script can look at the blobs before the next pass;
- otherwise that plan with a `Replay`, which computes the other blobs if they are ever read.
"""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from wmmd_caffe_compat.layers.blob import Blob
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.data.inputs import DummyData, Input
from wmmd_caffe_compat.layers.stock.python import Python
from wmmd_caffe_compat.net.frozen import FrozenTrunk
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values
from wmmd_caffe_compat.net.stepwise import Stepwise
from wmmd_caffe_compat.solver.executor import Executor

from .replay import Replay, is_repeatable

MIN_TRUNK_PASSES = 20  # fewer do not repay checking that the frozen weights are the same
Callback = Callable[[], object]


class _Runner:
    """One net's routes."""

    def __init__(self, engine: Stepwise) -> None:
        self.engine, self.module = engine, engine.module
        links = engine.links
        self._sources = [x for x in links if not (x.bottoms or x.layer and x.layer.blob_specs)]
        self._others = [link for link in links if link not in self._sources]
        self._is_repeatable = all(is_repeatable(x.layer) for x in self._others if x.layer)
        self._seeds = self._unwritten_diffs()
        self._needs_blobs = self._overwrites_an_input() or self._forces_a_cut_gradient()
        self._replay: Replay | None = None
        self.trunk: FrozenTrunk | None = None

    def _unwritten_diffs(self) -> dict[Blob, float]:
        """The diffs that a backward pass starts from, each with the value that a plan assumes."""
        written: set[Blob] = set()
        seeds = {}
        for link in reversed(self.engine.links):
            if (flow := self.engine.flows.get(link.entry)) is None:
                continue
            for blob, weight in zip(link.tops, link.entry.loss_weights, strict=True):
                if blob not in written and not (weight and link.overwrites):
                    seeds[blob] = weight
            written.update(blob for blob, flag in zip(link.bottoms, flow, strict=True) if flag)
        return seeds

    def _overwrites_an_input(self) -> bool:
        """Then each pass starts from what the one before it left."""
        lasting = (x for x in self._sources if isinstance(x.layer, Input | DummyData | Python))
        inputs = {blob for link in lasting for blob in link.tops}
        for link in self._others:
            if link.overwrites and inputs.intersection(link.tops):
                return True
            if link.shares_data and link.bottoms[0] in inputs:
                inputs.update(link.tops)
        return False

    def _forces_a_cut_gradient(self) -> bool:
        param = self.module.source.param
        return param.force_backward and not all(all(x.propagate_down) for x in param.layer)

    def can_use_plan(self) -> bool:
        if self._needs_blobs or self.engine.callbacks:
            return False
        return all(
            blob.gradients.is_blank or bool((blob.read_diff(self.engine.device) == weight).all())
            for blob, weight in self._seeds.items()
        )

    def can_replay(self) -> bool:
        """A script that read a diff after the last step will probably do so again."""
        blobs = (blob for _, blob in self.engine.named_blobs if blob not in self._seeds)
        return self._is_repeatable and not any(blob.gradients.is_watched for blob in blobs)

    def find_trunk(self, passes: int) -> None:
        reads_files = all(isinstance(link.layer, DatasetLayer) for link in self._sources)
        pays = reads_files and passes >= MIN_TRUNK_PASSES
        self.trunk = FrozenTrunk.of_data_layers(self.module, passes) if pays else None

    def _feed(self) -> Values:
        feed = {}
        for link in self._sources:
            self.engine.forward_entry(link.entry)
            for blob, value in zip(link.tops, link.entry.values, strict=True):
                feed[value] = blob.read(self.engine.device)
        return feed

    def run_unseen(self) -> Values:
        return self.module.run(self.trunk.next_feed() if self.trunk else self._feed())

    def run_with_replay(self) -> Values:
        feed = self._feed()
        replay = self._replay = Replay(self.engine, feed, self._replay)
        # Of the values that one memory holds in turn, the last is the one that a script sees.
        watched = {
            blob.values: value
            for link in self._others
            for blob, value in zip(link.tops, link.entry.values, strict=True)
            if blob.values.is_watched and not link.shares_data
        }
        values = self.module.run(feed, self.module.results.union(watched.values()))
        replay.publish(
            {x: values[x] for x in (*self.module.results, *watched.values())}, self._seeds
        )
        return values

    def run_on_blobs(self) -> Values:
        self.engine.forward()
        return {
            value: blob.read(self.engine.device)
            for link in self.engine.links
            for blob, value in zip(link.tops, link.entry.values, strict=True)
        }


class ScriptExecutor(Executor):
    weights_change_only_by_training = False  # a script may edit any layer between steps

    def __init__(self) -> None:
        super().__init__()
        self.callbacks: list[tuple[Callback, Callback]] = []
        self._runners: dict[NetModule, _Runner] = {}
        self._test_passes: Counter[NetModule] = Counter()
        self._passes_left, self._iter_size, self._uses_plan = 0, 1, True

    def attach(self, train: Stepwise, *tests: Stepwise) -> None:
        self._runners = {engine.module: _Runner(engine) for engine in (train, *tests)}
        self._train = self._runners[train.module]

    def expect(self, steps: int, iter_size: int) -> None:
        """The script will next see the blobs after that many steps, or in a callback."""
        self._passes_left, self._iter_size = steps * iter_size, iter_size
        self._uses_plan = self._train.can_use_plan()
        self._train.find_trunk(0 if self.callbacks or not self._uses_plan else self._passes_left)
        self._test_passes.clear()

    def forward(self, net: NetModule, batches: int, keeps_all: bool = False) -> Values:
        """A test's last batch stays in the blobs, as does the train net's after `solve`."""
        runner = self._runners[net]
        if runner is self._train:
            return runner.run_on_blobs()
        if self._test_passes[net] % batches == 0:
            runner.engine.params.share(self._train.engine.params)
        self._test_passes[net] += 1
        is_seen = keeps_all or self._test_passes[net] % batches == 0
        return (
            runner.run_on_blobs() if is_seen or not runner.can_use_plan() else runner.run_unseen()
        )

    def train_pass(
        self, net: NetModule, batches: int, keeps_all: bool, accumulate: Callable[[Tensor], None]
    ) -> tuple[Values, Tensor]:
        runner = self._train
        if self.callbacks and self._passes_left % self._iter_size == 0:
            self._call_back([on_start for on_start, _ in self.callbacks])
        self._passes_left -= 1
        ends_step = self._passes_left % self._iter_size == 0
        is_seen = self._passes_left <= 0 or bool(self.callbacks and ends_step)
        if keeps_all or not self._uses_plan or (is_seen and not runner.can_replay()):
            values, loss = self._train_on_blobs()
        else:
            values = runner.run_with_replay() if is_seen else runner.run_unseen()
            accumulate(loss := net.loss(values))
        if self.callbacks and ends_step:
            self._call_back([on_gradients_ready for _, on_gradients_ready in self.callbacks])
        return values, loss.detach()

    def _train_on_blobs(self) -> tuple[Values, Tensor]:
        engine, ramps = self._train.engine, self._train.module.loss_ramps()
        self._show_gradients()
        values = self._train.run_on_blobs()
        loss = engine.loss(ramps=ramps)
        engine.backward(ramps=ramps)
        self.take_gradients()
        return values, loss

    def _call_back(self, callbacks: list[Callback]) -> None:
        """They may read and change the blobs, the parameters, and the gradients so far."""
        self._show_gradients()
        self.synchronize()
        for callback in callbacks:
            callback()
        self.synchronize()
        self.take_gradients()
        self._uses_plan = self._train.can_use_plan()

    def synchronize(self) -> None:
        for runner in self._runners.values():
            runner.engine.params.synchronize()

    def _show_gradients(self) -> None:
        for item, blob in self._train.engine.params.owners.items():
            blob.gradients.clear()
            if item.tensor.grad is not None:
                blob.gradients.set(item.tensor.grad)

    def take_gradients(self) -> None:
        """Give the solver the parameters' diffs, as copies that it may change."""
        engine = self._train.engine
        for item, blob in engine.params.owners.items():
            item.tensor.grad = None
            if item.lr_mult and not blob.gradients.is_blank:
                diff = blob.gradients.get(item.spec.shape, engine.device)
                item.tensor.grad = diff.clone(memory_format=torch.contiguous_format)
