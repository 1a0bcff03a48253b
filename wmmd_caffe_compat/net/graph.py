"""The data flow of a net.

Each top is a new numbered value, and a blob's name refers to its latest value. In-place layers
therefore need no special care, and cannot spoil what another layer has read.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from wmmd_caffe_compat.errors import InputError, located, require, suggestion
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import LAYERS, Layer

ANONYMOUS = "(automatic)"  # Caffe's name for the top that a loss layer may leave out


@dataclass(frozen=True, eq=False)
class Node:
    index: int
    param: pb.LayerParameter
    bottoms: tuple[int, ...]
    tops: tuple[int, ...]

    @property
    def kind(self) -> type[Layer]:
        return LAYERS[self.param.type]

    @property
    def loss_weights(self) -> list[float]:
        stated = list(self.param.loss_weight) or [float(self.kind.is_loss)]
        return (stated + [0.0] * len(self.tops))[: len(self.tops)]

    def __str__(self) -> str:
        return f"layer '{self.param.name}' ({self.param.type})"


class Graph:
    def __init__(self, param: pb.NetParameter) -> None:
        self.nodes: list[Node] = []
        self.names: list[str] = []  # by value
        self.producers: list[Node] = []  # by value
        self.latest: dict[str, int] = {}
        for layer in param.layer:
            with located(f"layer '{layer.name}' ({layer.type})"):
                _check_counts(layer)
                self._add(layer)
        self.varying: set[int] = set()  # the values whose sizes may depend on the data
        for node in self.nodes:
            if node.kind.sizes_vary or self.varying.intersection(node.bottoms):
                self.varying.update(node.tops)
        consumed = {value for node in self.nodes for value in node.bottoms}
        self.outputs = {
            name: value for name, value in sorted(self.latest.items()) if value not in consumed
        }

    def _add(self, layer: pb.LayerParameter) -> None:
        bottoms = tuple(self.value(name) for name in layer.bottom)
        names = list(layer.top) or [ANONYMOUS] * LAYERS[layer.type].is_loss
        tops = tuple(range(len(self.names), len(self.names) + len(names)))
        for index, name in enumerate(layer.top):
            require(
                name not in self.latest or layer.bottom[index : index + 1] == [name],
                f"the top '{name}' already exists; rename it, or give the two layers different "
                "include rules",
            )
            self.latest[name] = tops[index]
        node = Node(len(self.nodes), layer, bottoms, tops)
        self.nodes.append(node)
        self.names += names
        self.producers += [node] * len(names)

    def value(self, name: str) -> int:
        if name not in self.latest:
            raise InputError(
                f"no earlier layer of this phase has the top '{name}'"
                f"{suggestion(name, self.latest)}"
            )
        return self.latest[name]

    def consumers(self, value: int) -> list[Node]:
        return [node for node in self.nodes if value in node.bottoms]

    def ancestors(self, values: Iterable[int]) -> list[Node]:
        """The nodes that the values depend on, in the net's order."""
        needed, found = set(values), []
        for node in reversed(self.nodes):
            if needed.intersection(node.tops):
                found.append(node)
                needed.update(node.bottoms)
        return found[::-1]

    def of_kind(self, kind: type[Layer]) -> list[Node]:
        return [node for node in self.nodes if issubclass(node.kind, kind)]


def _check_counts(layer: pb.LayerParameter) -> None:
    kind = LAYERS[layer.type]
    bottoms, tops = len(layer.bottom), len(layer.top) or int(kind.is_loss)
    require(kind.bottoms.allows(bottoms), f"it takes {kind.bottoms} bottoms, not {bottoms}")
    require(kind.tops.allows(tops), f"it takes {kind.tops} tops, not {tops}")
    require(len(layer.loss_weight) in (0, tops), "give one loss_weight for each top")
    require(len(layer.propagate_down) in (0, bottoms), "give one propagate_down for each bottom")
