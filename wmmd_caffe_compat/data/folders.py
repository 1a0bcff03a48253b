"""Folders of images, with one subfolder for each class or none."""

import os
from dataclasses import dataclass
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, listing, require

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm .pbm .pnm .jp2 .avif".split()
    + [".heic", ".heif"]
)


@dataclass(frozen=True)
class ImageFolder:
    paths: list[Path]
    labels: list[str] | None  # the subfolders' names; None for a flat folder


def is_image_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def _is_stray(name: str) -> bool:
    """What operating systems and archivers leave behind, such as .DS_Store and ._photo.jpg."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def images_under(folder: Path) -> list[Path]:
    """Sorted, from any depth."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not _is_stray(name) and not _loops(Path(parent, name), visited)
        ]
        found += [Path(parent, name) for name in sorted(names) if not _is_stray(name)]
    return [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]


def _loops(folder: Path, visited: set[str]) -> bool:
    return folder.is_symlink() and os.path.realpath(folder) in visited


def read_folder(folder: Path, labelled: bool) -> ImageFolder:
    """With `labelled`, the layout must be FOLDER/CLASS/IMAGE. Otherwise that is only one option."""
    require(folder.is_dir(), f"{folder}: not a folder")
    paths = images_under(folder)
    require(paths, f"{folder}: holds no images (such as .jpg or .png)")
    parts = [path.relative_to(folder).parts for path in paths]
    classes = sorted({part[0] for part in parts if len(part) > 1})
    by_class = all(len(part) == 2 for part in parts) and len(classes) > 1
    if not labelled:
        return ImageFolder(paths, [part[0] for part in parts] if by_class else None)
    if deep := next((part for part in parts if len(part) > 2), None):
        raise InputError(
            f"{folder}: has an extra folder level, as in {Path(*deep)}. Give the folder that "
            f"holds one subfolder for each class, such as {folder.joinpath(*deep[:-2])}"
        )
    if loose := [part[0] for part in parts if len(part) == 1]:
        raise InputError(
            f"{folder}: move these into a subfolder for their class: {listing(loose, 3)}"
        )
    present = {x.name for x in folder.iterdir() if x.is_dir() and not _is_stray(x.name)}
    empty = sorted(present - set(classes))
    require(
        not empty, f"{folder}: these classes have no images; fill or remove them: {listing(empty)}"
    )
    require(
        by_class, f"{folder}: has only the class '{classes[0]}'; a classifier needs two or more"
    )
    return ImageFolder(paths, [part[0] for part in parts])
