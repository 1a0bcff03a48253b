"""Write docs/layers.md from the registry and the schema. Run from the repository's root."""

import inspect
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import LAYERS, is_stock

HEAD = """# Layer reference

<!-- Written by scripts/write_layer_reference.py. -->

[Stock layers](#stock-layers) are those of BVLC master. [Added layers](#added-layers) are this
project's and the forks'. [Blocks](#blocks) lists each field with its default; the comments in
`wmmd_caffe_compat/formats/caffe.proto` explain the added ones.
"""


def layer_rows(stock: bool) -> list[str]:
    rows = ["| Type | Bottoms | Tops | Blocks | What it does |", "| --- " * 5 + "|"]
    for kind, layer in sorted(LAYERS.items()):
        if is_stock(layer) == stock and layer.__module__.startswith("wmmd_caffe_compat"):
            blocks = ", ".join(f"[{name}](#{name})" for name in layer.fields)
            meaning = " ".join((inspect.getdoc(layer) or "").split()).replace("*", r"\*")
            rows.append(f"| {kind} | {layer.bottoms} | {layer.tops} | {blocks} | {meaning} |")
    return rows


def described(field: Any) -> str:
    many = "a list" * field.is_repeated
    if field.enum_type:
        names = (
            f"**{x.name}**" if x.number == field.default_value else x.name
            for x in field.enum_type.values
        )
        return f"`{field.name}` ({' or '.join(names)})"
    if field.message_type:
        return f"`{field.name}` ({field.message_type.name}{many and ', ' + many})"
    default = field.default_value
    text = (
        f"{default:g}"
        if isinstance(default, float)
        else str(default).lower()
        if isinstance(default, bool)
        else repr(default)
    )
    note = many or text * field.has_default_value
    return f"`{field.name}`" + f" ({note})" * bool(note)


def reference() -> str:
    known = pb.LayerParameter.DESCRIPTOR.fields_by_name
    blocks = {
        name: known[name].message_type
        for layer in LAYERS.values()
        for name in layer.fields
        if name in known
    }
    inner = (pb.FillerParameter, pb.NonMaximumSuppressionParameter, pb.ParamSpec)
    others = (*inner, pb.CEMParameter, pb.SolverParameter)
    lines = [
        HEAD,
        "## Stock layers\n",
        *layer_rows(True),
        "\n## Added layers\n",
        *layer_rows(False),
    ]
    lines.append("\n## Blocks")
    for name, message in [*sorted(blocks.items()), *((x.__name__, x.DESCRIPTOR) for x in others)]:
        lines += [f"\n### {name}\n", ", ".join(map(described, message.fields))]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path("docs/layers.md").write_text(reference(), encoding="utf-8")
