"""Train a net from a solver prototxt."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from wmmd_caffe_compat.errors import require

from .cores import sharing_cores
from .nets import add_net_flags, add_precision_flag, find_weights, net_options
from .progress import progress_bar
from .running import Parser
from .signals import EFFECTS, signal_requests

if TYPE_CHECKING:
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.solver.solver import Solver
    from wmmd_caffe_compat.solver.spec import SolverSpec

log = logging.getLogger(__name__)

DEFAULT_EFFECTS = {"SIGINT": "stop", "SIGTERM": "stop", "SIGHUP": "snapshot"}


def add_set_flag(parser: Parser) -> None:
    parser.flag(
        "set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a field for this run: max_iter=200, or LAYER.FIELD.PATH=value",
    )


def configure(parser: Parser) -> None:
    parser.flag("solver", required=True, metavar="PROTOTXT", help="the solver to run")
    parser.flag("weights", metavar="W[,W]", help="weights to start from, matched by layer name")
    parser.flag("snapshot", metavar="STATE", help="a .solverstate to resume, or 'latest'")
    parser.flag("gpu", metavar="0,1|all", help="the GPUs to use (default: the solver's mode)")
    add_precision_flag(parser)
    parser.flag("compile", action="store_true", help="use torch.compile; slow to start")
    parser.flag("out", type=Path, metavar="DIR", help="where to write (default: snapshot_prefix)")
    add_set_flag(parser)
    parser.flag("level", type=int, help="the train net's level")
    parser.flag("stage", metavar="S[,S]", help="stages to add to the train net's")
    parser.flag("no-report", action="store_true", help="do not write report.html")
    add_net_flags(parser)
    for name, effect in DEFAULT_EFFECTS.items():
        parser.flag(
            f"{name.lower()}_effect",
            choices=EFFECTS,
            default=effect,
            help=f"what {name} does (default: {effect}); stop also snapshots",
        )
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.formats.caffe_pb2 import NetState
    from wmmd_caffe_compat.net.devices import gpu_numbers, solver_device, use_gpu
    from wmmd_caffe_compat.net.speed.precision import use_precision
    from wmmd_caffe_compat.report.training import conclude
    from wmmd_caffe_compat.solver import launch
    from wmmd_caffe_compat.solver.spec import read_solver

    require(
        not (arguments.weights and arguments.snapshot not in (None, "latest")),
        "give --snapshot to resume or --weights to fine-tune, not both",
    )
    gpus = gpu_numbers(arguments.gpu) if arguments.gpu else []
    options = net_options(arguments, compiles=arguments.compile, precision=arguments.precision)
    state = NetState(level=arguments.level, stage=arguments.stage and arguments.stage.split(","))
    spec = read_solver(arguments.solver, arguments.set, state, arguments.dialect)
    if len(gpus) > 1 and launch.team_size() == 1:
        launch.relaunch(len(gpus), arguments.words[arguments.words[0] == "train" :])
    device = use_gpu(launch.local_gpu(gpus)) if gpus else solver_device(spec.param)
    if not gpus and device.type == "cuda" and launch.team_size() > 1:
        device = use_gpu(launch.local_gpu(gpus))
    options = replace(options, device=device)
    use_precision(options)
    effects = {name: getattr(arguments, f"{name.lower()}_effect") for name in DEFAULT_EFFECTS}
    with launch.joined_team(options) as context:
        solver = _start(arguments, spec, context)
        is_finished = supervise(solver, effects)
    if is_finished and context.options.team.is_lead:
        print(conclude(solver, reports=not arguments.no_report).text())


def _start(arguments: argparse.Namespace, spec: "SolverSpec", context: "Context") -> "Solver":
    from wmmd_caffe_compat.formats.files import find
    from wmmd_caffe_compat.solver.folder import run_folder
    from wmmd_caffe_compat.solver.solver import Solver
    from wmmd_caffe_compat.weights.catalog import locate

    if arguments.snapshot == "latest":
        snapshot = context.options.team.collect(run_folder(spec, arguments.out).latest_state())[0]
        if snapshot is None:
            log.warning("There is no snapshot to resume yet, so this run starts afresh")
    else:
        snapshot = find(arguments.snapshot) if arguments.snapshot else None
    weights = [] if snapshot else find_weights(arguments.weights) or spec.weights(locate)
    solver = Solver(spec, arguments.out, weights, context)
    if snapshot:
        solver.restore(snapshot)
    return solver


def supervise(solver: "Solver", effects: dict[str, str] = DEFAULT_EFFECTS) -> bool:
    """Train with a progress bar, heeding signals. Returns whether the run reached its end."""
    with (
        sharing_cores(),
        signal_requests(effects) as requests,
        progress_bar(
            "Training", solver.param.max_iter, solver.iteration, solver.context.options.team.is_lead
        ) as show,
    ):

        def after_step() -> bool:
            show(solver.iteration)
            saves, stops = solver.context.options.team.any_of(
                "snapshot" in requests, "stop" in requests
            )
            if saves:
                requests.discard("snapshot")
                solver.snapshot()
            return not stops

        return solver.solve(after_step)
