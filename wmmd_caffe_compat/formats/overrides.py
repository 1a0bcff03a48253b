"""`--set KEY=VALUE`: changing fields of a solver or of its layers for one run."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from wmmd_caffe_compat.errors import InputError, located, require, suggestion

from . import caffe_pb2 as pb
from .custom_fields import extended, store

_STEP = re.compile(r"(\w+)(?:\[(\d+)\])?")


@dataclass(frozen=True)
class Override:
    key: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Override:
        key, equals, value = text.partition("=")
        require(equals and key.strip(), f"--set {text}: write KEY=VALUE, such as max_iter=200")
        return cls(key.strip(), value.strip())

    def __str__(self) -> str:
        return f"--set {self.key}={self.value}"

    @property
    def is_for_solver(self) -> bool:
        head, dot, _ = self.key.partition(".")
        field = pb.SolverParameter.DESCRIPTOR.fields_by_name.get(head.partition("[")[0])
        # A layer may be named after a plain solver field, such as "gamma".
        return field is not None and (not dot or field.message_type is not None)


def override_solver(solver: pb.SolverParameter, overrides: Iterable[Override]) -> None:
    for override in overrides:
        with located(override):
            _set_path(solver, override.key, override.value)


def override_layers(nets: Sequence[pb.NetParameter], overrides: Iterable[Override]) -> None:
    """Change every layer of the given name; `name@TRAIN` or `name@TEST` picks one phase's."""
    layers = [layer for net in nets for layer in net.layer]
    for override in overrides:
        with located(override):
            matches = [
                (layer, prefix)
                for layer in layers
                for prefix in _prefixes(layer)
                if override.key.startswith(prefix)
            ]
            if not matches:
                head = override.key.partition(".")[0]
                names = [*pb.SolverParameter.DESCRIPTOR.fields_by_name, *(x.name for x in layers)]
                raise InputError(
                    f"'{head}' is neither a solver field nor a layer followed by a field"
                    f"{suggestion(head, set(names) - {head})}"
                )
            longest = max(len(prefix) for _, prefix in matches)
            for layer, prefix in matches:
                if len(prefix) == longest:
                    _set_path(layer, override.key[longest:], override.value)


def _prefixes(layer: pb.LayerParameter) -> set[str]:
    phases = {pb.Phase.Name(rule.phase) for rule in layer.include if rule.HasField("phase")}
    return {f"{layer.name}.", *(f"{layer.name}@{phase}." for phase in phases)}


def _set_path(message: Message, path: str, value: str) -> None:
    changed = extended(message)
    _assign(changed, path.split("."), value)
    store(changed, message)


def _assign(message: Any, path: list[str], value: str) -> None:
    step = _STEP.fullmatch(path[0])
    fields = message.DESCRIPTOR.fields_by_name
    if step is None or step[1] not in fields:
        raise InputError(
            f"{message.DESCRIPTOR.name} has no field '{path[0]}'{suggestion(path[0], fields)}"
        )
    field, index = fields[step[1]], step[2]
    if len(path) == 1:
        require(index is None, f"set all of '{field.name}' at once, as a comma-separated list")
        message.ClearField(field.name)
        try:
            if value:
                text_format.Parse(f"{field.name}: {_as_prototxt(field, value)}", message)
        except text_format.ParseError, UnicodeError:
            choices = field.enum_type and ", ".join(item.name for item in field.enum_type.values)
            remedy = f"choose from {choices}" if choices else "see docs/reference.md for its type"
            raise InputError(f"'{value}' is no value for {field.name}; {remedy}") from None
        return
    require(field.message_type, f"'{field.name}' has no fields inside it")
    inner = getattr(message, field.name)
    if not field.is_repeated:
        require(index is None, f"'{field.name}' is not a list")
        targets = [inner]
    elif index is None:
        targets = list(inner) or [inner.add()]
    else:
        require(int(index) <= len(inner), f"'{field.name}' has only {len(inner)} entries")
        targets = [inner[int(index)] if int(index) < len(inner) else inner.add()]
    for target in targets:
        _assign(target, path[1:], value)


def _as_prototxt(field: Any, value: str) -> str:
    """Supply the quotes, brackets and capitals that people leave out on a command line."""
    if field.message_type or (field.is_repeated and value.startswith("[")):
        return value
    items = [item.strip() for item in value.split(",")] if field.is_repeated else [value]
    if field.type == field.TYPE_STRING:
        items = [x if x[:1] in ("'", '"') else json.dumps(x, ensure_ascii=False) for x in items]
    elif field.enum_type:
        items = [item.strip("'\"").upper().replace("-", "_") for item in items]
    return f"[{', '.join(items)}]" if field.is_repeated else items[0]
