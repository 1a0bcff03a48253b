"""The nets and data that the cases run on."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Context, RunState
from wmmd_caffe_compat.layers.stock.normalization import BatchNorm
from wmmd_caffe_compat.net.loading import NetSource, read_net
from wmmd_caffe_compat.net.module import NetModule

BATCH, CLASSES = 64, 10


def _on_input(name: str, size: list[int]) -> pb.NetParameter:
    net, shapes = pb.NetParameter(name=name), [{"dim": [BATCH, *size]}, {"dim": [BATCH]}]
    net.layer.add(name="input", type="Input", top=["data", "label"], input_param={"shape": shapes})
    return net


def _with_loss(net: pb.NetParameter) -> pb.NetParameter:
    net.layer[-1].inner_product_param.num_output = CLASSES
    net.layer.add(
        name="loss", type="SoftmaxWithLoss", bottom=[net.layer[-1].top[0], "label"], top=["loss"]
    )
    return with_xavier(net)


def with_xavier(net: pb.NetParameter) -> pb.NetParameter:
    for layer in net.layer:
        for block in filter(layer.HasField, ("convolution_param", "inner_product_param")):
            getattr(layer, block).weight_filler.type = "xavier"
    return net


def _resnet20() -> pb.NetParameter:
    net = _on_input("resnet20", [3, 32, 32])

    def add(kind: str, *bottoms: str, in_place: bool = False, **blocks: object) -> str:
        name = f"{kind}{len(net.layer)}"
        top = bottoms[0] if in_place else name
        net.layer.add(name=name, type=kind, bottom=bottoms, top=[top], **blocks)
        return top

    def normed(x: str, outputs: int, kernel: int = 3, stride: int = 1) -> str:
        shape = {"kernel_size": [kernel], "pad": [kernel // 2], "stride": [stride]}
        settings = {"num_output": outputs, "bias_term": False, **shape}
        x = add("BatchNorm", add("Convolution", x, convolution_param=settings), in_place=True)
        return add("Scale", x, in_place=True, scale_param={"bias_term": True})

    x = add("ReLU", normed("data", 16), in_place=True)
    for block in range(9):
        width, stride = 16 << block // 3, 1 + (block in (3, 6))
        body = normed(add("ReLU", normed(x, width, 3, stride), in_place=True), width)
        skip = normed(x, width, 1, stride) if stride > 1 else x
        x = add("ReLU", add("Eltwise", body, skip), in_place=True)
    add("InnerProduct", add("Pooling", x, pooling_param={"pool": "AVE", "global_pooling": True}))
    return _with_loss(net)


def training_net(name: str, first_trained: str) -> pb.NetParameter:
    """A shipped net's layers, on a batch that the contender supplies."""
    if name == "resnet20":
        return _resnet20()
    path = "digits/lenet" if name == "lenet" else f"imagenet/{name}"
    layers = read_net(f"prototxt/{path}.prototxt").param.layer
    size = layers[0].input_param.shape[0].dim[1:] if name != "lenet" else [1, 28, 28]
    net, is_frozen = _on_input(name, size), bool(first_trained)
    for layer in (x for x in layers if x.bottom and not x.include and x.type != "Softmax"):
        is_frozen &= layer.name != first_trained
        if layer.type in ("Convolution", "InnerProduct"):
            layer.ClearField("param")
            layer.param.extend([pb.ParamSpec(lr_mult=not is_frozen)] * 2)
        net.layer.append(layer)
        if layer.name in ("relu6", "relu7", "pool5/7x7_s1"):
            net.layer.add(
                name=f"{layer.name}/drop", type="Dropout", bottom=layer.top, top=layer.top
            )
    return _with_loss(net)


@torch.no_grad()
def write_random_weights(net: pb.NetParameter, path: Path) -> None:
    """With biases and statistics like a trained net's, so that no value is subnormal."""
    module = NetModule(
        NetSource(with_xavier(net), None).in_phase(pb.TEST), Context(state=RunState(0))
    )
    for layer in module.layers:
        for blob in layer.blobs[1:]:
            blob.fill_(1 if isinstance(layer, BatchNorm) else 0.01)
    module.save_weights(path)


def write_photographs(
    folder: Path, name: str, count: int, size: tuple[int, int] = (400, 300)
) -> None:
    """Smooth random JPEGs, of about a photograph's bytes, listed in NAME.txt."""
    rng, paths = np.random.default_rng(0), [folder / f"{name}{x}.jpg" for x in range(count)]
    for path in paths:
        cv2.imwrite(
            str(path),
            cv2.resize(rng.integers(0, 256, (size[1] // 10, size[0] // 10, 3), np.uint8), size),
        )
    lines = (f"{path} {number % CLASSES}\n" for number, path in enumerate(paths))
    (folder / f"{name}.txt").write_text("".join(lines))


def write_tables(folder: Path, rows: int, width: int = 20) -> None:
    """source.csv and target.csv, each of `rows` rows. The target is shifted and skewed."""
    rng = np.random.default_rng(0)
    centres, shift = rng.normal(0, 0.5, (3, width)), rng.normal(0, 0.3, width)
    for name, shares in (("source", None), ("target", (0.6, 0.3, 0.1))):
        labels = rng.choice(3, rows, p=shares)
        values = centres[labels] + rng.normal(size=(rows, width)) + shift * (name == "target")
        table = pd.DataFrame(values.round(4)).add_prefix("x")
        if name == "source":
            table["label"] = np.array(["a", "b", "c"])[labels]
        table.to_csv(folder / f"{name}.csv", index=False)
