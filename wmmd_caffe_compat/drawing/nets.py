"""A picture of a net: layers from top to bottom, each as far up as its bottoms allow."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from wmmd_caffe_compat.errors import located
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.net.graph import Graph, Node
from wmmd_caffe_compat.net.loading import NetSource

from .figures import figure, printable

COLUMN_INCHES, ROW_INCHES = 2.0, 0.62
LANE = 0.3  # the width, in columns, that an edge takes where it passes a row
_COLOURS = {"Convolution": "#f6c6bd", "InnerProduct": "#d9cdf0", "Pooling": "#fbe0b5"}

Place = tuple[int, Node | int]  # a row, and a layer or a value that passes it


def _caption(layer: pb.LayerParameter) -> str:
    details = [layer.type]
    if layer.HasField("pooling_param"):
        pooling = layer.pooling_param
        details += [
            pooling.PoolMethod.Name(pooling.pool),
            f"k{pooling.kernel_size}" * bool(pooling.kernel_size),
        ]
    if outputs := layer.convolution_param.num_output or layer.inner_product_param.num_output:
        details += [str(outputs), *(f"k{size}" for size in layer.convolution_param.kernel_size[:1])]
    name = layer.name if len(layer.name) < 29 else f"...{layer.name[-25:]}"
    return printable(name) + "\n" + " ".join(filter(None, details))


def _colour(node: Node) -> str:
    if any(node.loss_weights):
        return "#c6e6c3"
    return _COLOURS.get(node.param.type, "#e8e8e8") if node.bottoms else "#c3dcf3"


def _layout(graph: Graph) -> tuple[dict[Place, float], list[tuple[Place, Place]]]:
    """Each place's column, and the edges between neighbouring rows."""
    depth: dict[Node, int] = {}
    rows: dict[int, dict[Place, list[Place]]] = defaultdict(dict)  # with the places that feed each
    for node in graph.nodes:
        depth[node] = max((depth[graph.producers[value]] + 1 for value in node.bottoms), default=0)
        feeders = []
        for value in node.bottoms:
            above: Place = depth[graph.producers[value]], graph.producers[value]
            for row in range(above[0] + 1, depth[node]):
                rows[row][row, value], above = [above], (row, value)
            feeders.append(above)
        rows[depth[node]][depth[node], node] = feeders
    columns: dict[Place, float] = {}
    for _, places in sorted(rows.items()):
        wishes = {
            x: fmean(map(columns.__getitem__, up or [])) if up else 0.0 for x, up in places.items()
        }
        edge = -1e9
        for place in sorted(places, key=wishes.__getitem__):
            width = 1 if isinstance(place[1], Node) else LANE
            columns[place] = max(wishes[place], edge + width / 2)
            edge = columns[place] + width / 2
        drift = fmean(columns[place] - wishes[place] for place in places)
        columns |= {place: columns[place] - drift for place in places}
    return columns, [(up, x) for places in rows.values() for x, ups in places.items() for up in ups]


def draw_net(source: NetSource, path: Path) -> None:
    from matplotlib.collections import LineCollection

    with located(source):
        columns, edges = _layout(Graph(source.param))
    left, right = min(columns.values()) - 0.6, max(columns.values()) + 0.6
    rows = max(row for row, _ in columns) + 1
    with figure((right - left) * COLUMN_INCHES, rows * ROW_INCHES, path) as drawn:
        drawn.set_layout_engine("none")
        axes = drawn.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(rows - 0.5, -0.5))
        axes.set_axis_off()
        lines = [[(columns[place], place[0]) for place in edge] for edge in edges]
        axes.add_collection(LineCollection(lines, colors="#777777", linewidths=0.9))
        for (row, node), column in columns.items():
            if isinstance(node, Node):
                box = {"boxstyle": "round", "facecolor": _colour(node), "edgecolor": "#555555"}
                axes.text(
                    column, row, _caption(node.param), ha="center", va="center", size=8, bbox=box
                )
