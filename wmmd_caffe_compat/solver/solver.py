"""The training loop, in Caffe's order of events."""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.solverstate import SolverState, read_solverstate
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.forks.mmd import prior_counter
from wmmd_caffe_compat.net.domains import check_labels
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values

from .cem import CEMSchedule
from .divergence import check_parameters, explain_loss
from .executor import Executor
from .folder import RunFolder, run_folder
from .journal import Journal, log_magnitudes, mean_values
from .preflight import check_snapshots
from .provenance import START, check_same_run, ingredients, short_digest
from .rates import RateSchedule
from .resolved import named_files, starting_weights, write_resolved
from .snapshots import Lineage, restore_state, weights_of, write_snapshot
from .spec import SolverSpec
from .target import Domains
from .update import Updater

log = logging.getLogger(__name__)


class Solver:
    def __init__(
        self,
        spec: SolverSpec,
        out: Path | RunFolder | None = None,
        weights: Sequence[Path] = (),
        context: Context | None = None,
        keeps_records: bool = True,
        executor: Executor | None = None,
        record: Callable[..., None] | None = None,
    ) -> None:
        """`record` is called with each record of the metrics: (kind, iteration, **fields).

        Without `keeps_records`, snapshots are the only files written, as in Caffe. If `record`
        then takes the results and there is no `out`, nothing is written at all.
        """
        self.spec, self.param = spec, spec.param
        self.context = context or Context()
        if self.param.random_seed >= 0:
            self.context.state.seed = self.param.random_seed
        self.net = NetModule(spec.train, self.context, weights)
        self.test_nets = [NetModule(net, self.context, share_with=self.net) for net in spec.tests]
        self._load_into_test_nets(weights)
        self.updater = Updater(self.param, self.net.params.learnables, self.context.options.team)
        self.schedule = RateSchedule(self.param)
        self.domains, self._cem_schedule = self._adaptation()
        if self._cem_schedule:
            self.context.state.cem = self._cem_schedule.cem
        for net in self.nets:
            check_labels(net)
        self._prior_counter = prior_counter(self.net.layers)
        self.folder = out if isinstance(out, RunFolder) else run_folder(spec, out)
        origins = (net.origin for net in (spec.train, *spec.tests))
        self.folder.protect([spec.origin, *filter(None, origins), *weights, *named_files(spec)])
        is_lead = self.context.options.team.is_lead
        self.keeps_records = keeps_records and is_lead
        self._keeps_snapshots = is_lead and (keeps_records or record is None or out is not None)
        self._listener = record
        self.journal = Journal(self.record)
        self.model: Path | None = None  # the latest snapshot's weights
        self.executor = executor or Executor()
        if self.domains:
            self.domains.reuses_frozen_layers = self.executor.weights_change_only_by_training
        self._losses: deque[Tensor] = deque(maxlen=self.param.average_loss)
        self._snapshot_iteration = -1
        self._weights = list(weights)  # that the run began with, also where it is resumed
        self._resumed: SolverState | None = None
        self._lineage: Lineage | None = None  # set when the run begins

    @property
    def iteration(self) -> int:
        return self.context.state.iteration

    @property
    def cem(self) -> ClassificationEM | None:
        return self.context.state.cem

    @property
    def nets(self) -> list[NetModule]:
        return [self.net, *self.test_nets]

    def _load_into_test_nets(self, weights: Sequence[Path]) -> None:
        """Only a test net with parameters of its own needs the files read again."""
        shared = {item.tensor for item in self.net.params.learnables}
        for net in self.test_nets:
            if any(item.tensor not in shared for item in net.params.learnables):
                net.params.load(weights, required=False)

    def _adaptation(self) -> tuple[Domains | None, CEMSchedule | None]:
        if self.spec.roles is None:
            require(
                not self.param.HasField("cem_param"),
                f"{self.spec.origin}: cem_param needs a target; give a Data, ImageData or "
                "ArrayData layer of the train net 'domain: TARGET'",
            )
            if self.net.graph.of_kind(WeightedMMDLoss):
                log.warning("No data layer has 'domain: TARGET', so alpha stays 1")
            return None, None
        domains = Domains(self.net, self.spec.roles)
        if self.param.method != pb.SolverParameter.WDAN:
            return domains, None
        with located(self.spec.origin):
            return domains, CEMSchedule(self.param, self.net, domains)

    def _is_due(self, interval: int) -> bool:
        return interval > 0 and self.iteration % interval == 0

    def _shows_blobs(self) -> bool:
        wanted = self.param.debug_info or self.net.source.param.debug_info
        return wanted and self._is_due(self.param.display)

    def _batches(self, net: NetModule) -> int:
        counts = [self.param.max_iter * self.param.iter_size, *self.param.test_iter]
        return counts[self.nets.index(net)]

    def forward(self, net: NetModule) -> Values:
        return self.executor.forward(net, self._batches(net), self._shows_blobs())

    def record(self, kind: str, iteration: int, **fields: Any) -> None:
        if self.keeps_records:
            self.folder.record(kind, iteration, **fields)
        if self._listener:
            self._listener(kind, iteration, **fields)

    def begin(self) -> Lineage:
        """Check that results can be kept, and record what this run uses. Runs once."""
        if self._lineage is None:
            lineage = self._new_lineage()
            if self.keeps_records:
                check_snapshots(self.param, self.net, self.folder)
                self.folder.begin(self._resumed)
                write_resolved(self.spec, self.context.state.seed, self._weights, self.folder)
            self.journal.begin(self.net, lineage.run)
            self._lineage = lineage
        return self._lineage

    def _new_lineage(self) -> Lineage:
        weights = [] if self._resumed else self._weights
        made_from = ingredients(self.spec, weights) if self.keeps_records else {}
        if made_from and self._resumed and START in self._resumed.ingredients:
            made_from[START] = self._resumed.ingredients[START]
        generation = self.folder.next_generation() if self._keeps_snapshots else 0
        facts = self.folder.stem, generation, self.iteration, made_from
        return Lineage(short_digest(repr(facts).encode()), generation, made_from)

    def step(self) -> None:
        self.begin()
        param = self.param
        if self._is_due(param.test_interval) and (self.iteration or param.test_initialization):
            self.test()
        if self._cem_schedule and self._cem_schedule.is_due(self.iteration):
            self._cem_schedule.update()
            self.journal.class_weights(self.iteration, self._cem_schedule.cem)
        values = self.compute_gradients()
        rate = self.schedule.advance(self.iteration)
        require(math.isfinite(rate), "the learning rate has overflowed; correct gamma or power")
        if self._is_due(param.display):
            if self._shows_blobs():
                log_magnitudes(self.net, values)
            self.journal.training(self.net, values, self.smoothed_loss(), rate, param.display)
        self._report_counted_prior()
        self.updater.apply(self.iteration, rate)
        self.context.state.iteration += 1
        if self._is_due(param.snapshot):
            self.snapshot()

    def _report_counted_prior(self) -> None:
        """In the WMMD-Caffe dialect a layer, not the CEM step, updates the target prior."""
        if self._prior_counter and self.cem:
            can_look = self.context.options.device.type == "cpu" or self._is_due(self.param.display)
            if can_look and self._prior_counter.take_update():
                self.journal.class_weights(self.iteration, self.cem)

    def compute_gradients(self) -> Values:
        """Sum the gradients of `iter_size` batches, and return the last one's values."""
        self.updater.clear_gradients()
        self.context.start_stream("train", self.iteration)
        losses = []
        for _ in range(self.param.iter_size):
            values, loss = self.executor.train_pass(
                self.net, self._batches(self.net), self._shows_blobs(), self.updater.accumulate
            )
            losses.append(loss)
        self._losses.append(losses[0] if len(losses) == 1 else torch.stack(losses).mean())
        self.context.options.team.average([self._losses[-1]])
        # Reading the loss would stall a GPU, so there it is checked only when it is displayed.
        is_checked = loss.is_cpu or self._is_due(self.param.display)
        if is_checked and not math.isfinite(self._losses[-1]):
            explain_loss(self.net, self.param.iter_size)
        return values

    def smoothed_loss(self) -> float:
        return torch.stack(list(self._losses)).mean().item()

    @torch.no_grad()
    def test(self) -> list[dict[str, Any]]:
        """Each test net's outputs, averaged over its `test_iter` batches."""
        self.begin()
        team = self.context.options.team
        results = self._run_tests() if team.is_lead else []
        team.wait()
        return results

    def _run_tests(self) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = []
        for number, (net, batches) in enumerate(
            zip(self.test_nets, self.param.test_iter, strict=True)
        ):
            log.info("Iteration %d, Testing net (#%d)", self.iteration, number)
            if not batches:  # Caffe runs no pass and reports no output
                results.append({})
                continue
            self.context.start_stream("test", self.iteration, number)
            means = mean_values(net, (self.forward(net) for _ in range(batches)))
            if self.param.test_compute_loss:
                log.info("Test loss: %g", net.loss(means))
            results.append(self.journal.test(number, net, means))
        return results

    def solve(self, after_step: Callable[[], bool] = lambda: True) -> bool:
        """Train to `max_iter`. If `after_step` returns False, snapshot and return False."""
        self.begin()
        param = self.param
        log.info("Solving %s", self.net.source.param.name)
        log.info("Learning Rate Policy: %s", param.lr_policy)
        if self._cem_schedule and param.cem_param.start_iter >= param.max_iter:
            log.warning("The run ends before cem_param.start_iter, so alpha is never estimated")
        try:
            while self.iteration < param.max_iter:
                self.step()
                if not after_step():
                    self._snapshot_once()
                    log.info("Optimization stopped early.")
                    return False
            self._finish()
            return True
        finally:
            for layer in (x for net in self.nets for x in net.layers if isinstance(x, Stream)):
                layer.prefetcher.cancel()

    def _finish(self) -> None:
        if self.param.snapshot_after_train:
            self._snapshot_once()
        if self._is_due(self.param.display):
            self.context.start_stream("train", self.iteration)
            with torch.no_grad():
                self._losses.append(self.net.loss(self.forward(self.net)))
            log.info("Iteration %d, loss = %g", self.iteration, self.smoothed_loss())
        if self._is_due(self.param.test_interval):
            self.test()
        log.info("Optimization Done.")

    def _snapshot_once(self) -> None:
        if self._snapshot_iteration != self.iteration:
            self.snapshot()

    def snapshot(self) -> None:
        lineage = self.begin()
        check_parameters(self.net)
        if self._keeps_snapshots:
            step = self.schedule.current_step
            self.model = write_snapshot(
                self.param, self.nets, self.updater, step, self.folder, lineage
            )
            self._snapshot_iteration = self.iteration

    def restore(self, path: Path) -> None:
        log.info("Resuming from %s", path)
        state = read_solverstate(path)
        self.model = weights_of(path, state.learned_net)
        with located(path):
            self.updater.restore(state.history)
            if state.seed is None:
                log.info("Caffe wrote this state, so the data restarts from its beginning")
            elif self.param.random_seed not in (-1, state.seed):
                log.warning("Continuing with the snapshot's seed, %d, not random_seed", state.seed)
            self.context.state.seed = self.context.state.seed if state.seed is None else state.seed
            restore_state(self.nets, state.arrays)
        if self._cem_schedule:
            self._cem_schedule.apply_given_prior()
        self.net.load_weights([self.model], complete=True)
        self.context.state.iteration = self._snapshot_iteration = state.iteration
        self.schedule.current_step = state.current_step
        self.folder.protect([path, self.model])
        self._losses.clear()
        if self.keeps_records:
            self._weights = starting_weights(state, self.folder, RunFolder(path))
        self._resumed, self._lineage = replace(state, history=[], arrays={}), None

    def resume_latest(self, path: Path, weights: Sequence[Path] = ()) -> None:
        """Restore a state that the user did not name, unless it is of a different run.

        `weights` are those that this run would otherwise start from.
        """
        state = read_solverstate(path, with_history=False)
        check_same_run(path, state, self.param, ingredients(self.spec, weights))
        self.restore(path)
