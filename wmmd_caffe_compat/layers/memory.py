"""The lasting memory behind a blob. Values are copied only when a script asks for an array."""

import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .base import Shape

MAX_KEPT_WRITES = 3  # larger ones, which still show if the blob grows again


@dataclass(frozen=True)
class _Deferred:
    count: int
    compute: Callable[[], Tensor]

    def numel(self) -> int:
        return self.count


class Memory:
    """`size` numbers, of which a blob shows the leading ones.

    Passes exchange tensors with it, and nobody changes those afterwards. Scripts get an array,
    which is kept current for as long as they hold it or a view of it.
    """

    def __init__(self, size: int, blank: float = 0.0) -> None:
        self.size, self._blank = size, blank
        self.is_watched = False  # a script has had the array since the last pass wrote here
        self._writes: list[Tensor | _Deferred] = []  # each covers the start of the one before it
        self._host: Tensor | None = None  # takes their place while an array may exist
        self._array: weakref.ref[np.ndarray] | None = None

    @property
    def is_blank(self) -> bool:
        return not self._writes and self._host is None

    @property
    def is_lent(self) -> bool:
        return self._array is not None and self._array() is not None

    def array(self) -> np.ndarray:
        if self._host is None:
            self._host, self._writes = self._gathered(torch.device("cpu")), []
        return self._lend(self._host)

    def _lend(self, host: Tensor) -> np.ndarray:
        # Every view keeps this one array alive, so it dies with the script's last view.
        array = self._array() if self._array else None
        if array is None:
            array = host.numpy()
            self._array = weakref.ref(array)
        self.is_watched = True
        return array

    def get(self, shape: Shape, device: torch.device) -> Tensor:
        count = math.prod(shape)
        if (host := self._shared_with_script()) is not None:
            return host[:count].view(shape).to(device, copy=True)
        if self._writes and self._writes[-1].numel() == count:
            self._writes[-1] = tensor = _computed(self._writes[-1]).reshape(shape).to(device)
            return tensor
        self._writes = [flat := self._gathered(device)]
        return flat[:count].view(shape)

    def set(self, tensor: Tensor) -> None:
        self._add(tensor.detach())

    def defer(self, count: int, compute: Callable[[], Tensor]) -> None:
        """Like `set`, but `compute` runs only if the values are read. It cancels an earlier one."""
        self._writes = [x for x in self._writes if isinstance(x, Tensor)]
        self._add(_Deferred(count, compute))

    def _add(self, write: Tensor | _Deferred) -> None:
        self.is_watched = self.is_lent
        if (host := self._shared_with_script()) is not None:
            _overlay(host, write)
            return
        self._writes = [x for x in self._writes if x.numel() > write.numel()]
        if len(self._writes) >= MAX_KEPT_WRITES:
            self._writes = [self._gathered(torch.device("cpu"))]
        self._writes.append(write)

    def clear(self) -> None:
        if (host := self._shared_with_script()) is not None:
            host.fill_(self._blank)
        self._writes, self.is_watched = [], self.is_lent

    def grown(self, size: int) -> Memory:
        """What takes its place when a blob outgrows it. As in Caffe, no value is kept."""
        return Memory(size, self._blank)

    def _shared_with_script(self) -> Tensor | None:
        """The host's tensor if an array shows it. If none does any more, it is a plain write."""
        if self._host is not None and not self.is_lent:
            self._writes, self._host = [self._host], None
        return self._host

    def _gathered(self, device: torch.device) -> Tensor:
        flat = torch.empty(self.size, dtype=torch.float32, device=device)
        flat[self._writes[0].numel() if self._writes else 0 :].fill_(self._blank)
        for write in self._writes:
            _overlay(flat, write)
        return flat

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_writes": list(map(_computed, self._writes)), "_array": None}


def _computed(write: Tensor | _Deferred) -> Tensor:
    return write if isinstance(write, Tensor) else write.compute().detach()


def _overlay(flat: Tensor, write: Tensor | _Deferred) -> None:
    tensor = _computed(write)
    flat[: tensor.numel()].view(tensor.shape).copy_(tensor)


class ParameterMemory(Memory):
    """The storage of a parameter, which training changes in place.

    On the CPU a script's array is that storage. On a GPU it is a copy, which `synchronize`
    reconciles. Nets that share a parameter share this object, so there is only one such copy.
    """

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.numel())
        self.tensor = tensor.detach().view(-1)
        self._agreed: Tensor | None = None  # the copy's values when it last matched the device's

    def array(self) -> np.ndarray:
        if not self.tensor.is_cpu:
            self.synchronize()
        if self._host is None:
            self._host = self.tensor.cpu()
            self._agreed = None if self.tensor.is_cpu else self._host.clone()
        return self._lend(self._host)

    def synchronize(self) -> None:
        """Send the script's edits to the device, or else fetch what has changed there."""
        if self._host is None or self._agreed is None:
            return
        if not torch.equal(self._host.view(torch.int32), self._agreed.view(torch.int32)):
            self.tensor.copy_(self._host)
        elif self.is_lent:
            self._host.copy_(self.tensor)
        if self.is_lent:
            self._agreed.copy_(self._host)
        else:
            self._host = self._agreed = None

    def move_to(self, device: torch.device) -> None:
        """Arrays that a script holds stay valid."""
        self.synchronize()
        if device == self.tensor.device:
            return
        on_host = device.type == "cpu"
        self.tensor = self._host if on_host and self._host is not None else self.tensor.to(device)
        self._agreed = None if on_host or self._host is None else self._host.clone()

    def get(self, shape: Shape, device: torch.device) -> Tensor:
        self.synchronize()
        return self.tensor[: math.prod(shape)].view(shape).to(device, copy=True)

    def set(self, tensor: Tensor) -> None:
        self.array()[: tensor.numel()] = tensor.detach().cpu().flatten().numpy()
        self.synchronize()

    def grown(self, size: int) -> Memory:
        return ParameterMemory(self.tensor.new_zeros(size))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy belongs to no parameter."""
        return Memory, (self.size,), {"_writes": [self.get((self.size,), torch.device("cpu"))]}
