"""Where a run writes. Nothing that another run left there is ever lost."""

import glob
import itertools
import json
import logging
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import write_text
from wmmd_caffe_compat.formats.locking import BusyError, locked_folder
from wmmd_caffe_compat.formats.solverstate import SolverState, read_solverstate

from .spec import SolverSpec

log = logging.getLogger(__name__)

METRICS = "metrics.jsonl"
METRICS_VERSION = 1
REPORT = "report.html"
_CONCLUSIONS = ("summary", "witness", "view")  # the kinds of record that only a finished run has


def read_metrics(path: Path) -> list[dict[str, Any]]:
    """A last line that a crash cut short is left out."""
    *lines, _ = path.read_text(encoding="utf-8", errors="replace").split("\n")
    try:
        records = [json.loads(line) for line in lines if line.strip()]
        versions = [record.get("version", 0) for record in records if record["iteration"] >= 0]
        newest = max(versions, default=0)
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{path}: this is not a run's metrics file; move it away") from None
    require(newest <= METRICS_VERSION, f"{path}: written by a newer release; upgrade to read it")
    return records


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _leading_to(state: SolverState, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The records before the state's iteration, if they are its run's."""
    before = [x for x in records if x["iteration"] < state.iteration]
    starts = [(x.get("run", ""), x.get("seed")) for x in before if x.get("kind") == "start"]
    if starts[-1:] != [(state.run, state.seed)]:
        return []
    return [x for x in before if x.get("kind") not in _CONCLUSIONS]


class RunFolder:
    def __init__(self, prefix: Path) -> None:
        self.path, self.stem = prefix.parent, prefix.name
        self.records = self.path  # where all but the snapshots go
        self._inputs: set[Path] = set()
        self._written: set[Path] = set()
        self._earlier: Path | None = None

    def snapshot(self, iteration: int, suffix: str) -> Path:
        return self.path / f"{self.stem}_iter_{iteration}{suffix}"

    def snapshots(self) -> dict[Path, int]:
        """This prefix's weights and states, with their iterations."""
        pattern = re.compile(re.escape(self.stem) + r"_iter_(\d+)\.(caffemodel|solverstate)(\.h5)?")
        names = os.listdir(self.path) if self.path.is_dir() else []
        matches = filter(None, map(pattern.fullmatch, names))
        return {self.path / match[0]: int(match[1]) for match in matches}

    def _generations(self) -> dict[Path, int]:
        """Of this prefix's states. It is 0 for one that does not say, or cannot be read."""
        found = {path: 0 for path in self.snapshots() if ".solverstate" in path.suffixes[-2:]}
        for path in found:
            with suppress(InputError):
                found[path] = read_solverstate(path, with_history=False).generation
        return found

    def next_generation(self) -> int:
        return 1 + max(self._generations().values(), default=0)

    def latest_state(self) -> Path | None:
        """The last one of the last run, which may have resumed from below another's."""
        iterations, generations = self.snapshots(), self._generations()
        states = [path for path in generations if not generations[path]]
        if known := [path for path in generations if generations[path]]:
            last = max(known, key=lambda path: (generations[path], iterations[path]))
            states = [last, *(x for x in states if x.stat().st_mtime >= last.stat().st_mtime)]
        return max(states, key=iterations.__getitem__, default=None)

    @property
    def _side_records(self) -> Path:
        return self.path / f"{self.stem}_records"

    @contextmanager
    def locked(self, may_share: bool = False) -> Iterator[None]:
        """Keep other commands out.

        Caffe's users train several prefixes in one folder at once. With `may_share`, a run that
        finds the folder held for another prefix keeps its records in a subfolder.
        """
        with ExitStack() as stack:
            stack.enter_context(locked_folder(self.path, f".{self.stem}.snapshots.lock"))
            try:
                stack.enter_context(locked_folder(self.path))
            except BusyError:
                if not may_share:
                    raise
                self.records = self._side_records
                stack.enter_context(locked_folder(self.records))
                log.warning("%s is in use, so this run's records go to %s", self.path, self.records)
            yield

    def protect(self, inputs: Iterable[Path]) -> None:
        self._inputs.update(path.resolve() for path in inputs)

    def is_input(self, path: Path) -> bool:
        return path.resolve() in self._inputs

    def check_writable(self, needed_bytes: int) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write there ({error.strerror}); choose a folder with --out"
            ) from None
        free = shutil.disk_usage(self.path).free
        require(
            needed_bytes <= free,
            f"{self.path}: a snapshot needs {needed_bytes / 1e6:,.1f} MB and {free / 1e6:,.1f} MB "
            "is free; make room, or choose another folder with --out",
        )

    def check_not_input(self, path: Path) -> None:
        require(
            not self.is_input(path),
            f"{path} is an input of this run and would be overwritten; choose a folder with --out",
        )

    def claim(self, path: Path) -> Path:
        """Make way for a new file, moving what another run left there to a subfolder."""
        self.check_not_input(path)
        if path.exists() and path not in self._written:
            if self._earlier is None:
                folders = (self.records / f"earlier-{number}" for number in itertools.count(1))
                self._earlier = next(folder for folder in folders if not folder.exists())
                self._earlier.mkdir()
                log.warning("Moving an earlier run's files to %s", self._earlier)
            path.rename(self._earlier / path.name)
        self._written.add(path)
        return path

    def write(self, name: str, text: str) -> None:
        path = self.records / name
        unchanged = path.is_file() and path.read_bytes() == text.encode(errors="surrogateescape")
        if not unchanged:
            write_text(self.claim(path), text)

    def history(self, state: SolverState) -> tuple[Path | None, list[dict[str, Any]]]:
        """The metrics that led to a state, and their folder. A later run may have moved them."""
        for home in dict.fromkeys([self.records, self.path, self._side_records]):
            earlier = sorted(home.glob("earlier-*"), key=lambda x: (len(x.name), x.name))
            for folder in (home, *reversed(earlier)):
                with suppress(InputError, OSError):
                    kept = _leading_to(state, read_metrics(folder / METRICS))
                    if kept:
                        return folder, kept
        return None, []

    def begin(self, state: SolverState | None) -> None:
        """Start the metrics, or take them back to the state that the run resumes from."""
        for leftover in self.path.glob(f".partial-*-{glob.escape(self.stem)}_iter_*"):
            leftover.unlink(missing_ok=True)  # from a run that was killed while it wrote
        path = self.records / METRICS
        folder, kept = self.history(state) if state else (None, [])
        if state and path.exists():
            read_metrics(path)  # which refuses a newer release's
            if (
                folder == self.records
                and max(self.snapshots().values(), default=0) == state.iteration
            ):
                self._written.add(path)  # what is dropped led to no snapshot, and will be redone
        # Left in place, they could be mistaken for this run's.
        for stale in (
            self.records / REPORT,
            *([] if state and state.iteration else self.snapshots()),
        ):
            if stale.exists() and not self.is_input(stale):
                self.claim(stale)
        write_text(self.claim(path), "".join(json.dumps(record) + "\n" for record in kept))

    def record(self, kind: str, iteration: int, **fields: Any) -> None:
        line = json.dumps(_finite({"kind": kind, "iteration": iteration, **fields}))
        with (self.records / METRICS).open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def run_folder(spec: SolverSpec, out: Path | None) -> RunFolder:
    """As in Caffe master, a missing prefix or a folder takes the solver file's name."""
    stated = spec.param.snapshot_prefix
    prefix = Path(stated) if stated else spec.origin.with_suffix("")
    if stated.endswith("/") or (stated and prefix.is_dir() and out is None):
        prefix /= spec.origin.stem
    return RunFolder(prefix if out is None else out / prefix.name)
