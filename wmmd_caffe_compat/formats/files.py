"""Finding input files and writing output files whole."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, require

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]


def find(path: StrPath, named_in: Path | None = None) -> Path:
    """Look from the working directory, as Caffe does, then from the file that names `path`."""
    if not os.fspath(path):
        raise InputError("a file name is empty; give a path")
    wanted = Path(path).expanduser()
    places = [wanted] if named_in is None else [wanted, named_in.parent / wanted]
    if found := [place for place in places if os.path.exists(place)]:
        if not found[0].samefile(found[-1]):
            log.warning("Using %s from the working directory, not %s", found[0], found[-1])
        return found[0]
    if wanted.parts[:1] == ("prototxt",):
        shipped = Path(str(files("wmmd_caffe_compat.prototxt")), *wanted.parts[1:])
        if shipped.exists():
            return shipped
    tried = " and ".join(dict.fromkeys(os.path.abspath(place) for place in places))
    raise InputError(f"cannot find '{path}'; looked for {tried}. Correct the path")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise InputError(
                    f"{path}: {size:,} bytes is over the limit of {limit:,} for this kind of file; "
                    "check that it is the right one"
                )
            # Pipes and devices report no size.
            return file.read(size or min(limit, 1 << 26))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def read_text(path: Path, limit: int, kind: str) -> str:
    """Bytes that are not UTF-8 pass through, as Caffe allows them in comments and paths."""
    data = io.BytesIO(read_bytes(path, limit))
    text = io.TextIOWrapper(data, encoding="utf-8-sig", errors="surrogateescape").read()
    if "\0" in text:
        raise InputError(
            f"{path}: this is a binary file (such as weights) or UTF-16 text, where {kind} is "
            "expected. Check that the arguments are not swapped, and save text as UTF-8"
        )
    return text


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Add `path` to a failed write's error, which names no file when the disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = os.fspath(path)
        raise


@contextmanager
def whole_file(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        with naming(path):
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: StrPath, data: bytes | memoryview) -> None:
    """Also for libraries whose own writers abort, or hide the cause, on a full disk."""
    with whole_file(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: StrPath, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def cache_folder() -> Path:
    """Where datasets and pretrained weights are kept."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("WMMD_DATA") or user_cache_path("wmmd")).expanduser()


def check_output(output: Path, *inputs: StrPath | None) -> None:
    require(not output.is_dir(), f"{output}: is a folder; name a file")
    for given in filter(None, inputs):
        same = output.exists() and os.path.exists(given) and output.samefile(given)
        require(not same, f"{output}: is also an input; choose another name for the output")
