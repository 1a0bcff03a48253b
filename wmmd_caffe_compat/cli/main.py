"""The `wmmd` and `wmmd-solve` entry points."""

from collections.abc import Sequence

from wmmd_caffe_compat import __version__

from . import (
    adapt,
    data,
    device_query,
    draw,
    landmarks,
    predict,
    python,
    report,
    reproduce,
    sweep,
    test,
    time,
    train,
    weights,
)
from .running import Parser, run

COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        train,
        test,
        time,
        device_query,
        predict,
        python,
        adapt,
        landmarks,
        data,
        weights,
        sweep,
        reproduce,
        report,
        draw,
    )
}


def new_parser(prog: str, description: str | None) -> Parser:
    parser = Parser(prog=prog, description=description)
    parser.add_argument("--version", action="version", version=f"wmmd-caffe-compat {__version__}")
    return parser


def wmmd(argv: Sequence[str] | None = None) -> int:
    parser = new_parser("wmmd", "Caffe models and weighted-MMD domain adaptation on PyTorch.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return run(parser, argv)


def wmmd_solve(argv: Sequence[str] | None = None) -> int:
    parser = new_parser("wmmd-solve", train.__doc__)
    train.configure(parser)
    return run(parser, argv)
