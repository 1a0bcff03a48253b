"""Image lists: a path on each line, followed by no, one or two labels."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.files import read_text

from .dataset import Dataset, Items, file_stamps
from .images import ImageCache, ImageFormat

MAX_LIST_BYTES = 1 << 30
_LAST_LABEL = re.compile(r"[\s,;]\s*\"?([-+]?\d{1,9})(?:\.\d*)?\"?$")
_PADDING = " \t\r,;"


@dataclass(frozen=True)
class ImageList:
    origin: Path
    names: list[str]  # as written
    paths: list[str]
    lines: list[int] | None  # None for images that no file lists
    labels: np.ndarray | None  # (rows,) or (rows, columns)


def read_image_list(path: Path, root_folder: str = "", label_columns: int = 1) -> ImageList:
    """Paths may hold spaces. Labels are truncated to integers, as in Caffe."""
    names, lines, labels = [], [], []
    for number, line in enumerate(read_text(path, MAX_LIST_BYTES, "a list").split("\n"), start=1):
        if name := line.strip(_PADDING):
            row: list[int] = []
            while len(row) < label_columns and (match := _LAST_LABEL.search(name[-80:])):
                row.insert(0, int(match[1]))
                name = name[: -len(match[0])].rstrip(_PADDING)
            names.append(name.strip('"'))
            lines.append(number)
            labels.append(row)
    require(names, f"{path}: the list is empty; write one 'path label' on each line")
    if any(labels):
        short = [line for line, row in zip(lines, labels, strict=True) if len(row) < label_columns]
        form = "path" + " label" * label_columns
        require(
            not short,
            f"{path}: line {listing(short)}: expected '{form}' with whole-number labels. "
            "Add the labels, or remove the line if it is a heading",
        )
    table: np.ndarray | None = np.array(labels, dtype=np.int64) if any(labels) else None
    if table is not None and label_columns == 1:
        table = table[:, 0]
    return ImageList(path, names, locate_images(path, root_folder, names, lines), lines, table)


def files_listed_in(path: Path, root_folder: str = "") -> list[str]:
    """The existing files that a list of any layer names: one on a line, or several words."""
    joined = root_folder + "/" if os.path.isdir(root_folder) else root_folder
    bases, found = (os.getcwd(), os.path.abspath(path.parent)), []

    def existing(name: str) -> list[str]:
        return [
            x
            for base in dict.fromkeys(bases)
            if os.path.isfile(x := os.path.join(base, joined + name))
        ][:1]

    for line in read_text(path, MAX_LIST_BYTES, "a list").split("\n"):
        name = line.strip(_PADDING)
        while match := _LAST_LABEL.search(name[-80:]):
            name = name[: -len(match[0])].rstrip(_PADDING)
        whole = existing(name.strip('"'))
        found += whole or [x for word in name.split() for x in existing(word)]
    return found


def locate_images(origin: Path, root_folder: str, names: list[str], lines: list[int]) -> list[str]:
    """All images resolve from one place: the working directory, or else the list's folder."""
    # Caffe joins the two as text, so a root folder may also be the start of a file name.
    joined = root_folder + "/" if os.path.isdir(root_folder) else root_folder
    attempts = []
    for base in (os.getcwd(), os.path.abspath(origin.parent)):
        paths = [os.path.join(base, joined + name) for name in names]
        missing = [row for row, path in enumerate(paths) if not os.path.isfile(path)]
        if not missing:
            return paths
        attempts.append((missing, paths))
    missing = min(attempts, key=lambda attempt: len(attempt[0]))[0]
    if _LAST_LABEL.search(names[missing[0]]):
        raise InputError(
            f"{origin}: line {lines[missing[0]]} has more label columns than expected. For the "
            "two-column lists of WMMD-Caffe and mmd-caffe, pass --dialect wmmd-caffe"
        )
    tried = " and ".join(dict.fromkeys(paths[missing[0]] for _, paths in attempts))
    entries = listing((f"line {lines[row]}: {names[row][:200]}" for row in missing), 5, "\n  ")
    raise InputError(
        f"{origin}: {len(missing)} of {len(names)} images are missing:\n  {entries}\n"
        f"Looked for the first at {tried}. Correct the paths or the root folder"
    )


class ImageListDataset(Dataset):
    def __init__(self, entries: ImageList, form: ImageFormat, cache: ImageCache) -> None:
        self.name = str(entries.origin)
        self.entries, self._form, self._cache = entries, form, cache

    def __len__(self) -> int:
        return len(self.entries.paths)

    def read(self, rows: np.ndarray) -> tuple[Items, np.ndarray | None]:
        labels = self.entries.labels
        return [self._image(row) for row in rows], None if labels is None else labels[rows]

    def labels(self) -> np.ndarray | None:
        return self.entries.labels

    def identity(self) -> bytes:
        return repr(self._form).encode() + file_stamps(self.entries.paths)

    def place(self, row: int) -> str:
        lines = self.entries.lines
        return f"{self.name}, line {lines[row]}" if lines else self.entries.paths[row]

    def _image(self, row: int) -> np.ndarray:
        path = self.entries.paths[row]
        with located(self.place(row) if self.entries.lines else self.name):
            return self._cache.get((path, self._form), partial(self._form.load, path))
