"""Train a net from a solver prototxt."""

import argparse
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from wmmd_caffe_compat.errors import InputError, require

from .nets import add_cpu_flag, add_net_flags, add_precision_flag, find_weights, net_options
from .progress import progress_bar
from .running import Parser
from .signals import EFFECTS, signal_requests
from .tensorboard import tensorboard_curves

if TYPE_CHECKING:
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.solver.folder import RunFolder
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
    add_cpu_flag(parser)
    add_precision_flag(parser)
    parser.flag("compile", action="store_true", help="use torch.compile; slow to start")
    parser.flag("out", type=Path, metavar="DIR", help="where to write (default: snapshot_prefix)")
    add_set_flag(parser)
    parser.flag("level", type=int, help="the train net's level")
    parser.flag("stage", metavar="S[,S]", help="stages to add to the train net's")
    parser.flag("no-report", action="store_true", help="do not write report.html")
    parser.flag(
        "tensorboard", type=Path, metavar="DIR", help="also write the curves there, for TensorBoard"
    )
    add_net_flags(parser)
    for name, effect in DEFAULT_EFFECTS.items():
        parser.flag(
            f"{name.lower()}_effect",
            choices=EFFECTS,
            default=effect,
            help=f"what {name} does (default: {effect}); stop also snapshots",
        )
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> int:
    from wmmd_caffe_compat.formats.caffe_pb2 import NetState
    from wmmd_caffe_compat.net.devices import CPU, gpu_numbers, solver_device, use_gpu
    from wmmd_caffe_compat.net.speed.precision import use_precision
    from wmmd_caffe_compat.report.training import conclude
    from wmmd_caffe_compat.solver import launch
    from wmmd_caffe_compat.solver.folder import run_folder
    from wmmd_caffe_compat.solver.spec import read_solver

    require(
        not (arguments.weights and arguments.snapshot not in (None, "latest")),
        "give --snapshot to resume or --weights to fine-tune, not both",
    )
    require(not (arguments.cpu and arguments.gpu), "give --cpu or --gpu, not both")
    gpus = gpu_numbers(arguments.gpu) if arguments.gpu else []
    options = net_options(arguments, compiles=arguments.compile, precision=arguments.precision)
    state = NetState(level=arguments.level, stage=arguments.stage and arguments.stage.split(","))
    spec = read_solver(arguments.solver, arguments.set, state, arguments.dialect)
    if len(gpus) > 1 and launch.team_size() == 1:
        return launch.run_processes(len(gpus), arguments.words[arguments.words[0] == "train" :])
    if gpus:
        device = use_gpu(launch.local_gpu(gpus))
    else:
        device = CPU if arguments.cpu else solver_device(spec.param)
    if not gpus and device.type == "cuda" and launch.team_size() > 1:
        device = use_gpu(launch.local_gpu(gpus))
    options = replace(options, device=device)
    use_precision(options)
    effects = {name: getattr(arguments, f"{name.lower()}_effect") for name in DEFAULT_EFFECTS}
    folder = run_folder(spec, arguments.out)
    lock = folder.locked(may_share=arguments.out is None)
    # A folder is made only for a net that can be built. The lead of a team cannot wait for that:
    # the others would see it fail, and add their own errors.
    locks_first = folder.path.exists() or launch.team_size() > 1
    with ExitStack() as held:
        record = None
        if arguments.tensorboard and launch.is_lead():
            record = held.enter_context(tensorboard_curves(arguments.tensorboard))
        if locks_first and launch.is_lead():
            held.enter_context(lock)
        with launch.joined_team(options) as context:
            solver = _start(arguments, spec, context, folder, record)
            if not locks_first:
                held.enter_context(lock)
            is_finished = supervise(solver, effects)
        if is_finished and context.options.team.is_lead:
            print(conclude(solver, reports=not arguments.no_report).text())
    return 0


def _start(
    arguments: argparse.Namespace,
    spec: SolverSpec,
    context: Context,
    folder: RunFolder,
    record: Callable[..., None] | None,
) -> Solver:
    from wmmd_caffe_compat.formats.files import find
    from wmmd_caffe_compat.solver.solver import Solver
    from wmmd_caffe_compat.weights.catalog import locate

    new_solver = partial(Solver, spec, folder, context=context, record=record)
    if arguments.snapshot not in (None, "", "latest"):
        state, solver = find(arguments.snapshot), new_solver()
        solver.restore(state)
        return solver
    latest = context.options.team.collect(folder.latest_state())[0] if arguments.snapshot else None
    if latest is None:
        if arguments.snapshot:
            log.warning("There is no snapshot to resume yet, so this run starts afresh")
        return new_solver(find_weights(arguments.weights) or spec.weights(locate))
    weights = []
    with suppress(InputError):  # resuming does not need them
        weights = find_weights(arguments.weights) or spec.weights(locate)
    solver = new_solver()
    solver.resume_latest(latest, weights)
    return solver


def supervise(solver: Solver, effects: dict[str, str] = DEFAULT_EFFECTS) -> bool:
    """Train with a progress bar, heeding signals. Returns whether the run reached its end."""
    with (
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
