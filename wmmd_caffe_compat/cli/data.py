"""Prepare datasets."""

import argparse
from pathlib import Path

from .logs import add_log_flags
from .running import Parser, whole

_BACKENDS = ("lmdb", "leveldb")


def configure(parser: Parser) -> None:
    tasks = parser.add_subparsers(required=True, metavar="TASK", dest="task")
    for name in ("mnist", "usps", "svhn"):
        task = tasks.add_parser(name, help=f"put {name.upper()} in the cache (WMMD_DATA)")
        origin = task.add_mutually_exclusive_group()
        origin.add_argument("--from", dest="copy", metavar="PATH", help="a local file or folder")
        origin.add_argument("--mirror", metavar="URL", help="download from here instead")
        task.add_argument("--lmdb", type=Path, metavar="DIR", help="also write LMDBs for Caffe")
        task.set_defaults(command=digits)
    for name in ("office-caltech", "office31", "imageclef"):
        task = tasks.add_parser(name, help=f"write the lists of {name} from its image folders")
        task.add_argument(
            "--from", dest="copy", required=True, metavar="DIR", help="holds DOMAIN/CLASS/IMAGE"
        )
        task.add_argument("--out", type=Path, metavar="DIR", help="default: the cache")
        task.set_defaults(command=lists)
    _configure_imageset(tasks.add_parser("convert_imageset", help="make a database from a list"))
    task = tasks.add_parser("compute_image_mean", help="average the images of a database")
    task.add_argument("database")
    task.add_argument("output", nargs="?", type=Path, help="a .binaryproto file")
    task.flag("backend", choices=_BACKENDS, help="checked against the database")
    add_log_flags(task)
    task.set_defaults(command=compute_mean)


def _configure_imageset(task: Parser) -> None:
    task.add_argument("root", help="the folder that the list's paths start from")
    task.add_argument("list", help="a path and a label on each line")
    task.add_argument("database", type=Path, help="the database to create")
    task.flag("backend", choices=_BACKENDS, default="lmdb")
    task.flag("resize_height", type=whole, default=0, metavar="H")
    task.flag("resize_width", type=whole, default=0, metavar="W")
    task.flag("encode_type", metavar="png|jpg", help="store the images encoded so")
    task.flag("seed", type=whole, default=0, help="for --shuffle")
    task.switch("gray", "store one channel")
    task.switch("shuffle", "store the images in a random order")
    task.switch("check_size", "refuse images of different sizes")
    task.switch("encoded", "store the images encoded, each in its own format")
    add_log_flags(task)
    task.set_defaults(command=convert_imageset)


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
            datums = map(array_to_datum, images, np.asarray(arrays.y).tolist(), strict=True)
            path = arguments.lmdb / f"{name}_{split}_lmdb"
            write_database(path, ((f"{row:08d}", datum) for row, datum in enumerate(datums)))
            print(f"{name}/{split}: also in {path}")


def lists(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.data.office import write_lists
    from wmmd_caffe_compat.formats.files import cache_folder, find

    out = arguments.out or cache_folder() / arguments.task
    written = write_lists(arguments.task, find(arguments.copy), out)
    print(f"Wrote {len(written)} files to {out}: DOMAIN.txt with one label column, and")
    print("SOURCE_to_TARGET/train.txt and test.txt with two, as WMMD-Caffe reads them")


def convert_imageset(arguments: argparse.Namespace) -> None:
    import numpy as np

    from wmmd_caffe_compat.data.databases import write_database
    from wmmd_caffe_compat.data.images import ImageFormat
    from wmmd_caffe_compat.data.imageset import imageset_records
    from wmmd_caffe_compat.data.lists import read_image_list
    from wmmd_caffe_compat.formats.files import find

    form = ImageFormat(arguments.resize_height, arguments.resize_width, not arguments.gray)
    entries = read_image_list(find(arguments.list), arguments.root)
    order = np.arange(len(entries.paths))
    if arguments.shuffle:
        np.random.default_rng(arguments.seed).shuffle(order)
    encoding = arguments.encode_type or ("" if arguments.encoded else None)
    records = imageset_records(entries, form, order, encoding, arguments.check_size)
    count = write_database(arguments.database, records, arguments.backend)
    print(f"Wrote {count} images to {arguments.database}")


def compute_mean(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.data.databases import DatumDataset, backend_of
    from wmmd_caffe_compat.data.images import ImageCache
    from wmmd_caffe_compat.data.imageset import mean_image
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.blobs import write_mean
    from wmmd_caffe_compat.formats.files import check_output, find

    path = find(arguments.database)
    require(
        arguments.backend in (None, backend_of(path)), f"{path}: its backend is {backend_of(path)}"
    )
    if arguments.output:
        check_output(arguments.output, path, *(path.iterdir() if path.is_dir() else ()))
    mean = mean_image(DatumDataset(path, None, ImageCache(0)))
    for channel, plane in enumerate(mean):
        print(f"mean_value channel [{channel}]: {plane.mean():g}")
    if arguments.output:
        write_mean(arguments.output, mean)
