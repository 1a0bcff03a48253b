"""What a data layer reads from."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from wmmd_caffe_compat.formats.files import StrPath

# Images are (height, width, channels), in BGR order. Feature rows are vectors.
Items = Sequence[np.ndarray] | np.ndarray


class Dataset(ABC):
    name: str
    in_memory = False  # reading is then too cheap to be worth a thread

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, rows: np.ndarray) -> tuple[Items, np.ndarray | None]:
        """The items and labels at `rows`. May be called from several threads."""

    @abstractmethod
    def labels(self) -> np.ndarray | None:
        """Every row's label, or None if the data has none."""

    @abstractmethod
    def identity(self) -> bytes:
        """Changes whenever the items do, and does not depend on the labels."""

    @property
    def labels_are_listed(self) -> bool:
        """Whether `labels` returns without a pass over the data."""
        return True

    def place(self, row: int) -> str:
        """Where a user finds this row."""
        return f"{self.name}, row {row + 1}"


class ArrayDataset(Dataset):
    in_memory = True

    def __init__(self, name: str, items: np.ndarray, labels: np.ndarray | None) -> None:
        self.name, self.items, self._labels = name, items, labels

    def __len__(self) -> int:
        return len(self.items)

    def read(self, rows: np.ndarray) -> tuple[Items, np.ndarray | None]:
        return self.items[rows], None if self._labels is None else self._labels[rows]

    def labels(self) -> np.ndarray | None:
        return self._labels

    def identity(self) -> bytes:
        return repr(
            (self.items.shape, hashlib.sha256(np.ascontiguousarray(self.items).data).hexdigest())
        ).encode()


def file_stamps(paths: Iterable[StrPath]) -> bytes:
    stats = ((os.path.abspath(path), os.stat(path)) for path in paths)
    return repr([(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]).encode()
