"""pycaffe's Blob: NumPy arrays that scripts read and write between passes."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require

from .base import Shape


class Buffer:
    """Holds a tensor until a script asks for an array, and then keeps that array current."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._tensor: Tensor | None = None
        self._array: np.ndarray | None = None

    @property
    def is_blank(self) -> bool:
        return self._tensor is None and self._array is None

    @property
    def array(self) -> np.ndarray:
        if self._array is None:
            self._array = np.zeros(self.shape, np.float32)
            if self._tensor is not None:
                self.set(self._tensor)
        return self._array

    def get(self, device: torch.device) -> Tensor:
        """The values now, which later writes to the array do not change."""
        if self._array is not None:
            return torch.tensor(self._array, device=device)
        return (
            torch.zeros(self.shape, device=device)
            if self._tensor is None
            else self._tensor.to(device)
        )

    def set(self, tensor: Tensor) -> None:
        self.reshape(tuple(tensor.shape))
        if self._array is None:
            self._tensor = tensor.detach()
        else:
            self._tensor = None
            torch.from_numpy(self._array).copy_(tensor.detach())

    def reshape(self, shape: Shape) -> None:
        if shape == self.shape:
            return
        if math.prod(shape) != math.prod(self.shape):
            self._tensor = self._array = None
        elif self._array is not None:
            self._array = self._array.reshape(shape)
        elif self._tensor is not None:
            self._tensor = self._tensor.reshape(shape)
        self.shape = shape

    def share(self, tensor: Tensor) -> None:
        """Make the array a view of a CPU tensor."""
        self._array = tensor.detach().numpy()

    def write_back(self, tensor: Tensor) -> None:
        """Carry a script's edits to a tensor that the array cannot be a view of."""
        if self._array is not None and not tensor.is_cpu:
            tensor.detach().copy_(torch.from_numpy(self._array))


class Blob:
    def __init__(self, shape: Shape = ()) -> None:
        self.values, self.gradients = Buffer(shape), Buffer(shape)

    @property
    def data(self) -> np.ndarray:
        return self.values.array

    @data.setter
    def data(self, values: Any) -> None:  # which also lets `blob.data *= 2` work
        self.values.array[...] = values

    @property
    def diff(self) -> np.ndarray:
        self.gradients.reshape(self.shape)
        return self.gradients.array

    @diff.setter
    def diff(self, values: Any) -> None:
        self.diff[...] = values

    @property
    def shape(self) -> Shape:
        return self.values.shape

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
        self.values.reshape(tuple(map(int, shape)))

    def __repr__(self) -> str:
        return f"Blob{self.shape}"


class BlobVec(list[Blob]):
    def add_blob(self, *shape: int) -> None:
        self.append(Blob(tuple(map(int, shape))))
