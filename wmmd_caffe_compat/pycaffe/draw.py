"""pycaffe's `draw`. Its pictures are those of `wmmd draw`, so they need no Graphviz."""

import tempfile
from io import BytesIO
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.drawing.nets import caption, colour, draw_layers
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import StrPath, whole_file
from wmmd_caffe_compat.net.loading import upgraded


def _layers(net: pb.NetParameter, phase: int | None) -> list[pb.LayerParameter]:
    """Stages and levels are not looked at, so their layers all show."""

    def is_shown(layer: pb.LayerParameter) -> bool:
        if any(rule.HasField("phase") and rule.phase == phase for rule in layer.exclude):
            return False
        matches = [not rule.HasField("phase") or rule.phase == phase for rule in layer.include]
        return phase is None or not matches or any(matches)

    copy = pb.NetParameter.FromString(net.SerializePartialToString())
    return list(filter(is_shown, upgraded(copy, None).param.layer))


def get_pydot_graph(
    caffe_net: pb.NetParameter, rankdir: str, label_edges: bool = True, phase: int | None = None
) -> Any:
    """A graph for Graphviz, with a node for each layer and each blob."""
    import pydot

    graph = pydot.Dot(caffe_net.name or "Net", graph_type="digraph", rankdir=rankdir)
    blobs: dict[str, str] = {}
    for number, layer in enumerate(_layers(caffe_net, phase)):
        name, text, fill = f"layer{number}", caption(layer), colour(layer)
        graph.add_node(pydot.Node(name, label=text, fillcolor=fill, shape="box", style="filled"))
        for blob in (*layer.bottom, *layer.top):
            if blob not in blobs:
                blobs[blob] = f"blob{len(blobs)}"
                graph.add_node(pydot.Node(blobs[blob], label=blob, shape="octagon"))
        outputs = layer.convolution_param.num_output or layer.inner_product_param.num_output
        label = str(outputs) if outputs and label_edges else " "
        for blob in layer.bottom:
            graph.add_edge(pydot.Edge(blobs[blob], name))
        for blob in layer.top:
            graph.add_edge(pydot.Edge(name, blobs[blob], label=label))
    return graph


def draw_net(
    caffe_net: pb.NetParameter, rankdir: str, ext: str = "png", phase: int | None = None
) -> bytes:
    """The bytes of a png, jpg, svg or pdf file, or Graphviz's text for "raw" and "dot"."""
    with tempfile.TemporaryDirectory() as folder:
        draw_net_to_file(caffe_net, path := Path(folder, f"net.{ext}"), rankdir, phase)
        return path.read_bytes()


def draw_net_to_file(
    caffe_net: pb.NetParameter, filename: StrPath, rankdir: str = "LR", phase: int | None = None
) -> None:
    """`rankdir` is the direction of the data: LR, RL, TB or BT. No `phase` shows both."""
    path = Path(filename)
    if path.suffix in (".raw", ".dot"):
        with whole_file(path) as scratch:
            scratch.write_text(
                get_pydot_graph(caffe_net, rankdir, phase=phase).to_string(), "utf-8"
            )
    elif path.suffix.lower() in (".jpg", ".jpeg"):
        from PIL import Image

        with whole_file(path) as scratch:
            picture = Image.open(BytesIO(draw_net(caffe_net, rankdir, "png", phase)))
            picture.convert("RGB").save(scratch, "JPEG")
    else:
        draw_layers(_layers(caffe_net, phase), path, rankdir)
