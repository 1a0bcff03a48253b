import base64
import csv
import json
import re
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from support import DATA, clusters, sets, write, write_images
from wmmd_caffe_compat import Adapter
from wmmd_caffe_compat.adapting import fitting
from wmmd_caffe_compat.formats.locking import locked_folder
from wmmd_caffe_compat.net.onnx.runtime import onnx_session

NAMES = ["<b>cat</b>", "=dog", "$eel$"]
QUICK = sets("max_iter=120", "cem_param.start_iter=60", "cem_param.interval=20")


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def onnx_labels(out, x):
    session = onnx_session(Path(out, "model.onnx"))
    names = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    return [names[index] for index in session.run(None, {"data": np.float32(x)})[0].argmax(1)]


def test_feature_rows_from_csv(wmmd):
    (source, labels), (target, truth) = clusters([50] * 3), clusters([80, 30, 10], 0.5, seed=1)
    units = np.array([1, 1000, 0.001, 1, 1, 0])
    rows = (
        f"{NAMES[y]};{';'.join(map(str, x * units))}" for x, y in zip(source, labels, strict=True)
    )
    write("s.csv", "label;a;b;c;d;e;f\n" + "\n".join(rows))
    np.savetxt("t.csv", target * units, delimiter=",")
    assert "$eel$" in wmmd(
        "adapt", "--source", "s.csv", "--target", "t.csv", "--out", "out", *QUICK
    )
    predicted = [row["label"].removeprefix("'") for row in table("out/predictions.csv")]
    assert np.mean(predicted == np.array(NAMES)[truth]) > 0.97
    assert onnx_labels("out", target * units) == predicted
    shares = {row["label"]: float(row["proportion"]) for row in table("out/proportions.csv")}
    assert shares["'=dog"] == pytest.approx(0.25, abs=0.03)
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;cat&lt;/b&gt;" in page
    assert "Adapting s.csv to t.csv" in page
    pictures = [base64.b64decode(x).decode() for x in re.findall('base64,(.*?)"', page)]
    assert len(pictures) == 5
    assert all("&lt;b&gt;cat&lt;/b&gt;" in picture for picture in pictures[:2])
    assert "<b>" not in page + "".join(pictures)
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_small_images_from_folders(wmmd):
    rng = np.random.default_rng(0)
    for domain, size in (("source", 40), ("target", 20)):
        for number in range(24):
            image = np.full((size, size), 250, np.uint8) - rng.integers(
                20, size=(size, size), dtype=np.uint8
            )
            (image if number % 2 else image.T)[size // 3 : size // 2] = 0
            folder = Path(domain, "" if domain == "target" else ("up", "flat")[number % 2])
            folder.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / f"{number:02}.PNG"), image)
    write("source/up/.DS_Store", "")
    wmmd(
        "adapt",
        "--source",
        "source",
        "--target",
        "target",
        "--out",
        "out",
        *QUICK,
        *sets("max_iter=70"),
    )
    rows = table("out/predictions.csv")
    assert [(row["id"], row["label"]) for row in rows] == [
        (f"{x:02}.PNG", ("up", "flat")[x % 2]) for x in range(24)
    ]
    assert "data:image/jpeg" in Path("out/report.html").read_text()
    write("target/broken.png", "no image")
    printed = wmmd("predict", "--model", "out", "--output", "new.csv", "target", status=2)
    assert "broken.png" in printed
    assert [row["label"] for row in table("new.csv")] == [row["label"] for row in rows]
    # The metadata asks for light strokes on a dark ground.
    image = 250.0 - cv2.resize(cv2.imread("target/01.PNG", cv2.IMREAD_GRAYSCALE), (28, 28))
    assert onnx_labels("out", image[None, None]) == ["flat"]


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["images/a", "images/b"], "extra folder level"),
        (["a"], "only the class 'a'"),
        (["a", "b", "empty"], "no images; fill or remove them: empty"),
        (["a", "b", "."], "move these into a subfolder"),
    ],
)
def test_faulty_folders_are_caught_before_training(wmmd, folders, message):
    for name in folders:
        write_images(f"source/{name}", 0 if name == "empty" else 2)
    write_images("target", 2)
    assert message in wmmd(
        "adapt", "--source", "source", "--target", "target", "--out", "out", status=2
    )
    assert not Path("out").exists()


def patients(counts, shift, seed):
    """A table of numbers with gaps, a category, and a column that only numbers the rows."""
    rows, classes = clusters(counts, shift, seed, width=3)
    rng = np.random.default_rng(seed)
    rows += rng.normal(0, 1.2, rows.shape)
    frame = pd.DataFrame(rows.round(2), columns=["age", "pulse", "weight"])
    frame["sex"] = rng.choice(["Male", "Female"], len(frame))
    frame.loc[::17, "weight"] = np.nan
    frame.insert(0, "patient_id", 1000 * seed + np.arange(len(frame)))
    return frame.assign(outcome=np.array(["ill", "well"])[classes])


@pytest.fixture
def adapt(wmmd):
    patients([100, 100], 0, 1).to_csv("s.csv", index=False)
    patients([30, 120], 0.3, 2).drop(columns="outcome").to_csv("t.csv", index=False)

    def run(*more, target="t.csv", out="out", status=0):
        words = ("--source", "s.csv", "--target", target, "--out", out, "--label", "outcome")
        return wmmd("adapt", *words, *QUICK, *more, status=status)

    return run


def contents(folder):
    return {x.name: x.read_bytes() for x in Path(folder).iterdir() if x.is_file()}


def test_a_moved_result_predicts_raw_rows_by_their_columns_names(wmmd, adapt):
    printed = adapt()
    assert "held-out source accuracy" in printed
    assert "Iteration" not in printed
    assert "Iteration 100" in Path("out/adapt.log").read_text()
    assert not any(str(Path.cwd()).encode() in x for x in contents("out").values())
    Path("out").rename("moved")
    target = pd.read_csv("t.csv")
    target[target.columns[::-1]].to_csv("turned.csv", index=False, sep=";")
    wmmd("predict", "--model", "moved", "--output", "again.csv", "turned.csv")
    assert table("again.csv") == table("moved/predictions.csv")
    labels = [row["label"] for row in table("again.csv")]
    assert Adapter.load("moved").predict(target).tolist() == labels
    deploy = ("--model", "moved/resolved_deploy.prototxt", "--labels", "moved/classes.txt")
    weights = ("--weights", "moved/model_iter_120.caffemodel")
    wmmd("predict", *deploy, *weights, "--output", "caffe.csv", "turned.csv")
    assert [row["label"] for row in table("caffe.csv")] == labels
    target.drop(columns="pulse").to_csv("short.csv", index=False)
    assert "pulse" in wmmd("predict", "--model", "moved", "short.csv", status=2)
    assert "--top is for" in wmmd("predict", "--model", "moved", "--top", 2, "t.csv", status=2)
    page = Path("moved/report.html").read_text()
    wmmd("report", "moved")
    assert "Rows worth labelling" in page
    assert Path("moved/report.html").read_text().split("<figure>")[0] == page.split("<figure>")[0]


def test_labels_in_the_target_only_score(adapt):
    adapt(out="blind")
    target = patients([30, 120], 0.3, 2)
    target["outcome"] = target["outcome"].to_numpy()[::-1]
    target.loc[::2, "outcome"] = None
    target.to_csv("scored.csv", index=False)
    assert "Target accuracy" in adapt(target="scored.csv")
    for name in ("predictions.csv", "proportions.csv", "review.csv", "model.caffemodel"):
        assert contents("out")[name] == contents("blind")[name]


def test_a_filled_review_corrects_the_result_and_is_kept(adapt):
    adapt()
    before = pd.read_csv("out/proportions.csv")
    review, truth = pd.read_csv("out/review.csv"), patients([30, 120], 0.3, 2)["outcome"]
    assert (len(review), review["label"].count(), "pulse" in review) == (30, 0, True)
    review["label"] = truth[review["id"]].to_numpy()
    review.to_csv("out/review.csv", index=False, sep=";", encoding="utf-8-sig")
    filled = Path("out/review.csv").read_bytes()
    assert "give it as --labelled" in " ".join(adapt().split())
    assert "estimated accuracy" in adapt("--labelled", "out/review.csv")
    assert Path("out/review.csv").read_bytes() == filled
    following, after = pd.read_csv("out/review-2.csv"), pd.read_csv("out/proportions.csv")
    assert set(following.dropna(subset="label")["id"]) == set(review["id"])
    assert following["id"].nunique() == 60
    assert (after["high"] - after["low"]).max() < (before["high"] - before["low"]).max()
    assert after["low"][0] < 0.2 < after["high"][0]


@pytest.mark.parametrize("method", ["auto", "source", "wdan"])
def test_known_proportions_are_met(adapt, method):
    write("known.csv", "label,proportion\nwell,80%\nill,20%\n")
    printed = adapt("--proportions", "known.csv", "--method", method)
    assert "interval" not in printed + Path("out/report.html").read_text()
    assert pd.read_csv("out/proportions.csv")["proportion"].tolist() == [0.2, 0.8]
    assert pd.read_csv("out/predictions.csv")["p_ill"].mean() == pytest.approx(0.2, abs=0.025)


def test_a_result_appears_whole_or_not_at_all(adapt, monkeypatch):
    adapt()
    first = contents("out")
    assert "max_itr" in adapt("--set", "max_itr=5", status=2)
    with locked_folder(Path("out")):
        assert "another command" in adapt(status=2)
    assert "is an input" in adapt("--proportions", "out/proportions.csv", status=2)
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "distilled", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "interrupted" in adapt(status=1)
    assert contents("out") == first
    assert not [x for x in Path("out").iterdir() if x.is_dir()]
    adapt("--seed", 2)
    assert contents("out/earlier-1") | {".wmmd.lock": b""} == first
    assert contents("out").keys() == first.keys()


def test_the_recipe_of_a_copy_trains_there_and_spares_the_model(wmmd, adapt):
    adapt()
    shutil.copytree("out", "copy")
    first = contents("out")
    wmmd("train", "--solver", "copy/adapt_solver.prototxt", *sets("max_iter=5"))
    assert contents("out") == first
    assert list(Path("copy").glob("*_iter_5.caffemodel"))
    wmmd("predict", "--model", "copy", "--output", "again.csv", "t.csv")
    assert table("again.csv") == table("out/predictions.csv")


def test_a_result_of_format_1_opens(wmmd):
    """The sample is the release's own, with the start of its absolute paths changed."""
    shutil.copytree(DATA / "format-1/result", "old")
    stored, rows = pd.read_csv("old/predictions.csv"), np.load("old/target_rows.npz")["x"]
    wmmd("predict", "--model", "old", "--output", "new.csv", "old/target_rows.npz")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv").iloc[:, :3], stored, atol=2e-6)
    model = Adapter.load("old")
    assert model.proportions_.tolist() == pd.read_csv("old/proportions.csv")["proportion"].tolist()
    model.save("saved")
    assert Adapter.load("saved").predict(rows).tolist() == stored["label"].tolist()
    wmmd("report", "old")
    assert "Class proportions" in Path("old/report.html").read_text()
    state = ("--snapshot", "old/model_iter_60.solverstate")
    narrow = sets("max_iter=61", "hidden.inner_product_param.num_output=16")
    wmmd("train", "--solver", "old/adapt_solver.prototxt", *state, *narrow)
    assert Path("old/model_iter_61.caffemodel").exists()


def test_a_result_of_format_2_opens(wmmd):
    shutil.copytree(DATA / "format-2/result", "old")
    wmmd("predict", "--model", "old", "--output", "new.csv", DATA / "format-2/target.csv")
    stored = pd.read_csv("old/predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), stored, atol=1e-5)
    wmmd("report", "old")
    assert "Rows worth labelling" in Path("old/report.html").read_text()
