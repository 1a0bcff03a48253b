"""What all commands share: Caffe's flag spelling, the log, and the exit status."""

import argparse
import io
import math
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from wmmd_caffe_compat.errors import InputError

from .logs import command_log
from .process import skip_full_collections, tune_process

BAD_INPUT = 2
_TRUE, _FALSE = ("1", "t", "true", "y", "yes"), ("0", "f", "false", "n", "no")  # as in gflags
_NAMING_USERS_CODE = ("script", "layers", "allow_python")
CAFFE_VERBS = ("train", "test", "time", "device_query")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._switches: set[str] = set()

    def flag(self, name: str, **options: Any) -> None:
        """Add `--name`, which Caffe's users may also spell `-name`."""
        self.add_argument(f"--{name}", f"-{name}", **options)

    def switch(self, name: str, meaning: str, default: bool = False) -> None:
        """Add an on-off flag that also takes gflags' `--noname`, `--name=0`, `--name=yes`..."""
        self._switches.add(name)
        self.flag(name, action="store_true", default=default, help=meaning)
        self.flag(f"no{name}", dest=name, action="store_false", help=argparse.SUPPRESS)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = sys.argv[1:] if args is None else args
        return super().parse_known_args([self._plain_switch(word) for word in words], namespace)

    def _plain_switch(self, word: str) -> str:
        flag, equals, value = word.partition("=")
        name = flag.lstrip("-")
        if not (equals and flag != name and name in self._switches):
            return word
        if value.lower() not in _TRUE + _FALSE:
            self.error(f"{word}: give true or false")
        return f"--{name}" if value.lower() in _TRUE else f"--no{name}"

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


def _verb_first(words: list[str]) -> list[str]:
    """gflags also takes flags before the verb: `caffe -gpu 0 train`."""
    for index, word in enumerate(words):
        is_value = index and words[index - 1].startswith("-") and "=" not in words[index - 1]
        is_value = is_value and not words[index - 1].endswith("logtostderr")
        if not (word.startswith("-") or is_value):
            return [word, *words[:index], *words[index + 1 :]] if word in CAFFE_VERBS else words
    return words


def _device_fault(error: Exception) -> tuple[str, int] | None:
    """The message and exit status for those of torch's errors that a user can remedy."""
    text = str(error)
    if "device-side assert" in text:
        return "a label or index is out of range. Run with --cpu to see which one", BAD_INPUT
    signs = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    if isinstance(error, MemoryError) or any(sign in text for sign in signs):
        on_gpu = any(library in text for library in ("CUDA", "CUBLAS", "CUDNN", "MPS"))
        remedy = "Lower the batch size (in training, iter_size makes up for it)"
        if on_gpu:
            return f"the GPU is out of memory. {remedy}, or run with --cpu", 1
        return f"out of memory. {remedy}", 1
    return None


def run(parser: Parser, argv: Sequence[str] | None) -> int:
    words = _verb_first(list(sys.argv[1:] if argv is None else argv))
    arguments = parser.parse_args(words)
    arguments.words = words
    tune_process()
    if argv is None and not any(vars(arguments).get(flag) for flag in _NAMING_USERS_CODE):
        skip_full_collections()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with command_log(arguments):
            return arguments.command(arguments) or 0
    except InputError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        return 1
    except (RuntimeError, MemoryError) as error:
        if not (fault := _device_fault(error)):
            raise
        print(f"{parser.prog}: error: {fault[0]}", file=sys.stderr)
        return fault[1]
    except OSError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        names_a_bad_path = (
            IsADirectoryError | NotADirectoryError | FileExistsError | PermissionError
        )
        return BAD_INPUT if isinstance(error, names_a_bad_path | FileNotFoundError) else 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 1
