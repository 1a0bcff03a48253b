"""How many of torch's threads a small net on feature rows should train on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

MAX_NARROW_WIDTH = 4096


@contextmanager
def threads_for(columns: int, classes: int) -> Iterator[None]:
    """One, if the net is narrow: waking another thread then takes longer than its share of work."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if columns + classes <= MAX_NARROW_WIDTH else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
