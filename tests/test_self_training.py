from pathlib import Path

import numpy as np
import pytest
import torch

from support import build, inputs, layer, metrics, sets, wdan_task
from wmmd_caffe_compat import ClassificationEM
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.report.training import report_page

UNTESTED = sets("test_iter=", "test_interval=0")


def test_the_report_says_when_training_has_collapsed(wmmd):
    wmmd("train", "--solver", wdan_task(), report=True)
    assert "collapsed" not in Path("run/report.html").read_text()
    assert np.sum(metrics("run", "view")[0]["confusion"], axis=1).tolist() == [90, 20, 10]
    assert "has no metrics.jsonl" in wmmd("report", ".", status=2)
    wdan_task(target_counts=(40, 40, 40))
    blind = sets("base_lr=0", "scores.inner_product_param.weight_filler.type=constant")
    assert "collapsed" in wmmd("train", "--solver", "solver.prototxt", "--out", "one", *blind)
    np.savez("target", x=np.load("target.npz")["x"])
    assert "collapsed" in wmmd(
        "train", "--solver", "solver.prototxt", "--out", "one", *blind, *UNTESTED
    )
    wmmd("report", "one")
    assert "only 1 of the 3 classes" in Path("one/report.html").read_text()


@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_lopsided_target_is_not_called_collapsed(wmmd, is_labelled):
    wdan_task(target_counts=(99, 0, 1))
    if not is_labelled:
        np.savez("target", x=np.load("target.npz")["x"])
    assert "collapsed" not in wmmd("train", "--solver", "solver.prototxt", *UNTESTED)
    assert metrics("run", "summary")[0]["estimated_prior"][0] > 0.95
    assert "collapsed" not in report_page(Path("run"))


def test_distortion_stays_within_its_bounds():
    def distorted(settings, phase=pb.TRAIN):
        text = inputs(x=image.shape) + layer(
            "RandomDistortion", "x", "y", f"distortion_param {{ {settings} }}"
        )
        return build(text, phase)(image)["y"]

    image = torch.zeros(200, 1, 40, 40)
    image[..., 15:25, 15:25] = 1
    torch.testing.assert_close(distorted(""), image, atol=1e-5, rtol=0)
    assert distorted("zoom: 2", pb.TEST).equal(image)
    areas = distorted("zoom: 2 rotation: 30 shear: 0.2").sum((1, 2, 3))
    assert 22 < areas.min() < 30
    assert 340 < areas.max() < 410
    centres = distorted("shift: 0.1").sum(2)[:, 0] @ torch.arange(40.0) / 100 - 19.5
    assert 3.8 < centres.abs().max() <= 4


def test_the_information_loss():
    net = build(inputs(x=[5, 3]) + layer("InformationLoss", "x", "y"))
    prior = torch.tensor([0.5, 0.3, 0.2])
    net.context.state.cem = ClassificationEM([0, 1, 2], 5)
    net.context.state.cem.start_from(prior)
    scores = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
    p = scores.softmax(1)
    expected = -(p * p.log()).sum(1).mean() + p.mean(0) @ (p.mean(0) / prior).log()
    assert net(scores)["y"].item() == pytest.approx(expected.item(), rel=1e-5)


def test_clutter_lays_a_bounded_patch_of_the_partner_over_half_the_images():
    images = torch.zeros(400, 1, 20, 20)
    images[1::2] = -1
    text = inputs(x=images.shape) + layer(
        "RandomDistortion", "x", "y", "distortion_param { clutter: 0.3 }"
    )
    marked = (build(text, pb.TRAIN)(images)["y"] < -0.5).sum((1, 2, 3))
    assert set(marked[1::2].tolist()) == {400}
    assert set(marked[::2].tolist()) == {0, 25, 30, 36}
    assert 80 < marked[::2].count_nonzero() < 120
