import logging
import os
import threading
from contextlib import contextmanager, nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

import wmmd_caffe_compat as caffe
from stand_in import stand_in_gpu
from support import CAFFE, SHARED
from wmmd_caffe_compat.cli import main
from wmmd_caffe_compat.cli.convert import wmmd_convert
from wmmd_caffe_compat.net.devices import use_gpu

# Tests also load these libraries themselves, as independent references.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that train for long")
    parser.addoption("--all-docs", action="store_true", help="also run the docs' long commands")
    parser.addoption(
        "--device", choices=("cpu", "stand-in", "cuda"), default="cpu", help="for pycaffe's nets"
    )


def pytest_runtest_setup(item):
    available = {
        "shared": (SHARED / "zoo").is_dir(),
        "caffe": (CAFFE / "bin/caffe").exists(),
        "gpu": torch.cuda.is_available(),
        "slow": item.config.getoption("--slow"),
    }
    for marker in item.iter_markers():
        if not available.get(marker.name, True):
            pytest.skip(f"needs {marker.name}")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch, caplog):
    """Every test runs in an empty folder, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WMMD_DATA", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, logger="wmmd_caffe_compat")


@contextmanager
def _only_gpu(name):
    with stand_in_gpu() if name == "stand-in" else nullcontext():
        try:
            yield use_gpu(0)
        finally:
            caffe.set_mode_cpu()


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)])
def any_gpu(request):
    """Runs a test on the stand-in, and again on a real GPU if there is one."""
    with _only_gpu(request.param) as device:
        yield device


@pytest.fixture(autouse=True)
def _pycaffe_device(request):
    name = request.config.getoption("--device")
    with nullcontext() if name == "cpu" else _only_gpu(name):
        if name != "cpu":
            caffe.set_mode_gpu()
        yield


def runner(entry_point, capsys):
    """Runs a command in this process, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0, report=False):
        if arguments[0] == "train" and not report:  # which would take longer than the training
            arguments += ("--no-report",)
        capsys.readouterr()
        try:
            code = entry_point([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err + printed.out

    return run


@pytest.fixture
def wmmd(capsys):
    return runner(main.wmmd, capsys)


@pytest.fixture
def convert(capsys):
    return runner(wmmd_convert, capsys)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a loopback server for the folder `served`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()
