"""`convert`, which hands a job to the format that the output's suffix names."""

import importlib
import os
import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.files import StrPath

from .job import WRITERS, Job

# Each `to_*.py` in this folder registers its formats with `@writes`.
for _module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if _module.name.startswith("to_"):
        importlib.import_module(f".{_module.name}", __package__)


def convert(
    *,
    output: StrPath,
    model: StrPath | None = None,
    weights: StrPath | Sequence[StrPath] = (),
    blob: str | Sequence[str] = (),
    stage: str = "",
    dialect: str = "",
    allow_python: bool = False,
    layers: Sequence[str] = (),
    input_shape: Sequence[int] | None = None,
    resize: Sequence[int] = (),
    mean_value: Sequence[float] = (),
    mean_file: StrPath | None = None,
    scale: float | None = None,
    fold_preprocessing: bool = False,
    rgb: bool = False,
    upgrade_only: bool = False,
    source_mean: Sequence[float] = (),
    source_std: Sequence[float] = (),
    source_order: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> float | None:
    """Write `output`, in the format that its suffix names. The keywords are wmmd-convert's flags.

    Returns the largest relative error, if the conversion is one that is run against the net.
    Raises `InputError` for bad input, which includes a keyword that would have no effect, and
    `MismatchError` if the result does not compute what the net does. Neither leaves a file.
    """
    output = Path(output)
    weights = [weights] if isinstance(weights, str | os.PathLike) else weights
    blob = [blob] if isinstance(blob, str) else blob
    require(
        output.suffix.lower() in WRITERS,
        f"{output}: end the name in one of {' '.join(sorted(WRITERS))}",
    )
    return WRITERS[output.suffix.lower()](Job(**locals()))
