"""Verifying nets that take decisions: which boxes stay, and where a maximum lies.

Rounding can tip a near tie, and all that follows then differs, though both runtimes are right.
So the graph is cut before and after each decision, and every stage gets the net's own values.
"""

import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wmmd_caffe_compat.layers.forks.boxes import Detections, Selecting
from wmmd_caffe_compat.layers.forks.regions import Proposal
from wmmd_caffe_compat.layers.forks.yolo import Yolov3DetectionOutput
from wmmd_caffe_compat.net.graph import Node
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.graph import Stage, export_graph, graph_inputs, save_model

from . import checking
from .checking import TOLERANCE, Feed, MismatchError

OBJECTS = 200  # about so many candidates in a made-up input, which leaves their scores well apart
DRAWS = 3  # a near tie may spoil one draw, but a fault spoils all


def decided_values(net: NetModule) -> list[int]:
    return [
        top
        for node in net.graph.nodes
        for top in node.tops[node.param.type == "Pooling" :]  # whose second top is its mask
        if issubclass(node.kind, Selecting) or node.param.type in ("ArgMax", "Pooling")
    ]


def _with_objects(
    layer: Any, bottoms: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """Bottoms of the same shapes in which the layer finds boxes. Priors and im_info stay."""
    if isinstance(layer, Yolov3DetectionOutput):
        maps = [rng.normal(size=x.shape) for x in bottoms]
        for x in maps:
            objectness, classes = (x[:, first :: layer.depth] for first in (4, 5))
            objectness += np.where(rng.random(classes.shape) < OBJECTS / classes.size, 3, -30)
            classes += 2
        return maps
    if isinstance(layer, Proposal):
        return [rng.random(bottoms[0].shape), rng.normal(0, 0.3, bottoms[1].shape), bottoms[2]]
    offsets, scores, _, *refinement = (rng.random(x.shape) for x in bottoms)
    scores *= rng.random(scores.shape) < OBJECTS * layer.classes / scores.size
    return [offsets - 0.5, scores, bottoms[2], *refinement]


class Staged:
    def __init__(self, net: NetModule, outputs: Sequence[int], folded: Stage | None) -> None:
        self.net, self.folded = net, folded
        decided, producers = decided_values(net), net.graph.producers
        read = {x for value in decided for x in producers[value].bottoms}
        self.cuts = sorted(read.union(decided))
        self.values = sorted({*self.cuts, *outputs} - {*net.inputs.values()})
        self.selecting = net.graph.of_kind(Selecting)

    @cached_property
    def _model(self) -> tuple[Any, dict[int, str]]:
        export = export_graph(self.net, self.values, self.folded, self.cuts)
        with tempfile.TemporaryDirectory() as folder:
            save_model(export.model, path := Path(folder, "stages.onnx"))
            return checking.onnx_session(path), export.cuts

    def _own(self, feed: Feed) -> Feed:
        found = checking.net_results(self.net, feed, self.values)
        return feed | dict(zip(self.values, found, strict=True))

    def _converted(self, given: Feed) -> Feed:
        session, cuts = self._model
        inputs = graph_inputs(self.net, given, self.folded)
        inputs |= {name: np.asarray(given[value], order="C") for value, name in cuts.items()}
        return dict(zip(self.values, session.run(None, inputs), strict=True))

    def error(self, feed: Feed) -> float:
        """Of all stages but those that select boxes, which `error_with_detections` checks."""
        own = self._own(feed)
        errors = [0.0]
        for value, found in self._converted(own).items():
            if (node := self.net.graph.producers[value]) not in self.selecting:
                errors.append(_checked(checking.relative_error(found, own[value]), node))
        return max(errors)

    def error_with_detections(self, feed: Feed) -> float:
        """Noise seldom shows an object, so these layers also get bottoms made up to hold many."""
        own, errors = self._own(feed) if self.selecting else {}, [0.0]
        for node in self.selecting:
            for seed in range(DRAWS):
                if (error := self._error_of(node, own, np.random.default_rng(seed))) <= TOLERANCE:
                    break
            errors.append(_checked(error, node))
        return max(errors)

    def _error_of(self, node: Node, own: Feed, rng: np.random.Generator) -> float:
        layer = self.net.layers[node.index]
        made = _with_objects(layer, [own[value] for value in node.bottoms], rng)
        given = own | {x: y.astype(np.float32) for x, y in zip(node.bottoms, made, strict=True)}
        tops = layer(*(torch.from_numpy(given[value]) for value in node.bottoms))
        found = self._converted(given)
        pairs = [(found[x], top.numpy()) for x, top in zip(node.tops, tops, strict=True)]
        if isinstance(layer, Detections):  # where large labels would hide errors in the corners
            pairs += [(x[..., 2:], y[..., 2:]) for x, y in pairs]
        return max(checking.relative_error(*pair) for pair in pairs)


def _checked(error: float, node: Node) -> float:
    if error > TOLERANCE:
        raise MismatchError(f"the conversion is off by {error:.2g}, at or before {node}")
    return error
