"""Runs in real processes: signals, kills, and several processes on one net."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from support import metrics, relative_error, sets, wdan_task, weights
from wmmd_caffe_compat.layers import Context, Options, team
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver

TRAIN = ["train", "--solver", "solver.prototxt", "--no-report"]
LOOPBACK = "lo" if sys.platform == "linux" else "lo0"
EXACT = ["drop.dropout_param.dropout_ratio=0", "cem_param.estimator=neighbours"]


def start(*arguments, **environment):
    command = [sys.executable, "-m", "wmmd_caffe_compat", *TRAIN, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def wait_for(condition, *processes):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert all(process.poll() is None for process in processes)
        time.sleep(0.005)


def states(out):
    return sorted(int(path.stem.rpartition("_")[2]) for path in Path(out).glob("m_*.solverstate"))


def model(out, iteration):
    return Path(out, f"m_iter_{iteration}.caffemodel").read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_signals_snapshot_and_stop(wmmd, stop):
    wdan_task()
    process = start("--out", "out", *sets("max_iter=1000000"))
    try:
        wait_for(lambda: Path("out/metrics.jsonl").exists() and metrics("out", "cem"), process)
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: states("out"), process)
        time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait(60) == 0
    finally:
        process.kill()
    end = states("out")[-1] + 5
    wmmd(*TRAIN, "--out", "out", "--snapshot", "latest", *sets(f"max_iter={end}"))
    wmmd(*TRAIN, "--out", "whole", *sets(f"max_iter={end}"))
    assert model("out", end) == model("whole", end)


@pytest.mark.slow
def test_fifty_kills_lose_nothing(wmmd):
    # Forked, to skip fifty start-ups. With a snapshot at every step, most kills land inside one.
    wdan_task()
    arguments = [
        *TRAIN,
        "--out",
        "out",
        "--snapshot",
        "latest",
        *sets("snapshot=1", "max_iter=100000"),
    ]
    script = f"""
import os, random, time, torch
from wmmd_caffe_compat.cli.main import wmmd
import wmmd_caffe_compat.report.training, wmmd_caffe_compat.weights.catalog
torch.set_num_threads(1)
random.seed(0)
count = lambda: len(os.listdir("out")) if os.path.isdir("out") else 0
for kill in range(50):
    before = count()
    if not (child := os.fork()):
        os._exit(wmmd({arguments!r}))
    while count() < before + 6 and not os.waitpid(child, os.WNOHANG)[0]:
        time.sleep(0.001)
    time.sleep(random.random() / 50)
    os.kill(child, 9)
    assert os.waitpid(child, 0)[1] == 9
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, timeout=300)
    end = states("out")[-1] + 3
    wmmd(*arguments, *sets(f"max_iter={end}"))
    wmmd(*TRAIN, "--out", "whole", *sets(f"max_iter={end}"))
    assert end > 50
    assert model("out", end) == model("whole", end)
    assert metrics("out", "cem") == metrics("whole", "cem")
    assert not list(Path("out").glob(".partial*_iter_*"))


def test_signals_reach_every_process_of_a_team():
    wdan_task()
    arguments = [*TRAIN[1:], *sets("max_iter=1000000")]
    script = f"from wmmd_caffe_compat.solver.launch import *; exit(run_processes(2, {arguments}))"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK}
    with open("log", "w") as log:
        process = subprocess.Popen([sys.executable, "-c", script], stderr=log, env=environment)
    try:
        wait_for(lambda: Path("run/metrics.jsonl").exists() and metrics("run", "cem"), process)
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: states("run"), process)
        wait_for(lambda: metrics("run", "train")[-1]["iteration"] > states("run")[0], process)
    finally:
        process.terminate()
    assert process.wait(60) == 0
    assert len(states("run")) == 2
    assert "2 processes train" in Path("log").read_text()
    assert "Traceback" not in Path("log").read_text()


def test_the_others_wait_out_a_test_pass_on_the_host(monkeypatch):
    groups = []
    monkeypatch.setattr(team.distributed, "all_reduce", lambda _, group: groups.append(group))
    options = Options(team=team.Team(rank=1, size=2, host_group="host"))
    assert Solver(read_solver(wdan_task()), context=Context(options)).test() == []
    assert groups == ["host"]


def start_pair(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    halves = ["source.array_data_param.batch_size=8", "target@TRAIN.array_data_param.batch_size=5"]
    settings = sets(*EXACT, *halves, "s.slice_param.slice_point=8")
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    meeting["GLOO_SOCKET_IFNAME"] = LOOPBACK
    return [start(*settings, *arguments, RANK=rank, **meeting) for rank in "01"]


def test_two_processes_match_one_and_survive_a_kill(wmmd):
    wdan_task(mmd="learn_kernel_weights: true kernel_weight_interval: 30")
    lead, other = pair = start_pair("--out", "pair", *sets("snapshot=25", "max_iter=1000000"))
    try:
        wait_for(lambda: states("pair"), *pair)
        other.kill()
        assert lead.wait(60) == 1
        end = states("pair")[-1] + 25
        pair = start_pair("--out", "pair", "--snapshot", "latest", *sets(f"max_iter={end}"))
        assert [process.wait(120) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()
    wmmd(*TRAIN, "--out", "one", *sets(*EXACT, f"max_iter={end}"))
    two, one = (weights(f"{out}/m_iter_{end}.caffemodel") for out in ("pair", "one"))
    assert max(relative_error(two[key], one[key]) for key in one) < 1e-5
    alphas = [[update["alpha"] for update in metrics(out, "cem")] for out in ("pair", "one")]
    np.testing.assert_allclose(*alphas, atol=1e-5)
