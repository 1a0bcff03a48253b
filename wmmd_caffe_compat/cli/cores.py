"""Giving way when other programs want the same cores, without changing any result.

Idle OpenMP threads spin, which is fastest on a free machine and starves everyone on a busy one.
GNU OpenMP all but stops spinning while a process has more of its threads than cores. So a second,
sleeping team of threads is kept for as long as the main thread has to wait for a core.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

INTERVAL = 0.2  # seconds
MAX_WAITING = 0.2  # as a share of the time


def _seconds_waited(statistics: Path) -> float:
    return int(statistics.read_text().split()[1]) / 1e9


def _hold_a_team(release: threading.Event) -> None:
    import torch

    torch.ones(1 << 20)  # large enough to be filled in parallel
    release.wait()


def _watch(statistics: Path, done: threading.Event) -> None:
    release, before = threading.Event(), _seconds_waited(statistics)
    release.set()
    while not done.wait(INTERVAL):
        waited = _seconds_waited(statistics)
        if waited - before <= MAX_WAITING * INTERVAL:
            release.set()
        elif release.is_set():
            release = threading.Event()
            threading.Thread(target=_hold_a_team, args=(release,)).start()
        before = waited
    release.set()


@contextmanager
def sharing_cores() -> Iterator[None]:
    statistics = Path(f"/proc/self/task/{threading.get_native_id()}/schedstat")
    done = threading.Event()
    if statistics.exists():  # on Linux
        threading.Thread(target=_watch, args=(statistics, done)).start()
    try:
        yield
    finally:
        done.set()
