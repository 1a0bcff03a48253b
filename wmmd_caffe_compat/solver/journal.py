"""What a run reports: log lines in Caffe's words, and the same numbers in metrics.jsonl."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor

from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.forks.mmd import SampledMMD
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values

from .folder import METRICS_VERSION

log = logging.getLogger(__name__)


def shares_text(values: Tensor) -> str:
    return " ".join(f"{value:.3f}" for value in values.tolist())


def mean_values(net: NetModule, passes: Iterable[Values]) -> Values:
    """The outputs and losses, averaged over passes."""
    totals: Values = {}
    count = 0
    for values in passes:
        count += 1
        for value in net.results:
            name, shape = net.graph.names[value], values[value].shape
            if value in totals and totals[value].shape != shape:
                raise InputError(
                    f"the output '{name}' changes shape, so it has no mean; silence it"
                )
            totals[value] = totals.get(value, 0) + values[value].double()
    return {value: total / count for value, total in totals.items()}


def output_lines(net: NetModule, values: Values) -> list[str]:
    """One "name = value" for each number in the outputs, with its part in the loss."""
    weights, lines = net.loss_weights(), []
    for name, value in net.graph.outputs.items():
        weight = weights.get(value, 0)
        for number in values[value].flatten().tolist():
            part = f" (* {weight:g} = {weight * number:g} loss)" if weight else ""
            lines.append(f"{name} = {number:g}{part}")
    return lines


class Journal:
    def __init__(self, record: Callable[..., None]) -> None:
        self._record = record
        self._last = time.perf_counter(), 0

    def begin(self, net: NetModule, run: str) -> None:
        measures = [x for x in net.graph.nodes if issubclass(x.kind, WeightedMMDLoss | SampledMMD)]
        self._record(
            "start",
            net.context.state.iteration,
            version=METRICS_VERSION,
            net=net.source.param.name,
            seed=net.context.state.seed,
            run=run,
            discrepancies=[name for node in measures for name in node.param.top],
        )
        self.start(net.context.state.iteration)

    def start(self, iteration: int) -> None:
        self._last = time.perf_counter(), iteration

    def training(
        self, net: NetModule, values: Values, loss: float, rate: float, every: int
    ) -> None:
        iteration, (then, before) = net.context.state.iteration, self._last
        seconds = time.perf_counter() - then
        speed = f"{(iteration - before) / seconds:g} iter/s, {seconds:g}s/{every} iters"
        log.info("Iteration %d (%s), loss = %g", iteration, speed, loss)
        outputs = self._outputs("Train", net, values)
        log.info("Iteration %d, lr = %g", iteration, rate)
        self._record("train", iteration, loss=loss, lr=rate, outputs=outputs)
        self.start(iteration)

    def test(self, number: int, net: NetModule, values: Values) -> dict[str, Any]:
        outputs = self._outputs("Test", net, values)
        self._record("test", net.context.state.iteration, net=number, outputs=outputs)
        return outputs

    def class_weights(self, iteration: int, cem: ClassificationEM) -> None:
        log.info("CEM at iteration %d: alpha = %s", iteration, shares_text(cem.class_weights))
        prior, alpha = cem.target_prior.tolist(), cem.class_weights.tolist()
        self._record("cem", iteration, target_prior=prior, alpha=alpha)

    def _outputs(self, phase: str, net: NetModule, values: Values) -> dict[str, Any]:
        for number, line in enumerate(output_lines(net, values)):
            log.info("    %s net output #%d: %s", phase, number, line)
        return {name: values[value].tolist() for name, value in net.graph.outputs.items()}


def log_magnitudes(net: NetModule, values: Values) -> None:
    """Caffe's `debug_info`: the mean absolute value of each blob, parameter and gradient."""
    for node, layer in zip(net.graph.nodes, net.layers, strict=True):
        blobs = [("Forward", f"top blob {net.graph.names[v]} data", values[v]) for v in node.tops]
        for index, blob in enumerate(layer.own_parameters()):
            blobs.append(("Forward", f"param blob {index} data", blob))
            if blob.grad is not None:
                blobs.append(("Backward", f"param blob {index} diff", blob.grad))
        for direction, what, tensor in blobs:
            size = tensor.detach().abs().mean()
            log.info("    [%s] Layer %s, %s: %g", direction, node.param.name, what, size)
