"""What all commands share: Caffe's flag spelling, the log, and the exit status."""

import argparse
import io
import logging
import math
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

from wmmd_caffe_compat.errors import InputError

from .process import tune_process

BAD_INPUT = 2


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def flag(self, name: str, **options: Any) -> None:
        """Add `--name`, which Caffe's users may also spell `-name`."""
        self.add_argument(f"--{name}", f"-{name}", **options)

    def switch(self, name: str, meaning: str) -> None:
        """Add an on-off flag that also takes gflags' `--name=true` and `--name=false`."""
        self.flag(name, action="store_true", help=meaning)
        for spelling in (f"--{name}", f"-{name}"):
            for word, action in (("true", "store_true"), ("false", "store_false")):
                self.add_argument(
                    f"{spelling}={word}", dest=name, action=action, help=argparse.SUPPRESS
                )

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def whole(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to 2147483647")
    return int(text)


def positive(text: str) -> int:
    if not whole(text):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def positives(text: str) -> tuple[int, ...]:
    return tuple(positive(part.strip()) for part in text.lower().replace("x", ",").split(","))


def numbers(text: str) -> tuple[float, ...]:
    values = tuple(map(float, text.split(",")))
    if not all(map(math.isfinite, values)):
        raise ValueError(text)
    return values


class _GlogHandler(logging.Handler):
    """Writes glog's prefix, which Caffe's log parsers read their times from."""

    def emit(self, record: logging.LogRecord) -> None:
        stamp = datetime.fromtimestamp(record.created).strftime("%m%d %H:%M:%S.%f")
        place = f"{record.process:5d} {record.filename}:{record.lineno}"
        # Looked up on every line, because a progress bar replaces sys.stderr while it shows.
        print(f"{record.levelname[0]}{stamp} {place}] {record.getMessage()}", file=sys.stderr)


def run(parser: Parser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    arguments.words = list(sys.argv[1:] if argv is None else argv)
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("wmmd_caffe_compat"), _GlogHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return arguments.command(arguments) or 0
    except InputError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        return 1
    except (OSError, MemoryError) as error:
        print(f"{parser.prog}: error: {error or 'out of memory'}", file=sys.stderr)
        names_a_bad_path = (
            IsADirectoryError | NotADirectoryError | FileExistsError | PermissionError
        )
        return BAD_INPUT if isinstance(error, names_a_bad_path | FileNotFoundError) else 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
