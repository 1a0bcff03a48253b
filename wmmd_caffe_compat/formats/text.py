"""Prototxt text to messages and back."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from wmmd_caffe_compat.errors import InputError, suggestion

from . import caffe_pb2 as pb
from .custom_fields import extended, store
from .files import read_text

MAX_PROTOTXT_BYTES = 16 << 20
MAX_NESTING = 32

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(rf"#[^\n]*|{_STRING}|\$\{{[^}}\n]*\}}|[\w.+-]+|\S")


class UnknownFieldsError(InputError):
    """Carries the rest of the message, so that a caller can list further faults with these."""

    def __init__(self, origin: object, faults: list[str], rest: Message) -> None:
        super().__init__(unsupported(origin, faults))
        self.faults, self.rest = faults, rest


def unsupported(origin: object, faults: list[str]) -> str:
    lines = "".join(f"\n  {fault}" for fault in faults)
    return (
        f"{origin}: not supported:{lines}\n"
        "Correct the spelling. If these come from a fork of Caffe, remove them or register "
        "your own layers (docs/architecture.md)"
    )


def read_prototxt[M: Message](path: Path, kind: type[M]) -> M:
    return parse_prototxt(read_text(path, MAX_PROTOTXT_BYTES, "a prototxt"), kind, path)


def parse_prototxt[M: Message](text: str, kind: type[M], origin: object = "prototxt") -> M:
    message = extended(kind())
    try:
        text_format.Parse(text, message)
    except (text_format.ParseError, UnicodeError) as error:
        raise _diagnose(text, kind, origin, error) from None
    return store(message, kind())


def to_prototxt(message: Message) -> str:
    return text_format.MessageToString(extended(message), as_utf8=True)


def _diagnose(text: str, kind: type[Message], origin: object, error: Exception) -> InputError:
    """The parser stops at its first fault; find out whether there is more to say."""
    tokens = list(_tokens(text))
    if holes := sorted({token for token, _ in tokens if token.startswith("${")}):
        return InputError(f"{origin}: this is a template; fill in {', '.join(holes)}")
    rest = extended(kind())
    unknown = _unknown_fields(tokens, rest.DESCRIPTOR, origin)
    if unknown:
        first = tokens[0][0]
        others = {
            *pb.NetParameter.DESCRIPTOR.fields_by_name,
            *pb.SolverParameter.DESCRIPTOR.fields_by_name,
        }
        if first in others - set(rest.DESCRIPTOR.fields_by_name):
            expected = kind.__name__.removesuffix("Parameter").lower()
            return InputError(
                f"{origin}:{tokens[0][1]}: a {expected} prototxt has no field '{first}'. "
                f"Is this another kind of file? Give the {expected} prototxt here"
            )
        try:
            text_format.Parse(text, rest, allow_unknown_field=True)
            return UnknownFieldsError(origin, unknown, store(rest, kind()))
        except (text_format.ParseError, UnicodeError) as second:
            error = second
    message = str(error).replace("wmmd_caffe.", "").encode(errors="replace").decode()[:400]
    place = "" if re.match(r"\d+:", message) else f"{tokens[-1][1]}: "
    return InputError(f"{origin}:{place}{message} (correct the prototxt there)")


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(text.split("\n"), start=1):
        for token in _TOKEN.findall(line):
            if not token.startswith("#"):
                yield token, number


def _unknown_fields(tokens: list[tuple[str, int]], root: Any, origin: object) -> list[str]:
    """One line for each distinct unknown field, with the first layer that uses it."""
    blocks: list[tuple[Any, str]] = [(root, "")]  # the descriptor is None inside an unknown block
    layer_names = [""]
    uses: dict[str, list[tuple[int, int]]] = {}
    field = ""
    for (token, line), (following, _) in zip(tokens, tokens[1:], strict=False):
        descriptor = blocks[-1][0]
        known = descriptor.fields_by_name if descriptor else {}
        if token in ("{", "<"):
            inner = known[field].message_type if field in known else None
            blocks.append((inner, field))
            if len(blocks) > MAX_NESTING:
                raise InputError(f"{origin}:{line}: blocks nest over {MAX_NESTING} deep")
            if field in ("layer", "layers"):
                layer_names.append("")
        elif token in ("}", ">") and len(blocks) > 1:
            field = blocks.pop()[1]
        elif following in (":", "{", "<") and token.isidentifier():
            field = token
            if descriptor and field not in known:
                path = [name for _, name in blocks[1:] if name not in ("layer", "layers")]
                fault = f"field '{'.'.join([*path, field])}'{suggestion(field, known)}"
                in_layer = len(path) < len(blocks) - 1
                uses.setdefault(fault, []).append((line, len(layer_names) - 1 if in_layer else 0))
        elif field == "name" and token[0] in "\"'" and blocks[-1][1] in ("layer", "layers"):
            layer_names[-1] = token[1:-1]
    faults = []
    for fault, places in uses.items():
        line, layer = places[0]
        where = f" in layer '{layer_names[layer]}'" if layer_names[layer] else ""
        more = f" and {len(places) - 1} more places" if len(places) > 1 else ""
        faults.append(f"line {line}: {fault}{where}{more}")
    return faults
