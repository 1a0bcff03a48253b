"""The flags of every command that builds a net."""

import argparse
from typing import TYPE_CHECKING

from .running import Parser

if TYPE_CHECKING:
    from wmmd_caffe_compat.layers import Context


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


def new_context(arguments: argparse.Namespace) -> "Context":
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.layers.python import import_user_module

    for name in arguments.layers:
        import_user_module(name)
    return Context(allow_python=arguments.allow_python)
