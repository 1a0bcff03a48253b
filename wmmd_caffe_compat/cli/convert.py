"""Convert a model. The output's suffix picks the format."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from wmmd_caffe_compat.errors import require

from .main import new_parser
from .nets import add_model_flags, find_weights
from .predict import add_preprocessing_flags
from .running import numbers, run


def wmmd_convert(argv: Sequence[str] | None = None) -> int:
    parser = new_parser("wmmd-convert", __doc__)
    add_model_flags(parser, required=False)
    parser.flag(
        "weights",
        metavar="W[,W]",
        help="Caffe weights, a name, a .safetensors or .onnx file, or a mean",
    )
    parser.flag(
        "output",
        type=Path,
        required=True,
        metavar="FILE",
        help=".onnx .pt2 .safetensors .prototxt .caffemodel .h5 .npy or .binaryproto",
    )
    parser.flag(
        "blob",
        action="append",
        default=[],
        metavar="NAME",
        help="an output (default: the net's predictions)",
    )
    add_preprocessing_flags(parser)
    parser.flag("fold-preprocessing", action="store_true", help="ONNX: take raw pixels")
    parser.flag("rgb", action="store_true", help="with --fold-preprocessing: take RGB, not BGR")
    parser.flag("upgrade-only", action="store_true", help="prototxt: keep the training layers")
    parser.flag(
        "source-mean",
        type=numbers,
        metavar="R,G,B",
        help="the checkpoint's, for pixels from 0 to 1",
    )
    parser.flag("source-std", type=numbers, metavar="R,G,B", help="the checkpoint's")
    parser.flag("source-order", choices=("rgb", "bgr"), help="the checkpoint's channel order")
    parser.flag(
        "rename",
        action="append",
        default=[],
        metavar="LAYER=MODULE",
        help="which of the checkpoint's modules fills a layer",
    )
    parser.set_defaults(command=_convert)
    return run(parser, argv)


def _convert(arguments: argparse.Namespace) -> int:
    from inspect import signature

    from wmmd_caffe_compat.converters.checking import MismatchError
    from wmmd_caffe_compat.converters.conversion import convert

    require(all("=" in pair for pair in arguments.rename), "--rename takes LAYER=MODULE")
    settings = {name: getattr(arguments, name) for name in signature(convert).parameters}
    settings["weights"] = find_weights(arguments.weights)
    settings["rename"] = dict(pair.split("=", 1) for pair in arguments.rename)
    try:
        error = convert(**settings)
    except MismatchError as mismatch:
        print(f"wmmd-convert: error: {mismatch}. Nothing was written", file=sys.stderr)
        return 1
    print(
        f"Wrote {arguments.output}"
        + ("" if error is None else f"; largest relative error {error:.1e}")
    )
    return 0
