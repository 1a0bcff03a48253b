"""What each speed pass gains: the time without it, over the time with all of them."""

# ruff: noqa: E402
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from wmmd_caffe_compat.cli.process import tune_process

tune_process()

import torch

from nets import training_net, write_random_weights
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.net.loading import NetSource, read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.predicting import Predictor
from wmmd_caffe_compat.net.speed.passes import PASSES

ROUNDS, ROUND_SECONDS = 5, 0.15
# The others start only with --precision or --compile.
AUTOMATIC = {x.args[0].__name__: x for x in PASSES if isinstance(x, partial)}

Case = tuple[NetModule, Callable[[], object]]


def training(name: str, first_trained: str, folder: Path) -> Case:
    net = NetModule(NetSource(training_net(name, first_trained), None).in_phase(pb.TRAIN))
    data, label = net.shapes[:2]
    feed = {0: torch.randn(data), 1: torch.randint(10, label).float()}
    return net, lambda: (net.zero_grad(), net.loss(net.run(feed)).backward())


def predicting(name: str, rows: int, folder: Path) -> Case:
    source = read_net(f"prototxt/imagenet/{name}.prototxt")
    write_random_weights(source.param, weights := folder / "net.caffemodel")
    predictor = Predictor(source, [weights], Context())
    return predictor.net, partial(predictor.forward, torch.randn(rows, *predictor.shape[1:]))


CASES = {
    "LeNet, gradients": partial(training, "lenet", ""),
    "ResNet-20, gradients": partial(training, "resnet20", ""),
    "CaffeNet frozen to conv3, gradients": partial(training, "caffenet", "conv4"),
    "ResNet-50, 1 image": partial(predicting, "resnet50", 1),
    "VGG-16, 8 images": partial(predicting, "vgg16", 8),
    "GoogLeNet, 64 images": partial(predicting, "googlenet", 64),
}


def seconds(net: NetModule, action: Callable[[], object], without: object) -> float:
    net.passes = [x for x in PASSES if x is not without]
    net.train(net.training)  # which drops its plans
    action()
    count = int(ROUND_SECONDS / (once := timeit.timeit(action, number=1)))
    return timeit.timeit(action, number=count) / count if count else once


def main(folder: Path) -> None:
    print(f"| Case | {' | '.join(AUTOMATIC)} |\n" + "| --- " * (len(AUTOMATIC) + 1) + "|")
    for title, case in CASES.items():
        time = partial(seconds, *case(folder))
        rounds = [[time(x) for x in (None, *AUTOMATIC.values())] for _ in range(ROUNDS)]
        gains = [median(x[place] / x[0] for x in rounds) for place in range(1, len(rounds[0]))]
        print(f"| {title} | {' | '.join(f'{x:.2f}' for x in gains)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
