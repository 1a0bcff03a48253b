"""pycaffe's process-wide mode, device and seed, which apply to nets made afterwards."""

import logging
import random
from dataclasses import dataclass, field

import torch

from wmmd_caffe_compat.layers import LAYERS, Context, Options, RunState
from wmmd_caffe_compat.net.devices import CPU, gpu_numbers, use_gpu

log = logging.getLogger(__name__)


@dataclass
class _Mode:
    on_gpu: bool = False
    gpu: int = 0
    seeds: random.Random = field(default_factory=random.Random)


_mode = _Mode()


def set_mode_cpu() -> None:
    _mode.on_gpu = False


def set_mode_gpu() -> None:
    _mode.on_gpu = torch.cuda.is_available()
    if not _mode.on_gpu:
        log.warning("There is no GPU here, so nets run on the CPU")


def set_device(number: int) -> None:
    if torch.cuda.is_available():
        (_mode.gpu,) = gpu_numbers(str(number))
    else:
        log.warning("There is no GPU here, so set_device has no effect")


def set_random_seed(seed: int) -> None:
    _mode.seeds.seed(seed)


def init_log(level: int = 0, stderr: bool = True) -> None:
    """Show the log from glog's `level` up: 0 info, 1 warnings, 2 errors."""
    if stderr:
        logging.basicConfig(format="%(message)s")
    logging.getLogger("wmmd_caffe_compat").setLevel(logging.INFO + 10 * level)


def layer_type_list() -> list[str]:
    return sorted(LAYERS)


def new_context() -> Context:
    device = use_gpu(_mode.gpu) if _mode.on_gpu else CPU
    return Context(Options(device, allow_python=True), RunState(_mode.seeds.getrandbits(31)))
