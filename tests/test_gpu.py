"""The same results on a GPU as on the CPU. Most tests also run on the stand-in."""

import csv
import pickle
import runpy
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from differential import compare
from differential.nets import random_case
from differential.probe import probe
from support import (
    DATA,
    build,
    clusters,
    dense,
    layer,
    metrics,
    relative_error,
    sets,
    wdan_task,
    weights,
    write,
    write_images,
    write_lmdb,
)
from test_steps import RECIPES, solver_of
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.net.devices import use_gpu

TRAIN = ["train", "--solver", "solver.prototxt", *sets("drop.dropout_param.dropout_ratio=0")]


def assert_same_run(first, second):
    ours, theirs = (weights(Path(out, "m_iter_60.caffemodel")) for out in (first, second))
    assert max(relative_error(ours[key], theirs[key]) for key in ours) < 1e-3
    np.testing.assert_allclose(
        *(metrics(out, "cem")[-1]["alpha"] for out in (first, second)), atol=0.03
    )


@pytest.mark.parametrize("mmd", ["", "estimator: LINEAR learn_kernel_weights: true"])
def test_wdan_trains_and_resumes_as_on_the_cpu(wmmd, any_gpu, mmd):
    wdan_task(mmd=mmd)
    wmmd(*TRAIN, "--out", "cpu")
    wmmd(*TRAIN, "--out", "gpu", "--gpu", "0", *sets("max_iter=30"))
    wmmd(*TRAIN, "--out", "gpu", "--gpu", "0", "--snapshot", "latest", report=True)
    assert_same_run("gpu", "cpu")


@pytest.mark.gpu
def test_device_query_names_the_card(wmmd):
    assert torch.cuda.get_device_name(0) in wmmd("device_query", "-gpu", "0")


def test_random_nets_give_the_cpus_results(any_gpu):
    for seed in range(100 if any_gpu.type == "cuda" else 20):
        solvers = [compare.recorded_solver(seed)]
        on_cpu = probe(caffe, random_case(seed), solvers)
        caffe.set_mode_gpu()
        try:
            faults = compare.disagreements(probe(caffe, random_case(seed), solvers), on_cpu)
        finally:
            caffe.set_mode_cpu()
        assert not [fault for fault in faults if fault[2] > 1e-3], seed


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_never_waits_for_the_gpu(recipe):
    solver = solver_of(recipe, Context(Options(use_gpu(0))))
    solver.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        solver.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(solver.smoothed_loss())


@pytest.mark.gpu
@pytest.mark.parametrize("flag", ["--compile", "--precision=tf32", "--precision=bfloat16"])
def test_faster_arithmetic_learns_the_same(wmmd, flag):
    wdan_task()
    wmmd(*TRAIN, "--out", "plain", "--gpu", "0")
    wmmd(*TRAIN, "--out", "fast", "--gpu", "0", flag)
    plain, fast = (weights(f"{out}/m_iter_60.caffemodel")["hidden", 0] for out in ("plain", "fast"))
    assert relative_error(fast, plain) < 0.05


def test_adapt_gives_the_cpus_labels(wmmd, any_gpu):
    for name, counts, shift in (("s", [40] * 3, 0), ("t", [50, 20, 10], 0.5)):
        x, y = clusters(counts, shift, seed=len(name) + counts[0])
        np.savez(name, x=x, y=y)
    command = ["adapt", "--source", "s.npz", "--target", "t.npz", "--method", "wdan-plus"]
    command += sets("max_iter=60", "cem_param.start_iter=30", "cem_param.interval=15")
    labels = []
    for out, flags in (("cpu", ["--cpu"]), ("gpu", ["--gpu", "0"])):
        wmmd(*command, "--out", out, *flags)
        rows = csv.DictReader(Path(out, "predictions.csv").read_text().splitlines())
        labels.append(np.array([int(row["label"]) for row in rows]))
    assert (labels[0] == labels[1]).mean() > 0.95
    assert (labels[1] == y).mean() > 0.9


def test_predict_test_and_time(wmmd, any_gpu):
    paths, _ = write_images("images", 3)
    write("list.txt", "".join(f"{path} 1\n" for path in paths))
    data = "image_data_param { source: 'list.txt' batch_size: 3 new_height: 9 new_width: 9 }"
    data += " transform_param { crop_size: 7 mean_value: [90, 100, 110] scale: 0.01 }"
    conv = "convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: 'msra' } }"
    text = layer("ImageData", "", "data label", data) + layer("Convolution", "data", "conv", conv)
    text += layer("Scale", "conv", "scaled") + dense("scaled", "fc", 2)
    text += layer("SoftmaxWithLoss", "fc label", "loss")
    build(text).save_weights("w")
    model, losses = ["--model", write("net", text), "--weights", "w"], []
    for name, flags in (("cpu", ["--cpu"]), ("gpu", ["--gpu", "0"])):
        wmmd("predict", *model, "images", "--output", f"{name}.npy", *flags)
        losses.append(
            wmmd("test", *model, "--iterations", "1", *flags).split("Loss: ")[1].split()[0]
        )
    assert relative_error(np.load("gpu.npy"), np.load("cpu.npy")) < 1e-5
    assert float(losses[1]) == pytest.approx(float(losses[0]), rel=1e-4)
    assert "Benchmark ends" in wmmd("time", *model, "--iterations", "1", "--gpu", "0")


@pytest.mark.parametrize("flags", [[], ["--gpu", "0"]])
@pytest.mark.parametrize("rate", [0, 1e-14, 1e-12, 1e-10, 2e-8, 1e-5, 0.01])
def test_sgd_is_right_at_any_rate(wmmd, any_gpu, rate, flags):
    """The loss is slope * w, so two steps have a closed form."""
    slope, decay, momentum = 0.1 / (rate or 1), 0.05 / (rate or 1), 0.9
    ones = "dummy_data_param { shape { dim: [1, 1] } data_filler { value: 1 } }"
    unit = "inner_product_param { num_output: 1 bias_term: false weight_filler { value: 1 } }"
    write(
        "net",
        layer("DummyData", "", "x", ones)
        + layer("InnerProduct", "x", "y", f"{unit} loss_weight: {slope}"),
    )
    write(
        "solver",
        f"net: 'net' base_lr: {rate} lr_policy: 'fixed' momentum: {momentum} max_iter: 2 "
        f"weight_decay: {decay} snapshot_prefix: 'out/m' solver_mode: CPU",
    )
    wmmd("train", "--solver", "solver", *flags)
    weight, velocity = 1, 0
    for _ in range(2):
        velocity = momentum * velocity + rate * (slope + decay * weight)
        weight -= velocity
    assert weights("out/m_iter_2.caffemodel")["y", 0].item() == pytest.approx(weight, rel=1e-6)


@pytest.mark.parametrize("label", [2, -1])
@pytest.mark.parametrize(
    "data",
    [
        layer("Data", "", "data label", "data_param { source: 'db' batch_size: 1 }"),
        layer("HDF5Data", "", "data label", "hdf5_data_param { source: 'files' batch_size: 1 }"),
    ],
    ids=["lmdb", "hdf5"],
)
def test_a_label_out_of_range_is_named(wmmd, any_gpu, data, label):
    x, y = np.ones((3, 1, 2, 2), np.uint8), [0, 1, label]
    write_lmdb("db", x, y)
    with h5py.File("a.h5", "w") as file:
        file["data"], file["label"] = np.float32(x), np.float32(y)
    write("files", "a.h5")
    write("net", data + dense("data", "fc", 2) + layer("SoftmaxWithLoss", "fc label", "loss"))
    write("solver", "net: 'net' base_lr: 0.1 lr_policy: 'fixed' max_iter: 3 snapshot_prefix: 'o/m'")
    printed = wmmd("train", "--solver", "solver", "--gpu", "0", status=2)
    assert f"label {label} is outside 0 to 1" in printed


def test_a_pycaffe_script_gives_the_cpus_results(any_gpu, monkeypatch, tmp_path):
    script = (DATA / "pycaffe_script.txt").read_text().replace("caffe.set_mode_cpu()", "")
    script = script.replace("from caffe", "from wmmd_caffe_compat")
    monkeypatch.setitem(sys.modules, "caffe", caffe)
    results = []
    for set_mode in (caffe.set_mode_cpu, caffe.set_mode_gpu):
        (folder := tmp_path / set_mode.__name__).mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        write("own_layers.py", (DATA / "python_layers.txt").read_text())
        set_mode()
        try:
            runpy.run_path(str(write("script.py", script)))
        finally:
            sys.modules.pop("own_layers", None)
        results.append(pickle.loads(Path("results.pickle").read_bytes()))
    on_cpu, on_gpu = results
    assert on_gpu.pop("names") == on_cpu.pop("names")
    assert not [key for key in on_cpu if relative_error(on_gpu[key], on_cpu[key]) > 1e-4]
