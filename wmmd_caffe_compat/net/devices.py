"""Choosing the device that a net runs on."""

import logging
import warnings
from collections.abc import Iterable

import torch

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter

log = logging.getLogger(__name__)

CPU = torch.device("cpu")


def gpu(number: int) -> torch.device:
    return torch.device("cuda", number)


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


def gpu_fault(number: int) -> str | None:
    """Why this PyTorch cannot compute on a GPU that it lists, or None if it can.

    Only running kernels tells: a card that is too old or new for the build, or that another
    program has filled, is still "available".
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # they say the same at length
            ones = torch.ones(1, 1, 2, 2, device=gpu(number))
            torch.conv2d(ones @ ones, ones + ones).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        reason = str(error).strip().partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot use GPU {number} ({reason})"
    return None


def use_gpu(number: int) -> torch.device:
    """For a GPU that the user asked for, so that an unusable one is an error."""
    fault = gpu_fault(number)
    require(not fault, f"{fault}. Install a PyTorch that fits the card and driver, or use the CPU")
    torch.cuda.set_device(number)
    # cuDNN would otherwise round convolutions' inputs to TF32, which is not Caffe's arithmetic.
    torch.backends.cudnn.allow_tf32 = False
    # Left to choose, it takes algorithms whose sums differ from run to run.
    torch.backends.cudnn.deterministic = True
    return gpu(number)


def default_device() -> torch.device:
    """Any usable GPU, or else the CPU."""
    return _first_usable(range(_gpu_count()))


def solver_device(solver: SolverParameter) -> torch.device:
    if solver.solver_mode == SolverParameter.CPU:
        return CPU
    if not (count := _gpu_count()):
        log.info("solver_mode is GPU but there is no GPU here, so this runs on the CPU")
        return CPU
    require(0 <= solver.device_id < count, f"device_id must be below {count}, the number of GPUs")
    return _first_usable([solver.device_id])


def _gpu_count() -> int:
    with warnings.catch_warnings(record=True) as complaints:  # such as a driver that is too old
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if complaints and not count:
        log.warning("PyTorch cannot use the GPU: %s", " ".join(str(complaints[0].message).split()))
    return count


def _first_usable(numbers: Iterable[int]) -> torch.device:
    fault = None
    for number in numbers:
        if not (fault := gpu_fault(number)):
            return use_gpu(number)
    if fault:
        log.warning("%s, so this runs on the CPU", fault)
    return CPU
