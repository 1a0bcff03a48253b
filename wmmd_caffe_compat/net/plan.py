"""A plan: the calls that compute a graph's values. Speed passes rewrite plans."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers import Layer, Shape

Values = dict[int, Tensor]
Tops = Tensor | Sequence[Tensor]
Call = Callable[..., Tops]


def as_list(tops: Tops) -> list[Tensor]:
    return [tops] if isinstance(tops, Tensor) else list(tops)


@dataclass(frozen=True)
class Step:
    call: Call
    bottoms: tuple[int, ...]
    tops: tuple[int, ...]
    layer: Layer  # of a step that a pass merged, the first
    rowwise: bool
    differentiated: bool
    plain: bool = True  # `call` is the layer's own forward, which passes may replace
    sizes_vary: bool = False  # with the data, so `Setting.shapes` is only a guess for its values
    least_rows: int = 0  # on fewer it is slow
    beats_compiler: bool = False  # so torch.compile should leave it alone


@dataclass(frozen=True)
class Setting:
    """What a pass may assume."""

    keep: frozenset[int]  # the values that the caller reads
    shapes: Sequence[Shape]
    device: torch.device
    precision: str
    compiles: bool
    has_fixed_weights: bool  # for the plan's whole life, so it may keep values derived from them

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


class Stretch:
    """Consecutive steps as one function. `uses` counts each value's readers in the whole plan."""

    def __init__(self, steps: Sequence[Step], uses: Counter[int]) -> None:
        read = [value for step in steps for value in step.bottoms]
        made = [value for step in steps for value in step.tops]
        self._inputs = tuple(dict.fromkeys(value for value in read if value not in made))
        self._outputs = tuple(value for value in made if uses[value] > read.count(value))
        self._steps, self._plan = steps, Plan(steps, self._outputs)

    def __call__(self, *bottoms: Tensor) -> list[Tensor]:
        values = self._plan.run(dict(zip(self._inputs, bottoms, strict=True)))
        return [values[value] for value in self._outputs]

    def as_step(self, call: Call) -> Step:
        """`call` does what this stretch does."""
        return Step(
            call,
            self._inputs,
            self._outputs,
            self._steps[0].layer,
            rowwise=all(step.rowwise for step in self._steps),
            differentiated=any(step.differentiated for step in self._steps),
            plain=False,
            sizes_vary=any(step.sizes_vary for step in self._steps),
        )


def chains(
    steps: list[Step], setting: Setting, *kinds: Collection[type[Layer]]
) -> Iterator[tuple[int, int]]:
    """Pairs of plain steps of two kinds, where the second alone reads the first's only top."""
    uses = setting.uses(steps)
    firsts, seconds = (
        [(index, x) for index, x in enumerate(steps) if x.plain and type(x.layer) in allowed]
        for allowed in kinds
    )
    producers = {step.tops: index for index, step in firsts if len(step.tops) == 1}
    for index, step in seconds:
        if step.bottoms in producers and uses[step.bottoms[0]] == 1:
            yield producers[step.bottoms], index
