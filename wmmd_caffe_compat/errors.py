"""The one error that means the user's input is at fault."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Names the file and place of a fault, and its remedy. Commands exit with status 2 on it."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix input errors raised inside the block with `place`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A "did you mean" clause for an error message, or nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.8)
    return f" (did you mean '{by_lower_case[close[0]]}'?)" if close else ""


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - most} more"] if len(texts) > most else []
    return separator.join(texts[:most] + rest)
