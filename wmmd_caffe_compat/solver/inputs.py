"""The files that a net's layers read, down to each listed image and the user's own code."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.data.digits import DIGIT_SETS, prepared_path
from wmmd_caffe_compat.data.lists import files_listed_in
from wmmd_caffe_compat.data.named import is_named
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.layers import LAYERS

_BLOCKS_WITHOUT_A_LIST = ("array_data_param", "data_param", "infogain_loss_param")
_CHANGED_BY_READERS = ("lock.mdb", "LOCK", "LOG", "LOG.old")  # of LMDB and LevelDB
_FRAMEWORKS = ("wmmd_caffe_compat", "caffe", "torch")


def path_fields(layer: pb.LayerParameter) -> Iterator[tuple[Any, str]]:
    """Each block and field that holds a path."""
    for field, block in layer.ListFields():
        for name in ("source", "mean_file"):
            path = getattr(block, name, "")
            if path and not (field.name == "array_data_param" and is_named(path)):
                yield block, name


def file_fields(layer: pb.LayerParameter, origin: Path | None) -> Iterator[tuple[Any, str, Path]]:
    """Those that name an existing file, with that file."""
    for block, name in path_fields(layer):
        with suppress(InputError):
            yield block, name, find(getattr(block, name), origin)


def data_files(layer: pb.LayerParameter, origin: Path | None) -> list[str]:
    found: list[str] = []
    for block, name, path in file_fields(layer, origin):
        if path.is_dir():
            files = (x for x in sorted(path.iterdir()) if x.name not in _CHANGED_BY_READERS)
            found += [str(x) for x in files if x.is_file()]
            continue
        found.append(str(path))
        if name == "source" and not any(map(layer.HasField, _BLOCKS_WITHOUT_A_LIST)):
            with suppress(InputError):  # the layer itself says what is wrong with its list
                found += files_listed_in(path, getattr(block, "root_folder", ""))
    dataset, _, split = layer.array_data_param.source.lower().partition("@")[0].partition("/")
    if dataset in DIGIT_SETS and (prepared := prepared_path(dataset, split or "train")).is_file():
        found.append(str(prepared))
    return found


def code_files(layer: pb.LayerParameter) -> list[str]:
    """The module of a user's layer, and the user's other modules that it imports."""
    modules = [layer.python_param.module, *(x.__module__ for x in LAYERS[layer.type].__mro__)]
    found: dict[Path, None] = {}
    for module in filter(None, modules):
        if module.partition(".")[0] not in (*_FRAMEWORKS, *sys.stdlib_module_names):
            _add_module(module, [*sys.path, os.getcwd()], found)
    return list(map(str, found))


def _add_module(name: str, roots: list[str], found: dict[Path, None]) -> None:
    """Without running any of it. Installed libraries that it imports are left out."""
    stems = (Path(root, *name.split(".")) for root in roots)
    places = (x for stem in stems for x in (stem / "__init__.py", Path(f"{stem}.py")))
    path = next((x.absolute() for x in places if x.is_file()), None)
    if path is None or path in found:
        return
    found[path] = None
    libraries = {sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")}
    own = [root for root in (*sys.path, os.getcwd()) if root not in libraries]
    with suppress(SyntaxError, ValueError):  # importing it reports that
        for module, level in _imports(ast.parse(path.read_bytes())):
            if module.partition(".")[0] not in _FRAMEWORKS:
                _add_module(
                    module, list(map(str, path.parents[level - 1 : level])) if level else own, found
                )


def _imports(tree: ast.AST) -> Iterator[tuple[str, int]]:
    """Each name that may be a module, with its number of leading dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module or ""
            yield package, node.level
            yield from ((f"{package}.{alias.name}", node.level) for alias in node.names)
