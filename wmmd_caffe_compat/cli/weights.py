"""List and get pretrained weights."""

import argparse

from .running import Parser


def configure(parser: Parser) -> None:
    tasks = parser.add_subparsers(required=True, metavar="TASK")
    tasks.add_parser("list", help="show the names that --weights takes").set_defaults(command=show)
    task = tasks.add_parser("get", help="put weights in the cache (WMMD_DATA) and print their path")
    task.add_argument("names", nargs="+", metavar="NAME")
    task.add_argument("--mirror", metavar="URL", help="a folder with the publisher's file")
    task.set_defaults(command=get)


def show(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.weights.catalog import entries

    for entry in entries().values():
        state = "cached" if entry.path.exists() else "-"
        print(f"{entry.name:<13}{state:<8}{entry.net:<38}{entry.licence}")


def get(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.weights import catalog

    for name in arguments.names:
        print(catalog.get(name, arguments.mirror))
