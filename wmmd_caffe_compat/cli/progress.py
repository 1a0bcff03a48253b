"""A progress bar, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    title: str, total: int, done: int = 0, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the count done so far."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True, highlight=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    options = {"transient": True, "redirect_stdout": False}
    with Progress(*columns, console=console, refresh_per_second=4, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(escape(title), total=total, completed=done)
        yield lambda count: bar.update(task, completed=count)
