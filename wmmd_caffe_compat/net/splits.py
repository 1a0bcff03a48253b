"""A net's layers as Caffe lists them, with a Split after each blob that is used more than once."""

from dataclasses import dataclass

from .graph import Graph, Node


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    kind: str
    bottoms: list[str]
    tops: list[str]
    loss_weights: list[float]
    values: tuple[int, ...]  # what the tops hold
    node: Node | None = None  # None for an inserted Split

    def __str__(self) -> str:
        return f"layer '{self.name}' ({self.kind})"


def with_splits(graph: Graph) -> list[Entry]:
    entries = []
    aliases: dict[int, list[str]] = {}  # for each value, the name that each of its readers uses
    readers = [value for node in graph.nodes for value in node.bottoms]
    for node in graph.nodes:
        name, weights = node.param.name, node.loss_weights
        bottoms = [aliases[value].pop(0) for value in node.bottoms]
        tops = [graph.names[value] for value in node.tops]
        entries.append(Entry(name, node.param.type, bottoms, tops, weights, node.tops, node))
        for index, (value, blob) in enumerate(zip(node.tops, tops, strict=True)):
            is_loss = bool(weights[index])
            uses = readers.count(value) + is_loss
            aliases[value] = [blob]
            if uses > 1:
                split = f"{blob}_{name}_{index}_split"
                copies = [f"{split}_{number}" for number in range(uses)]
                moved, weights[index] = [weights[index], *[0.0] * (uses - 1)], 0.0
                entries.append(Entry(split, "Split", [blob], copies, moved, (value,) * uses))
                aliases[value] = copies[is_loss:]
    return entries
