"""pycaffe's Blob: a shape over lasting memory, which scripts read, write and reshape at will."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require

from .base import Shape
from .memory import Memory

MAX_VALUES = 2**31 - 1  # as in Caffe


class Blob:
    """`values` and `gradients` may be other blobs' memory too. A loss's diff is its weight."""

    def __init__(self, shape: Shape = (), loss_weight: float = 0.0) -> None:
        self.shape, self._capacity = shape, math.prod(shape)
        self.values, self.gradients = Memory(self._capacity), Memory(self._capacity, loss_weight)

    @property
    def data(self) -> np.ndarray:
        return self.values.array()[: self.count].reshape(self.shape)

    @data.setter
    def data(self, values: Any) -> None:  # which also lets `blob.data *= 2` work
        self.data[...] = values

    @property
    def diff(self) -> np.ndarray:
        return self.gradients.array()[: self.count].reshape(self.shape)

    @diff.setter
    def diff(self, values: Any) -> None:
        self.diff[...] = values

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def _legacy(self, axis: int) -> int:
        require(len(self.shape) <= 4, "num, channels, height and width need at most four axes")
        return (*self.shape, 1, 1, 1, 1)[axis]

    num = property(lambda self: self._legacy(0))
    channels = property(lambda self: self._legacy(1))
    height = property(lambda self: self._legacy(2))
    width = property(lambda self: self._legacy(3))

    def reshape(self, *shape: int) -> None:
        """Keeps the leading values, unless the blob becomes larger than it has ever been."""
        if shape == self.shape:
            return
        shape = tuple(map(int, shape))
        count = math.prod(shape)
        require(
            min(shape, default=0) >= 0 and count <= MAX_VALUES,
            f"a blob needs sizes of 0 or more, and at most {MAX_VALUES:,} values, not {shape}",
        )
        if count > min(self._capacity, self.values.size):
            self.values = self.values.grown(count)
        if count > min(self._capacity, self.gradients.size):
            self.gradients = self.gradients.grown(count)
        self.shape, self._capacity = shape, max(count, self._capacity)

    def read(self, device: torch.device) -> Tensor:
        return self.values.get(self.shape, device)

    def read_diff(self, device: torch.device) -> Tensor:
        return self.gradients.get(self.shape, device)

    def write(self, tensor: Tensor) -> None:
        self.reshape(*tensor.shape)
        self.values.set(tensor)

    def __repr__(self) -> str:
        return f"Blob{self.shape}"


class BlobVec(list[Blob]):
    """A layer's parameters."""

    def add_blob(self, *shape: int) -> None:
        self.append(Blob())
        self[-1].reshape(*shape)


class RawBlobVec(list[Blob]):
    """A layer's bottoms or tops."""
