"""Turn images or feature rows into labels or features."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from . import predict_result
from .domains import add_id_flag
from .nets import add_gpu_flag, add_model_flags, find_weights, model_context, read_model
from .progress import progress_bar
from .running import Parser, numbers, positive, positives

if TYPE_CHECKING:
    from wmmd_caffe_compat.net.predicting import Predictor

MAX_CLASS_FILE_BYTES = 64 << 20


def configure(parser: Parser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="tables, images, folders, lists or array files"
    )
    add_predictor_flags(parser)
    add_id_flag(parser)
    parser.flag(
        "output",
        type=Path,
        metavar="FILE",
        help=".csv for labels (default: print them); .npz or .npy for the blob",
    )
    parser.flag("labels", metavar="FILE", help="class names, one on each line")
    parser.flag("top", type=positive, default=1, metavar="K", help="classes to list for each input")
    parser.set_defaults(command=predict)


def add_predictor_flags(parser: Parser, required: bool = True) -> None:
    add_model_flags(parser, required, "the net" + ", or the folder that adapt wrote" * required)
    parser.flag("weights", metavar="W[,W]", help="the prototxt's trained weights")
    parser.flag("blob", metavar="NAME", help="the blob to compute (default: the net's prediction)")
    parser.flag("batch-size", type=positive, default=32, metavar="N")
    add_preprocessing_flags(parser)
    add_gpu_flag(parser)


def add_preprocessing_flags(parser: Parser) -> None:
    parser.flag(
        "input-shape", type=positives, metavar="N,C,H,W", help="where the net does not tell"
    )
    parser.flag(
        "resize",
        type=positives,
        default=(),
        metavar="H[,W]",
        help="the size before the centre crop",
    )
    mean = parser.add_mutually_exclusive_group()
    mean.add_argument(
        "--mean-value", type=numbers, default=(), metavar="B,G,R", help="subtracted from pixels"
    )
    mean.add_argument("--mean-file", metavar="FILE", help="a mean image, .binaryproto or .npy")
    parser.flag("scale", type=lambda text: numbers(text)[0], help="multiplies pixels after that")


def new_predictor(arguments: argparse.Namespace) -> "Predictor":
    from wmmd_caffe_compat.net.predicting import Predictor

    context = model_context(arguments)
    return Predictor(
        read_model(arguments),
        find_weights(arguments.weights),
        context,
        arguments.blob,
        arguments.input_shape,
        resize=arguments.resize,
        mean_value=arguments.mean_value,
        mean_file=arguments.mean_file,
        scale=arguments.scale,
    )


def predict(arguments: argparse.Namespace) -> None:
    import math

    import numpy as np
    from scipy.special import softmax

    from wmmd_caffe_compat.data.samples import ColumnRoles, read_all
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.files import (
        check_output,
        find,
        read_text,
        whole_file,
        write_text,
    )
    from wmmd_caffe_compat.formats.tables import csv_text

    if find(arguments.model).is_dir():
        predict_result.predict(arguments)
        return
    require(arguments.weights, "a prototxt needs --weights; a result folder as --model needs none")
    output = arguments.output
    suffix = output.suffix.lower() if output else ".csv"
    require(suffix in (".csv", ".npz", ".npy"), f"{output}: end the name in .csv, .npz or .npy")
    require(
        suffix == ".csv" or (arguments.top == 1 and not arguments.labels),
        "--top and --labels apply to CSV output",
    )
    if output:
        check_output(output, *arguments.inputs, arguments.labels, arguments.mean_file)
    predictor = new_predictor(arguments)
    shape = predictor.output_shape
    names: list[str] = [str(number) for number in range((*shape, 1)[1])]
    if suffix == ".csv":
        require(
            math.prod(shape[2:]) == 1 < len(names),
            f"a blob of {shape} is not one score for each class; save it with --output FILE.npz",
        )
    if arguments.labels:
        lines = read_text(find(arguments.labels), MAX_CLASS_FILE_BYTES, "class names").splitlines()
        given = [line.strip() for line in lines if line.strip()]
        require(
            len(given) == len(names),
            f"{arguments.labels}: has {len(given)} names for {len(names)} classes",
        )
        names = given
    ids, results = [], []
    width, roles = math.prod(predictor.shape[1:]), ColumnRoles(id=arguments.id)
    for samples in predict_result.encoded_inputs(arguments) or read_all(
        arguments.inputs, width, roles
    ):
        with progress_bar(samples.name, len(samples)) as show:
            results.append(predictor(samples, arguments.batch_size, show))
        ids += samples.ids
    values = np.concatenate(results)
    if suffix != ".csv":
        with whole_file(output) as scratch, scratch.open("wb") as file:
            np.savez(file, x=values, id=ids) if suffix == ".npz" else np.save(file, values)
        print(f"Wrote {values.shape} to {output}")
        return
    scores = values.reshape(len(values), -1)
    scores = scores if predictor.gives_probabilities else softmax(scores, axis=1)
    rows = (
        (name, names[label], f"{row[label]:.6f}")
        for name, row in zip(ids, scores, strict=True)
        for label in np.argsort(-row, kind="stable")[: arguments.top]
    )
    text = csv_text(("id", "label", "confidence"), rows)
    write_text(output, text) if output else print(text, end="")
