"""Time this package beside PyTorch, real Caffe, ONNX Runtime, OpenCV 4 and plain scripts.

Caffe takes part if $CAFFE_PREFIX is its installation, and OpenCV 4 if $OPENCV4_PYTHON is a Python
that has it.
"""

import argparse
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from harness import CONTENDERS, Contender, compare
from nets import training_net, with_xavier, write_photographs, write_random_weights, write_tables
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
    compiles = options.compile or name.endswith("--compile")
    setting = [options.device, options.precision, "compile" * compiles]
    return Contender(name, "ours.py", [*setting, *arguments])


def trainers(options: Namespace, our_case: Sequence[str], case: Sequence[str]) -> list[Contender]:
    """On a GPU, PyTorch gets our precision. On a CPU it stays the float32 baseline."""
    setting = options.device, "float32" if options.device == "cpu" else options.precision
    plain = Contender("plain PyTorch", "plain_torch.py", [*setting, "", *case])
    tuned = Contender("tuned PyTorch", "plain_torch.py", [*setting, "tuned", *case])
    compiled = ours(options, *our_case, name="wmmd --compile")
    return [ours(options, *our_case), plain, *[compiled, tuned] * options.tuned]


def write_training(name: str, trained: str, folder: Path) -> None:
    write_net(training_net(name, trained), folder)
    (folder / "solver.prototxt").write_text(SOLVER)


def steps(
    title: str, name: str, trained: str, count: int, folder: Path, options: Namespace
) -> Contests:
    write_training(name, trained, folder)
    case = "steps", str(count if options.device == "cpu" else 20 * count)
    caffe = [Contender("Caffe", "real_caffe.py", list(case))] * (options.device == "cpu")
    yield title, [*trainers(options, case, [*case, name, trained]), *caffe]


def pycaffe(
    title: str, name: str, trained: str, count: int, folder: Path, options: Namespace
) -> Contests:
    def script(case: str, how: str = "") -> Contender:
        return Contender(f"our pycaffe{how}", "our_pycaffe.py", [case, str(count)])

    def caffe(case: str) -> Contender:
        return Contender("Caffe", "real_caffe.py", [case, str(count)])

    write_training(name, trained, folder)
    command = ours(options, "steps", str(count), name="wmmd-solve")
    scripts = script("steps-at-once", f", step({count})"), script("steps", ", step(1) and the loss")
    yield f"{title}, a step", [command, *scripts, caffe("steps")]
    yield f"{title}, Net.forward", [script("forward"), caffe("forward")]
    yield f"{title}, Net.forward and backward", [script("backward"), caffe("backward")]


def wmmd_command(words: str) -> Contender:
    return Contender("wmmd", "command.py", ["-m", "wmmd_caffe_compat", *words.split()])


def tables(rows: int, folder: Path, options: Namespace) -> Contests:
    write_tables(folder, rows)
    adapt = wmmd_command("adapt --source source.csv --target target.csv --out result")
    script = str(CONTENDERS / "logistic_regression.py")
    peer = Contender("pandas and LogisticRegressionCV", "command.py", [script])
    yield f"A whole wmmd adapt, {rows:,} + {rows:,} rows", [adapt, peer]


def embedding(size: tuple[int, int], count: int, folder: Path, options: Namespace) -> Contests:
    (folder / "photos").mkdir()
    write_photographs(folder / "photos", "photo", count, size)
    (folder / "photos/photo.txt").unlink()
    names = {"wmmd": "default", "wmmd in float32": "float32", "a transformers loop": "transformers"}
    contenders = [Contender(name, "embedding.py", [who]) for name, who in names.items()]
    yield f"Embedding a JPEG of {size[0]}x{size[1]}", contenders


def digits(folder: Path, options: Namespace) -> Contests:
    yield "LeNet, 600 steps of WDAN with CEM", trainers(options, ["digits"], ["digits"])


def photographs(folder: Path, options: Namespace) -> Contests:
    """The shipped recipe's share of CEM: its 200 steps for 2,240 target images, scaled down."""
    for name in ("source", "target"):
        write_photographs(folder, name, 112)
    net = with_xavier(read_net("prototxt/photos/caffenet.prototxt").param)
    write_net(net, folder)
    kept = [x for x in net.layer if x.type != "WeightedMMDLoss" and x.name != "pseudo_loss"]
    write_net(pb.NetParameter(layer=kept), folder, "bare")
    contenders = trainers(options, ["photographs", "net"], ["photographs"])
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


def starting(folder: Path, options: Namespace) -> Contests:
    net = read_net("prototxt/imagenet/resnet18.prototxt").param
    write_net(net, folder)
    write_random_weights(net, folder / "net.caffemodel")
    write_photographs(folder, "photo", 1)
    predict = wmmd_command("predict --model net.prototxt --weights net.caffemodel photo0.jpg")
    torch = Contender("importing torch alone", "command.py", ["-c", "import torch"])
    yield "A whole wmmd predict, ResNet-18 on one image", [predict, torch]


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
    "pycaffe-lenet": partial(pycaffe, "LeNet", "lenet", "", 50),
    "pycaffe-caffenet": partial(pycaffe, "CaffeNet, frozen to conv3", "caffenet", "conv4", 3),
    "pycaffe-googlenet": partial(
        pycaffe, "GoogLeNet, frozen to 4c", "googlenet", "inception_4d/1x1", 2
    ),
    "table": partial(tables, 2000),
    "table-large": partial(tables, 1_000_000),
    "embed": partial(embedding, (400, 300), 32),
    "embed-large": partial(embedding, (4000, 3000), 16),
    "predict": prediction,
    "start": starting,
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
    parser.add_argument("--tuned", action="store_true", help="add tuned PyTorch and our --compile")
    parser.add_argument("--cold", action="store_true", help="no warming up: for whole commands")
    parser.add_argument("--net", action="append", help="a deploy prototxt for the case predict")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    print("| Case | Contender | Median ms | Its time over ours (range) | Peak MB |")
    print("| --- " * 5 + "|")
    for case in map(CASES.__getitem__, options.cases or CASES):
        with tempfile.TemporaryDirectory() as name:
            for title, contenders in case(Path(name), options):
                compare(title, contenders, options.rounds, Path(name), not options.cold)


if __name__ == "__main__":
    main()
