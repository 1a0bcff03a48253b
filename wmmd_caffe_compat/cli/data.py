"""Prepare datasets."""

import argparse
from pathlib import Path

from .running import Parser


def configure(parser: Parser) -> None:
    tasks = parser.add_subparsers(required=True, metavar="TASK", dest="task")
    for name in ("mnist", "usps", "svhn"):
        task = tasks.add_parser(name, help=f"put {name.upper()} in the cache (WMMD_DATA)")
        origin = task.add_mutually_exclusive_group()
        origin.add_argument("--from", dest="copy", metavar="PATH", help="a local file or folder")
        origin.add_argument("--mirror", metavar="URL", help="download from here instead")
        task.add_argument("--lmdb", type=Path, metavar="DIR", help="also write LMDBs for Caffe")
        task.set_defaults(command=digits)


def digits(arguments: argparse.Namespace) -> None:
    import numpy as np

    from wmmd_caffe_compat.data.databases import array_to_datum, write_database
    from wmmd_caffe_compat.data.digits import prepare, prepared_path
    from wmmd_caffe_compat.formats.files import find

    name, copy = arguments.task, find(arguments.copy) if arguments.copy else None
    for split, arrays in prepare(name, copy, arguments.mirror).items():
        print(f"{name}/{split}: {len(arrays.x)} images in {prepared_path(name, split)}")
        if arguments.lmdb:
            images = arrays.x[..., ::-1].transpose(0, 3, 1, 2)
            datums = map(array_to_datum, images, np.asarray(arrays.y).tolist())
            path = arguments.lmdb / f"{name}_{split}_lmdb"
            write_database(path, ((f"{row:08d}", datum) for row, datum in enumerate(datums)))
            print(f"{name}/{split}: also in {path}")
