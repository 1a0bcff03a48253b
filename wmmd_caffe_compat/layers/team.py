"""The processes that train one net together, on torch.distributed.

Each takes its share of a global batch. Averaging their gradients then gives the step that one
process would take on the whole batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, team: Team) -> Tensor:
        ctx.team, parts = team, [torch.empty_like(rows) for _ in range(team.size)]
        distributed.all_gather(parts, rows)
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        # Every process has the same loss of the gathered rows. The factor undoes the averaging.
        return gradients[0].chunk(ctx.team.size)[ctx.team.rank] * ctx.team.size, None


@dataclass(frozen=True)
class Team:
    """The default is a process on its own, for which every method does nothing."""

    rank: int = 0
    size: int = 1
    host_group: Any = None  # for flags and objects, which should not stall a GPU

    @property
    def is_lead(self) -> bool:
        return self.rank == 0

    def own(self, items: np.ndarray) -> np.ndarray:
        """This process's share of a global batch."""
        return items if self.size == 1 else np.array_split(items, self.size)[self.rank]

    def gather(self, rows: Tensor) -> Tensor:
        """All processes' rows, as many from each, with gradients flowing back to their owners."""
        return rows if self.size == 1 else _Gather.apply(rows.contiguous(), self)

    def collect[T](self, value: T) -> list[T]:
        """Every process's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, group=self.host_group)
        return values

    def wait(self) -> None:
        """For all processes, on the host. Waiting in a GPU's collective would time out."""
        self.any_of(False)

    def any_of(self, *flags: bool) -> Sequence[bool]:
        if self.size == 1:
            return flags
        counts = torch.tensor(flags, dtype=torch.int32)
        distributed.all_reduce(counts, group=self.host_group)
        return (counts > 0).tolist()

    def average(self, tensors: Sequence[Tensor]) -> None:
        if self.size > 1:
            for work in [distributed.all_reduce(x, async_op=True) for x in tensors]:
                work.wait()
            for tensor in tensors:
                tensor /= self.size
