"""Starting and joining a run of several processes."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Context, Options, RunState
from wmmd_caffe_compat.layers.context import fresh_seed
from wmmd_caffe_compat.layers.team import Team

log = logging.getLogger(__name__)

_MEETING = "WMMD_MEETING"  # the file at which the processes of `run_processes` find each other
_PASSED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
# How long the others wait for the lead's tests and snapshots. Its death ends the wait at once.
PATIENCE = timedelta(days=7)


def team_size() -> int:
    """As torchrun states it. Schedulers set WORLD_SIZE too, but not the address to meet at."""
    can_meet = "MASTER_ADDR" in os.environ or _MEETING in os.environ
    return int(os.environ.get("WORLD_SIZE", "1")) if can_meet else 1


def local_gpu(gpus: Sequence[int]) -> int:
    rank = int(os.environ.get("LOCAL_RANK", "0")) if team_size() > 1 else 0
    gpus = gpus or range(torch.cuda.device_count())
    require(rank < len(gpus), f"this machine has more processes than its {len(gpus)} GPUs")
    return gpus[rank]


def is_lead() -> bool:
    return team_size() == 1 or os.environ.get("RANK") == "0"


def run_processes(count: int, arguments: Sequence[str]) -> int:
    """Run `wmmd train` with the same arguments in each process, and return their exit status.

    Signals are passed on to them. torchrun would take any signal as an order to kill them.
    """
    command = [sys.executable, "-m", "wmmd_caffe_compat", "train", *arguments]
    processes: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _: object) -> None:
        for process in processes:
            process.send_signal(number)

    with ExitStack() as stack:
        meeting = Path(stack.enter_context(TemporaryDirectory(prefix="wmmd-")), "meeting")
        for number in (getattr(signal, x) for x in _PASSED_SIGNALS if hasattr(signal, x)):
            stack.callback(signal.signal, number, signal.signal(number, pass_on))
        for rank in map(str, range(count)):
            team = {"WORLD_SIZE": str(count), "RANK": rank, "LOCAL_RANK": rank}
            environment = {
                "OMP_NUM_THREADS": "1",
                **os.environ,
                **team,
                _MEETING: f"file://{meeting}",
            }
            # In the terminal's session, each would get Ctrl-C twice, which interrupts at once.
            process = subprocess.Popen(command, env=environment, start_new_session=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        while True:
            statuses = [process.poll() for process in processes]
            if any(statuses) or None not in statuses:
                return max(1 if x < 0 else x for x in statuses if x is not None)
            time.sleep(0.05)


@contextmanager
def joined_team(options: Options) -> Iterator[Context]:
    if team_size() == 1:
        yield Context(options)
        return
    on_gpu = options.device.type == "cuda"
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo",
        os.environ.get(_MEETING),
        world_size=team_size(),
        rank=int(os.environ.get("RANK", "-1")),
    )
    try:
        host_group = distributed.new_group(backend="gloo", timeout=PATIENCE)
        team = Team(distributed.get_rank(), distributed.get_world_size(), host_group)
        seed = team.collect(fresh_seed())[0]
        if not team.is_lead:
            logging.getLogger("wmmd_caffe_compat").setLevel(logging.ERROR)
        log.info("%d processes train, each on its own batch_size rows", team.size)
        yield Context(replace(options, team=team), RunState(seed))
    finally:
        distributed.destroy_process_group()
