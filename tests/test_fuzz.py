"""Damaged files give an InputError or a result, never another exception."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import wdan_task, write, write_images
from test_columns import SAVERS, patients
from test_importer_faults import OLD_NETS
from test_tables import CLEAN
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.adapting.backbones import choose_backbone
from wmmd_caffe_compat.data import photos
from wmmd_caffe_compat.data.samples import read_samples
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver

PIECES = [b"", b"\0", b"\xff", b"0", b"-1", b"9999999999", b"{", b"}", b'"', b"\n", b",", b" "]


def mutations(data, count):
    rng = random.Random(0)
    for _ in range(count):
        # Half the changes fall near an end, where binary files keep their structure.
        at = rng.choice([rng.randrange(len(data)), rng.randrange(-60, 60) % len(data)])
        cut = rng.choice([0, 1, 1, 1, 4, len(data)])
        yield data[:at] + rng.choice([*PIECES, rng.randbytes(1)]) + data[at + cut :]


def fuzz(path, read, count=300):
    refused = 0
    for data in mutations(Path(path).read_bytes(), count):
        Path(path).write_bytes(data)
        refused += 1
        with suppress(InputError):
            read()
            refused -= 1
    assert 0 < refused < count


@pytest.mark.parametrize("suffix", ["caffemodel", "solverstate"])
def test_snapshots(suffix):
    solver = Solver(read_solver(wdan_task(), ["max_iter=1"]))
    solver.solve()
    fuzz(f"run/m_iter_1.{suffix}", lambda: solver.restore(Path("run/m_iter_1.solverstate")))


@pytest.mark.parametrize("name", ["solver.prototxt", "net.prototxt", "source.npz"])
def test_a_solvers_files(name):
    wdan_task()
    fuzz(name, lambda: Solver(read_solver("solver.prototxt")), 150)


@pytest.mark.parametrize("generation", OLD_NETS)
def test_old_nets(generation):
    write("net", "input: 'x' input_dim: [1, 1, 1, 1] " + OLD_NETS[generation])
    fuzz("net", lambda: NetModule(read_net("net").in_phase(pb.TEST)).run())


@pytest.mark.parametrize("name", ["list.txt", "table.csv"])
def test_lists_and_tables(name):
    paths, _ = write_images("images", 4)
    write(name, CLEAN if "csv" in name else "".join(f"{x} {i % 2}\n" for i, x in enumerate(paths)))
    fuzz(name, lambda: read_samples(name, labelled=True))


@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz", "book.xlsx", "columns.parquet"])
def test_mixed_tables(name):
    def encode():
        samples = read_samples(name, labelled=True)
        assert np.isfinite(choose_backbone(samples, None).encode(samples)).all()

    SAVERS[name](patients()[:14], name)
    fuzz(name, encode, 60)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "bmp"])
def test_photographs(suffix):
    Image.effect_mandelbrot((20, 20), (-2, -1, 1, 1), 9).save(path := Path(f"a.{suffix}"))
    fuzz(path, lambda: photos.decode(path.read_bytes(), path.name, 8), 100)
