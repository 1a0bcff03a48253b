"""Tasks from folders of real domains: each pair as it is, and with the target's classes thinned."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wmmd_caffe_compat.errors import require

PAIRS = 2  # of each family
MAX_ROWS, ROWS_PER_CLASS, MIN_CLASS_ROWS = 2000, 90, 5
LEAST_KEPT_OF_TWO, LEAST_KEPT = 0.2, 0.05  # of the class that is thinned most


@dataclass(frozen=True)
class ShiftTask:
    name: str  # FAMILY:SOURCE>TARGET:KIND
    source: Any  # a DataFrame or an array
    labels: np.ndarray
    target: Any
    truth: np.ndarray

    @property
    def family(self) -> str:
        return self.name.partition(":")[0]


def shift_tasks(root: Path, with_others: bool = False) -> Iterator[ShiftTask]:
    """`root` has a folder for each family, with a .csv.gz or .npz file for each domain.

    `with_others` adds tasks that the suite lacks, whose names end in "+": each skew the other way
    round, and up to two more pairs of each family.
    """
    families = [sorted([*x.glob("*.csv.gz"), *x.glob("*.npz")]) for x in sorted(root.glob("*/"))]
    families = [files for files in families if len(files) > 1]
    require(families, f"{root}: has no folder with several .csv.gz or .npz files")
    for files in families:
        pairs = list(itertools.pairwise([*files, files[0]]))[:PAIRS]
        for pair in pairs:
            yield from itertools.islice(_tasks(*pair), 2 + with_others)
        others = [x for x in itertools.permutations(files[::-1], 2) if x not in pairs]
        for pair in others[:: max(len(others) // PAIRS, 1)][: PAIRS * with_others]:
            yield from _tasks(*pair, mark="+")


def _tasks(source_file: Path, target_file: Path, mark: str = "") -> Iterator[ShiftTask]:
    """The draws follow the suite's own, so that its recorded baselines are of the same rows."""
    (source, labels), (target, truth) = _read(source_file), _read(target_file)
    family, first, second = source_file.parent.name, _stem(source_file), _stem(target_file)
    rng = np.random.default_rng(zlib.crc32((family + first + second).encode()))
    names, counts = np.unique(labels, return_counts=True)
    names = names[counts >= MIN_CLASS_ROWS]
    size = max(MAX_ROWS, ROWS_PER_CLASS * len(names))
    taught, usable = (np.flatnonzero(np.isin(x, names)) for x in (labels, truth))
    taught = taught[rng.permutation(len(taught))[:size]]

    def task(kind: str, kept: np.ndarray) -> ShiftTask:
        rows = np.flatnonzero(rng.random(len(usable)) < kept[np.searchsorted(names, truth[usable])])
        rows = usable[rng.permutation(rows)[:size]]
        parts = _rows(source, taught), labels[taught], _rows(target, rows), truth[rows]
        return ShiftTask(f"{family}:{first}>{second}:{kind}", *parts)

    yield task(f"natural{mark}", np.ones(len(names)))
    ladder = np.geomspace(1, LEAST_KEPT_OF_TWO if len(names) == 2 else LEAST_KEPT, len(names))
    order = rng.permutation(len(names))
    yield task(f"skew{mark}", ladder[order])
    yield task("reversed skew+", ladder[::-1][order])


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _read(path: Path) -> tuple[Any, np.ndarray]:
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            return arrays["x"].astype(np.float32), arrays["y"].astype(int)
    table = pd.read_csv(path)
    return table, table.pop("label").to_numpy(str)


def _rows(data: Any, rows: np.ndarray) -> Any:
    return data[rows] if isinstance(data, np.ndarray) else data.iloc[rows].reset_index(drop=True)
