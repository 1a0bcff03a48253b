"""Runs that share a folder, resume, move or repeat must never be mixed up."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from support import dense, layer, metrics, sets, wdan_task, write, write_images, write_lmdb
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.formats.locking import locked_folder
from wmmd_caffe_compat.layers import LAYERS, Options
from wmmd_caffe_compat.layers.stock.python import import_user_module
from wmmd_caffe_compat.net.domains import check_labels
from wmmd_caffe_compat.reproduce.runs import Recipe, Runner
from wmmd_caffe_compat.solver import provenance
from wmmd_caffe_compat.solver.folder import RunFolder
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver

LATEST = ["--snapshot", "latest"]


@pytest.fixture
def train(wmmd):
    wdan_task()

    def run(*words, status=0):
        flags = [x for word in words for x in (sets(word) if "=" in word else [word])]
        short = sets("max_iter=6", "snapshot=2", "display=1")
        return wmmd("train", "--solver", "solver.prototxt", *short, *flags, status=status)

    return run


def contents(folder):
    return {x: x.read_bytes() for x in Path(folder).rglob("[!.]*") if x.is_file()}


def rates(folder):
    return [round(record["lr"], 3) for record in metrics(folder, "train")]


def test_a_folder_in_use_is_refused_and_left_alone(train, wmmd):
    train()
    before = contents("run")
    with RunFolder(Path("run/m")).locked():
        for words in ([], ["--out", "run"], ["--out", "run", "snapshot_prefix=other"]):
            assert "another command is writing there" in train(*words, status=2)
        sweep = ["sweep", "--solver", "solver.prototxt", "--vary", "base_lr=1,2", "--out", "run"]
        assert "another command" in wmmd(*sweep, status=2)
    assert contents("run") == before
    train()


def test_a_lock_is_freed_by_an_error():
    with pytest.raises(KeyError), locked_folder(Path("a/b")):
        raise KeyError
    with locked_folder(Path("a/b")), pytest.raises(InputError, match="another command"):
        locked_folder(Path("a/b")).__enter__()


def test_two_prefixes_train_in_one_folder_at_once(train):
    train("snapshot_prefix=m/a")
    with RunFolder(Path("m/a")).locked():
        assert "m/b_records" in train("snapshot_prefix=m/b", "base_lr=0.01")
    assert (rates("m"), rates("m/b_records")) == ([0.05] * 6, [0.01] * 6)
    train("snapshot_prefix=m/b", "base_lr=0.01", "max_iter=8", *LATEST)
    assert (rates("m"), rates("m/earlier-1")) == ([0.01] * 8, [0.05] * 6)


def test_resuming_one_prefix_keeps_the_others_metrics(train):
    train("snapshot_prefix=m/a")
    train("snapshot_prefix=m/b", "base_lr=0.01", "max_iter=9")
    train("snapshot_prefix=m/a", "max_iter=8", *LATEST)
    assert (rates("m"), rates("m/earlier-2")) == ([0.05] * 8, [0.01] * 9)


@pytest.mark.parametrize(("form", "suffix"), [("binaryproto", ""), ("hdf5", ".h5")])
def test_latest_passes_over_an_abandoned_branch(train, form, suffix):
    train(f"snapshot_format={form}")
    slower = ["base_lr=0.01", f"snapshot_format={form}"]
    train(*slower, "max_iter=3", "--snapshot", f"run/m_iter_2.solverstate{suffix}")
    assert "Resuming from run/m_iter_3." in train(*slower, "max_iter=5", *LATEST)
    assert rates("run") == [0.05, 0.05, 0.01, 0.01, 0.01]
    train("max_iter=7", "--snapshot", f"run/m_iter_6.solverstate{suffix}")
    assert rates("run") == [0.05] * 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["base_lr=0.5"], "base_lr was 0.05 and is now 0.5"),
        (["method=source"], "method was WDAN and is now SOURCE"),
        (["cem_param.target_prior=1,1,1"], "cem_param.target_prior was unset"),
        (["wmmd.loss_weight=1"], "layer 'wmmd' has changed"),
        (["drop.include.stage=never"], "layer 'drop' is gone"),
        (["source.array_data_param.source=target.npz"], "the data of layer 'source' has changed"),
        (["random_seed=4"], "random_seed was 3"),
        (["max_iter=4"], "past max_iter"),
        (["--weights", "run/m_iter_2.caffemodel"], "starting weights has changed"),
    ],
)
def test_latest_refuses_a_changed_run(train, words, message):
    train()
    before = contents("run")
    assert message in train(*words, *LATEST, status=2)
    assert contents("run") == before


def test_latest_knows_data_by_its_contents_up_to_a_limit(train, monkeypatch):
    train()
    shutil.copyfile("source.npz", "copy.npz")
    same = ["source.array_data_param.source=copy.npz", "iter_size=1", "display=3", "test_iter=1"]
    assert "Resuming" in train(*same, "max_iter=8", *LATEST)
    monkeypatch.setattr(provenance, "MAX_HASHED_BYTES", 10)
    train()
    train("max_iter=8", *LATEST)
    os.utime("source.npz", (0, 0))
    assert "layer 'source' has changed" in train("max_iter=9", *LATEST, status=2)


def test_the_resolved_solver_repeats_a_resumed_fine_tune(train, wmmd):
    train("--out", "a,b", "random_seed=9")
    start = ["weights=", "--weights", shutil.copy("a,b/m_iter_6.caffemodel", "start.caffemodel")]
    train(*start, "max_iter=4")
    train(*start, *LATEST)
    wmmd("train", "--solver", "run/resolved_solver.prototxt", "--out", "again")
    first, again = (Path(x, "m_iter_6.caffemodel").read_bytes() for x in ("run", "again"))
    assert first == again


def write_result_folder(home, is_absolute):
    """As `adapt` writes it; release 0.1 did so with absolute paths."""
    lead = f"{Path(home).absolute()}/" * is_absolute
    net = Path("net.prototxt").read_text().replace('source: "', f'source: "{lead}')
    write(f"{home}/adapt_net.prototxt", net)
    write(
        f"{home}/adapt_solver.prototxt",
        f'net: "{lead}adapt_net.prototxt" base_lr: 0.01 lr_policy: "fixed" max_iter: 2 '
        + f'snapshot_prefix: "{lead}model"' * is_absolute,
    )
    for name in ("source.npz", "target.npz"):
        shutil.move(name, home)


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize("solver", ["adapt_solver", "resolved_solver"])
def test_a_copied_folder_stands_on_its_own(wmmd, is_absolute, solver):
    wdan_task()
    write_result_folder("first", is_absolute)
    wmmd("train", "--solver", "first/adapt_solver.prototxt")
    shutil.copytree("first", "copy")
    for net in Path("copy").glob("*.prototxt"):
        net.write_text(net.read_text().replace("num_output: 16", "num_output: 5"))
    os.chdir("first")  # where every name exists too
    before = contents(".")
    log = wmmd("train", "--solver", f"../copy/{solver}.prototxt", *sets("max_iter=3"))
    assert "copy/source.npz" in log
    assert contents(".") == before
    assert list(Path("../copy").glob("*_iter_3.caffemodel"))
    resolved = "".join(x.read_text() for x in Path("../copy").glob("resolved_*"))
    assert "num_output: 5" in resolved
    assert "/" not in resolved
    os.chdir("..")
    shutil.rmtree("first")
    Path("copy").rename("moved")
    wmmd("train", "--solver", f"moved/{solver}.prototxt")
    assert not Path("first").exists()


def test_an_older_resolved_solver_does_not_write_into_its_original(train, wmmd):
    train()
    solver = shutil.copytree("run", Path("copy")) / "resolved_solver.prototxt"
    solver.write_text(solver.read_text().replace('prefix: "m"', 'prefix: "run/m"'))
    before = contents("run")
    assert "holds another run" in wmmd("train", "--solver", solver, *sets("max_iter=7"))
    assert contents("run") == before
    assert Path("copy/m_iter_7.caffemodel").exists()


def classifier_on(kind, labels=(0, 1, 0, 1), seed=0, between=""):
    """Writes the data, and changes nothing else that is already there."""
    paths, images = write_images("some images", 4, (2, 2), seed)
    shutil.rmtree("db", ignore_errors=True)
    if kind == "Data":
        write_lmdb("db", images.transpose(0, 3, 1, 2), labels)
    with h5py.File("rows.h5", "w") as file:
        file["data"], file["label"] = np.float32(images), np.float32(labels)
    block, source, text = {
        "Data": ("data_param", "db", ""),
        "HDF5Data": ("hdf5_data_param", "files.txt", "rows.h5"),
        "ImageData": ("image_data_param", "list.txt", "\n".join(f"{x} 1" for x in paths)),
    }[kind]
    if not Path("solver.prototxt").exists():
        if text:
            write(source, text)
        net = layer(kind, "", "data label", f'{block} {{ source: "{source}" batch_size: 4 }}')
        net += between + dense("data", "fc", 2) + layer("SoftmaxWithLoss", "fc label", "loss")
        net += layer("Accuracy", "fc label", "accuracy", "include { phase: TEST }")
        write(
            "solver.prototxt",
            f'net_param {{ {net} }} base_lr: 1e-5 lr_policy: "fixed" max_iter: 2 random_seed: 1 '
            "test_iter: 1 test_interval: 2 solver_mode: CPU",
        )
    return Recipe("solver.prototxt")


@pytest.mark.parametrize("kind", ["Data", "HDF5Data", "ImageData"])
def test_a_finished_run_is_reused_only_for_the_same_data(kind):
    runner, recipe = Runner(Path("runs")), classifier_on(kind)
    folder = runner.run(recipe).folder
    assert runner.finished(recipe).folder == folder
    classifier_on(kind, seed=1)
    assert runner.finished(recipe) is None


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_finished_run_is_reused_only_for_the_same_code(request, is_registered):
    write("own_gain/amount.py", "GAIN = 1")
    write("own_gain/__init__.py", "")
    write(
        "own_gain/layers.py",
        """
import caffe
from wmmd_caffe_compat.layers import Layer, register
from .amount import GAIN

class Same(caffe.Layer): ...

@register("OwnGain")
class OwnGain(Layer):
    def forward(self, x):
        return GAIN * x
""",
    )
    known = set(sys.modules)

    def forget():
        LAYERS.pop("OwnGain", None)
        for name in set(sys.modules) - known:
            if name.partition(".")[0] in ("own_gain", "caffe"):
                del sys.modules[name]

    request.addfinalizer(forget)
    import_user_module("own_gain.layers")
    python = layer(
        "Python", "data", "data", 'python_param { module: "own_gain.layers" layer: "Same" }', "own"
    )
    recipe = classifier_on(
        "HDF5Data",
        between=layer("OwnGain", "data", "data", name="own") if is_registered else python,
    )
    runner = Runner(Path("runs"), options=Options(allow_python=True))
    runner.run(recipe)
    assert runner.finished(recipe)
    write("own_gain/amount.py", "GAIN = 20")
    assert runner.finished(recipe) is None


def test_a_run_that_keeps_no_snapshot_is_still_trained():
    runner, recipe = Runner(Path("runs")), classifier_on("HDF5Data")
    forgetful = recipe.having("snapshot_after_train=false")
    runner.run(forgetful)
    kept, again = (runner.trained(x).net.params.learnables[0].tensor for x in (recipe, forgetful))
    assert again.equal(kept)


def test_a_test_iter_of_zero_runs_no_pass(train):
    assert "Test net output" not in train("test_iter=0")
    assert "must not be negative" in train("test_iter=-1", status=2)


@pytest.mark.parametrize(("kind", "place"), [("Data", "db"), ("HDF5Data", "rows.h5")])
def test_labels_for_a_gpu_are_checked_on_the_host(kind, place):
    net = Solver(read_solver(classifier_on(kind, labels=(0, 1, 2, 1)).solver)).net
    options = net.context.options
    with pytest.raises(InputError, match=f"{place}: label 2 is outside 0 to 1"):  # noqa: PT012
        net.context.options = replace(options, device=torch.device("meta"))
        check_labels(net)
        net.context.options = options
        net.layers[0].forward()


def test_cpu_overrules_the_solver_mode(train):
    assert "GPU" not in train("--cpu", "solver_mode=gpu")
    assert "not both" in train("--cpu", "--gpu", "0", status=2)


def test_training_takes_caffes_log_dir(train):
    train("-log_dir", "logs")
    assert "Optimization Done." in Path("logs/wmmd.INFO").read_text()
