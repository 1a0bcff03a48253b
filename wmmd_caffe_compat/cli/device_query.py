"""Describe GPUs, as `caffe device_query` does."""

import argparse
import logging

from .logs import add_log_flags
from .running import Parser

log = logging.getLogger(__name__)


def configure(parser: Parser) -> None:
    parser.flag("gpu", metavar="0,1|all", help="the GPUs to describe (default: any there are)")
    add_log_flags(parser)
    parser.set_defaults(command=describe)


def describe(arguments: argparse.Namespace) -> None:
    import torch

    from wmmd_caffe_compat.net.devices import gpu_fault, gpu_numbers

    numbers = gpu_numbers(arguments.gpu) if arguments.gpu else range(torch.cuda.device_count())
    if not numbers:
        threads, features = torch.get_num_threads(), torch.backends.cpu.get_cpu_capability()
        log.info("There is no GPU here. The CPU has %s and runs %d threads.", features, threads)
    for number in numbers:
        device = torch.cuda.get_device_properties(number)
        facts = {
            "Device id": number,
            "Major revision number": device.major,
            "Minor revision number": device.minor,
            "Name": device.name,
            "Total global memory": device.total_memory,
            "Warp size": device.warp_size,
            "Number of multiprocessors": device.multi_processor_count,
        }
        for title, fact in facts.items():
            log.info("%-31s%s", f"{title}:", fact)
        if fault := gpu_fault(number):
            log.warning("%s", fault)
