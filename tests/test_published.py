"""The paper's recipes on the real weights and data."""

from pathlib import Path

import pytest

from support import SHARED, metrics, sets, write

pytestmark = [pytest.mark.shared, pytest.mark.slow]
RELEASE = SHARED / "forks/wmmd-caffe"
GOOGLENET = SHARED / "weights/bvlc_googlenet.caffemodel"


def test_the_authors_googlenet_recipe_takes_the_same_first_steps(wmmd):
    """The losses are this project's own, recorded with seed 1. Only the batch is smaller."""
    rows = (RELEASE / "data/amazon_to_caltech/traina2c.txt").read_text().splitlines()[::260][:8]
    write("data/amazon_to_caltech/traina2c.txt", "".join(f"{RELEASE}/{x}\n" for x in rows))
    Path("models").symlink_to(RELEASE / "models")
    settings = ["data.image_data_param.batch_size=8", "random_seed=1", "max_iter=4", "display=1"]
    settings += ["test_iter=", "test_interval=0", "snapshot_after_train=false"]
    solver = "models/amazon_to_caltech/googlenet_solver.prototxt"
    wmmd("train", "--solver", solver, "--weights", GOOGLENET, "--out", "out", *sets(*settings))
    losses = [step["loss"] for step in metrics("out", "train")]
    assert losses == pytest.approx([18.1682, 20.9218, 15.8893, 18.5749], rel=2e-3)


def test_wdan_beats_dan_on_skewed_real_digits(wmmd):
    shorter = sets("max_iter=500", "cem_param.start_iter=250", "wmmd.loss_ramp_iter=250")
    command = ["reproduce", "skew-a", "--seeds", "1", "--offline", "--data", SHARED / "data"]
    assert "Check passed: WDAN is above DAN by 5" in wmmd(*command, *shorter)
