"""What a run is made from, so that `--snapshot latest` never continues a different one."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.data.dataset import file_stamps
from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import StrPath
from wmmd_caffe_compat.formats.solverstate import SolverState
from wmmd_caffe_compat.formats.text import to_prototxt

from .inputs import code_files, data_files, file_fields
from .spec import NET_FIELDS, SolverSpec

log = logging.getLogger(__name__)

# Up to these, files are known by their contents. Beyond, by their paths, sizes and times.
MAX_HASHED_BYTES = 1 << 28
MAX_HASHED_FILES = 20_000
START = "the file of starting weights"
_LAYER = "layer "

# These say how long a run goes on and what it shows, or are compared in another way.
_FREE_FIELDS = (
    *NET_FIELDS,
    *("max_iter", "display", "average_loss", "debug_info", "solver_mode", "device_id"),
    *("layer_wise_reduce", "random_seed", "weights", "train_state"),
)
_FREE_PREFIXES = ("snapshot", "test_")


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _files_digest(paths: Sequence[StrPath]) -> str:
    if len(paths) > MAX_HASHED_FILES or sum(map(os.path.getsize, paths)) > MAX_HASHED_BYTES:
        return short_digest(file_stamps(paths))
    digests = []
    for path in filter(os.path.isfile, paths):  # reading a pipe would empty it
        with open(path, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return short_digest(b"".join(digests))


def _settings(message: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if not prefix and (field.name in _FREE_FIELDS or field.name.startswith(_FREE_PREFIXES)):
            continue
        if field.message_type:
            yield from _settings(value, f"{prefix}{field.name}.")
        else:
            values = value if field.is_repeated else [value]
            yield prefix + field.name, ",".join(_value_text(field, x) for x in values) or "unset"


def _value_text(field: Any, value: Any) -> str:
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    return str(np.float32(value) if isinstance(value, float) else value)


def _without_paths(layer: pb.LayerParameter, origin: Path | None) -> pb.LayerParameter:
    layer = deepcopy(layer)
    for block, name, _ in file_fields(layer, origin):
        block.ClearField(name)
        if hasattr(block, "root_folder"):
            block.ClearField("root_folder")
    return layer


def ingredients(spec: SolverSpec, weights: Sequence[Path]) -> dict[str, str]:
    """By a name that a user would know: all that decides the trained weights, but for the seed."""
    found, origin = dict(_settings(spec.param)), spec.train.origin
    for layer in spec.train.param.layer:
        name = f"{_LAYER}'{layer.name}'"
        name += " again" * sum(key.startswith(name) for key in found)  # Caffe lets names repeat
        text = to_prototxt(pb.NetParameter(layer=[_without_paths(layer, origin)]))
        found[name] = short_digest(text.encode(errors="surrogateescape"))
        for kind, files in (("data", data_files(layer, origin)), ("code", code_files(layer))):
            if files:
                found[f"the {kind} of {name}"] = _files_digest(files)
    return found | ({START: _files_digest(weights)} if weights else {})


def check_same_run(
    path: Path, state: SolverState, solver: pb.SolverParameter, now: dict[str, str]
) -> None:
    then, changes = state.ingredients, []
    if not then:
        log.warning("%s does not say what it was trained from, so changes go unnoticed", path)
    for name in (now | then) if then else ():
        before, after = then.get(name), now.get(name)
        if before == after:
            continue
        if name.startswith(_LAYER) and not (before and after):
            changes.append(f"{name} is {'new' if after else 'gone'}")
        elif " " in name and after and (before or name == START):  # a digest, not a solver field
            changes.append(f"{name} has changed")
        elif before and after:
            changes.append(f"{name} was {before} and is now {after}")
    if state.seed is not None and solver.random_seed not in (-1, state.seed):
        changes.append(f"random_seed was {state.seed} and is now {solver.random_seed}")
    if state.iteration > solver.max_iter:
        changes.append(f"it is already past max_iter, {solver.max_iter}")
    require(
        not changes,
        f"{path}: the latest snapshot is of a different run: {listing(changes, separator='; ')}. "
        "Leave out --snapshot to start afresh, or give it this file to resume all the same",
    )
