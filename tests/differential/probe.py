"""Runs cases through pycaffe's API. Real Caffe runs this as a script, under Python 3.6."""

import json
import os
import pickle
import sys

import numpy as np

SOLVERS = {
    "SGD": "momentum: 0.9",
    "Nesterov": "momentum: 0.8",
    "AdaGrad": "delta: 0.01",
    "RMSProp": "delta: 0.01 rms_decay: 0.9",
    "AdaDelta": "delta: 0.001 momentum: 0.9",
    "Adam": "delta: 0.01 momentum: 0.9 momentum2: 0.95",
}


def fill(net, case):
    rng = np.random.RandomState(case["seed"])
    for name, classes in sorted(case["inputs"].items()):
        data = net.blobs[name].data
        data[...] = (
            rng.randint(classes, size=data.shape) if classes else rng.normal(size=data.shape)
        )
    for layer in net.layers:
        for blob in layer.blobs:
            shape = blob.data.shape
            if layer.type == "BatchNorm":
                blob.data[...] = rng.uniform(0.5, 2, shape)
            else:
                blob.data[...] = rng.normal(size=shape) / np.sqrt(max(np.prod(shape[1:]), 2))


def parameters(net, field):
    return {
        name + "/" + str(index): np.array(getattr(blob, field))
        for name, blobs in net.params.items()
        for index, blob in enumerate(blobs)
    }


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def probe(caffe, case, solvers):
    """Groups of named arrays: blobs, gradients, and parameters after ten steps of each solver."""
    write("net.prototxt", case["net"])
    net = caffe.Net("net.prototxt", caffe.TRAIN)
    fill(net, case)
    net.forward()
    found = {"blobs": {name: np.array(blob.data) for name, blob in net.blobs.items()}}
    net.backward()
    found["gradients"] = parameters(net, "diff")
    found["gradients"]["x"] = np.array(net.blobs["x"].diff)
    for kind in solvers:
        settings = ["net: 'net.prototxt' type: '" + kind + "'", SOLVERS[kind], case["solver"]]
        write("solver.prototxt", " ".join(settings))
        solver = caffe.get_solver("solver.prototxt")
        fill(solver.net, case)
        solver.step(10)
        found[kind] = parameters(solver.net, "data")
    return found


def main():
    import caffe

    with open("cases.json") as file:
        cases = json.load(file)
    for case in cases:
        # Caffe aborts on an error, so each case has its own process.
        if os.fork() == 0:
            found = probe(caffe, case, SOLVERS)
            with open(str(case["seed"]) + ".pickle", "wb") as file:
                pickle.dump(found, file)
            os._exit(0)
        if os.wait()[1]:
            sys.stderr.write("Caffe failed on case " + str(case["seed"]) + "\n")


if __name__ == "__main__":
    main()
