"""Running stretches of a net on a few rows at a time, where no gradient is needed.

Memory then no longer grows with the batch, and the CPU works inside its cache.
"""

import math
from itertools import groupby

import torch
from torch import Tensor

from .plan import Plan, Setting, Step

PIECE_VALUES = {"cpu": 2 << 20, "cuda": 256 << 20}  # in a piece's largest blob
MIN_PIECE_ROWS = 4  # below this, reading the weights again for each piece costs more


class _InPieces:
    def __init__(self, steps: list[Step], inputs: list[int], outputs: list[int], rows: int) -> None:
        self._plan, self._inputs, self._outputs = Plan(steps, outputs), inputs, outputs
        self._rows = rows

    def _run(self, bottoms: tuple[Tensor, ...]) -> list[Tensor]:
        values = self._plan.run(dict(zip(self._inputs, bottoms, strict=True)))
        return [values[value] for value in self._outputs]

    def __call__(self, *bottoms: Tensor) -> list[Tensor]:
        total = len(bottoms[0])
        if total <= self._rows or any(len(x) != total for x in bottoms):
            return self._run(bottoms)
        parts = (x.tensor_split(math.ceil(total / self._rows)) for x in bottoms)
        results = [self._run(piece) for piece in zip(*parts, strict=True)]
        return [torch.cat(pieces) for pieces in zip(*results, strict=True)]


def run_in_pieces(steps: list[Step], setting: Setting) -> list[Step]:
    def batch_if_divisible(step: Step) -> int:
        # Fully connected layers hold little for each row, and want all rows at once.
        shape = setting.shapes[step.tops[0]] if step.tops else ()
        return shape[0] if step.rowwise and not step.differentiated and len(shape) > 2 else 0

    uses, rewritten = setting.uses(steps), []
    budget = PIECE_VALUES.get(setting.device.type, PIECE_VALUES["cuda"])
    for batch, group in groupby(steps, batch_if_divisible):
        stretch = list(group)
        if not batch:
            rewritten += stretch
            continue
        read = [value for step in stretch for value in step.bottoms]
        made = [value for step in stretch for value in step.tops]
        inputs = list(dict.fromkeys(value for value in read if value not in made))
        outputs = [value for value in made if uses[value] > read.count(value)]
        widest = max(math.prod(setting.shapes[value][1:]) for value in inputs + made)
        call = _InPieces(stretch, inputs, outputs, max(budget // max(widest, 1), MIN_PIECE_ROWS))
        layer = stretch[0].layer
        rewritten.append(Step(call, tuple(inputs), tuple(outputs), layer, True, False, False))
    return rewritten
