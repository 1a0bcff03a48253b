"""What a release stored must open in every later one, and generated files must be current."""

import importlib.util
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import DATA, ROOT, metrics, relative_error, sets, wdan_task, weights
from wmmd_caffe_compat.data.named import load_arrays
from wmmd_caffe_compat.formats.solverstate import read_solverstate


def script(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / f"scripts/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_a_version_1_run_resumes_and_reports(wmmd, suffix):
    shutil.copytree(DATA / "format-1/run", "run")
    wmmd("report", "run")
    assert "Class weights" in Path("run/report.html").read_text()
    state = Path(f"run/m_iter_30.solverstate{suffix}")
    stored = read_solverstate(state)
    assert (stored.iteration, stored.seed, stored.arrays["net0/target/0/position"]) == (30, 3, 30)
    np.testing.assert_allclose(
        stored.arrays["target_prior"], metrics("run", "cem")[-1]["target_prior"]
    )
    log = wmmd("train", "--solver", wdan_task(), "--snapshot", state, *sets("max_iter=31"))
    assert "starts afresh" not in log
    before, after = (weights(f"run/m_iter_{x}.caffemodel")["scores", 0] for x in (30, 31))
    assert 0 < relative_error(after, before) < 0.1


def test_a_version_1_dataset_cache_opens(monkeypatch):
    monkeypatch.setenv("WMMD_DATA", str(DATA / "format-1/cache"))
    assert load_arrays("usps").x.shape == (10, 16, 16, 1)
    assert load_arrays("usps").y.tolist() == list(range(10))


def test_generated_files_are_current():
    assert (ROOT / "docs/layers.md").read_text() == script("write_layer_reference").reference()
    assert all(
        (ROOT / path).read_text() == text for path, text in script("write_recipes").recipes()
    )


def test_the_docs_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_the_documented_layer_works(wmmd):
    page = (ROOT / "docs/architecture.md").read_text()
    Path("gain.py").write_text(page.split("```python\n")[1].split("```")[0])
    described = re.search(r"`(layer \{.*?\})` then", page)[1]
    Path("net").write_text("input: 'x' input_shape { dim: 2 } " + described)
    assert "g\tforward" in wmmd("time", "--model", "net", "--layers", "gain", "--iterations", "1")
