"""A plan: the calls that compute a graph's values. Speed passes rewrite plans."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers import Layer, Shape

Values = dict[int, Tensor]
Tops = Tensor | Sequence[Tensor]
Call = Callable[..., Tops]


@dataclass(frozen=True)
class Step:
    call: Call
    bottoms: tuple[int, ...]
    tops: tuple[int, ...]
    layer: Layer  # of a step that a pass merged, the first
    rowwise: bool
    differentiated: bool
    plain: bool = True  # `call` is the layer's own forward, which passes may replace


@dataclass(frozen=True)
class Setting:
    """What a pass may assume."""

    keep: frozenset[int]  # the values that the caller reads
    shapes: Sequence[Shape]
    device: torch.device

    def uses(self, steps: Sequence[Step]) -> Counter[int]:
        return Counter([*self.keep, *(value for step in steps for value in step.bottoms)])


class Plan:
    """Runs steps in order, and lets go of each value after its last use."""

    def __init__(self, steps: Sequence[Step], keep: Collection[int]) -> None:
        last_use = {v: index for index, step in enumerate(steps) for v in step.tops + step.bottoms}
        self._steps: list[tuple[Step, list[int]]] = [(step, []) for step in steps]
        for value, index in last_use.items():
            if value not in keep:
                self._steps[index][1].append(value)

    def run(self, values: Values) -> Values:
        for step, done in self._steps:
            try:
                tops = step.call(*[values[value] for value in step.bottoms])
            except InputError as error:
                raise InputError(f"layer '{step.layer.param.name}': {error}") from None
            if isinstance(tops, Tensor):
                values[step.tops[0]] = tops
            else:
                values.update(zip(step.tops, tops, strict=True))
            del tops
            for value in done:
                del values[value]
        return values
