"""The contenders' side of the harness. Real Caffe runs this under Python 3.6."""

import sys
import time
from typing import Callable  # noqa: UP035


def serve(
    action: Callable[[], object],
    count: int = 1,
    wait: Callable[[], object] = tuple,
    per_call: int = 1,
) -> None:
    """For each line of input, print the seconds for one item: `count` calls do `per_call` each."""
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(count):
            action()
        wait()
        print((time.perf_counter() - start) / count / per_call, flush=True)
