"""What the commands that train many runs share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .nets import add_gpu_flag, add_net_flags, chosen_device, net_options
from .running import Parser
from .train import add_set_flag, supervise

if TYPE_CHECKING:
    from wmmd_caffe_compat.reproduce.runs import Runner


def add_runner_flags(parser: Parser, out: str) -> None:
    parser.flag("out", type=Path, default=Path(out), metavar="DIR", help=f"default: {out}")
    add_set_flag(parser)
    add_gpu_flag(parser, "the solver's mode")
    add_net_flags(parser)


def new_runner(arguments: argparse.Namespace, offline: bool = False) -> Runner:
    from functools import partial

    from wmmd_caffe_compat.reproduce.runs import Runner
    from wmmd_caffe_compat.weights.catalog import locate

    options, device = (
        net_options(arguments, precision=arguments.precision),
        chosen_device(arguments),
    )
    return Runner(
        arguments.out / "runs", partial(locate, offline=offline), supervise, options, device
    )
