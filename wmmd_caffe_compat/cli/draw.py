"""Draw a net as SVG, PNG or PDF."""

import argparse
from pathlib import Path

from .nets import add_model_flags, net_options, read_model
from .running import Parser


def configure(parser: Parser) -> None:
    add_model_flags(parser)
    parser.flag("output", type=Path, required=True, metavar="FILE", help="the picture to write")
    parser.flag("phase", type=str.upper, choices=("TRAIN", "TEST"), default="TRAIN")
    parser.set_defaults(command=draw)


def draw(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.drawing.nets import draw_net
    from wmmd_caffe_compat.formats.caffe_pb2 import Phase
    from wmmd_caffe_compat.formats.files import check_output

    net_options(arguments)
    source = read_model(arguments)
    check_output(arguments.output, source.origin)
    draw_net(source.in_phase(Phase.Value(arguments.phase)), arguments.output)
    print(f"Wrote {arguments.output}")
