"""What a pycaffe script does, with either `caffe` module. Real Caffe runs this under Python 3.6."""

from typing import Any

import numpy as np
from serving import serve


def main(caffe: Any, case: str, count: str = "1") -> None:
    caffe.set_mode_cpu()
    if case == "load":
        serve(lambda: caffe.Net("net.prototxt", caffe.TEST, weights="net.caffemodel"))
        return
    solver = caffe.get_solver("solver.prototxt") if "step" in case else None
    net = solver.net if solver else caffe.Net("net.prototxt", caffe.TRAIN)
    data, label = (net.blobs[name].data for name in ("data", "label"))
    data[...], label[...] = np.random.normal(size=data.shape), np.random.randint(10, size=len(data))
    if case == "steps-at-once":
        serve(lambda: solver.step(int(count)), per_call=int(count))
        return
    actions = {
        "steps": lambda: (solver.step(1), float(net.blobs["loss"].data)),
        "forward": net.forward,
        "backward": lambda: (net.forward(), net.backward()),
    }
    serve(actions[case], int(count))
