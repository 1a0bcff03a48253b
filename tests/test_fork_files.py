"""The forks' own prototxts train with nothing changed but their data."""

import re
from pathlib import Path
from string import Template

import numpy as np
import pytest

from support import SHARED, metrics, sets, write, write_images, write_lmdb
from wmmd_caffe_compat.formats.blobs import write_mean

pytestmark = [pytest.mark.shared, pytest.mark.slow]
FORKS = SHARED / "forks"


@pytest.mark.parametrize(
    "solver", sorted(FORKS.rglob("*solver.prototxt")), ids=lambda x: str(x.relative_to(FORKS))
)
def test_trains(solver, wmmd):
    paths, images = write_images("images", 8, size=(256, 256))
    pairs = [f"-1 {row}" if row % 2 else f"{row} -1" for row in range(8)]
    labels = pairs if "mmd-caffe" in str(solver) else range(8)
    write("list.txt", "".join(f"{x} {y}\n" for x, y in zip(paths, labels, strict=True)))
    write_lmdb("db", images.transpose(0, 3, 1, 2), range(8))
    write_mean("mean", np.full((3, 256, 256), 120))
    values = {
        "grl_upper_bound": 1,
        "grl_alpha": 10,
        "grl_max_iter": 10,
        "test_iter": 1,
        "max_iter": 2,
    }
    net = solver.with_name(solver.name.replace("solver", "train_val")).read_text()
    net = re.sub(r'source: *".*?"', f'source: "{"db" if "LMDB" in net else "list.txt"}"', net)
    net = re.sub(r'mean_file: *".*?"', 'mean_file: "mean"', net)
    if "RTN" not in str(solver):  # whose Reshape layers are written for 64 rows
        net = re.sub(
            r"\b(batch_size|num): *\d\d+", r"\1: 4", net
        )  # which only keeps the test quick
    write("net.prototxt", Template(net).substitute(values))
    write(
        "solver.prototxt",
        Template(solver.read_text()).substitute(values, net="", snapshots_path="."),
    )
    quick = ["net=net.prototxt", "max_iter=2", "display=1", "test_iter=1", "test_interval=2"]
    quick += ["test_initialization=false", "snapshot_after_train=false", "base_lr=1e-6"]
    assert "dialect of" in wmmd(
        "train", "--solver", "solver.prototxt", "--out", "out", *sets(*quick)
    )
    assert all(np.isfinite(step["loss"]) for step in metrics("out", "train"))
    assert len(metrics("out", "test")) == 1
    assert Path("list.txt").read_text().count("\n") == 8
