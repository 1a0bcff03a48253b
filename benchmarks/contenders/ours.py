import sys
from collections.abc import Callable
from pathlib import Path

from serving import serve

from wmmd_caffe_compat.cli.process import tune_process

device_name, precision, compiles, case, *arguments = sys.argv[1:]
if case != "load":  # which is timed as a script would do it, not as a command
    tune_process()

import torch  # noqa: E402

from wmmd_caffe_compat import TEST, Net  # noqa: E402
from wmmd_caffe_compat.layers import Context, Options  # noqa: E402
from wmmd_caffe_compat.net.devices import use_gpu  # noqa: E402
from wmmd_caffe_compat.net.loading import read_net  # noqa: E402
from wmmd_caffe_compat.net.predicting import Predictor  # noqa: E402
from wmmd_caffe_compat.net.speed.precision import use_precision  # noqa: E402
from wmmd_caffe_compat.solver.solver import Solver  # noqa: E402
from wmmd_caffe_compat.solver.spec import read_solver  # noqa: E402

Timed = tuple[Callable[[], object], int]
device = torch.device(device_name)
device = use_gpu(device.index or 0) if device.type == "cuda" else device


def new_context() -> Context:
    options = Options(device, precision, bool(compiles))
    use_precision(options)
    return Context(options)


def new_solver(path: str, *settings: str) -> Solver:
    return Solver(read_solver(path, settings), Path("out"), (), new_context(), keeps_records=False)


def steps(count: str) -> Timed:
    solver = new_solver("solver.prototxt")
    data, label = solver.net.shapes[:2]
    feed = {0: torch.randn(data, device=device), 1: torch.randint(10, label, device=device).float()}
    solver.executor.forward = lambda net, *_: net.run(feed)
    return solver.step, int(count)


def digits() -> Timed:
    names = ["source.array_data_param.source=mnist5k", "target.array_data_param.source=optdigits"]
    schedule = ["max_iter=600", "cem_param.start_iter=300", "cem_param.max_rows=0"]
    settings = [*names, *schedule, "snapshot_after_train=false"]  # the other saves nothing either
    return lambda: new_solver("prototxt/digits/solver.prototxt", *settings).solve(), 1


def photographs(net: str) -> Timed:
    schedule = [f"cem_param.start_iter={0 if net == 'net' else 10**6}", "cem_param.interval=10"]
    solver = new_solver(
        "prototxt/photos/solver.prototxt", f"net={net}.prototxt", "base_lr=1e-7", *schedule
    )
    return lambda: [solver.step() for _ in range(10)], 1


def predict(count: str, *shape: str) -> Timed:
    predictor = Predictor(read_net("net.prototxt"), [Path("net.caffemodel")], new_context())
    batch = torch.randn(*map(int, shape), device=device)
    predictor.expect(10**9, len(batch))
    return lambda: predictor.forward(batch), int(count)


def load() -> Timed:
    return lambda: Net("net.prototxt", TEST, weights="net.caffemodel"), 1


cases = {x.__name__: x for x in (steps, digits, photographs, predict, load)}
serve(*cases[case](*arguments), torch.cuda.synchronize if device.type == "cuda" else tuple)
