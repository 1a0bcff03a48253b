"""The base of the layers that read batches from files."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from wmmd_caffe_compat.data.order import Prefetcher
from wmmd_caffe_compat.formats.caffe_pb2 import TRAIN

from .inputs import Source

PREFETCH_DEPTH = 4
PREFETCH_VALUES = 64 << 20  # a very large batch is loaded only one ahead


class Stream[Batch](Source):
    """Batch number `position` depends on nothing but the seed; see `data.order`."""

    stateful: ClassVar[tuple[str, ...]] = ("position",)
    position = 0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._made_before_setup = [*vars(self), "_made_before_setup"]

    def __getstate__(self) -> dict[str, Any]:
        """Open files and threads cannot be copied, so a copy sets itself up again."""
        kept = {name: vars(self)[name] for name in self._made_before_setup}
        return kept | {"_progress": self.saved_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        progress, training = state.pop("_progress"), state["training"]
        super().__setstate__(state)
        self.training = self.param.phase == TRAIN
        self.setup()
        self.restore_state(progress)
        self.training = training

    def load(self, position: int) -> Batch:
        """Read a batch on the host, perhaps on another thread."""
        raise NotImplementedError

    def deliver(self, batch: Batch) -> tuple[Tensor, ...]:
        """Turn it into tops on the device."""
        raise NotImplementedError

    def start_loading(self, depth: int = PREFETCH_DEPTH) -> None:
        affordable = max(PREFETCH_VALUES // max(sum(map(math.prod, self.shapes)), 1), 1)
        self.prefetcher = Prefetcher(self.load, min(depth, affordable))

    def forward(self) -> tuple[Tensor, ...]:
        batch = self.prefetcher.get(self.position)
        self.position += 1
        return self.deliver(batch)

    def restore_state(self, state: dict[str, Tensor]) -> None:
        super().restore_state(state)
        self.prefetcher.cancel()  # those batches may belong to another seed

    def rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        return self.context.rng(purpose, self.param.top[0], self.param.phase, number)

    def shuffler(
        self, draw: Callable[[np.random.Generator], np.ndarray]
    ) -> Callable[[int], np.ndarray]:
        """Gives each epoch's order of rows, as `draw` makes it."""

        @lru_cache(maxsize=4)
        def permutation(seed: int, epoch: int) -> np.ndarray:
            return draw(self.rng("order", epoch))

        return lambda epoch: permutation(self.context.state.seed, epoch)
