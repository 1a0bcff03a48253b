"""Deciding which of a checkpoint's modules fills which layer."""

import math
import re
from collections.abc import Mapping

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.layers.stock.elementwise import is_per_channel_scale
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.net.graph import Node
from wmmd_caffe_compat.net.module import NetModule

from .checkpoints import NORM, Module

Blobs = list[np.ndarray]


class Matcher:
    """Pairs layers with modules: by name, else by shape and order where that is safe."""

    def __init__(
        self, net: NetModule, modules: dict[str, Module], names: Mapping[str, str], ordered: bool
    ) -> None:
        self.net, self.unused, self.names, self.ordered = net, modules, names, ordered
        self.is_chain = (
            all(len(node.bottoms) <= 1 for node in net.graph.nodes) and len(net.graph.outputs) == 1
        )
        self.blobs: dict[Node, Blobs] = {}
        self.chosen: dict[Node, str] = {}
        self.affine: dict[Node, Blobs] = {}  # what a BatchNorm leaves for the Scale after it
        self.spare_bias: dict[Node, np.ndarray] = {}
        for node in net.graph.nodes:
            if self.net.layers[node.index].blob_specs:
                with located(node):
                    self._match(node)
        require(
            not self.spare_bias,
            f"the checkpoint has a bias for {listing(self.spare_bias)}; set bias_term: true",
        )

    def _match(self, node: Node) -> None:
        layer = self.net.layers[node.index]
        before = self.net.graph.producers[node.bottoms[0]] if node.bottoms else node
        name = self.names.get(node.param.name, node.param.name)
        require(
            name in self.unused or node.param.name not in self.names,
            f"the checkpoint has no '{name}'",
        )
        if name in self.unused and "0" in self.unused[name].arrays:
            self.blobs[node] = list(self.unused.pop(name).arrays.values())
        elif before in self.affine and is_per_channel_scale(layer):
            self.blobs[node] = self.affine.pop(before)[: len(layer.blob_specs)]
        elif isinstance(layer, BatchNorm):
            self._match_norm(node, layer, before, name)
        else:
            shape = layer.blob_specs[0].shape
            transposed = node.param.inner_product_param.transpose
            if module := self._take(
                node, name, shape[::-1] if transposed else shape, is_norm=False
            ):
                weight = module.arrays["weight"]
                self.blobs[node] = [
                    weight.reshape(shape[::-1]).T if transposed else weight.reshape(shape)
                ]
                if len(layer.blob_specs) > 1:
                    self.blobs[node].append(
                        module.arrays.get("bias", np.zeros(layer.blob_specs[1].shape))
                    )
                elif np.any(module.arrays.get("bias", 0)):
                    self.spare_bias[node] = module.arrays["bias"]

    def _match_norm(self, node: Node, layer: BatchNorm, before: Node, name: str) -> None:
        ones, epsilon = np.ones(layer.channels), node.param.batch_norm_param.eps
        if self.ordered and before in self.chosen:
            # Exporters fold a normalisation into the convolution, which leaves it nothing to do.
            folded = Module({"running_mean": 0 * ones, "running_var": ones}, epsilon=0)
            module: Module | None = self.unused.pop(self.chosen[before] + NORM, folded)
        else:
            module = self._take(node, name, (layer.channels,), is_norm=True)
        if module:
            arrays, theirs = module.arrays, epsilon if module.epsilon is None else module.epsilon
            mean = arrays["running_mean"] - self.spare_bias.pop(before, 0)
            self.blobs[node] = [mean, arrays["running_var"] + (theirs - epsilon), np.ones(1)]
            self.affine[node] = [arrays.get("weight", ones), arrays.get("bias", 0 * ones)]

    def _take(self, node: Node, name: str, shape: tuple[int, ...], is_norm: bool) -> Module | None:
        def fits(module: Module) -> bool:
            array = module.arrays.get("running_mean" if is_norm else "weight")
            if array is None or is_norm != ("running_var" in module.arrays):
                return False
            same_count = array.size == math.prod(shape) and array.shape[:1] == (shape or (1,))[:1]
            return array.shape == shape or (same_count and len(shape) <= 2)

        candidates = [key for key, module in self.unused.items() if fits(module)]
        if name in candidates:
            candidates = [name]
        elif name in self.unused and not self.ordered:
            return None  # the same layer at another size, such as a classifier
        numbered_alike = len({re.sub(r"\d+", "", key) for key in candidates}) == 1
        if len(candidates) > 1 and not (self.ordered or (self.is_chain and numbered_alike)):
            raise InputError(
                f"any of {listing(candidates)} could be its weights; name the layer like the "
                "module, or say which with --rename LAYER=MODULE"
            )
        if candidates:
            self.chosen[node] = candidates[0]
        return self.unused.pop(candidates[0]) if candidates else None
