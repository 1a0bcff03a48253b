"""Reading the weights in safetensors and ONNX files. Neither format can hold code."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import InputError

SUFFIXES = (".safetensors", ".onnx")
PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".ckpt", ".bin", ".pickle")
NORM = "/norm"  # an ONNX normalisation takes the name of the operator before it, plus this


@dataclass
class Module:
    """Arrays under PyTorch's names and in its layouts, or under Caffe's blob indices."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    epsilon: float | None = None


def read_checkpoint(path: Path) -> dict[str, Module]:
    """By name: in the graph's order for ONNX, else in natural order."""
    return _read_onnx(path) if path.suffix.lower() == ".onnx" else _read_safetensors(path)


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _read_safetensors(path: Path) -> dict[str, Module]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        tensors = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: this is not a safetensors file ({error})") from None
    modules: dict[str, Module] = {}
    for key in sorted(tensors, key=_natural):
        name, _, role = key.rpartition(".")
        if tensors[key].is_floating_point():
            modules.setdefault(name, Module()).arrays[role] = tensors[key].float().numpy()
    return modules


def _read_onnx(path: Path) -> dict[str, Module]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(path, format="protobuf").graph
        constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    except (DecodeError, OSError, ValueError, TypeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: this is not a whole ONNX model ({error})") from None
    modules: dict[str, Module] = {}
    owners: dict[str, str] = {}  # by tensor, the module whose output it is
    for node in graph.node:
        options = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
        arrays = [constants[name].astype(np.float32) for name in node.input if name in constants]
        kind, name = node.op_type, node.output[0]
        before = next((owners[x] for x in node.input if x in owners), None)
        if kind == "Constant" and "value" in options:
            constants[name] = onnx.numpy_helper.to_array(options["value"])
        elif kind == "Identity" and arrays:
            constants[name] = arrays[0]
        elif kind in ("Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu") and arrays:
            if kind in ("Gemm", "MatMul") and not options.get("transB"):
                arrays[0] = arrays[0].T
            arrays[0] = (
                arrays[0].ravel() if kind == "PRelu" else arrays[0] * options.get("alpha", 1)
            )
            modules[name] = Module(dict(zip(("weight", "bias"), arrays, strict=False)))
            owners[name] = name
        elif kind == "Add" and arrays and before and list(modules[before].arrays) == ["weight"]:
            modules[before].arrays["bias"], owners[name] = arrays[0].ravel(), before
        elif kind == "BatchNormalization" and len(arrays) == 4:
            roles = ("weight", "bias", "running_mean", "running_var")
            norm = Module(dict(zip(roles, arrays, strict=True)), options.get("epsilon", 1e-5))
            modules[before + NORM if before else name] = norm
    return modules
