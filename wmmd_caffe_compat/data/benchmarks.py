"""Finding the public benchmarks' data: in the cache, in a user's folder, or by download."""

from dataclasses import dataclass
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats.files import cache_folder

from .digits import DIGIT_SETS, prepare, prepared_path
from .download import download
from .named import is_named, load_arrays
from .office import BENCHMARKS, write_lists

_TRAINING_ROWS = {"mnist": 60_000, "usps": 7291, "svhn": 73_257}
_HOW_TO_GET = {
    "office-caltech": "https://github.com/ChristophRaab/Office_Caltech_DA_Dataset",
    "office31": "https://faculty.cc.gatech.edu/~judy/domainadapt/",
    "imageclef": "https://wjdcloud.blob.core.windows.net/dataset/image_CLEF.zip",
}
_SURF = "jindongwang/transferlearning/73cb050b7e8b969b9d0ebb04a9377aa033043eb2/code/BDA/data"
_REVIEWS = (
    "scikit-adaptation/skada-bench/af0537050789583bd4e2697f9a431811b5a46873/data/amazon_review"
)
_FEATURE_FILES = {
    "books_400.mat": (_REVIEWS, "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a"),
    "dvd_400.mat": (_REVIEWS, "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce"),
    "elec_400.mat": (_REVIEWS, "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35"),
    "kitchen_400.mat": (
        _REVIEWS,
        "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5",
    ),
    "Caltech10_SURF_L10.mat": (
        _SURF,
        "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    ),
    "amazon_SURF_L10.mat": (
        _SURF,
        "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    ),
    "dslr_SURF_L10.mat": (
        _SURF,
        "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    ),
    "webcam_SURF_L10.mat": (
        _SURF,
        "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
    ),
}


@dataclass(frozen=True)
class Sources:
    """`copies` holds a folder for each benchmark that the user already has."""

    copies: Path | None = None
    offline: bool = False

    def locate(self, name: str) -> str:
        """What a data layer or `read_samples` takes for a table's name of a domain."""
        family, _, part = name.partition("@")[0].partition("/")
        if family in DIGIT_SETS:
            self._digits(family)
        elif family in BENCHMARKS:
            return str(self._list(family, part))
        elif name in _FEATURE_FILES:
            return str(self._features(name))
        return name if is_named(name) else str(Path(name).absolute())

    def _copy(self, family: str) -> Path | None:
        folders = sorted(self.copies.iterdir()) if self.copies and self.copies.is_dir() else []
        names = (family, f"{family}-images")
        return next(
            (path for path in folders if path.name.lower().replace("_", "-") in names), None
        )

    def _digits(self, name: str) -> None:
        if not prepared_path(name, "train").exists():
            copy = self._copy(name)
            require(copy or not self.offline, f"{name} is missing; run: wmmd data {name}")
            prepare(name, copy)
        rows = len(load_arrays(name).x)
        require(
            rows == _TRAINING_ROWS[name],
            f"this copy of {name} has {rows} of the {_TRAINING_ROWS[name]} training images; "
            f"run: wmmd data {name}",
        )

    def _list(self, family: str, domain: str) -> Path:
        path = cache_folder().absolute() / family / f"{domain}.txt"
        if not path.exists() and (copy := self._copy(family)):
            write_lists(family, copy, path.parent)
        if not path.exists():
            raise InputError(
                f"{family} is missing; get it from {_HOW_TO_GET[family]}, "
                f"then run: wmmd data {family} --from DIR"
            )
        return path

    def _features(self, name: str) -> Path:
        folder, checksum = _FEATURE_FILES[name]
        if self.copies and (copy := next(self.copies.glob(f"*/{name}"), None)):
            return copy
        path, url = (
            cache_folder() / "feature-files" / name,
            f"https://raw.githubusercontent.com/{folder}/{name}",
        )
        remedy = f"{name} is missing; get it from {url} and put it at {path}"
        require(path.exists() or not self.offline, remedy)
        return download([url], f"sha256:{checksum}", path, remedy)
