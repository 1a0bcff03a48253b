"""The commands on data that is untidy in the ways that people's data is."""

import csv
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from support import clusters, sets, write
from wmmd_caffe_compat import Adapter
from wmmd_caffe_compat.adapting.predictions import prediction_lines
from wmmd_caffe_compat.data.classes import read_labelled
from wmmd_caffe_compat.data.samples import as_samples
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import InputError

TASK = ("--source", "s.csv", "--target", "t.csv", "--out", "out")
NAMES = np.array(["ill", "quite\nwell"])


@pytest.fixture
def truth():
    """Writes a task with gaps, a stray word, a category, and ids that repeat or are empty."""
    for name, seed in (("s.csv", 1), ("t.csv", 2)):
        rows, classes = clusters([30, 30], 0, seed, width=3)
        frame = pd.DataFrame(rows.round(2), columns=["age", "pulse", "weight"]).astype(object)
        frame.loc[3, "weight"], frame.loc[7, "pulse"] = None, "ask"
        more = {"id": ["P1", "P2", ""] * 20, "sex": ["M", "F"] * 30, "visits": [1, 2, 4, 4] * 15}
        frame.assign(**more, label=NAMES[classes]).to_csv(name, index=False)
    return NAMES[classes]


def test_an_untidy_table_is_adapted_reviewed_and_predicted(wmmd, truth):
    printed = wmmd("adapt", *TASK, *sets("max_iter=40"))
    assert printed.startswith("Target accuracy")
    assert [printed.count(f"Warning: {name}: line") for name in ("s.csv", "t.csv")] == [1, 1]
    assert "is not a number" in Path("out/report.html").read_text()
    assert Path("out/classes.txt").read_text() == "ill\nquite well\n"
    assert pd.read_csv("out/predictions.csv")["id"][:2].tolist() == ["P1", "P2"]

    review = pd.read_csv("out/review.csv", dtype=str)
    assert set(review["visits"]) <= {"1", "2", "4"}
    rows = review["id"].str.partition("#")[2].astype(int)
    review.assign(label=truth[rows]).to_csv("filled.csv", index=False)
    labels = read_labelled("filled.csv", ["P1", "P2", ""] * 20, NAMES)
    assert np.flatnonzero(labels >= 0).tolist() == sorted(rows)
    assert NAMES[labels[rows]].tolist() == truth[rows].tolist()
    with pytest.raises(InputError, match="shared by several rows"):
        read_labelled(write("vague.csv", "id,label\nP1,ill\n"), ["P1", "P1"], NAMES)

    assert "Loaded" not in wmmd("predict", "--model", "out", "t.csv")
    refusal = wmmd("predict", "--model", "out", "--batch-size=32", "t.csv", status=2)
    assert "--batch-size is for a prototxt" in refusal


def test_landmarks_takes_the_tables_that_adapt_takes(wmmd, truth):
    assert "Categories: sex." in wmmd("landmarks", *TASK, "--dimensions", 3)
    assert np.mean(pd.read_csv("out/predictions.csv")["label"] == truth) > 0.9


def test_no_id_breaks_out_of_its_cell():
    ids = ["a\r=1+1", "b\n=2", '"c",', "%s", "", "=d"]
    text = "".join(prediction_lines(ids, np.array(["x", "%d"]), np.tile([0.25, 0.75], (6, 1))))
    _, *rows = csv.reader(io.StringIO(text, newline=""))
    assert rows == [[x, "%d", "0.750000", "0.250000", "0.750000"] for x in [*ids[:-1], "'=d"]]


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_the_store_tidies_its_own_folder_and_no_other():
    for folder in ("cache/features", "mine"):
        write(f"{folder}/{'0' * 64}.npy", "")
        Path(folder).chmod(0o755)
        FeatureStore(None if folder != "mine" else folder).put({b"key": np.ones(2)})
    assert [str(path.parent) for path in Path().rglob("*.npy")] == ["mine"]
    assert [Path(x).stat().st_mode & 0o777 for x in ("cache/features", "mine")] == [0o700, 0o755]


def test_adapter_takes_mixed_rows_in_any_container(wmmd, truth):
    source, target = (
        pd.read_csv(name).drop(columns=["id", "label"]) for name in ("s.csv", "t.csv")
    )
    labels, quick = pd.read_csv("s.csv")["label"], Adapter(overrides=["max_iter=20"])
    expected = quick.fit(source, labels).predict_proba(target)
    for form in (pd.DataFrame.to_numpy, lambda frame: frame.to_numpy().tolist()):
        assert np.array_equal(quick.fit(form(source), labels).predict_proba(form(target)), expected)
    with pytest.raises(InputError, match="no label in row 3"):
        quick.fit(source, labels.mask(labels.index == 3))
    with pytest.raises(InputError, match="give a list"):
        quick.fit("one text", ["a"])
    named = [f"P{row}" for row in range(60)]
    quick.fit(source.assign(id=named), labels).save("saved")
    target.assign(id=named).to_csv("new.csv", index=False)
    assert "\nP59," in wmmd("predict", "--model", "saved", "new.csv")


@pytest.mark.parametrize(
    "paths",
    [["a.jpg", "b.jpg", "Thumbs.db"], [Path("a"), Path("b")], pd.DataFrame({"file": ["a.png"]})],
)
def test_paths_are_never_taken_for_texts(paths):
    assert as_samples(paths).are_images


def test_a_loaded_module_can_be_pickled():
    rows, classes = clusters([10, 10])
    model = Adapter(net=torch.nn.Linear(6, 4), overrides=["max_iter=20"]).fit(rows, classes)
    model.save("saved")
    loaded = Adapter.load("saved")
    expected = loaded.predict_proba(rows)
    assert np.array_equal(pickle.loads(pickle.dumps(loaded)).predict_proba(rows), expected)
