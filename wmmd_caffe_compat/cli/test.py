"""Score a model, as `caffe test` does."""

import argparse
import logging
from collections.abc import Iterator

from .nets import add_gpu_flag, add_model_flags, find_weights, model_context, read_model
from .running import Parser, positive

log = logging.getLogger(__name__)


def configure(parser: Parser) -> None:
    add_model_flags(parser)
    parser.flag("weights", required=True, metavar="W[,W]", help="the weights to score")
    parser.flag("iterations", type=positive, default=50, help="batches to average (default: 50)")
    parser.flag("level", type=int, default=0, help="the net's level")
    add_gpu_flag(parser)
    parser.set_defaults(command=score)


def score(arguments: argparse.Namespace) -> None:
    import torch

    from wmmd_caffe_compat.formats.caffe_pb2 import TEST
    from wmmd_caffe_compat.net.domains import check_labels
    from wmmd_caffe_compat.net.module import NetModule
    from wmmd_caffe_compat.net.plan import Values
    from wmmd_caffe_compat.solver.journal import mean_values, output_lines

    context = model_context(arguments)
    source = read_model(arguments).in_phase(TEST, arguments.level)
    net = NetModule(source, context, find_weights(arguments.weights))
    check_labels(net)
    log.info("Running for %d iterations.", arguments.iterations)

    def passes() -> Iterator[Values]:
        for batch in range(arguments.iterations):
            values = net.run()
            for line in output_lines(net, values):
                log.info("Batch %d, %s", batch, line.partition(" (* ")[0])
            yield values

    with torch.no_grad():
        means = mean_values(net, passes())
    log.info("Loss: %g", net.loss(means))
    for line in output_lines(net, means):
        log.info("%s", line)
