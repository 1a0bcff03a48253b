"""Measure a published table or figure, and compare."""

import argparse
from importlib import import_module
from pathlib import Path

from .experiments import add_runner_flags, new_runner
from .running import Parser, positive


def configure(parser: Parser) -> None:
    parser.add_argument("table", nargs="?", help="a name or a YAML file (none: list the names)")
    parser.flag("data", metavar="DIR", help="a folder with copies of the benchmarks")
    parser.flag("offline", action="store_true", help="download nothing")
    parser.flag("seeds", type=positive, metavar="N", help="default: the table's own")
    parser.flag(
        "row", action="append", default=[], metavar="TEXT", help="only rows named like this"
    )
    parser.flag(
        "task", action="append", default=[], metavar="TEXT", help="only tasks named like this"
    )
    parser.flag(
        "weights",
        action="append",
        default=[],
        metavar="[MODEL=]FILE",
        help="a local file that stands in for a pretrained model, such as googlenet",
    )
    add_runner_flags(parser, "runs/reproduce")
    parser.set_defaults(command=reproduce)


def reproduce(arguments: argparse.Namespace) -> int:
    """The exit status is 1 if a check fails, and 2 if nothing could be measured."""
    from wmmd_caffe_compat.reproduce.tables import Suite, read_table, shipped_tables

    if not arguments.table:
        for name in shipped_tables():
            print(f"{name:<22}{read_table(name).title}")
        return 0

    from wmmd_caffe_compat.data.benchmarks import Sources
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.files import find, write_text
    from wmmd_caffe_compat.reproduce.measuring import Reproduction
    from wmmd_caffe_compat.reproduce.paper_figures import draw_figure

    table = read_table(arguments.table)
    data = find(arguments.data) if arguments.data else None
    if isinstance(table, Suite):
        return _reproduce_suite(table.path, data, arguments)
    sources = Sources(data, arguments.offline)
    done = Reproduction(
        table, new_runner(arguments, arguments.offline), sources, tuple(arguments.set)
    )
    done.measure(arguments.seeds or table.seeds, arguments.row, arguments.task, arguments.weights)
    picture = arguments.out / f"{table.name}.png"
    is_drawn = bool(table.figure) and draw_figure(done, picture)
    require(
        done.cells or is_drawn,
        "\n  ".join(["nothing could be measured:", *dict.fromkeys(done.missing)]),
    )
    write_text(arguments.out / f"{table.name}.md", done.markdown())
    print(done.markdown() + f"\nFigure: {picture}" * is_drawn)
    return int(any(done.passes(check) is False for check in table.checks))


def _reproduce_suite(path: Path, data: Path | None, arguments: argparse.Namespace) -> int:
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.files import write_text

    for flag in ("row", "set", "weights", "gpu", "dialect", "layers", "allow_python"):
        require(
            not getattr(arguments, flag),
            f"--{flag.replace('_', '-')} does not apply to {path.stem}; leave it out",
        )
    require(arguments.precision == "float32", f"--precision does not apply to {path.stem}")
    measure = import_module("wmmd_caffe_compat.reproduce.shifts").measure
    markdown, passes = measure(path, data, arguments.out, arguments.seeds, arguments.task)
    write_text(arguments.out / f"{path.stem}.md", markdown)
    print(markdown)
    return int(not passes)
