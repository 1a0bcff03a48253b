"""ONNX emitters by layer type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from wmmd_caffe_compat.layers import Shape

from ..builder import Builder


@dataclass(frozen=True)
class Site:
    """A layer, with its bottoms' tensors and their shapes at the net's declared input size."""

    layer: Any
    bottoms: Sequence[str]
    shapes: Sequence[Shape]

    @property
    def x(self) -> str:
        return self.bottoms[0]

    @property
    def rank(self) -> int:
        return len(self.shapes[0])


Emitter = Callable[[Builder, Site], str | Sequence[str]]
EMITTERS: dict[str, Emitter] = {}


def emits(*kinds: str) -> Callable[[Emitter], Emitter]:
    """Register a function that adds a layer's nodes and returns the tensors of its tops."""

    def decorate(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(kinds, emitter))
        return emitter

    return decorate
