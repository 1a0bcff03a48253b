import base64
import csv
import json
import re
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from support import clusters, sets, write, write_images

NAMES = ["<b>cat</b>", "=dog", "$eel$"]
QUICK = sets("max_iter=120", "cem_param.start_iter=60", "cem_param.interval=20")


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def onnx_labels(out, x):
    session = onnxruntime.InferenceSession(f"{out}/model.onnx", providers=["CPUExecutionProvider"])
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
    pictures = [base64.b64decode(x).decode() for x in re.findall('base64,(.*?)"', page)]
    assert len(pictures) == 5
    assert "&lt;b&gt;cat&lt;/b&gt;" in pictures[3]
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
    image = cv2.resize(cv2.imread("target/01.PNG", cv2.IMREAD_GRAYSCALE), (28, 28))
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
