"""The loader threads, and keeping a forked child alive.

A child inherits its parent's locks and thread pools, but none of its threads.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

_OMP_PAUSE_SOFT = 1  # from omp.h
_unfinished: set[Future] = set()


class _Loaders(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future:
        future = super().submit(function, *arguments, **named)
        _unfinished.add(future)
        future.add_done_callback(_unfinished.discard)
        return future


@cache
def loader_threads() -> ThreadPoolExecutor:
    return _Loaders(min(8, os.cpu_count() or 1), thread_name_prefix="wmmd-loader")


def _before_fork() -> None:
    # A loader at work may hold a lock of the image cache, of OpenCV or of a database.
    wait(_unfinished.copy())
    # GNU OpenMP would wait in the child for torch's threads. Ended, they restart when needed.
    if end_threads := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
        end_threads(_OMP_PAUSE_SOFT)


def _in_child() -> None:
    _unfinished.clear()
    loader_threads.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
