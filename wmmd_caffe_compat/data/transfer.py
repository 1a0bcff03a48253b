"""Sending arrays to a GPU without making the host wait for it."""

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

_originals = WeakTensorKeyDictionary()  # of the tensors that `sent` made


def staged(array: np.ndarray, device: torch.device) -> Tensor:
    """The host's half, which a loader thread can do: only pinned memory is sent asynchronously."""
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor
    with torch.cuda.device(device):  # a new thread would otherwise wake the first GPU
        return tensor.pin_memory()


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    host = staged(array, device)
    tensor = host.to(device, non_blocking=True)
    if tensor is not host:
        _originals[tensor] = host
    return tensor


def on_host(tensor: Tensor) -> Tensor | None:
    """The values of `tensor`, if they can be had without waiting for a GPU."""
    return tensor if tensor.is_cpu else _originals.get(tensor)
