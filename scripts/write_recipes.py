"""Write the photograph nets: prototxt/imagenet/ for prediction and prototxt/photos/ for WDAN.

Layer names are those of the published weights. Run from the repository's root.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import fill

PAPER, PLUS = 'exclude { stage: "plus" }', 'include { stage: "plus" }'
CAFFE_MEAN, TORCH_MEAN = "[104, 117, 123]", "[103.53, 116.28, 123.675]"
RANDOM_CROP, CENTRAL_CROP = "mirror: true", "center_crop: true"


class Net:
    """Collects layers. Each reads the previous one's top unless told otherwise."""

    def __init__(self, frozen_until: str | None) -> None:
        self.lines: list[str] = []
        self.top = "data"
        self.trains = frozen_until is not None
        self.frozen_until = frozen_until

    def add(
        self,
        name: str,
        kind: str,
        *settings: str,
        bottoms: list[str] | None = None,
        tops: list[str] | None = None,
    ) -> str:
        bottoms, tops = [self.top] if bottoms is None else bottoms, tops or [name]
        ends = [f'bottom: "{x}"' for x in bottoms] + [f'top: "{x}"' for x in tops]
        parts = [f'name: "{name}" type: "{kind}"', *ends, *filter(None, settings)]
        line = f"layer {{ {' '.join(parts)} }}"
        if len(line) > 100:
            body = fill(
                " ".join(x.replace(" ", "\0") for x in parts),
                100,
                initial_indent="  ",
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            line = "layer {\n" + body.replace("\0", " ") + "\n}"
        self.lines.append(line)
        self.top = tops[0]
        return self.top

    def in_place(self, name: str, kind: str, *settings: str) -> str:
        return self.add(name, kind, *settings, tops=[self.top])

    def rates(self, name: str, blobs: int = 2) -> str:
        if name == self.frozen_until:
            self.frozen_until = None
        if not self.trains:
            return ""
        if self.frozen_until is not None:
            return " ".join(["param { lr_mult: 0 }"] * blobs)
        return "param { lr_mult: 0.1 } param { lr_mult: 0.2 decay_mult: 0 }"

    def conv(
        self, name: str, outputs: int, kernel: int, relu: str = "", bias: bool = True, **more: int
    ) -> str:
        fields = {"num_output": outputs, "kernel_size": kernel, "pad": kernel // 2} | more
        body = " ".join(f"{k}: {v}" for k, v in fields.items() if v) + " bias_term: false" * (
            not bias
        )
        self.add(name, "Convolution", self.rates(name, 1 + bias), f"convolution_param {{ {body} }}")
        return self.in_place(relu, "ReLU") if relu else self.top

    def pool(self, name: str, body: str = "pool: MAX kernel_size: 3 stride: 2") -> str:
        return self.add(name, "Pooling", f"pooling_param {{ {body} }}")

    def lrn(self, name: str) -> str:
        return self.add(name, "LRN", "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }")

    def dropout(self, name: str, ratio: float = 0.5) -> None:
        # Frozen layers run without dropout, so that their output can be reused.
        if self.trains and self.frozen_until is None:
            self.in_place(name, "Dropout", f"dropout_param {{ dropout_ratio: {ratio} }}")

    def fc6_and_fc7(self) -> None:
        for number in (6, 7):
            name = f"fc{number}"
            self.add(
                name, "InnerProduct", self.rates(name), "inner_product_param { num_output: 4096 }"
            )
            self.in_place(f"relu{number}", "ReLU")
            self.dropout(f"drop{number}")


def alexnet(net: Net, pool_first: bool) -> None:
    for number, geometry in ((1, {"stride": 4, "pad": 0}), (2, {"group": 2})):
        net.conv(
            f"conv{number}", (96, 256)[number - 1], (11, 5)[number - 1], f"relu{number}", **geometry
        )
        steps = [(net.pool, f"pool{number}"), (net.lrn, f"norm{number}")]
        for step, name in steps if pool_first else steps[::-1]:
            step(name)
    net.conv("conv3", 384, 3, "relu3")
    net.conv("conv4", 384, 3, "relu4", group=2)
    net.conv("conv5", 256, 3, "relu5", group=2)
    net.pool("pool5")
    net.fc6_and_fc7()


def vgg16(net: Net) -> None:
    for block, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for number in range(1, depth + 1):
            net.conv(f"conv{block}_{number}", width, 3, f"relu{block}_{number}")
        net.pool(f"pool{block}", "pool: MAX kernel_size: 2 stride: 2")
    net.fc6_and_fc7()


INCEPTIONS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def googlenet(net: Net) -> None:
    def conv(block: str, part: str, outputs: int, kernel: int, **more: int) -> str:
        return net.conv(f"{block}/{part}", outputs, kernel, f"{block}/relu_{part}", **more)

    conv("conv1", "7x7_s2", 64, 7, stride=2)
    net.pool("pool1/3x3_s2")
    net.lrn("pool1/norm1")
    conv("conv2", "3x3_reduce", 64, 1)
    conv("conv2", "3x3", 192, 3)
    net.lrn("conv2/norm2")
    for number, widths in INCEPTIONS.items():
        if number.endswith("a"):
            net.pool(f"pool{int(number[0]) - 1}/3x3_s2")
        block, entry = f"inception_{number}", net.top
        branches = [conv(block, "1x1", widths[0], 1)]
        for kernel, (narrow, wide) in ((3, widths[1:3]), (5, widths[3:5])):
            net.top = entry
            conv(block, f"{kernel}x{kernel}_reduce", narrow, 1)
            branches.append(conv(block, f"{kernel}x{kernel}", wide, kernel))
        net.top = entry
        net.pool(f"{block}/pool", "pool: MAX kernel_size: 3 pad: 1")
        net.add(
            f"{block}/output", "Concat", bottoms=[*branches, conv(block, "pool_proj", widths[5], 1)]
        )
    net.pool("pool5/7x7_s1", "pool: AVE kernel_size: 7")
    net.dropout("pool5/drop_7x7_s1", 0.4)


def resnet(net: Net, depths: tuple[int, ...], bottleneck: bool) -> None:
    def normed(conv: str, norm: str, outputs: int, kernel: int, stride: int) -> str:
        net.conv(conv, outputs, kernel, bias=False, stride=stride * (stride > 1))
        net.in_place(norm, "BatchNorm", "batch_norm_param { use_global_stats: true }")
        return net.in_place(
            f"{norm}/scale", "Scale", net.rates(norm), "scale_param { bias_term: true }"
        )

    normed("conv1", "bn1", 64, 7, 2)
    net.in_place("relu", "ReLU")
    # PyTorch's padded pooling rounds down. Caffe 1.0 cannot, so its extra row and column are cut.
    stem = net.top
    pooled = net.pool("maxpool/whole", "pool: MAX kernel_size: 3 stride: 2 pad: 1")
    net.top = stem
    size = net.pool("maxpool/size", "pool: MAX kernel_size: 2 stride: 2")
    net.add("maxpool", "Crop", bottoms=[pooled, size])
    for stage, (width, depth) in enumerate(zip((64, 128, 256, 512), depths, strict=True), 1):
        for block in range(depth):
            name, skip, stride = f"layer{stage}.{block}", net.top, 1 + (block == 0 and stage > 1)
            units = [(width, 3, stride), (width, 3, 1)]
            if bottleneck:
                units = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            for number, unit in enumerate(units, 1):
                body = normed(f"{name}.conv{number}", f"{name}.bn{number}", *unit)
                if number < len(units):
                    net.in_place(f"{name}.relu{number}", "ReLU")
            if block == 0 and (stride > 1 or bottleneck):
                net.top = skip
                skip = normed(
                    f"{name}.downsample.0", f"{name}.downsample.1", units[-1][0], 1, stride
                )
            net.add(name, "Eltwise", bottoms=[body, skip])
            net.in_place(f"{name}.relu{len(units)}", "ReLU")
    net.pool("pool", "pool: AVE global_pooling: true")


@dataclass(frozen=True)
class Model:
    trunk: Callable[[Net], None]
    head: str
    size: int
    mean: str
    first_trained: str  # "classifier" freezes the whole trunk
    adapted: tuple[str, ...] = ()  # besides the classifier
    head_rate: float = 1  # smaller features need a higher rate
    normalizes: bool = False  # gives every feature row the same mean and spread
    mmd_weight: float = 0.4
    pseudo_weight: float = 0.3
    ramp: int = 500
    view: str = ""  # of a 256x256 image. Unless it is random, the frozen layers' output is reused
    predicts: bool = True  # also has a net in prototxt/imagenet/


GOOGLENET = Model(googlenet, "loss3/classifier", 224, CAFFE_MEAN, "inception_4a/1x1")
MODELS = {
    "caffenet": Model(
        lambda net: alexnet(net, True),
        "fc8",
        227,
        CAFFE_MEAN,
        "conv4",
        ("fc7", "fc6"),
        view=RANDOM_CROP,
    ),
    "alexnet": Model(lambda net: alexnet(net, False), "fc8", 227, CAFFE_MEAN, ""),
    "googlenet": replace(GOOGLENET, adapted=("inception_5b/output",), view=RANDOM_CROP),
    "googlenet_top": replace(
        GOOGLENET,
        first_trained="inception_5b/1x1",
        adapted=("pool5/7x7_s1",),
        normalizes=True,
        head_rate=0.1,
        mmd_weight=2,
        pseudo_weight=1,
        ramp=100,
        predicts=False,
    ),
    "vgg16": Model(
        vgg16,
        "fc8",
        224,
        TORCH_MEAN,
        "classifier",
        head_rate=0.25,
        normalizes=True,
        mmd_weight=2,
        pseudo_weight=1,
        view=CENTRAL_CROP,
    ),
    "resnet18": Model(
        lambda net: resnet(net, (2, 2, 2, 2), False),
        "fc",
        224,
        TORCH_MEAN,
        "classifier",
        head_rate=50,
    ),
    "resnet50": Model(
        lambda net: resnet(net, (3, 4, 6, 3), True),
        "fc",
        224,
        TORCH_MEAN,
        "classifier",
        head_rate=20,
    ),
}


def deploy(model: Model) -> list[str]:
    net, size = Net(None), model.size
    net.add(
        "data",
        "Input",
        f"input_param {{ shape {{ dim: [1, 3, {size}, {size}] }} }}",
        "image_data_param { new_height: 256 new_width: 256 }",
        f"transform_param {{ crop_size: {size} mean_value: {model.mean} }}",
        bottoms=[],
    )
    model.trunk(net)
    net.add(model.head, "InnerProduct", "inner_product_param { num_output: 1000 }")
    net.add("prob", "Softmax")
    return net.lines


def wdan(model: Model) -> list[str]:
    net, cropping = Net(model.first_trained), f" crop_size: {model.size} {model.view}"
    size, view = (256, cropping) if model.view else (model.size, "")
    for name, label in (("source", "source_label"), ("target", "pseudo_label")):
        net.add(
            name,
            "ImageData",
            "domain: TARGET" * (name == "target"),
            f"transform_param {{ mean_value: {model.mean}{view} }}",
            f'image_data_param {{ source: "{name}.txt" batch_size: 32 shuffle: true '
            f"new_height: {size} new_width: {size} }}",
            bottoms=[],
            tops=[name, label],
        )
    net.add(
        "join", "Concat", "concat_param { axis: 0 }", bottoms=["source", "target"], tops=["data"]
    )
    model.trunk(net)
    if model.normalizes:
        net.add("normalized", "MVN", "mvn_param { across_channels: true }")
    net.in_place("noise", "Dropout", PLUS, "dropout_param { dropout_ratio: 0.3 }")
    net.add(
        "classifier",
        "InnerProduct",
        f"param {{ lr_mult: {model.head_rate} }} param {{ lr_mult: 1 }}",
        'inner_product_param { num_output: 10 weight_filler { type: "gaussian" std: 0.01 } }',
    )
    for blob in (*model.adapted, "classifier"):
        halves = [f"{blob}_source", f"{blob}_target"]
        net.add(f"{blob}_part", "Slice", "slice_param { axis: 0 }", bottoms=[blob], tops=halves)
        name = "wmmd" if blob == "classifier" else f"wmmd_{blob.partition('/')[0]}"
        weight = f"loss_weight: {model.mmd_weight} loss_ramp_iter: {model.ramp}"
        net.add(name, "WeightedMMDLoss", weight, bottoms=[*halves, "source_label"])
    net.add("loss", "SoftmaxWithLoss", bottoms=[halves[0], "source_label"])
    for rule, weight in ((PAPER, model.pseudo_weight), (PLUS, 0.7)):
        settings = rule, f"loss_weight: {weight}", "loss_param { ignore_label: -1 }"
        net.add("pseudo_loss", "SoftmaxWithLoss", *settings, bottoms=[halves[1], "pseudo_label"])
    net.add(
        "information",
        "InformationLoss",
        PLUS,
        f"loss_weight: 0.2 loss_ramp_iter: {2 * model.ramp}",
        bottoms=[halves[1]],
    )
    return net.lines


def recipes() -> Iterator[tuple[Path, str]]:
    for name, model in MODELS.items():
        nets = {"imagenet": deploy(model)} if model.predicts else {}
        nets |= {"photos": wdan(model)} if model.first_trained else {}
        for folder, lines in nets.items():
            head = ["# Written by scripts/write_recipes.py.", f'name: "{name}"']
            yield Path("prototxt", folder, f"{name}.prototxt"), "\n".join([*head, *lines, ""])


if __name__ == "__main__":
    for path, text in recipes():
        path.write_text(text)
