"""Turn images or feature rows into labels, boxes, masks or features."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import predict_result, scenes
from .domains import add_id_flag
from .nets import (
    add_gpu_flag,
    add_model_flags,
    find_weights,
    model_context,
    net_options,
    read_model,
)
from .progress import progress_bar
from .running import Parser, numbers, positive, positives

if TYPE_CHECKING:
    from wmmd_caffe_compat.net.loading import NetSource
    from wmmd_caffe_compat.net.predicting import Predictor

_NOT_FOR_A_FOLDER = ("rgb", "std", "threshold", "draw")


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
        help=".csv for labels or boxes (default: print them); .png or a folder for masks; "
        ".npz or .npy for the blob",
    )
    parser.flag("labels", metavar="FILE", help="class names, one on each line")
    parser.flag("top", type=positive, default=1, metavar="K", help="classes to list for each input")
    parser.flag("rgb", action="store_true", default=None, help="the net takes RGB, not BGR")
    parser.flag("std", type=numbers, metavar="B,G,R", help="divides pixels after the mean")
    scenes.add_scene_flags(parser)
    parser.set_defaults(command=predict)


def add_predictor_flags(parser: Parser, required: bool = True) -> None:
    add_model_flags(parser, required, "the net" + ", or the folder that adapt wrote" * required)
    parser.flag("weights", metavar="W[,W]", help="the prototxt's trained weights")
    parser.flag("blob", metavar="NAME", help="the blob to compute (default: the net's prediction)")
    parser.flag("batch-size", type=positive, default=scenes.BATCH_SIZE, metavar="N")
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
    parser.flag("scale", type=_one_number, help="multiplies pixels after that")


def _one_number(text: str) -> float:
    if "," in text:
        raise argparse.ArgumentTypeError("give one number for all channels")
    return numbers(text)[0]


def new_predictor(
    arguments: argparse.Namespace, source: NetSource | None = None, **pixels: Any
) -> Predictor:
    from wmmd_caffe_compat.net.predicting import Predictor

    context = model_context(arguments)
    return Predictor(
        source or read_model(arguments),
        find_weights(arguments.weights),
        context,
        arguments.blob,
        arguments.input_shape,
        resize=arguments.resize,
        mean_value=arguments.mean_value,
        mean_file=arguments.mean_file,
        scale=arguments.scale,
        **pixels,
    )


def predict(arguments: argparse.Namespace) -> None:
    import math

    import numpy as np
    import torch

    from wmmd_caffe_compat.data.samples import ColumnRoles, read_all
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.files import (
        check_output,
        find,
        whole_file,
        write_text,
    )
    from wmmd_caffe_compat.formats.tables import csv_text

    if find(arguments.model).is_dir():
        for name in _NOT_FOR_A_FOLDER:
            require(getattr(arguments, name) is None, f"--{name} is for a prototxt")
        predict_result.predict(arguments)
        return
    require(
        arguments.weights,
        "a prototxt needs --weights. For adapt's model, give its folder",
    )
    net_options(arguments)  # registers the user's layers, before their fields are read
    source, output = read_model(arguments), arguments.output
    if scenes.is_scene(arguments, source):
        scenes.predict_scenes(arguments, source)
        return
    suffix = output.suffix.lower() if output else ".csv"
    require(suffix in (".csv", ".npz", ".npy"), f"{output}: end the name in .csv, .npz or .npy")
    require(
        suffix == ".csv" or (arguments.top == 1 and not arguments.labels),
        "--top and --labels apply to CSV output",
    )
    if output:
        check_output(output, *arguments.inputs, arguments.labels, arguments.mean_file)
    predictor = new_predictor(arguments, source, rgb=bool(arguments.rgb), std=arguments.std or ())
    shape = predictor.output_shape
    if suffix == ".csv":
        require(
            math.prod(shape[2:]) == 1 < (*shape, 1)[1],
            f"a blob of {shape} is not one score for each class; save it with --output FILE.npz, "
            "or a segmenter's masks with --output FOLDER",
        )
    names = scenes.class_names(arguments.labels, (*shape, 1)[1])
    ids, results = [], []
    width, roles = math.prod(predictor.shape[1:]), ColumnRoles(id=arguments.id)
    inputs = predict_result.encoded_inputs(arguments) or read_all(arguments.inputs, width, roles)
    predictor.expect(sum(map(len, inputs)), arguments.batch_size)
    for samples in inputs:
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
    if not predictor.gives_probabilities:
        scores = torch.from_numpy(scores).softmax(1).numpy()
    rows = (
        (name, names[label], f"{row[label]:.6f}")
        for name, row in zip(ids, scores, strict=True)
        for label in np.argsort(-row, kind="stable")[: arguments.top]
    )
    text = csv_text(("id", "label", "confidence"), rows)
    write_text(output, text) if output else print(text, end="")
