import sys
from pathlib import Path

from serving import serve

from wmmd_caffe_compat.cli.process import tune_process


def main(case: str, *arguments: str) -> None:
    if case != "load":  # which is timed as a script would do it, not as a command
        tune_process()
    import torch

    from wmmd_caffe_compat import TEST, Net
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.net.devices import use_gpu
    from wmmd_caffe_compat.solver.solver import Solver
    from wmmd_caffe_compat.solver.spec import read_solver

    if case == "load":
        serve(lambda: Net("net.prototxt", TEST, weights="vgg16.caffemodel"))
        return
    device = torch.device(arguments[-1])
    device = use_gpu(device.index or 0) if device.type == "cuda" else device
    wait = torch.cuda.synchronize if device.type == "cuda" else tuple
    if case == "wdan":
        names = [
            "source.array_data_param.source=mnist5k",
            "target.array_data_param.source=optdigits",
        ]
        schedule = ["max_iter=600", "cem_param.start_iter=300", "cem_param.max_rows=0"]
        spec = read_solver("prototxt/digits/solver.prototxt", names + schedule)
        spec.param.snapshot_after_train = False  # the other contender saves nothing either
        serve(lambda: Solver(spec, Path("out"), (), Context(device=device), False).solve(), 1, wait)
        return
    solver = Solver(read_solver("solver.prototxt"), Path("out"), context=Context(device=device))
    data, label = solver.net.shapes[:2]
    feed = {0: torch.randn(data, device=device), 1: torch.randint(10, label, device=device).float()}
    solver.forward = lambda net: net.run(feed)
    serve(solver.step, int(arguments[0]), wait)


main(*sys.argv[1:])
