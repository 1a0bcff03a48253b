"""Time released detectors and segmenters beside OpenCV 4, suppression included.

OPENCV4_PYTHON names a Python that has OpenCV 4. A ratio is its time over ours.
"""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from harness import CONTENDERS
from wmmd_caffe_compat.cli.process import tune_process

tune_process()

import numpy as np  # noqa: E402
import torch  # noqa: E402

from wmmd_caffe_compat import TEST, Net  # noqa: E402
from wmmd_caffe_compat.formats.text import to_prototxt  # noqa: E402
from wmmd_caffe_compat.layers import Context  # noqa: E402
from wmmd_caffe_compat.net.inference import deployment, trained_module  # noqa: E402
from wmmd_caffe_compat.net.loading import read_net  # noqa: E402
from wmmd_caffe_compat.net.onnx.serving import onnx_run  # noqa: E402

ROUNDS, CALLS = 7, 8
REST_SECONDS = 0.05  # lets the last contender's threads stop spinning
WEIGHTS = "weights.caffemodel"


def write_for_opencv(model: Path, batch: np.ndarray, folder: Path) -> None:
    """The same net, with the layers that OpenCV lacks spelled as ones that it has."""
    net, extra = read_net(model / "net.prototxt").param, {}
    net.layer[0].input_param.shape[0].dim[:] = batch.shape
    for layer in net.layer:
        priors = layer.prior_box_param
        if layer.type == "DepthwiseConvolution":
            layer.type = "Convolution"
        elif layer.type == "BN":
            layer.type, layer.scale_param.bias_term = "Scale", True
            layer.ClearField("bn_param")
        elif layer.type == "Upsample" and not layer.bottom[1:]:
            layer.type, extra[layer.name] = "Resample", "resample_param { factor: 2 type: NEAREST }"
            layer.ClearField("upsample_param")
        elif layer.type == "Upsample":
            unpooling = "pool_k_h: 2 pool_k_w: 2 pool_stride_h: 2 pool_stride_w: 2 pool_pad_h: 0"
            layer.type = "MaxUnpool"
            extra[layer.name] = f"unpool_param {{ {unpooling} pool_pad_w: 0 }}"
            layer.ClearField("upsample_param")
        elif priors.fixed_size:  # as many priors of those sizes, but not spread over the cell
            sizes = zip(priors.fixed_size, priors.density, strict=True)
            priors.min_size.extend(x for x, density in sizes for _ in range(int(density) ** 2))
            del priors.fixed_size[:], priors.density[:]
    blocks = (f"layer {{ {to_prototxt(x)} {extra.get(x.name, '')} }}\n" for x in net.layer)
    (folder / "net.prototxt").write_text("".join(blocks))
    shutil.copyfile(model / WEIGHTS, folder / WEIGHTS)
    np.save(folder / "input.npy", batch)


def our_ways(model: Path, batch: np.ndarray) -> list[Callable[[], object]]:
    """`wmmd predict` on many images and on few, and pycaffe."""
    context, prototxt = Context(), model / "net.prototxt"
    deployed = deployment(read_net(prototxt), context, {"": batch.shape})
    net = trained_module(deployed, context, [model / WEIGHTS])
    net.has_fixed_weights = True
    feed, run = {0: torch.from_numpy(batch)}, onnx_run(net, [*net.graph.outputs.values()])
    script = Net(prototxt, TEST, weights=model / WEIGHTS)
    script.blobs["data"].reshape(*batch.shape)
    return [
        lambda: run(feed),
        torch.no_grad()(lambda: net.run(feed)),
        lambda: script.forward(data=batch),
    ]


def measure(model: Path, folder: Path, opencv: subprocess.Popen, clock: str) -> list[list[float]]:
    """For each round, OpenCV's seconds and then ours."""
    stored = np.load(model / "expected.npz")
    batch = ((stored["pixels"] - stored["mean"]) * stored["scale"]).astype(np.float32, order="C")
    folder.mkdir()
    write_for_opencv(model, batch, folder)
    ways, now, rounds = our_ways(model, batch), getattr(time, clock), []
    for _ in range(ROUNDS + 1):
        time.sleep(REST_SECONDS)
        print(clock, CALLS, folder, file=opencv.stdin, flush=True)
        rounds.append([float(opencv.stdout.readline())])
        for way in ways:
            time.sleep(REST_SECONDS)
            start = now()
            for _ in range(CALLS):
                way()
            rounds[-1].append((now() - start) / CALLS)
    return rounds[1:]  # the first warms up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="holds a folder for each recorded model")
    parser.add_argument("--cpu-time", action="store_true", help="on one thread, for a busy machine")
    arguments = parser.parse_args()
    clock = "process_time" if arguments.cpu_time else "perf_counter"
    if arguments.cpu_time:
        torch.set_num_threads(1)
    threads, pipe = torch.get_num_threads(), subprocess.PIPE
    command = [os.environ["OPENCV4_PYTHON"], CONTENDERS / "opencv_detector.py", str(threads)]
    print(f"Threads: {threads}\n")
    print("| Model | OpenCV 4 | Through ONNX Runtime | Through PyTorch | pycaffe |")
    print("| --- " * 5 + "|")
    ratios = []
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as opencv,
    ):
        for model in sorted(path.parent for path in arguments.models.glob("*/expected.npz")):
            theirs, *ours = np.transpose(measure(model, Path(scratch, model.name), opencv, clock))
            ratios.append([median(theirs / x) for x in ours])
            cells = (f"{1000 * median(x):.1f} ms, {median(theirs / x):.2f}" for x in ours)
            print(f"| {model.name} | {1000 * median(theirs):.1f} ms | {' | '.join(cells)} |")
    means = (f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
