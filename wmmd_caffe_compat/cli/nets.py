"""The flags of every command that builds a net."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .logs import add_log_flags
from .running import Parser

if TYPE_CHECKING:
    import torch

    from wmmd_caffe_compat.layers import Context, Options
    from wmmd_caffe_compat.net.loading import NetSource


def add_model_flags(parser: Parser, required: bool = True, meaning: str = "the net") -> None:
    parser.flag("model", required=required, metavar="PROTOTXT", help=meaning)
    parser.flag("stage", default="", metavar="S[,S]", help="the net's stages")
    add_net_flags(parser)


def add_gpu_flag(parser: Parser, default: str = "the CPU") -> None:
    parser.flag("gpu", metavar="N", help=f"the GPU to use (default: {default})")
    add_cpu_flag(parser)
    add_precision_flag(parser)


def add_cpu_flag(parser: Parser) -> None:
    parser.flag("cpu", action="store_true", help="use the CPU, even where there is a GPU")


def add_precision_flag(parser: Parser) -> None:
    parser.flag(
        "precision",
        type=str.lower,
        choices=("float32", "tf32", "bfloat16"),
        default="float32",
        help="of convolutions and matrix products (default: float32, as in Caffe)",
    )


def add_net_flags(parser: Parser) -> None:
    parser.flag(
        "dialect",
        default="",
        metavar="NAME",
        help="the fork that the net was written for (default: told from the file)",
    )
    parser.flag("allow-python", action="store_true", help="let Python layers run their code")
    parser.flag(
        "layers",
        action="append",
        default=[],
        metavar="MODULE",
        help="import a module that registers your own layers",
    )
    add_log_flags(parser)


def net_options(arguments: argparse.Namespace, **settings: Any) -> Options:
    """Also imports the modules of `--layers`."""
    from wmmd_caffe_compat.layers import Options
    from wmmd_caffe_compat.layers.stock.python import import_user_module

    for name in arguments.layers:
        import_user_module(name)
    return Options(allow_python=arguments.allow_python, **settings)


def chosen_device(arguments: argparse.Namespace) -> torch.device | None:
    """For a command that runs on one device. None if the flags leave the choice open."""
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.net.devices import CPU, gpu_numbers, use_gpu

    if arguments.cpu:
        require(not arguments.gpu, "give --cpu or --gpu, not both")
        return CPU
    gpus = gpu_numbers(arguments.gpu) if arguments.gpu else []
    require(len(gpus) < 2, "--gpu: this command uses one GPU")
    return use_gpu(gpus[0]) if gpus else None


def model_context(arguments: argparse.Namespace) -> Context:
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.net.devices import CPU
    from wmmd_caffe_compat.net.speed.precision import use_precision

    device = chosen_device(arguments) or CPU
    options = net_options(arguments, device=device, precision=arguments.precision)
    use_precision(options)
    return Context(options)


def read_model(arguments: argparse.Namespace) -> NetSource:
    from wmmd_caffe_compat.net.inference import read_staged

    return read_staged(arguments.model, arguments.dialect, arguments.stage)


def find_weights(names: str | None) -> list[Path]:
    """Files, or names from `wmmd weights list`."""
    from wmmd_caffe_compat.weights.catalog import locate

    return [locate(name) for name in names.split(",")] if names else []
