import json
import sys
from pathlib import Path

import pytest

from support import wdan_task


def curves():
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    read = events.EventAccumulator("curves").Reload()
    return {tag: [(x.step, x.value) for x in read.Scalars(tag)] for tag in read.Tags()["scalars"]}


def test_the_curves_are_the_metrics_also_after_resuming(wmmd):
    pytest.importorskip("tensorboard")
    train = "train", "--solver", wdan_task(solver="snapshot: 30"), "--tensorboard", "curves"
    wmmd(*train)
    first = curves()
    records = list(map(json.loads, Path("run/metrics.jsonl").read_text().splitlines()))
    for tag, kind, value in (
        ("solver/loss", "train", lambda x: x["loss"]),
        ("solver/learning_rate", "train", lambda x: x["lr"]),
        ("train/wmmd", "train", lambda x: x["outputs"]["wmmd"]),
        ("test/accuracy", "test", lambda x: x["outputs"]["accuracy"]),
        ("proportion/2", "cem", lambda x: x["target_prior"][2]),
        ("class_weight/0", "cem", lambda x: x["alpha"][0]),
    ):
        expected = [(x["iteration"], pytest.approx(value(x))) for x in records if x["kind"] == kind]
        assert len(expected) > 2
        assert first[tag] == expected
    for path in Path("curves").iterdir():  # files are read by name, and both may share a second
        path.rename("curves/events.out.tfevents.0")
    wmmd(*train, "--snapshot", "run/m_iter_30.solverstate")
    assert curves() == first


def test_a_missing_package_is_named_before_anything_is_written(wmmd, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    printed = wmmd("train", "--solver", wdan_task(), "--tensorboard", "curves", status=2)
    assert "pip install tensorboard" in printed
    assert not {Path("curves"), Path("run")} & {*Path().iterdir()}
