"""A result folder changes all at once or not at all, and loses nothing that was there."""

import itertools
import logging
import os
import shutil
import signal
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.locking import locked_folder

log = logging.getLogger(__name__)

DRAFT, DESCRIPTION = ".partial-result", "model.json"
# A folder without these is no result. They leave first and arrive last.
SEALS = (DESCRIPTION, "predictions.csv")
RESULT_FILES = (
    *SEALS,
    *("proportions.csv", "review.csv", "review-[0-9]*.csv", "report.html", "metrics.jsonl"),
    *(
        "model.onnx",
        "model.caffemodel",
        "novelty.npz",
        "text_model",
        "backbone.onnx",
        "backbone.safetensors",
    ),
    *("classes.txt", "adapt.log"),
    *("adapt_solver.prototxt", "adapt_net.prototxt", "standardize.caffemodel", "model_iter_*"),
    *("source_rows.npz", "target_rows.npz", "source_list.txt", "target_list.txt"),
    *("resolved_*.prototxt", "landmarks.csv", "landmarks.png"),
)


@contextmanager
def whole_result(
    out: Path, inputs: Iterable[str | Path | None] = (), kept: Collection[str] = ()
) -> Iterator[Path]:
    """Yields an empty folder, whose files enter `out` only if the block ends without an error.

    An earlier result then moves to `out/earlier-N`, except for the files named in `kept`.
    """
    earlier = [path for path in _result_files(out) if path.name not in kept]
    for given, path in itertools.product(filter(None, inputs), earlier):
        require(
            not (os.path.exists(given) and path.samefile(given)),
            f"{given} is an input of this run and would be replaced; copy it elsewhere, or choose "
            "another folder with --out",
        )
    with locked_folder(out):
        draft = out / DRAFT
        shutil.rmtree(draft, ignore_errors=True)  # from a run that was killed
        draft.mkdir()
        try:
            yield draft
            with _uninterrupted():
                _replace(out, sorted(draft.iterdir(), key=lambda x: x.name in SEALS), kept)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _result_files(out: Path) -> list[Path]:
    return [path for pattern in RESULT_FILES for path in sorted(out.glob(pattern))]


def _replace(out: Path, new: list[Path], kept: Collection[str]) -> None:
    old = [path for path in _result_files(out) if path.name not in kept]
    old += [out / x.name for x in new if os.path.lexists(out / x.name) and out / x.name not in old]
    if old:
        folders = (out / f"earlier-{number}" for number in itertools.count(1))
        earlier = next(folder for folder in folders if not folder.exists())
        earlier.mkdir()
        log.warning("The result that was in %s has moved to %s", out, earlier)
        for path in old:
            path.rename(earlier / path.name)
    for path in new:
        path.rename(out / path.name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Signals that arrive inside the block are raised after it."""
    arrived: list[int] = []
    previous = {}
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, lambda number, _: arrived.append(number))
    except ValueError:  # only the main thread has handlers, and only it is interrupted
        pass
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    for late in arrived[:1]:
        signal.raise_signal(late)
