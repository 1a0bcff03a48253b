"""Lists for the photograph benchmarks, with Caffe's one label column and the forks' two."""

import os
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.files import write_text

from .folders import read_folder

# Each benchmark's domains, with the folder names that copies of it use.
BENCHMARKS: dict[str, dict[str, tuple[str, ...]]] = {
    "office-caltech": {
        "amazon": ("amazon",),
        "caltech": ("caltech", "caltech10"),
        "dslr": ("dslr",),
        "webcam": ("webcam",),
    },
    "office31": {"amazon": ("amazon",), "dslr": ("dslr",), "webcam": ("webcam",)},
    "imageclef": {
        "bing": ("bing", "b"),
        "caltech": ("caltech", "c"),
        "imagenet": ("imagenet", "i"),
        "pascal": ("pascal", "p"),
    },
}
Rows = list[tuple[str, int]]


def read_domains(benchmark: str, root: Path) -> tuple[list[str], dict[str, Rows]]:
    """The sorted class names, and absolute paths with labels for each domain that is present."""
    require(root.is_dir(), f"{root}: not a folder")
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    found = {}
    for domain, spellings in BENCHMARKS[benchmark].items():
        if folder := next((folders[name] for name in spellings if name in folders), None):
            inner = folder / "images"  # the original Office-31 archive has this level
            found[domain] = read_folder(inner if inner.is_dir() else folder, labelled=True)
    require(
        len(found) >= 2,
        f"{root}: expected the folders {listing(BENCHMARKS[benchmark])}, each with a subfolder "
        f"for each class, but found {listing(sorted(folders)) or 'none'}",
    )
    classes = {domain: set(x.labels or ()) for domain, x in found.items()}
    names = sorted(set.union(*classes.values()))
    for domain, own in classes.items():
        if missing := sorted(set(names) - own):
            raise InputError(
                f"{root}: {domain} lacks the classes {listing(missing)}; name them alike"
            )
    return names, {
        domain: [
            (os.path.abspath(path), names.index(label))
            for path, label in zip(x.paths, x.labels or (), strict=True)
        ]
        for domain, x in found.items()
    }


def list_text(rows: Sequence[tuple[str, int]], form: str = "{} {}") -> str:
    for path, _ in rows:
        require("\n" not in path, f"{path!r}: a list cannot hold a name with a line break")
    return "".join(form.format(path, label) + "\n" for path, label in rows)


def write_lists(benchmark: str, root: Path, out: Path) -> list[Path]:
    names, domains = read_domains(benchmark, root)
    texts = {"classes.txt": "".join(f"{name}\n" for name in names)}
    texts |= {f"{domain}.txt": list_text(rows) for domain, rows in domains.items()}
    for source, target in permutations(domains, 2):
        test = list_text(domains[target], "{} {} -1")
        texts[f"{source}_to_{target}/train.txt"] = list_text(domains[source], "{} -1 {}") + test
        texts[f"{source}_to_{target}/test.txt"] = test
    for name, text in texts.items():
        write_text(out / name, text)
    return [out / name for name in texts]
