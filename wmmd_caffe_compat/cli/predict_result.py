"""`wmmd predict` with what `wmmd adapt` saved."""

import argparse
import logging
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .logs import terminal_level
from .nets import model_context
from .progress import progress_bar

if TYPE_CHECKING:
    from pathlib import Path

    from wmmd_caffe_compat.adapting.model import Model
    from wmmd_caffe_compat.data.samples import Samples

_PROTOTXT_FLAGS = "weights blob labels stage dialect input_shape resize mean_value mean_file scale"


def _is_typed(arguments: argparse.Namespace, flag: str) -> bool:
    """Also where it repeats its default."""
    return any(word.partition("=")[0] in (f"-{flag}", f"--{flag}") for word in arguments.words)


def _read(arguments: argparse.Namespace, folder: Path) -> tuple[Model, list[Samples]]:
    from wmmd_caffe_compat.adapting.backbones import read_new
    from wmmd_caffe_compat.adapting.saving import load_model
    from wmmd_caffe_compat.data.samples import ColumnRoles

    float32 = arguments.precision == "float32" and _is_typed(arguments, "precision")
    with terminal_level(logging.WARNING):
        model = load_model(folder, model_context(arguments).options, None, float32)
    return model, read_new(arguments.inputs, model.backbone, ColumnRoles(id=arguments.id))


def predict(arguments: argparse.Namespace) -> None:
    """Images that cannot be read are reported last, after the others' results are written."""
    from wmmd_caffe_compat.adapting.predictions import prediction_lines, write_lines
    from wmmd_caffe_compat.errors import listing, require
    from wmmd_caffe_compat.formats.files import check_output, find

    folder, output = find(arguments.model), arguments.output
    idle = [
        name for name in _PROTOTXT_FLAGS.split() if getattr(arguments, name) not in (None, "", ())
    ]
    idle += ["top"] * (arguments.top > 1) + ["batch-size"] * _is_typed(arguments, "batch-size")
    require(
        not idle,
        f"--{''.join(idle[:1]).replace('_', '-')} is for a prototxt. A result folder has its own "
        "settings, and gives every class's probability",
    )
    if output:
        require(output.suffix.lower() == ".csv", f"{output}: end the name in .csv")
        check_output(output, *arguments.inputs)
    model, inputs = _read(arguments, folder)
    results = []
    for samples in inputs:
        with progress_bar(samples.name, len(samples)) as show:
            results.append(model.predict(samples, show))

    def lines() -> Iterator[str]:
        for number, x in enumerate(results):
            yield from prediction_lines(
                x.ids, model.class_names, x.probabilities, x.unfamiliar, with_header=not number
            )

    write_lines(output, lines()) if output else sys.stdout.writelines(lines())
    faults = [reason for result in results for reason in result.unreadable]
    require(
        not faults,
        f"{len(faults)} images cannot be read, and have no row:\n  " + listing(faults, 100, "\n  "),
    )


def encoded_inputs(arguments: argparse.Namespace) -> list[Samples]:
    """A result folder's own deploy net takes what the folder's backbone makes of the inputs."""
    from wmmd_caffe_compat.adapting.folder import DESCRIPTION
    from wmmd_caffe_compat.data.samples import Samples
    from wmmd_caffe_compat.formats.files import find
    from wmmd_caffe_compat.solver.summary import DEPLOY

    net = find(arguments.model)
    if net.name != DEPLOY or not net.with_name(DESCRIPTION).is_file():
        return []
    model, inputs = _read(arguments, net.parent)
    encoded = (model.backbone.encode(samples) for samples in inputs)
    return [
        Samples(x.name, x.ids, None, array=rows[..., ::-1] if rows.ndim == 4 else rows)
        for x, rows in zip(inputs, encoded, strict=True)
    ]
