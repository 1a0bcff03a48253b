"""Write docs/layers.md from the registry and the schema. Run from the repository's root."""

import inspect
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet

from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import LAYERS, is_stock

HEAD = """# Layer reference

<!-- Written by scripts/write_layer_reference.py. -->

A layer reads arrays, its bottoms, and writes others, its tops. Caffe calls such an array a blob.
A layer's settings are in blocks, such as `convolution_param { num_output: 20 }`.

- [Stock layers](#stock-layers) are those of Caffe's master branch.
- [Added layers](#added-layers) are this project's and the forks'.
- [Blocks](#blocks) gives each field's default and meaning. Among choices, the default is bold.
- [Nets, solvers and shared blocks](#nets-solvers-and-shared-blocks) has the fields that every
  [layer](#layerparameter) takes, and those of a [net](#netparameter) and a
  [solver](#solverparameter).
"""
SCHEMA = Path(pb.__file__).with_name("caffe.proto")
OTHERS = [
    pb.DESCRIPTOR.message_types_by_name[name]
    for name in """NetParameter LayerParameter ParamSpec NetState NetStateRule SolverParameter
    CEMParameter BlobShape FillerParameter MMDMethodParameter
    NonMaximumSuppressionParameter""".split()
]


def one_line(text: str) -> str:
    """For a cell of a Markdown table."""
    return " ".join(text.split()).replace("*", r"\*").replace("|", r"\|")


def layer_rows(stock: bool) -> list[str]:
    rows = ["| Type | Bottoms | Tops | Blocks | What it does |", "| --- " * 5 + "|"]
    for kind, layer in sorted(LAYERS.items()):
        if is_stock(layer) == stock and layer.__module__.startswith("wmmd_caffe_compat"):
            blocks = ", ".join(f"[{name}](#{name})" for name in layer.fields)
            meaning = one_line(inspect.getdoc(layer) or "")
            rows.append(f"| {kind} | {layer.bottoms} | {layer.tops} | {blocks} | {meaning} |")
    return rows


def meanings() -> dict[str, str]:
    """The comment on each field of caffe.proto, by the field's full name."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "schema")
        flags = ["--include_source_info", f"--descriptor_set_out={compiled}", f"-I{SCHEMA.parent}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, SCHEMA], check=True)
        (file,) = FileDescriptorSet.FromString(compiled.read_bytes()).file
    found = {}
    for place in file.source_code_info.location:
        match list(place.path):
            case [file.MESSAGE_TYPE_FIELD_NUMBER, outer, DescriptorProto.FIELD_FIELD_NUMBER, inner]:
                message = file.message_type[outer]
                name = f"{file.package}.{message.name}.{message.field[inner].name}"
                found[name] = one_line(place.trailing_comments or place.leading_comments)
    return found


def values(field: Any) -> str:
    if field.enum_type:
        return " or ".join(
            f"**{x.name}**"
            if x.number == field.default_value and field.has_default_value
            else x.name
            for x in field.enum_type.values
        )
    parts = ["a list"] * field.is_repeated
    if block := field.message_type:
        parts.append(f"[{block.name}](#{block.name.lower()})" if block in OTHERS else "a block")
    elif field.has_default_value:
        default = field.default_value
        parts.append(f"{default:g}" if isinstance(default, float) else json.dumps(default))
    return " of ".join(parts)


def field_rows(message: Any, meaning: dict[str, str]) -> list[str]:
    rows = ["| Field | Default or form | Meaning |", "| --- " * 3 + "|"]
    for field in message.fields:
        if message is pb.LayerParameter.DESCRIPTOR and field.name.endswith("_param"):
            continue  # these are the blocks, which have tables of their own
        if not meaning[field.full_name]:
            raise SystemExit(f"{SCHEMA}: give {field.full_name} a comment that says what it means")
        rows.append(f"| `{field.name}` | {values(field)} | {meaning[field.full_name]} |")
    return rows


def reference() -> str:
    known, meaning = pb.LayerParameter.DESCRIPTOR.fields_by_name, meanings()
    blocks = {
        name: known[name].message_type
        for layer in LAYERS.values()
        for name in layer.fields
        if name in known
    }
    lines = [HEAD, "## Stock layers\n", *layer_rows(True)]
    lines += ["\n## Added layers\n", *layer_rows(False), "\n## Blocks"]
    for name, message in sorted(blocks.items()):
        lines += [f"\n### {name}\n", *field_rows(message, meaning)]
    lines.append("\n## Nets, solvers and shared blocks")
    for message in OTHERS:
        lines += [f"\n### {message.name}\n", *field_rows(message, meaning)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path("docs/layers.md").write_text(reference(), encoding="utf-8")
