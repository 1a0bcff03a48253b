"""Time a model's layers, as `caffe time` does."""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from time import perf_counter

from .nets import add_gpu_flag, add_model_flags, find_weights, model_context, read_model
from .running import Parser, positive

log = logging.getLogger(__name__)


def configure(parser: Parser) -> None:
    add_model_flags(parser)
    parser.flag("weights", metavar="W[,W]", help="default: from the fillers")
    parser.flag("iterations", type=positive, default=50, help="passes to average (default: 50)")
    parser.flag("phase", type=str.upper, choices=("TRAIN", "TEST"), default="TRAIN")
    parser.flag("level", type=int, default=0, help="the net's level")
    add_gpu_flag(parser)
    parser.set_defaults(command=time_layers)


def time_layers(arguments: argparse.Namespace) -> None:
    import torch

    from wmmd_caffe_compat.formats.caffe_pb2 import Phase
    from wmmd_caffe_compat.net.module import NetModule
    from wmmd_caffe_compat.net.stepwise import Stepwise

    context, count = model_context(arguments), arguments.iterations
    source = read_model(arguments).in_phase(Phase.Value(arguments.phase), arguments.level)
    net = NetModule(source, context, find_weights(arguments.weights))
    engine = Stepwise(net)

    def milliseconds(action: Callable[[], object]) -> float:
        start = perf_counter()
        action()
        if context.options.device.type == "cuda":
            torch.cuda.synchronize()
        return 1000 * (perf_counter() - start)

    def whole_pass() -> None:
        net.zero_grad()
        if (loss := net.loss(net.run())).requires_grad:
            loss.backward()

    milliseconds(engine.forward)
    milliseconds(engine.backward)
    log.info("*** Benchmark begins ***")
    log.info("Testing for %d iterations.", count)
    forward, backward = (dict.fromkeys(engine.entries, 0.0) for _ in range(2))
    for iteration in range(1, count + 1):
        before = sum(forward.values()) + sum(backward.values())
        for entry in engine.entries:
            forward[entry] += milliseconds(partial(engine.forward_entry, entry))
        for entry in reversed(engine.entries):
            backward[entry] += milliseconds(partial(engine.backward_entry, entry))
        total = sum(forward.values()) + sum(backward.values())
        log.info("Iteration: %d forward-backward time: %g ms.", iteration, total - before)
    log.info("Average time per layer: ")
    for entry in engine.entries:
        log.info("%10s\tforward: %g ms.", entry.name, forward[entry] / count)
        log.info("%10s\tbackward: %g ms.", entry.name, backward[entry] / count)
    log.info("Average Forward pass: %g ms.", sum(forward.values()) / count)
    log.info("Average Backward pass: %g ms.", sum(backward.values()) / count)
    log.info("Average Forward-Backward: %g ms.", total / count)
    log.info("Total Time: %g ms.", total)
    fused = [milliseconds(whole_pass) for _ in range(count + 1)][1:]
    log.info("With the speed passes that training uses: %g ms per pass.", sum(fused) / count)
    log.info("*** Benchmark ends ***")
