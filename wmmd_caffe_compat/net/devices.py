"""Choosing the device that a net runs on."""

import logging

import torch

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter

log = logging.getLogger(__name__)

CPU = torch.device("cpu")


def gpu_numbers(flag: str) -> list[int]:
    """The GPUs that `--gpu` names, all of which must exist."""
    count = torch.cuda.device_count()
    try:
        numbers = list(range(count)) if flag == "all" else [int(x) for x in flag.split(",")]
    except ValueError:
        raise InputError(f"--gpu {flag}: give numbers such as 0,1, or 'all'") from None
    require(
        numbers and all(0 <= number < count for number in numbers),
        f"--gpu {flag}: PyTorch sees {count} GPUs here. Name one of those, or leave out --gpu",
    )
    require(len(set(numbers)) == len(numbers), f"--gpu {flag}: name each GPU once")
    return numbers


def use_gpu(number: int) -> torch.device:
    torch.cuda.set_device(number)
    # cuDNN would otherwise round convolutions' inputs to TF32, which is not Caffe's arithmetic.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", number)


def solver_device(solver: SolverParameter) -> torch.device:
    if solver.solver_mode == SolverParameter.CPU:
        return CPU
    if not torch.cuda.is_available():
        log.info("solver_mode is GPU but there is no GPU here, so this runs on the CPU")
        return CPU
    count = torch.cuda.device_count()
    require(0 <= solver.device_id < count, f"device_id must be below {count}, the number of GPUs")
    return use_gpu(solver.device_id)
