import bz2
import gzip
import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from support import SHARED
from wmmd_caffe_compat.data.digits import DIGIT_SETS
from wmmd_caffe_compat.data.named import load_arrays

LABELS = np.arange(10, dtype=np.uint8)


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, (10, *shape), dtype=np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def write_mnist(folder, packed=True):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for split in ("train", "t10k"):
        for name, array in (("images-idx3", pixels(28, 28)), ("labels-idx1", LABELS)):
            data = gzip.compress(idx(array)) if packed else idx(array)
            Path(folder, f"{split}-{name}-ubyte{'.gz' * packed}").write_bytes(data)


def assert_prepared(name, images):
    arrays = load_arrays(name)
    np.testing.assert_array_equal(arrays.x, images.reshape(arrays.x.shape))
    np.testing.assert_array_equal(arrays.y, LABELS)


@pytest.mark.parametrize("form", ["gz", "torchvision", "keras"])
def test_mnist_forms(wmmd, form):
    if form == "keras":
        Path("copy").mkdir()
        images = pixels(28, 28)
        np.savez("copy/mnist.npz", x_train=images, y_train=LABELS, x_test=images, y_test=LABELS)
    else:
        write_mnist("copy" if form == "gz" else "copy/MNIST/raw", packed=form == "gz")
    wmmd("data", "mnist", "--from", "copy")
    assert_prepared("mnist", pixels(28, 28))
    assert_prepared("mnist/test", pixels(28, 28))


@pytest.mark.parametrize("file", ["usps.bz2", "zip.train", "usps.h5"])
def test_usps_forms(wmmd, file):
    signed = pixels(256) / 127.5 - 1
    if file == "usps.bz2":
        lines = (
            f"{label + 1} " + " ".join(f"{i}:{x:.6f}" for i, x in enumerate(row, 1))
            for label, row in enumerate(signed)
        )
        Path(file).write_bytes(bz2.compress("\n".join(lines).encode()))
    elif file == "zip.train":
        np.savetxt(file, np.column_stack([LABELS, signed]))
    else:
        with h5py.File(file, "w") as stored:
            for split in ("train", "test"):
                stored[f"{split}/data"], stored[f"{split}/target"] = (signed + 1) / 2, LABELS
    wmmd("data", "usps", "--from", file)
    assert_prepared("usps", pixels(256))


def test_svhn_calls_zero_ten(wmmd):
    labels = np.where(LABELS, LABELS, 10)[:, None]
    savemat("train_32x32.mat", {"X": pixels(32, 32, 3).transpose(1, 2, 3, 0), "y": labels})
    wmmd("data", "svhn", "--from", ".")
    assert_prepared("svhn", pixels(32, 32, 3))


def test_download_verifies_checksums(wmmd, server, monkeypatch):
    write_mnist("served")
    assert "its checksum is not" in wmmd("data", "mnist", "--mirror", server, status=2)
    assert not list(Path("cache").iterdir())
    sums = {
        x.name: f"md5:{hashlib.md5(x.read_bytes()).hexdigest()}" for x in Path("served").iterdir()
    }
    mirrors = (f"{server}/absent", server)
    monkeypatch.setitem(
        DIGIT_SETS, "mnist", replace(DIGIT_SETS["mnist"], checksums=sums, mirrors=mirrors)
    )
    wmmd("data", "mnist")
    assert_prepared("mnist", pixels(28, 28))


def test_an_archive_is_never_unpacked(wmmd):
    Path("inner").mkdir()
    np.savez("inner/mnist.npz", x_train=pixels(28, 28), y_train=LABELS)
    with zipfile.ZipFile("inner/mnist.npz", "a") as archive:
        archive.writestr("../outside.txt", "text")
    wmmd("data", "mnist", "--from", "inner")
    assert_prepared("mnist", pixels(28, 28))
    assert not list(Path().rglob("outside.txt"))


def test_bad_copies_are_refused(wmmd):
    assert "no training split" in wmmd("data", "mnist", "--from", ".", status=2)
    write_mnist("copy")
    damaged = Path("copy/train-images-idx3-ubyte.gz")
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert "cannot be read as an IDX file" in wmmd("data", "mnist", "--from", "copy", status=2)
    assert not Path("cache").exists()


@pytest.mark.shared
@pytest.mark.parametrize(("name", "zeros"), [("mnist", 5923), ("usps", 1194), ("svhn", 84)])
def test_the_public_copies(wmmd, name, zeros):
    wmmd("data", name, "--from", SHARED / "data" / name)
    assert np.bincount(load_arrays(name).y)[0] == zeros
