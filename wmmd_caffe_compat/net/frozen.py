"""Computing a net's frozen first layers once for each row, instead of on every visit.

That is exact when those layers treat each row alone and the data layer shows a row the same way
every time: no mirroring, and no random crop.
"""

import hashlib
import logging
import math
import zlib
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
import torch

from wmmd_caffe_compat.data.store import FeatureStore, key_of
from wmmd_caffe_compat.data.transfer import sent
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.stock.shaping import Concat

from .graph import Node
from .module import NetModule
from .parameters import to_numpy
from .plan import Values

log = logging.getLogger(__name__)

MAX_STORED_BYTES = 1 << 30  # in all, for one run
BLOCK_ROWS = 32  # always the same blocks, so that rounding does not depend on the order of reading
CACHE_VERSION = 1


def _frozen_nodes(net: NetModule, entry: int) -> list[Node]:
    """Those that depend on `entry` alone, up to the last one whose top is worth storing."""
    known, nodes = {entry}, []
    for node, layer in zip(net.graph.nodes, net.layers, strict=True):
        if (
            node.bottoms
            and node.tops
            and known.issuperset(node.bottoms)
            and layer.is_rowwise(*net.bottom_shapes(node))
            and not any(
                x.requires_grad or x in net.context.state.moving_blobs
                for x in layer.own_parameters()
            )
        ):
            known.update(node.tops)
            nodes.append(node)
    working = net.graph.ancestors(top for x in nodes if _is_worth_storing(net, x) for top in x.tops)
    return [node for node in nodes if node in working]


def _is_worth_storing(net: NetModule, node: Node) -> bool:
    """Cheap last layers stay outside, so that recipes that differ in them share their tables."""
    sizes = [math.prod(net.shapes[ends[0]]) for ends in (node.tops, node.bottoms)]
    is_activation = node.param.top == node.param.bottom and not node.kind.only_trains
    return bool(net.layers[node.index].blobs) or sizes[0] < sizes[1] or is_activation


def _laid_out(rows: torch.Tensor) -> torch.Tensor:
    """As the CPU's convolutions want images, so that each reader need not make its own copy."""
    is_wanted = rows.is_cpu and rows.dim() == 4
    return rows.contiguous(memory_format=torch.channels_last) if is_wanted else rows


class FrozenTrunk:
    """Stands in for the layers from `entry` to `exits`, whose rows come from `layers` in turn."""

    def __init__(
        self,
        net: NetModule,
        entry: int,
        layers: Sequence[DatasetLayer],
        nodes: list[Node],
        exits: list[int],
    ) -> None:
        self._net, self._entry, self._layers = net, entry, layers
        self._nodes, self._exits = nodes, exits
        self._shapes = [net.shapes[value][1:] for value in exits]
        self._widths = [math.prod(shape) for shape in self._shapes]
        self._tables: list[np.ndarray] = []

    @classmethod
    def find(
        cls,
        net: NetModule,
        entry: int,
        layers: Sequence[DatasetLayer],
        keep: Collection[int],
        batches: float = math.inf,
    ) -> Self | None:
        """`batches` is how many will be read; too few do not repay a pass over all rows."""
        nodes = _frozen_nodes(net, entry)
        made = [entry, *(top for node in nodes for top in node.tops)]
        exits = [x for x in made if x in keep or not set(net.graph.consumers(x)) <= set(nodes)]
        if entry in exits or not exits or not any(net.layers[node.index].blobs for node in nodes):
            return None
        if not all(layer.has_one_size for layer in layers):
            return None
        trunk = cls(net, entry, layers, nodes, exits)
        return trunk if trunk._fill(batches) else None

    @classmethod
    def of_data_layers(cls, net: NetModule, batches: int) -> Self | None:
        """For a net that reads one data layer, or several that it joins into one batch."""
        graph, nodes = net.graph, net.graph.of_kind(DatasetLayer)
        layers = [layer for layer in net.layers if isinstance(layer, DatasetLayer)]
        tops = tuple(node.tops[0] for node in nodes)
        if not layers or any(layer.draws_at_random for layer in layers):
            return None
        if len(tops) == 1:
            return cls.find(net, tops[0], layers, net.results, batches)
        join, *others = {reader for top in tops for reader in graph.consumers(top)} or [nodes[0]]
        joined = net.layers[join.index]
        if others or join.bottoms != tops or not (isinstance(joined, Concat) and joined.axis == 0):
            return None
        return cls.find(net, join.tops[0], layers, net.results, batches)

    def _fill(self, batches: float) -> bool:
        """Look up or compute each layer's table, unless that would not fit or not pay."""
        stored, signature = self._net.context.caches.features, self._signature()
        keys = [
            hashlib.sha256(signature + x.dataset.identity() + x.transformer.identity()).hexdigest()
            for x in self._layers
        ]
        missing = {key: x for key, x in zip(keys, self._layers, strict=True) if key not in stored}
        if any(2 * batches * x.shapes[0][0] < len(x.dataset) for x in missing.values()):
            return False
        needed = sum(4 * sum(self._widths) * len(layer.dataset) for layer in missing.values())
        if needed + sum(table.nbytes for table in stored.values()) > MAX_STORED_BYTES:
            return False
        stored.update({key: self._table(key, layer) for key, layer in missing.items()})
        self._tables = [stored[key] for key in keys]
        return True

    def _signature(self) -> bytes:
        """The same for the same computation, whatever a net calls its blobs."""
        context, numbers = self._net.context, {self._entry: 0}
        arithmetic = f"{context.options.device.type} {context.options.precision}".removesuffix(
            " float32"
        )
        parts = [f"{CACHE_VERSION} {arithmetic}".encode()]
        for node in self._nodes:
            if node.kind.only_trains:
                numbers[node.tops[0]] = numbers[node.bottoms[0]]
                continue
            param = pb.LayerParameter()
            param.CopyFrom(node.param)
            for field in ("name", "bottom", "top", "phase", "param", "batch_norm_param"):
                param.ClearField(field)
            sums = [zlib.crc32(to_numpy(blob).data) for blob in self._net.layers[node.index].blobs]
            wiring = [numbers[value] for value in node.bottoms], node.param.batch_norm_param.eps
            parts.append(param.SerializeToString() + repr((wiring, sums)).encode())
            numbers |= {top: 100 * len(parts) + place for place, top in enumerate(node.tops)}
        return repr((parts, [numbers[value] for value in self._exits])).encode()

    @torch.no_grad()
    def _table(self, key: str, layer: DatasetLayer) -> np.ndarray:
        folder, rows = self._net.context.options.feature_folder, len(layer.dataset)
        store = FeatureStore(folder) if folder else None
        table = np.empty((rows, sum(self._widths)), np.float32)
        blocks = {key_of(key, x): table[x : x + BLOCK_ROWS] for x in range(0, rows, BLOCK_ROWS)}
        if store and len(found := store.get(blocks)) == len(blocks):
            for name, part in blocks.items():
                part[:] = found.pop(name).reshape(part.shape)
            return table
        log.info("Running the frozen layers once over the %d rows of %s", rows, layer.dataset.name)
        own = {self._net.layers[node.index] for node in self._nodes}
        steps = [step for step in self._net.steps({}) if step.layer in own]
        plan = self._net.plan(steps, self._exits, self._net.context.options.device, is_fixed=True)
        for number, batch in enumerate(layer.plain_batches(np.arange(rows), BLOCK_ROWS)):
            values = plan.run({self._entry: batch})
            block = torch.cat([values[value].reshape(len(batch), -1) for value in self._exits], 1)
            table[number * BLOCK_ROWS :][: len(batch)] = to_numpy(block)
        if store:
            store.put(blocks)
        return table

    def feed_for(self, rows: Sequence[np.ndarray]) -> Values:
        """The exits' values, for some rows of each layer."""
        block = np.concatenate([table[x] for table, x in zip(self._tables, rows, strict=True)])
        columns = sent(block, self._net.context.options.device).split(self._widths, dim=1)
        parts = zip(self._exits, columns, self._shapes, strict=True)
        return {value: _laid_out(x.reshape(len(block), *shape)) for value, x, shape in parts}

    def next_feed(self) -> Values:
        """Advance the data layers, and give everything that the rest of the net reads."""
        feed: Values = {}
        rows = []
        for node, layer in zip(self._net.graph.of_kind(DatasetLayer), self._layers, strict=True):
            batch, tops = layer.skip_items()
            rows.append(batch)
            feed.update(zip(node.tops[1:], tops, strict=True))
        return feed | self.feed_for(rows)
