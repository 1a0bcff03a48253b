"""The manual's commands and scripts, run as written from a wheel, outside the checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat

from support import (
    ROOT,
    SHARED,
    build,
    clusters,
    dense,
    inputs,
    layer,
    wdan_task,
    write,
    write_images,
)
from wmmd_caffe_compat.adapting.backbones import pretrained, vision
from wmmd_caffe_compat.formats.blobs import write_mean
from wmmd_caffe_compat.net.loading import read_net

pytestmark = pytest.mark.slow

PAGES = [x for x in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```" in x.read_text()]
FOR_A_CHECKOUT = re.compile(r"^make |benchmarks/")
# These train for a while, or need the public data or the model hub.
LONG = re.compile(r"DIR|digits/(?!.*mnist5k)|wmmd report run|resnet18|WMMD-Caffe|-solver=models")
ELSEWHERE = re.compile(r"for step in range\(1500\)")  # tests/test_library.py runs this loop
NOT_RUN = re.compile(r"^tensorboard |pip install")  # a server, and what needs the package index
SKIPPED = FOR_A_CHECKOUT, ELSEWHERE, NOT_RUN
# Without --all-docs, the tutorial's recipe takes only a few steps.
BRIEFLY = {
    "=mnist5k": "=mnist5k --set max_iter=20 --set cem_param.start_iter=10",
    "lenet_iter_1500": "lenet_iter_20",
}
# These would take hours, and are stopped at a line that shows them working.
ENDLESS = {"reproduce table3": "seed 1: ", "-solver=models": ", lr = ", "wmmd sweep": "2 of 6"}
VARIABLES = """
import numpy, torch
image, batch = numpy.zeros((3, 227, 227)), torch.zeros(2, 3, 227, 227)
source_features, target_features = torch.randn(2, 60, 30)
source_rows, target_rows, new_target_rows = numpy.random.default_rng(0).normal(size=(3, 60, 30))
source_labels, (source_prior, target_prior) = torch.arange(60) % 3, torch.ones(2, 3) / 3
"""


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The scripts of an environment with the wheel, which borrows only its dependencies."""
    folder = tmp_path_factory.mktemp("wheel")
    source, environment = folder / "source", folder / "environment"
    leftovers = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=leftovers)
    venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", source], check=True)
    shutil.rmtree(source)
    (packages,) = environment.glob("lib/*/site-packages")
    write(packages / "dependencies.pth", str(Path(torch.__file__).parents[1]))
    torchrun = write(
        environment / "bin/torchrun", '#!/bin/sh\nexec python -m torch.distributed.run "$@"'
    )
    torchrun.chmod(0o755)
    where = "import sys, wmmd_caffe_compat as x; assert x.__file__.startswith(sys.prefix)"
    subprocess.run([environment / "bin/python", "-c", where], cwd=folder, check=True)
    return environment / "bin"


def write_examples():
    """A small file for each name that the pages use."""
    wdan_task()
    write_tables()
    build(Path("net.prototxt").read_text()).save_weights("start.caffemodel")
    shutil.copy("net.prototxt", "train_val.prototxt")
    deploy = inputs(data=[1, 3, 227, 227]) + dense("data", "fc", 2) + layer("Softmax", "fc", "prob")
    for net, weights in (("deploy.prototxt", "model.caffemodel"), ("NET", "W")):
        build(write(net, deploy).read_text()).save_weights(weights)
    write_mean("mean.binaryproto", np.zeros((3, 4, 4)))
    folders = ["labelled/cat", "labelled/dog", "unlabelled", "new_images"]
    folders += [f"{domain}/{name}" for domain in ("amazon", "webcam") for name in ("bike", "mug")]
    for seed, folder in enumerate(folders):
        paths, _ = write_images(folder, 12, (80, 80), seed, ".jpg")
    shutil.copy(paths[0], "photo.jpg")
    write("list.txt", "cat/0.jpg 0\ndog/0.jpg 1\n")
    for seed, name in enumerate(("amazon", "webcam")):
        rows, labels = clusters([30] * 3, seed=seed, width=40)
        savemat(f"{name}.mat", {"fts": rows, "labels": labels})
        for label in range(31):
            write_images(f"Office31/{name}/{label}", 1, seed=label + seed)


def write_tables():
    """Invented rows, under the names and columns of the pages' tables."""
    columns = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal".split()
    labelled = ["last_year", "cleveland", "switzerland"]
    for seed, name in enumerate([*labelled, "this_year", "next_month", "new_patients"]):
        rows, labels = clusters([40, 20], shift=0.1 * seed, seed=seed, width=len(columns))
        table = pd.DataFrame(rows, columns=columns)
        if name in labelled:
            table["label"] = np.array(["healthy", "disease"])[labels]
        table.to_csv(f"{name}.csv", index=False)


def write_hub():
    """A model hub's cache in which a tiny random net stands in for the default for photographs."""
    repository = Path("hub/models--" + vision.DEFAULT.replace("/", "--")).absolute()
    folder = repository / "snapshots" / pretrained.REVISIONS[vision.DEFAULT]
    torch.manual_seed(0)
    with pretrained.transformers() as library:
        config = library.Dinov2Config(
            hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32, patch_size=8
        )
        library.AutoModel.from_config(config).save_pretrained(folder)
        processor = library.BitImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
        processor.save_pretrained(folder)
    return {"HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}


def write_release():
    """WMMD-Caffe's recipe on a few images, with weights that stand in for the download."""
    shutil.copytree(SHARED / "forks/wmmd-caffe/models", "WMMD-Caffe/models")
    for folder in Path("WMMD-Caffe").rglob("*"):
        folder.chmod(0o755)
    rows = [f"../unlabelled/{x}.jpg " + (f"-1 {x}" if x % 2 else f"{x} -1") for x in range(10)]
    write("WMMD-Caffe/data/amazon_to_caltech/traina2c.txt", "\n".join(rows))
    write("WMMD-Caffe/data/amazon_to_caltech/testa2c.txt", "\n".join(rows[::2]))
    net = read_net("prototxt/imagenet/caffenet.prototxt").param
    build(str(net)).save_weights("cache/weights/caffenet.caffemodel")


def examples(page):
    """(language, text) for each script, and each shell command."""
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        lines = block.replace("\\\n", " ").splitlines() if language == "sh" else [block]
        yield from ((language, x) for x in lines if x and not any(y.search(x) for y in SKIPPED))


def run(command, environment, stop_at):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment, **options) as process:
        printed = ""
        for line in process.stdout:
            printed += line
            if stop_at and stop_at in line:
                process.send_signal(signal.SIGKILL)
                return
    assert process.returncode == 0, f"{command[-1]}\n{printed[-3000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, installed, request):
    runs_all = request.config.getoption("--all-docs")
    environment = os.environ | {"PATH": f"{installed}:{os.environ['PATH']}", "PYTHONPATH": ""}
    write_examples()
    if runs_all:
        Path("DIR").symlink_to(SHARED / "data")
        for name in ("mnist", "usps") * (page.name == "adapting.md"):
            run([installed / "wmmd", "data", name, "--from", f"DIR/{name}"], environment, None)
        if page.name == "forks.md":
            write_release()
    else:
        environment |= write_hub()
    for language, text in examples(page):
        if language == "python":
            run([installed / "python", "-c", VARIABLES + text], environment, None)
        elif text.startswith("cd ") and runs_all:
            os.chdir(text.removeprefix("cd "))
        elif runs_all or not LONG.search(text):
            stop_at = next((line for part, line in ENDLESS.items() if part in text), None)
            for whole, brief in () if runs_all else BRIEFLY.items():
                text = text.replace(whole, brief)
            run(["sh", "-c", f"exec {text}"], environment, stop_at)
