"""Caffe on PyTorch, with weighted-MMD domain adaptation."""

from importlib import import_module
from typing import Any

from . import aliases

__version__ = "0.1.0"

# Names load on first use, so that a command's --help does not wait for torch.
_EXPORTS = {
    ".adaptation.classifiers": "GFKClassifier LandmarkClassifier SubspaceAlignmentClassifier",
    ".adaptation.cem": "ClassificationEM",
    ".adaptation.losses": "InformationLoss",
    ".adaptation.mmd": "WeightedMMD",
    ".adaptation.ramps": "ramp",
    ".adapting.estimator": "Adapter",
    ".converters.conversion": "convert",
    ".errors": "InputError",
    ".formats.caffe_pb2": "TRAIN TEST",
    ".formats.net_spec": "NetSpec params to_proto",
    ".pycaffe.classifier": "Classifier",
    ".pycaffe.detector": "Detector",
    ".pycaffe.native": "NCCL Timer",
    ".pycaffe.net": "Layer Net load_module",
    ".pycaffe.mode": "set_device set_mode_cpu set_mode_gpu set_random_seed init_log "
    "layer_type_list log has_nccl set_multiprocess solver_count set_solver_count solver_rank "
    "set_solver_rank",
    ".pycaffe.solver": "get_solver SGDSolver NesterovSolver AdaGradSolver RMSPropSolver "
    "AdaDeltaSolver AdamSolver",
}
_SUBMODULES = ("io", "layers", "proto")
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted([*_HOMES, *_SUBMODULES])


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES or name in aliases.SUBMODULES or name == "pycaffe":
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


aliases.install()
