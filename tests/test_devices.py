"""Choosing a device, and what the stand-in for a GPU catches."""

import warnings

import pytest
import torch

from stand_in import stand_in_gpu
from support import sets, wdan_task
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.net import devices

TRAIN = ["train", "--solver", "solver.prototxt", *sets("max_iter=2", "solver_mode=GPU")]


@pytest.fixture
def unusable_card(monkeypatch):
    def no_kernel(_):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "gpu", no_kernel)


def test_an_unusable_card_falls_back_in_one_line(wmmd, unusable_card):
    wdan_task()
    (line,) = [x for x in wmmd(*TRAIN).splitlines() if "no kernel" in x or "debugging" in x]
    assert line.endswith("so this runs on the CPU")
    assert devices.default_device() == devices.CPU
    assert "cannot use GPU 0" in wmmd(*TRAIN, "--gpu", "0", "--out", "asked", status=2)


def test_an_old_driver_falls_back_in_one_line(monkeypatch, caplog):
    def is_available():
        warnings.warn("The NVIDIA driver on your system is too old.\nPlease update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    assert devices.default_device() == devices.CPU
    (line,) = caplog.text.splitlines()
    assert "too old" in line


def test_a_usable_card_is_taken_with_repeatable_algorithms():
    with stand_in_gpu() as device:
        assert devices.default_device() == device
    assert torch.backends.cudnn.deterministic
    assert not torch.backends.cudnn.benchmark


def test_cpu_leaves_the_card_alone(wmmd, unusable_card):
    wdan_task()
    command = ["time", "--model", "net.prototxt", "--iterations", "1", "--cpu"]
    assert "no kernel" not in wmmd(*command)
    assert "not both" in wmmd(*command, "--gpu", "0", status=2)


def test_a_planted_device_mix_fails_on_the_stand_in(wmmd, monkeypatch):
    wdan_task()
    finish = Transformer.finish
    monkeypatch.setattr(Transformer, "finish", lambda *given: finish(*given) - torch.zeros(1))
    wmmd(*TRAIN, *sets("solver_mode=CPU"))
    with stand_in_gpu(), pytest.raises(RuntimeError, match="on the same device"):
        wmmd(*TRAIN, "--out", "mixed")


def test_the_stand_in_keeps_its_values_apart():
    with stand_in_gpu() as device:
        host = torch.arange(3.0)
        there = host.to(device)
        host += 1
        there.cpu().zero_()
        there[[0]] = 7
        assert (there * torch.tensor(2)).tolist() == [14, 2, 4]
        for fault in (there.numpy, lambda: host[there.long()], lambda: host.sum().add_(there[0])):
            with pytest.raises((RuntimeError, TypeError)):
                fault()
