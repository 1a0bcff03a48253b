"""MNIST, USPS and SVHN, read from the forms in which people have them."""

import bz2
import gzip
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.errors import InputError, located, require
from wmmd_caffe_compat.formats.files import cache_folder, whole_file
from wmmd_caffe_compat.formats.hdf5 import is_hdf5, read_hdf5

from .arrays import Arrays, checked, decoding, read_mat
from .download import download

Splits = dict[str, Arrays]
SPLITS = ("train", "test")
CACHE_VERSION = 1


def _split_of(path: Path) -> str:
    name = path.name.lower()
    return "test" if "t10k" in name or "test" in name or name.startswith("usps.t") else "train"


def _unpacked(path: Path) -> bytes:
    unpack = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix.lower(), bytes)
    return unpack(path.read_bytes())


def _read_idx(path: Path) -> np.ndarray:
    with decoding(path, "an IDX file"):
        data = _unpacked(path)
        if data[:3] != b"\0\0\x08":
            raise ValueError("it does not start as one")
        shape = np.frombuffer(data, ">u4", data[3], offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())


def _read_npz(path: Path) -> Splits:
    """The layout of Keras's mnist.npz."""
    with decoding(path, "arrays named x_train and y_train"), np.load(path) as stored:
        present = ("train", "test") if "x_test" in stored else ("train",)
        return {split: Arrays(stored[f"x_{split}"], stored[f"y_{split}"]) for split in present}


def _read_mnist(path: Path) -> Splits:
    if "images" not in path.name:
        return {}
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    require(labels.exists(), f"{labels}: not found; keep the labels beside the images")
    return {_split_of(path): Arrays(_read_idx(path), _read_idx(labels))}


def _read_usps(path: Path) -> Splits:
    splits = {}
    if is_hdf5(path):
        with read_hdf5(path, "USPS as train/data and train/target") as file:
            for split in SPLITS:
                images = file[f"{split}/data"][()].reshape(-1, 16, 16)
                splits[split] = Arrays(images, file[f"{split}/target"][()])
        return splits
    with decoding(path, "USPS in LIBSVM's or zip.train's text form"):
        data = _unpacked(path)
        if b":" in data:
            from io import BytesIO

            from sklearn.datasets import load_svmlight_file

            sparse, labels = load_svmlight_file(BytesIO(data), n_features=256, zero_based=False)
            pixels, labels = sparse.toarray(), labels - 1
        else:
            table = np.loadtxt(data.decode("utf-8-sig").splitlines(), ndmin=2)
            pixels, labels = table[:, 1:], table[:, 0]
        return {_split_of(path): Arrays(((pixels + 1) / 2).reshape(len(labels), 16, 16), labels)}


def _read_svhn(path: Path) -> Splits:
    with decoding(path, "SVHN's cropped digits (X and y)"):
        stored = read_mat(path)
        return {_split_of(path): Arrays(stored["X"].transpose(3, 0, 1, 2), stored["y"] % 10)}


@dataclass(frozen=True)
class DigitSet:
    size: int
    read: Callable[[Path], Splits]
    patterns: tuple[str, ...]
    mirrors: tuple[str, ...]
    checksums: dict[str, str]


DIGIT_SETS = {
    "mnist": DigitSet(
        28,
        _read_mnist,
        ("train-images*ubyte*", "t10k-images*ubyte*"),
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist",
            "https://storage.googleapis.com/cvdf-datasets/mnist",
        ),
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "usps": DigitSet(
        16,
        _read_usps,
        ("usps", "usps.t", "usps*.bz2", "usps*.h5", "zip.train*", "zip.test*"),
        ("https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass",),
        {
            "usps.bz2": "md5:ec16c51db3855ca6c91edd34d0e9b197",
            "usps.t.bz2": "md5:8ea070ee2aca1ac39742fdd1ef5ed118",
        },
    ),
    "svhn": DigitSet(
        32,
        _read_svhn,
        ("train_32x32.mat", "test_32x32.mat"),
        ("http://ufldl.stanford.edu/housenumbers",),
        {
            "train_32x32.mat": "md5:e26dedcc434d2e4c54c9b2d4a06d8373",
            "test_32x32.mat": "md5:eb5a983be6a315427106f1b164d9cef3",
        },
    ),
}


def prepared_path(name: str, split: str) -> Path:
    return cache_folder() / name / f"{split}.v{CACHE_VERSION}.npz"


def prepare(name: str, copy: Path | None = None, mirror: str | None = None) -> Splits:
    """Put a dataset in the cache, from a local file or folder, or else by download."""
    digits = DIGIT_SETS[name]
    if copy is None:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=cache_folder()) as folder:
            for file, checksum in digits.checksums.items():
                urls = [
                    f"{url.rstrip('/')}/{file}" for url in ([mirror] if mirror else digits.mirrors)
                ]
                remedy = f"With a copy at hand, run: wmmd data {name} --from PATH"
                download(urls, checksum, Path(folder, file), remedy)
            return prepare(name, Path(folder))
    splits: Splits = {}
    for path in _candidates(name, copy):
        found = _read_npz(path) if path.suffix.lower() == ".npz" else digits.read(path)
        with located(path):
            splits = {key: _as_digits(part, digits.size) for key, part in found.items()} | splits
    if "train" not in splits:
        forms = ", ".join([*digits.patterns, f"{name}*.npz"])
        raise InputError(f"{copy}: holds no training split of {name}; expected one of {forms}")
    for split, part in splits.items():
        with whole_file(prepared_path(name, split)) as scratch:
            np.savez(scratch, x=part.x, y=np.asarray(part.y))
    return splits


def _candidates(name: str, copy: Path) -> list[Path]:
    if copy.is_file():
        return [copy]
    patterns = [*DIGIT_SETS[name].patterns, f"{name}*.npz"]
    # Up to two folders down, as in torchvision's MNIST/raw.
    found = (copy.glob("*/" * depth + pattern) for depth in range(3) for pattern in patterns)
    return [path for paths in found for path in sorted(paths) if path.is_file()]


def _as_digits(part: Arrays, size: int) -> Arrays:
    part = checked(part.x, part.y)
    x, y = part.x, np.asarray(part.y)
    require(x.shape[1:3] == (size, size), f"expected {size}x{size} images, not {x.shape[1:]}")
    require(np.isin(y, range(10)).all(), "expected the digits 0 to 9 as labels")
    if x.dtype.kind == "f" and x.max() <= 1:
        x = (x * 255).round()
    require(x.min() >= 0 and x.max() <= 255, "expected pixels from 0 to 1, or from 0 to 255")
    return Arrays(x.astype(np.uint8), y.astype(np.int64))
