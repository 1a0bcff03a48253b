"""`wmmd predict` on detectors and segmenters."""

import csv
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch

from support import build, relative_error, write, write_images
from test_detection_layers import centre_size, region_net, ssd_net
from test_detectors import MODELS, files, recording


def rows_of(path):
    return list(csv.reader(Path(path).read_text().splitlines()))[1:]


def test_predict_maps_regions_back_to_the_image(wmmd):
    (net := build(region_net())).save_weights("w.caffemodel")
    (path,), (image,) = write_images("in", 1, (32, 48))
    model = "--model", write("net.prototxt", region_net()), "--weights", "w.caffemodel"
    wmmd("predict", *model, "--resize", 64, "--threshold", 0, "--output", "out.csv", path)
    data = torch.tensor(cv2.resize(image, (96, 64))).permute(2, 0, 1)[None].float()
    wanted = [net.graph.value(name) for name in ("rois", "cls_prob")]
    found = net.run({0: data, 1: torch.tensor([[64.0, 96, 2]])}, wanted)
    regions, scores = (found[value].detach().numpy() for value in wanted)
    best, label = np.unravel_index(scores[:, 1:].argmax(), scores[:, 1:].shape)
    box = np.clip(centre_size(regions[best, 1:] / 2, [0] * 4, extra=1), 0, [47, 31] * 2)
    first = [float(x) for x in rows_of("out.csv")[0][1:]]
    assert first == pytest.approx([label + 1, scores[best, label + 1], *box], abs=0.01)


def test_predict_gives_the_same_boxes_through_both_runtimes(wmmd, monkeypatch):
    build(ssd_net()).save_weights("w.caffemodel")
    model = "--model", write("net.prototxt", ssd_net()), "--weights", "w.caffemodel"
    write_images("in", 100, (20, 30))  # enough for ONNX Runtime
    for switch in "01":
        monkeypatch.setenv("WMMD_SPEED_PASSES", switch)
        wmmd("predict", *model, "--threshold", 0.35, "--output", f"{switch}.csv", "in")
    first, second = (np.array(rows_of(f"{switch}.csv")) for switch in "01")
    assert len(first) > 40
    assert first[:, :2].tolist() == second[:, :2].tolist()
    np.testing.assert_allclose(first[:, 2:].astype(float), second[:, 2:].astype(float), atol=0.011)
    assert "is also an input" in wmmd("predict", *model, "--draw", "in", "in", status=2)
    assert ".csv file" in wmmd("predict", *model, "--output", "x.npz", "in", status=2)


def flags(name):
    return "--model", files(name)[0], "--weights", files(name)[1]


def photograph(name, size, path="photo.png"):
    """The recorded image, at another size."""
    pixels = np.load(MODELS / name / "expected.npz")["pixels"][0].transpose(1, 2, 0)
    cv2.imwrite(path, cv2.resize(pixels.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST))
    return path


@pytest.mark.shared
@pytest.mark.parametrize("name", ["res10_face", "res10_face_fp16"])
def test_the_face_detector_finds_the_face(name, wmmd, convert):
    given, expected = recording(name)
    expected = expected["detection_out"][0, 0]
    names = write("names.txt", "face\n")
    options = "--mean-value", "104,177,123", "--labels", names, "--output", "boxes.csv"
    wmmd("predict", *flags(name), *options, "--draw", "drawn", photograph(name, (900, 600)))
    (row,) = csv.DictReader(Path("boxes.csv").read_text().splitlines())
    assert (row["id"], row["label"]) == ("photo.png", "face")
    found = [float(row[column]) for column in ("confidence", "x1", "y1", "x2", "y2")]
    np.testing.assert_allclose(found, expected[0, 2:] * (1, 900, 600, 900, 600), atol=0.02)
    changed = (cv2.imread("drawn/photo.png") != cv2.imread("photo.png")).any(2)
    assert changed[round(found[4]), round(found[1]) : round(found[3])].all()
    assert changed.mean() < 0.02

    convert(*flags(name), "--output", "face.onnx")
    onnx.checker.check_model("face.onnx", full_check=True)
    if int(cv2.__version__.split(".")[0]) >= 5:
        net = cv2.dnn.readNetFromONNX("face.onnx")
        net.setInput(given["data"])
        assert relative_error(net.forward()[0, 0], expected) < 1e-4


@pytest.mark.shared
def test_a_segmenter_writes_a_mask_of_the_images_size(wmmd):
    name = "enet_cityscapes"
    classes = recording(name)[1]["deconv6_0_0"][0].argmax(0)
    Path("in").mkdir()
    photograph(name, (160, 80), "in/small.png")
    photograph(name, (480, 160), "in/large.png")
    printed = wmmd("predict", *flags(name), "--resize", "80,160", "--output", "masks", "in")
    small, large = (cv2.imread(f"masks/{x}.png", cv2.IMREAD_UNCHANGED) for x in ("small", "large"))
    assert (small == classes).mean() > 0.999
    assert large.shape == (160, 480)
    assert (large[::2, 1::3] == classes).mean() > 0.93
    assert f"small.png,0,{(small == 0).mean():.6f}" in printed
