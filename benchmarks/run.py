"""Time this package beside plain PyTorch, real Caffe, ONNX Runtime, OpenCV 4 and cvxopt.

Caffe takes part if $CAFFE_PREFIX is its installation, and OpenCV 4 if $OPENCV4_PYTHON is a Python
that has it.
"""

import argparse
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from harness import Contender, compare
from nets import training_net, with_xavier, write_photographs, write_random_weights
from wmmd_caffe_compat.cli.convert import wmmd_convert
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.net.loading import read_net

SOLVER = "net: 'net.prototxt' base_lr: 1e-4 lr_policy: 'fixed' momentum: 0.9 weight_decay: 0.0005"
CLASSIFIERS = [f"prototxt/imagenet/{name}.prototxt" for name in ("caffenet", "googlenet")]

Contests = Iterator[tuple[str, list[Contender]]]


def write_net(net: pb.NetParameter, folder: Path, name: str = "net") -> None:
    (folder / f"{name}.prototxt").write_text(to_prototxt(net))


def ours(options: Namespace, *arguments: str, name: str = "wmmd") -> Contender:
    setting = [options.device, options.precision, "compile" * options.compile]
    return Contender(name, "ours.py", [*setting, *arguments])


def plain(options: Namespace, *arguments: str) -> Contender:
    """On a GPU it gets our precision. On a CPU it stays the float32 baseline."""
    precision = "float32" if options.device == "cpu" else options.precision
    return Contender("plain PyTorch", "plain_torch.py", [options.device, precision, *arguments])


def steps(
    title: str, name: str, trained: str, count: int, folder: Path, options: Namespace
) -> Contests:
    write_net(training_net(name, trained), folder)
    (folder / "solver.prototxt").write_text(SOLVER)
    case = "steps", str(count if options.device == "cpu" else 20 * count)
    caffe = [Contender("Caffe", "real_caffe.py", list(case))] * (options.device == "cpu")
    yield title, [ours(options, *case), plain(options, *case, name, trained), *caffe]


def digits(folder: Path, options: Namespace) -> Contests:
    yield "LeNet, 600 steps of WDAN with CEM", [ours(options, "digits"), plain(options, "digits")]


def photographs(folder: Path, options: Namespace) -> Contests:
    """The shipped recipe's share of CEM: its 200 steps for 2,240 target images, scaled down."""
    for name in ("source", "target"):
        write_photographs(folder, name, 112)
    net = with_xavier(read_net("prototxt/photos/caffenet.prototxt").param)
    write_net(net, folder)
    kept = [x for x in net.layer if x.type != "WeightedMMDLoss" and x.name != "pseudo_loss"]
    write_net(pb.NetParameter(layer=kept), folder, "bare")
    contenders = [ours(options, "photographs", "net"), plain(options, "photographs")]
    contenders.append(ours(options, "photographs", "bare", name="wmmd without MMD and CEM"))
    yield "CaffeNet from JPEGs, 10 steps of WDAN and a CEM pass", contenders


def prediction(folder: Path, options: Namespace) -> Contests:
    for path in options.net or CLASSIFIERS:
        net = read_net(path).param
        write_net(net, folder)
        write_random_weights(net, folder / "net.caffemodel")
        files = [folder / f"net.{suffix}" for suffix in ("prototxt", "caffemodel", "onnx")]
        flags = zip(("--model", "--weights", "--output"), map(str, files), strict=True)
        with redirect_stdout(sys.stderr):
            if wmmd_convert([word for flag in flags for word in flag]):
                raise SystemExit(f"{path} did not convert")
        size = list(map(str, net.layer[0].input_param.shape[0].dim[1:]))
        for batch, count in (("1", "10"), ("32", "1")):
            case = [count, batch, *size]
            others = {"OpenCV 4": "opencv.py", "ONNX Runtime": "onnx_runtime.py"}
            contenders = [Contender(name, script, case) for name, script in others.items()]
            yield (
                f"Predicting with {path}, batch {batch}",
                [ours(options, "predict", *case), *contenders],
            )


def loading(folder: Path, options: Namespace) -> Contests:
    net = read_net("prototxt/imagenet/vgg16.prototxt").param
    write_net(net, folder)
    write_random_weights(net, folder / "net.caffemodel")
    contenders = [ours(options, "load"), Contender("Caffe", "real_caffe.py", ["load"])]
    yield "Loading VGG-16 (553 MB)", contenders


def landmark_qp(folder: Path, options: Namespace) -> Contests:
    contenders = [Contender(name, "landmark_qp.py", [name]) for name in ("wmmd", "cvxopt")]
    yield "13 landmark QPs, 1,100 rows", contenders


# The frozen layers are those of WMMD-Caffe's two recipes.
CASES: dict[str, Callable[[Path, Namespace], Contests]] = {
    "lenet": partial(steps, "LeNet step", "lenet", "", 50),
    "wdan": digits,
    "caffenet": partial(steps, "CaffeNet step, frozen to conv3", "caffenet", "conv4", 1),
    "caffenet-all": partial(steps, "CaffeNet step, all layers", "caffenet", "", 1),
    "googlenet": partial(steps, "GoogLeNet step, frozen to 4c", "googlenet", "inception_4d/1x1", 1),
    "googlenet-all": partial(steps, "GoogLeNet step, all layers", "googlenet", "", 1),
    "resnet20": partial(steps, "ResNet-20 step", "resnet20", "", 3),
    "photographs": photographs,
    "predict": prediction,
    "load": loading,
    "qp": landmark_qp,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {' '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="such as cuda:0")
    parser.add_argument("--precision", choices=("float32", "tf32", "bfloat16"), default="float32")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--net", action="append", help="a deploy prototxt for the case predict")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    print("| Case | Contender | Median ms | Its time over ours (range) | Peak MB |")
    print("| --- " * 5 + "|")
    for case in map(CASES.__getitem__, options.cases or CASES):
        with tempfile.TemporaryDirectory() as name:
            for title, contenders in case(Path(name), options):
                compare(title, contenders, options.rounds, Path(name))


if __name__ == "__main__":
    main()
