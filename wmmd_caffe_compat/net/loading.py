"""Reading a net prototxt, and selecting the layers of one phase."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, located, require, suggestion
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.dialects import detect, stated_dialect
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.mixed_batches import translate
from wmmd_caffe_compat.formats.text import UnknownFieldsError, read_prototxt, unsupported
from wmmd_caffe_compat.formats.upgrade import upgrade_net
from wmmd_caffe_compat.formats.vision_forks import (
    DETECTOR_TRAINING,
    PROPOSAL_MODULE,
    build_in_proposal,
    translate_vision,
)
from wmmd_caffe_compat.layers import LAYERS

_TRAINS_DETECTORS = "trains or scores a detector, which is not supported; give its deploy net"


@dataclass(frozen=True)
class NetSource:
    """A net in the current format, and the file from which its paths also resolve."""

    param: pb.NetParameter
    origin: Path | None = None

    def __str__(self) -> str:
        return str(self.origin or f"net '{self.param.name}'")

    def select(self, state: pb.NetState) -> NetSource:
        """The layers that `state` includes, each with its phase filled in."""
        chosen = pb.NetParameter()
        chosen.CopyFrom(self.param)
        chosen.ClearField("layer")
        chosen.state.CopyFrom(state)
        with located(self):
            chosen.layer.extend(layer for layer in self.param.layer if _is_included(layer, state))
            require(chosen.layer, f"it has no layers in the {pb.Phase.Name(state.phase)} phase")
        for layer in chosen.layer:
            layer.ClearField("include")
            layer.ClearField("exclude")
            if not layer.HasField("phase"):
                layer.phase = state.phase
        if faults := _unknown_types(chosen):
            raise InputError(unsupported(self, faults))
        with located(self):
            translate_vision(chosen, stated_dialect(self.param))
            translate(chosen, detect(self.param))
        return NetSource(chosen, self.origin)

    def with_built_in_layers(self, allow_python: bool) -> NetSource:
        """A selected net without Faster R-CNN's Python layers, unless the user's own can run."""
        if not any(x.python_param.module.startswith("rpn.") for x in self.param.layer):
            return self
        if allow_python and _has_own_proposal_module():
            return self
        param = pb.NetParameter()
        param.CopyFrom(self.param)
        for layer in param.layer:
            module = layer.python_param.module if layer.type == "Python" else ""
            with located(f"{self}: layer '{layer.name}'"):
                require(module not in DETECTOR_TRAINING, f"'{module}' {_TRAINS_DETECTORS}")
                if module == PROPOSAL_MODULE and "ProposalLayer" in LAYERS:
                    build_in_proposal(layer)
        return NetSource(param, self.origin)

    def with_inputs(self, shapes: Mapping[str, Sequence[int]]) -> NetSource:
        """A selected net whose data layers are Input layers. `shapes` also overrides an Input's."""
        param = pb.NetParameter()
        param.CopyFrom(self.param)
        for layer in param.layer:
            if layer.bottom or not any(top in shapes for top in layer.top):
                continue
            stated = [tuple(shape.dim) for shape in layer.input_param.shape] or [(1,)]
            stated *= len(layer.top) // len(stated)
            fresh = pb.LayerParameter(
                name=layer.name, type="Input", top=layer.top, phase=layer.phase
            )
            for top, shape in zip(layer.top, stated, strict=False):
                fresh.input_param.shape.add(dim=shapes.get(top, shape))
            layer.CopyFrom(fresh)
        return NetSource(param, self.origin)

    def in_phase(self, phase: int, level: int = 0, stages: tuple[str, ...] = ()) -> NetSource:
        state = pb.NetState(phase=pb.Phase.Name(phase), level=level)
        state.stage.extend([*self.param.state.stage, *stages])
        return self.select(state)


def read_net(path: StrPath, named_in: Path | None = None) -> NetSource:
    found = find(path, named_in)
    try:
        return upgraded(read_prototxt(found, pb.NetParameter), found)
    except UnknownFieldsError as error:
        assert isinstance(error.rest, pb.NetParameter)
        raise InputError(unsupported(found, error.faults + _unknown_types(error.rest))) from None


def upgraded(param: pb.NetParameter, origin: Path | None) -> NetSource:
    source = NetSource(param, origin)
    with located(source):
        upgrade_net(param)
    return source


def _has_own_proposal_module() -> bool:
    """Looks without importing, which would run the code."""
    if PROPOSAL_MODULE in sys.modules:
        return True
    package = PathFinder.find_spec("rpn", [*sys.path, os.getcwd()])
    folders = list(package.submodule_search_locations or ()) if package else []
    return PathFinder.find_spec("proposal_layer", folders) is not None


def _unknown_types(param: pb.NetParameter) -> list[str]:
    users: dict[str, list[str]] = {}
    for layer in param.layer:
        if layer.type not in LAYERS:
            users.setdefault(layer.type, []).append(layer.name)
    faults = [
        f"layer type '{kind}'{suggestion(kind, LAYERS)} in layer '{names[0]}'"
        + (f" and {len(names) - 1} more layers" if len(names) > 1 else "")
        + (f": it {_TRAINS_DETECTORS}" if kind in DETECTOR_TRAINING else "")
        for kind, names in users.items()
    ]
    modules = {x.python_param.module for x in param.layer} & DETECTOR_TRAINING if faults else set()
    faults += [f"Python module '{name}': it {_TRAINS_DETECTORS}" for name in sorted(modules)]
    return faults and [*faults, "(docs/layers.md lists the known types)"]


def _is_included(layer: pb.LayerParameter, state: pb.NetState) -> bool:
    require(
        not (layer.include and layer.exclude),
        f"layer '{layer.name}': give include rules or exclude rules, not both",
    )
    if layer.include:
        return any(_matches(rule, state) for rule in layer.include)
    return not any(_matches(rule, state) for rule in layer.exclude)


def _matches(rule: pb.NetStateRule, state: pb.NetState) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and set(rule.stage) <= set(state.stage)
        and set(rule.not_stage).isdisjoint(state.stage)
    )
