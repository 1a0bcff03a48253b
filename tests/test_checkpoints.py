"""Modern checkpoints into Caffe nets, against forward passes written in plain PyTorch."""

import hashlib
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from wmmd_caffe_compat.weights import catalog

import wmmd_caffe_compat as caffe
from support import CAFFE, ROOT, SHARED, build, dense, inputs, layer, relative_error, weights, write

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SOURCE = ["--source-mean", ",".join(map(str, MEAN)), "--source-std", ",".join(map(str, STD))]


def normalized(bgr):
    return torch.tensor((bgr[:, ::-1] / 255 - MEAN[:, None, None]) / STD[:, None, None]).float()


def small_model(pad):
    torch.manual_seed(0)
    model = nn.Sequential(
        *(
            nn.Conv2d(3, 4, 3, padding=pad),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.Conv2d(4, 4, 3, bias=False),
        ),
        *(
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.Conv2d(4, 4, 3),
            nn.Flatten(),
            nn.Linear(4 * (1 + pad) ** 2 * 4, 2),
        ),
    )
    for norm in (model[1], model[4]):
        for tensor in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
            tensor.uniform_(0.5, 1.5)
    text, conv = inputs(x=[1, 3, 8, 8]), "convolution_param {{ num_output: 4 kernel_size: 3 {} }}"
    for bottom, top, more in (("x", "a", f"pad: {pad}"), ("a", "b", "bias_term: false")):
        text += layer("Convolution", bottom, top, conv.format(more))
        for kind, body in (
            ("BatchNorm", ""),
            ("Scale", "scale_param { bias_term: true }"),
            ("ReLU", ""),
        ):
            text += layer(kind, top, top, body, f"{top}_{kind}")
    write("net", text + layer("Convolution", "b", "c", conv.format("")) + dense("c", "y", 2))
    return model.eval()


def save(model, name):
    if name.endswith(".onnx"):
        with warnings.catch_warnings(action="ignore"):
            folds = "folded" in name
            torch.onnx.export(
                model, torch.zeros(1, 3, 8, 8), name, dynamo=False, do_constant_folding=folds
            )
    else:
        save_file(model.state_dict(), name)
    return ["--model", "net", "--weights", name, "--output", "w.caffemodel"]


@pytest.mark.parametrize("name", ["m.safetensors", "m.onnx", "folded.onnx"])
@pytest.mark.parametrize("pad", [0, 1])
def test_channel_order_and_scaling_are_folded_in(convert, name, pad):
    model, mean = small_model(pad), np.zeros(3)
    command = [*save(model, name), *SOURCE]
    if pad:  # zero padding makes the mean matter at the border
        assert "103.53,116.28,123.675" in convert(*command, status=2)
        command, mean = [*command, "--mean-value", "103.53,116.28,123.675"], 255 * MEAN[::-1]
    convert(*command)
    bgr = np.random.default_rng(0).integers(256, size=(2, 3, 8, 8))
    ours = caffe.load_module("net", "w.caffemodel")(torch.tensor(bgr - mean[:, None, None]).float())
    assert relative_error(ours["y"].detach(), model(normalized(bgr)).detach()) < 1e-4


def test_a_net_that_is_not_the_onnx_model_is_refused(convert):
    command = save(small_model(0), "m.onnx")
    write("net", Path("net").read_text().replace('"ReLU"', '"TanH"'))
    assert "not the same model" in convert(*command, status=2)
    assert not Path("w.caffemodel").exists()


def test_branches_are_never_guessed(convert):
    tensors = {"left.weight": torch.ones(2, 3), "right.weight": torch.zeros(2, 3)}
    save_file(tensors, "m.safetensors")
    write("net", inputs(x=[1, 3]) + dense("x", "a", 2) + dense("x", "b", 2) + dense("b", "head", 7))
    command = ["--model", "net", "--weights", "m.safetensors", "--output", "w.caffemodel"]
    assert "--rename LAYER=MODULE" in convert(*command, status=2)
    assert "left out: head" in convert(*command, "--rename", "a=right")
    assert [weights("w.caffemodel")[name, 0].max() for name in "ab"] == [0, 1]


def test_named_weights_are_verified_and_cached(wmmd, server, monkeypatch):
    text = inputs(x=[1, 3]) + dense("x", "y", 2, "loss_weight: 1")
    build(text).save_weights(served := "served/bvlc_alexnet.caffemodel")
    assert "its checksum is not" in wmmd("weights", "get", "alexnet", "--mirror", server, status=2)
    assert not list(Path("cache").rglob("*.*"))
    checksum = f"sha1:{hashlib.sha1(Path(served).read_bytes()).hexdigest()}"
    entry = replace(
        catalog.entries()["alexnet"], url=f"{server}/bvlc_alexnet.caffemodel", checksum=checksum
    )
    monkeypatch.setitem(catalog.entries(), "alexnet", entry)
    assert "Loaded 2 parameter blobs" in wmmd(
        "test", "--model", write("net", text), "--weights", "alexnet"
    )
    assert "alexnet      cached" in wmmd("weights", "list")


def plain_vgg16(p, x):
    for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        x = functional.conv2d(
            x, p[f"features.{index}.weight"], p[f"features.{index}.bias"], padding=1
        ).relu()
        x = functional.max_pool2d(x, 2) if index in (2, 7, 14, 21, 28) else x
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        x = functional.conv2d(x, p[f"{name}.weight"], p[f"{name}.bias"]).relu()
    return functional.linear(x.flatten(1), p["head.fc.weight"], p["head.fc.bias"])


def plain_resnet18(p, x):
    def unit(x, conv, norm, stride):
        weight = p[f"{conv}.weight"]
        x = functional.conv2d(x, weight, stride=stride, padding=weight.shape[2] // 2)
        return functional.batch_norm(
            x, *(p[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        )

    x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        stride = 1 + (f"{block}.downsample.0.weight" in p)
        y = unit(
            unit(x, f"{block}.conv1", f"{block}.bn1", stride).relu(),
            f"{block}.conv2",
            f"{block}.bn2",
            1,
        )
        x = (
            y + (unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride > 1 else x)
        ).relu()
    return functional.linear(x.mean((2, 3)), p["fc.weight"], p["fc.bias"])


@pytest.mark.shared
@pytest.mark.caffe
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "forward"), [("resnet18", plain_resnet18), ("vgg16", plain_vgg16)]
)
def test_hub_models_on_photographs(wmmd, name, forward):
    from wmmd_caffe_compat.weights.hub import download

    entry = catalog.entries()[name]
    try:
        checkpoint = download(entry.repository, "model.safetensors", entry.revision)
    except OSError:
        pytest.skip("needs Hugging Face")
    folder, net = SHARED / "data/office-caltech-images", ROOT / f"prototxt/imagenet/{name}.prototxt"
    photos = [folder / "amazon/mug/frame_0001.jpg", folder / "dslr/bike/frame_0001.jpg"]
    wmmd("predict", "--model", net, "--weights", name, *photos, "--output", "ours.npy")
    bgr = np.stack([cv2.imread(path)[16:240, 16:240] for path in photos]).transpose(0, 3, 1, 2)
    expected = forward(load_file(checkpoint), normalized(bgr)).softmax(1)
    assert relative_error(np.load("ours.npy"), expected) < 1e-4
    np.save("x", bgr - 255 * MEAN[::-1, None, None])
    script = (
        f"import caffe, numpy as np; net = caffe.Net('{net}', 1, weights='{catalog.get(name)}'); "
        "np.save('theirs', net.forward_all(data=np.load('x.npy'))['prob'])"
    )
    subprocess.run([CAFFE / "bin/python", "-c", script], check=True, capture_output=True)
    catalog.get(name).unlink()
    assert relative_error(np.load("theirs.npy"), expected) < 1e-4


def test_hub_models_are_pinned_to_a_commit(wmmd, monkeypatch):
    asked = []

    def refuse(repository, name, revision=None):
        asked.append(revision)
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    for entry in catalog.entries().values():
        if entry.repository:
            assert "cannot download" in wmmd("weights", "get", entry.name, status=2)
    assert len(asked) >= 3
    assert all(re.fullmatch("[0-9a-f]{40}", revision or "") for revision in asked)


def test_the_hub_is_reached_with_an_endless_timeout(server, monkeypatch, capsys):
    monkeypatch.setenv("HF_ENDPOINT", server)
    monkeypatch.setenv("HF_HUB_CACHE", "hub")
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    command = [sys.executable, "-m", "wmmd_caffe_compat", "weights", "get", "resnet18"]
    subprocess.run(command, capture_output=True, check=False)
    assert "HEAD /timm/resnet18" in capsys.readouterr().err  # the server's log
