"""Running stretches of a net on a few rows at a time, where no gradient is needed.

Memory then no longer grows with the batch, and the CPU works inside its cache.
"""

import math
from collections import Counter
from itertools import groupby

import torch
from torch import Tensor

from wmmd_caffe_compat.net.plan import Setting, Step, Stretch

PIECE_VALUES = {"cpu": 2 << 20, "cuda": 256 << 20}  # in a piece's largest blob
MIN_PIECE_ROWS = 4  # below this, reading the weights again for each piece costs more


class _InPieces:
    def __init__(self, stretch: Stretch, rows: int) -> None:
        self._stretch, self._rows = stretch, rows

    def __call__(self, *bottoms: Tensor) -> list[Tensor]:
        total = len(bottoms[0])
        if total <= self._rows or any(len(x) != total for x in bottoms):
            return self._stretch(*bottoms)
        parts = (x.tensor_split(math.ceil(total / self._rows)) for x in bottoms)
        results = [self._stretch(*piece) for piece in zip(*parts, strict=True)]
        return [torch.cat(pieces) for pieces in zip(*results, strict=True)]


def _fitting_rows(steps: list[Step], setting: Setting) -> int:
    budget = PIECE_VALUES.get(setting.device.type, PIECE_VALUES["cuda"])
    widest = max(math.prod(setting.shapes[x][1:]) for s in steps for x in s.bottoms + s.tops)
    return max(budget // max(widest, 1), MIN_PIECE_ROWS)


def _in_pieces(steps: list[Step], setting: Setting, uses: Counter[int]) -> Step:
    """Where some steps want many rows at once, those between them take smaller pieces of those."""
    rows, wanted = _fitting_rows(steps, setting), max(step.least_rows for step in steps)
    if rows < wanted:
        groups = [list(group) for _, group in groupby(steps, lambda step: step.least_rows)]
        steps = [
            step
            for group in groups
            for step in (group if group[0].least_rows else [_in_pieces(group, setting, uses)])
        ]
        uses = uses.copy()
        uses.subtract(value for group in groups for step in group for value in step.bottoms)
        uses.update(value for step in steps for value in step.bottoms)
    stretch = Stretch(steps, uses)
    return stretch.as_step(_InPieces(stretch, max(rows, wanted)))


def run_in_pieces(steps: list[Step], setting: Setting) -> list[Step]:
    def batch_if_divisible(step: Step) -> int:
        # Fully connected layers hold little for each row, and want all rows at once.
        shape = setting.shapes[step.tops[0]] if step.tops else ()
        return shape[0] if step.rowwise and not step.differentiated and len(shape) > 2 else 0

    uses = setting.uses(steps)
    rewritten: list[Step] = []
    for batch, group in groupby(steps, batch_if_divisible):
        stretch = list(group)
        rewritten += [_in_pieces(stretch, setting, uses)] if batch else stretch
    return rewritten
