"""A picture of a net: layers in rows, each in the first row that its bottoms allow."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.net.graph import Graph
from wmmd_caffe_compat.net.loading import NetSource

from .figures import figure, printable

COLUMN_INCHES, ROW_INCHES = 2.0, 0.62
LANE = 0.3  # the width, in columns, that an edge takes where it passes a row
_COLOURS = {"Convolution": "#f6c6bd", "InnerProduct": "#d9cdf0", "Pooling": "#fbe0b5"}

Place = tuple[int, int, bool]  # a row, a layer's number, and whether only its edge passes there


def caption(layer: pb.LayerParameter) -> str:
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


def colour(layer: pb.LayerParameter) -> str:
    if any(layer.loss_weight or ["Loss" in layer.type]):
        return "#c6e6c3"
    return _COLOURS.get(layer.type, "#e8e8e8") if layer.bottom else "#c3dcf3"


def _layout(
    layers: Sequence[pb.LayerParameter],
) -> tuple[dict[Place, float], list[tuple[Place, Place]]]:
    """Each place's column, and the edges between neighbouring rows."""
    producers: dict[str, list[Place]] = defaultdict(list)  # several, where both phases show
    rows: dict[int, dict[Place, list[Place]]] = defaultdict(dict)  # with the places that feed each
    for number, layer in enumerate(layers):
        sources = [place for name in layer.bottom for place in producers[name]]
        depth, feeders = max((row + 1 for row, _, _ in sources), default=0), []
        for above in sources:
            for row in range(above[0] + 1, depth):
                rows[row][row, above[1], True], above = [above], (row, above[1], True)
            feeders.append(above)
        rows[depth][depth, number, False] = feeders
        for name in layer.top:
            producers[name] = [
                *producers[name] * (name not in layer.bottom),
                (depth, number, False),
            ]
    columns: dict[Place, float] = {}
    for _, places in sorted(rows.items()):
        wishes = {
            x: fmean(map(columns.__getitem__, up or [])) if up else 0.0 for x, up in places.items()
        }
        edge = -1e9
        for place in sorted(places, key=wishes.__getitem__):
            width = LANE if place[2] else 1
            columns[place] = max(wishes[place], edge + width / 2)
            edge = columns[place] + width / 2
        drift = fmean(columns[place] - wishes[place] for place in places)
        columns |= {place: columns[place] - drift for place in places}
    return columns, [(up, x) for places in rows.values() for x, ups in places.items() for up in ups]


def draw_net(source: NetSource, path: Path) -> None:
    with located(source):
        Graph(source.param)  # which finds the faults of its wiring
    draw_layers(source.param.layer, path)


def draw_layers(layers: Sequence[pb.LayerParameter], path: Path, direction: str = "TB") -> None:
    """The data runs from top to bottom (TB), or BT, or from left to right (LR), or RL."""
    from matplotlib.collections import LineCollection

    require(direction in ("TB", "BT", "LR", "RL"), f"'{direction}': give TB, BT, LR or RL")
    require(layers, "the net has no layers to draw")
    columns, edges = _layout(layers)
    sign, order = -1 if direction in ("BT", "RL") else 1, 1 if direction in ("TB", "BT") else -1
    points = {place: (column, sign * place[0])[::order] for place, column in columns.items()}
    xs, ys = zip(*points.values(), strict=True)
    left, right, top, bottom = min(xs) - 0.6, max(xs) + 0.6, min(ys) - 0.5, max(ys) + 0.5
    with figure((right - left) * COLUMN_INCHES, (bottom - top) * ROW_INCHES, path) as drawn:
        drawn.set_layout_engine("none")
        axes = drawn.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        lines = [[points[place] for place in edge] for edge in edges]
        axes.add_collection(LineCollection(lines, colors="#777777", linewidths=0.9))
        for (_, number, is_edge), (x, y) in points.items():
            if not is_edge:
                layer = layers[number]
                box = {"boxstyle": "round", "facecolor": colour(layer), "edgecolor": "#555555"}
                axes.text(x, y, caption(layer), ha="center", va="center", size=8, bbox=box)
