"""The flags of the commands that take a user's source and target."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .running import Parser, whole

if TYPE_CHECKING:
    from wmmd_caffe_compat.data.samples import DomainPair, Samples


def add_domain_flags(parser: Parser) -> None:
    parser.flag(
        "source",
        action="append",
        required=True,
        metavar="S",
        help="labelled: a table, a folder, a list or an array file. Repeat it for several",
    )
    parser.flag(
        "target",
        action="append",
        dest="targets",
        required=True,
        metavar="T",
        help="any labels in it only score the result",
    )
    parser.flag("out", type=Path, required=True, metavar="DIR")
    parser.flag(
        "label", metavar="COLUMN", help="the column of classes (default: where it is clear)"
    )
    add_id_flag(parser)
    parser.flag("drop", action="append", default=[], metavar="C[,C]", help="columns to leave out")
    parser.flag("seed", type=whole, default=1, metavar="K")


def add_id_flag(parser: Parser) -> None:
    parser.flag("id", metavar="COLUMN", help="the column that names the rows")


def read_given_domains(arguments: argparse.Namespace) -> DomainPair[Samples]:
    from wmmd_caffe_compat.data.samples import ColumnRoles, read_domains
    from wmmd_caffe_compat.errors import require

    require(len(arguments.targets) == 1, "give one --target, and adapt to each in a run of its own")
    dropped = tuple(name.strip() for names in arguments.drop for name in names.split(","))
    roles = ColumnRoles(arguments.label, arguments.id, dropped)
    return read_domains(arguments.source, arguments.targets[0], roles)
