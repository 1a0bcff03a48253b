"""A command's log, written as Caffe's logging library glog writes it."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .running import Parser


def add_log_flags(parser: Parser) -> None:
    parser.flag("log_dir", type=Path, metavar="DIR", help="also write the log to DIR/wmmd.INFO")
    parser.flag(
        "minloglevel", type=int, choices=range(4), default=0, help="1: only warnings, 2: errors"
    )
    parser.switch("logtostderr", argparse.SUPPRESS)
    parser.switch("alsologtostderr", argparse.SUPPRESS, default=True)


class _GlogFormatter(logging.Formatter):
    """Writes glog's prefix, which Caffe's log parsers read their times from."""

    def format(self, record: logging.LogRecord) -> str:
        stamp = datetime.fromtimestamp(record.created).strftime("%m%d %H:%M:%S.%f")
        place = f"{record.process:5d} {record.filename}:{record.lineno}"
        return f"{record.levelname[0]}{stamp} {place}] {record.getMessage()}"


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up on every line, because a progress bar replaces sys.stderr while it shows.
        print(self.format(record), file=sys.stderr)


def _file_handler(folder: Path) -> logging.Handler:
    """Each process has its own file, and wmmd.INFO links to the latest."""
    folder.mkdir(parents=True, exist_ok=True)
    name = f"wmmd.log.INFO.{datetime.now():%Y%m%d-%H%M%S}.{os.getpid()}"
    handler = logging.FileHandler(folder / name, encoding="utf-8", errors="backslashreplace")
    link = folder / "wmmd.INFO"
    with suppress(OSError):  # Windows allows links only to some users
        if link.is_symlink():
            link.unlink()
        link.symlink_to(name)
    return handler


@contextmanager
def command_log(arguments: argparse.Namespace) -> Iterator[None]:
    flags, logger = vars(arguments), logging.getLogger("wmmd_caffe_compat")
    handlers: list[logging.Handler] = []
    if flags.get("log_dir") and not flags["logtostderr"]:
        handlers.append(_file_handler(flags["log_dir"]))
    if not handlers or flags["alsologtostderr"]:
        handlers.append(_StderrHandler())
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO + 10 * flags.get("minloglevel", 0))
        for handler in handlers:
            handler.setFormatter(_GlogFormatter())
            stack.enter_context(_also_to(handler))
        yield


@contextmanager
def _also_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("wmmd_caffe_compat")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


@contextmanager
def terminal_level(level: int) -> Iterator[None]:
    """Inside the block the terminal shows nothing below `level`."""
    with ExitStack() as stack:
        for handler in logging.getLogger("wmmd_caffe_compat").handlers:
            if isinstance(handler, _StderrHandler):
                stack.callback(handler.setLevel, handler.level)
                handler.setLevel(level)
        yield


def log_to_file(path: Path) -> AbstractContextManager[None]:
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_GlogFormatter())
    return _also_to(handler)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage().removesuffix(".") + ".") not in self.texts:
            self.texts.append(text)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Keeps the log off the terminal, and yields a list that gains its warnings, for a summary.

    If the block fails they are printed, since they may explain why.
    """
    held = _Warnings()
    try:
        with terminal_level(logging.ERROR), _also_to(held):
            yield held.texts
    except BaseException:
        sys.stderr.writelines(f"Warning: {text}\n" for text in held.texts)
        raise
