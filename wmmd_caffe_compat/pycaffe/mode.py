"""pycaffe's process-wide mode, device and seed."""

import logging
import random
from dataclasses import dataclass, field

import torch

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import LAYERS, Context, Options, RunState
from wmmd_caffe_compat.net.devices import CPU, gpu_numbers, use_gpu

_log = logging.getLogger(__name__)

ONE_PROCESS = "a script trains in one process; for several GPUs, run wmmd-solve --gpu 0,1"


@dataclass
class _Mode:
    on_gpu: bool = False
    gpu: int = 0
    seeds: random.Random = field(default_factory=random.Random)
    latest_seed: list[int] = field(default_factory=list)  # a new list for each call


_mode = _Mode()


def set_mode_cpu() -> None:
    _mode.on_gpu = False


def set_mode_gpu() -> None:
    _mode.on_gpu = torch.cuda.is_available()
    if not _mode.on_gpu:
        _log.warning("There is no GPU here, so nets run on the CPU")


def set_device(number: int) -> None:
    if torch.cuda.is_available():
        (_mode.gpu,) = gpu_numbers(str(number))
    else:
        _log.warning("There is no GPU here, so set_device has no effect")


def set_random_seed(seed: int) -> None:
    _mode.seeds.seed(int(seed))
    _mode.latest_seed = [int(seed) % 2**32]


def init_log(level: int = 0, stderr: bool = True) -> None:
    """Show the log from glog's `level` up: 0 info, 1 warnings, 2 errors."""
    if stderr:
        logging.basicConfig(format="%(message)s")
    logging.getLogger("wmmd_caffe_compat").setLevel(logging.INFO + 10 * level)


def layer_type_list() -> list[str]:
    return sorted(LAYERS)


def log(message: str) -> None:
    _log.info("%s", message)


def has_nccl() -> bool:
    return False


def solver_count() -> int:
    return 1


def solver_rank() -> int:
    return 0


def set_solver_count(count: int) -> None:
    require(count == 1, ONE_PROCESS)


def set_solver_rank(rank: int) -> None:
    require(rank == 0, ONE_PROCESS)


def set_multiprocess(value: bool) -> None:
    """In Caffe it allows Python layers beside several solvers. With one it changes nothing."""


def _device() -> torch.device:
    return use_gpu(_mode.gpu) if _mode.on_gpu else CPU


def new_context() -> Context:
    return Context(Options(_device(), allow_python=True), RunState(_mode.seeds.getrandbits(31)))


class ModeWatch:
    """Tells a net or solver that the script has chosen a device or a seed since it last ran."""

    def __init__(self) -> None:
        self._seen, self._seed = (_mode.on_gpu, _mode.gpu), _mode.latest_seed

    def new_seed(self) -> int | None:
        """Setting the same seed again counts, as it restarts the draws."""
        earlier, self._seed = self._seed, _mode.latest_seed
        return None if earlier is self._seed else self._seed[0]

    def new_device(self) -> torch.device | None:
        if self._seen == (_mode.on_gpu, _mode.gpu):
            return None
        device, self._seen = _device(), (_mode.on_gpu, _mode.gpu)
        return device
