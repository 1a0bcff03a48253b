"""Sending arrays to a GPU without making the host wait for it."""

import numpy as np
import torch
from torch import Tensor


def staged(array: np.ndarray, device: torch.device) -> Tensor:
    """The host's half, which a loader thread can do: only pinned memory is sent asynchronously."""
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor
    with torch.cuda.device(device):  # a new thread would otherwise wake the first GPU
        return tensor.pin_memory()


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    return staged(array, device).to(device, non_blocking=True)
