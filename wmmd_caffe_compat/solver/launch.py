"""Starting and joining a run of several processes."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NoReturn

import torch
from torch import distributed

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Context, Options, RunState
from wmmd_caffe_compat.layers.context import fresh_seed
from wmmd_caffe_compat.layers.team import Team

log = logging.getLogger(__name__)


def team_size() -> int:
    """As torchrun states it. Schedulers set WORLD_SIZE too, but not the address to meet at."""
    return int(os.environ.get("WORLD_SIZE", "1")) if "MASTER_ADDR" in os.environ else 1


def local_gpu(gpus: Sequence[int]) -> int:
    rank = int(os.environ.get("LOCAL_RANK", "0")) if team_size() > 1 else 0
    gpus = gpus or range(torch.cuda.device_count())
    require(rank < len(gpus), f"this machine has more processes than its {len(gpus)} GPUs")
    return gpus[rank]


def relaunch(processes: int, arguments: Sequence[str]) -> NoReturn:
    """Become torchrun, running `wmmd train` with the same arguments in each process."""
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    os.execv(
        sys.executable, [sys.executable, *launcher, "-m", "wmmd_caffe_compat", "train", *arguments]
    )


@contextmanager
def joined_team(options: Options) -> Iterator[Context]:
    if team_size() == 1:
        yield Context(options)
        return
    on_gpu = options.device.type == "cuda"
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        host_group = distributed.new_group(backend="gloo") if on_gpu else None
        team = Team(distributed.get_rank(), distributed.get_world_size(), host_group)
        seed = team.collect(fresh_seed())[0]
        if not team.is_lead:
            logging.getLogger("wmmd_caffe_compat").setLevel(logging.ERROR)
        log.info("%d processes train, each on its own batch_size rows", team.size)
        yield Context(replace(options, team=team), RunState(seed))
    finally:
        distributed.destroy_process_group()
