"""Time this package beside plain PyTorch, real Caffe (in $CAFFE_PREFIX) and cvxopt."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Contender, compare
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.text import to_prototxt
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule

BATCH = 64
SOLVER = "net: 'net.prototxt' base_lr: 1e-4 lr_policy: 'fixed' momentum: 0.9 weight_decay: 0.0005"


def training_net(name: str, first_trained: str) -> pb.NetParameter:
    """A shipped net's layers, on a batch that the contender supplies."""
    path = "digits/lenet" if name == "lenet" else f"imagenet/{name}"
    layers = read_net(f"prototxt/{path}.prototxt").param.layer
    size = layers[0].input_param.shape[0].dim[1:] if name != "lenet" else [1, 28, 28]
    net = pb.NetParameter(name=name)
    shapes = [{"dim": [BATCH, *size]}, {"dim": [BATCH]}]
    net.layer.add(name="input", type="Input", top=["data", "label"], input_param={"shape": shapes})
    is_frozen = bool(first_trained)
    for layer in (x for x in layers if x.bottom and not x.include and x.type != "Softmax"):
        is_frozen &= layer.name != first_trained
        for block in ("convolution_param", "inner_product_param"):
            if layer.HasField(block):
                getattr(layer, block).weight_filler.type = "xavier"
                layer.ClearField("param")
                layer.param.extend([pb.ParamSpec(lr_mult=not is_frozen)] * 2)
        net.layer.append(layer)
        if layer.name in ("relu6", "relu7", "pool5/7x7_s1"):
            net.layer.add(
                name=f"{layer.name}/drop", type="Dropout", bottom=layer.top, top=layer.top
            )
    net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=[net.layer[-1].top[0], "label"])
    return net


def steps(name: str, first_trained: str, count: int, folder: Path, gpu: str) -> list[Contender]:
    (folder / "net.prototxt").write_text(to_prototxt(training_net(name, first_trained)))
    (folder / "solver.prototxt").write_text(SOLVER)
    return [
        Contender("wmmd", "ours.py", ["steps", str(count), gpu]),
        Contender(
            "plain PyTorch", "plain_torch.py", ["steps", str(count), gpu, name, first_trained]
        ),
        *[Contender("Caffe", "real_caffe.py", ["steps", str(count)])] * (gpu == "cpu"),
    ]


def whole_run(folder: Path, gpu: str) -> list[Contender]:
    return [
        Contender(name, script, ["wdan", gpu])
        for name, script in (("wmmd", "ours.py"), ("plain PyTorch", "plain_torch.py"))
    ]


def loading(folder: Path, gpu: str) -> list[Contender]:
    source = read_net("prototxt/imagenet/vgg16.prototxt")
    (folder / "net.prototxt").write_text(to_prototxt(source.param))
    NetModule(source.in_phase(pb.TEST)).save_weights(folder / "vgg16.caffemodel")
    return [Contender("wmmd", "ours.py", ["load"]), Contender("Caffe", "real_caffe.py", ["load"])]


def landmark_qp(folder: Path, gpu: str) -> list[Contender]:
    return [Contender(name, "landmark_qp.py", [name]) for name in ("wmmd", "cvxopt")]


CASES: dict[str, tuple[str, Callable[[Path, str], list[Contender]]]] = {
    "lenet": ("LeNet step", partial(steps, "lenet", "", 50)),
    "wdan": ("LeNet, 600 steps of WDAN with CEM", whole_run),
    "caffenet": ("CaffeNet step, conv1 to conv3 frozen", partial(steps, "caffenet", "conv4", 1)),
    "caffenet-all": ("CaffeNet step, all layers", partial(steps, "caffenet", "", 1)),
    "googlenet": (
        "GoogLeNet step, frozen to inception 3",
        partial(steps, "googlenet", "inception_4a/1x1", 1),
    ),
    "googlenet-all": ("GoogLeNet step, all layers", partial(steps, "googlenet", "", 1)),
    "load": ("Loading VGG-16 (553 MB)", loading),
    "qp": ("13 landmark QPs, 1,100 rows", landmark_qp),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {' '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="such as cuda:0")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    print(
        "| Case | Contender | Median ms | Its time over ours (range) | Peak MB |",
        "| --- " * 5 + "|",
        sep="\n",
    )
    for title, prepare in map(CASES.__getitem__, arguments.cases or CASES):
        with tempfile.TemporaryDirectory() as name:
            compare(title, prepare(Path(name), arguments.device), arguments.rounds, Path(name))


if __name__ == "__main__":
    main()
