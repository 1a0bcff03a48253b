"""Turning signals into requests that the training loop honours between steps."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

EFFECTS = ("stop", "snapshot", "none")


@contextmanager
def signal_requests(effects: dict[str, str]) -> Iterator[set[str]]:
    """Yields the set of effects asked for so far. A second Ctrl-C interrupts at once."""
    requests: set[str] = set()
    by_number = {getattr(signal, name): x for name, x in effects.items() if hasattr(signal, name)}

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and by_number[number] == "stop" and "stop" in requests:
            raise KeyboardInterrupt
        requests.add(by_number[number])

    previous = {number: signal.signal(number, note) for number in by_number}
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """For a command that has nothing to save halfway: it cleans up as after Ctrl-C, and fails."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
