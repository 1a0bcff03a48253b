"""The benchmark's nets in torch.nn."""

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int, **options: int) -> nn.Module:
    options.setdefault("padding", kernel // 2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, **options), nn.ReLU(inplace=True))


def pool() -> nn.Module:
    return nn.MaxPool2d(3, 2, ceil_mode=True)


def lenet() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(inplace=True), nn.Linear(500, 10)),
    )


def caffenet() -> nn.Sequential:
    return nn.Sequential(
        *(conv(3, 96, 11, stride=4, padding=0), pool(), nn.LocalResponseNorm(5)),
        *(conv(96, 256, 5, groups=2), pool(), nn.LocalResponseNorm(5), conv(256, 384, 3)),
        *(conv(384, 384, 3, groups=2), conv(384, 256, 3, groups=2), pool(), nn.Flatten()),
        *(nn.Linear(9216, 4096), nn.ReLU(inplace=True), nn.Dropout()),
        *(nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(4096, 10)),
    )


class Inception(nn.Module):
    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        one, three_in, three, five_in, five, pooled = widths
        self.branches = nn.ModuleList(
            [
                conv(inputs, one, 1),
                nn.Sequential(conv(inputs, three_in, 1), conv(three_in, three, 3)),
                nn.Sequential(conv(inputs, five_in, 1), conv(five_in, five, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), conv(inputs, pooled, 1)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def googlenet() -> nn.Sequential:
    return nn.Sequential(
        *(conv(3, 64, 7, stride=2), pool(), nn.LocalResponseNorm(5), conv(64, 64, 1)),
        *(conv(64, 192, 3), nn.LocalResponseNorm(5), pool()),
        Inception(192, 64, 96, 128, 16, 32, 32),
        Inception(256, 128, 128, 192, 32, 96, 64),
        pool(),
        Inception(480, 192, 96, 208, 16, 48, 64),
        Inception(512, 160, 112, 224, 24, 64, 64),
        Inception(512, 128, 128, 256, 24, 64, 64),
        Inception(512, 112, 144, 288, 32, 64, 64),
        Inception(528, 256, 160, 320, 32, 128, 128),
        pool(),
        Inception(832, 256, 160, 320, 32, 128, 128),
        Inception(832, 384, 192, 384, 48, 128, 128),
        *(nn.AvgPool2d(7), nn.Dropout(), nn.Flatten(), nn.Linear(1024, 10)),
    )


def normed(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        first, second = normed(inputs, outputs, 3, stride), normed(outputs, outputs)
        self.body = nn.Sequential(first, nn.ReLU(inplace=True), second)
        self.skip = normed(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu_()


def resnet20() -> nn.Sequential:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    return nn.Sequential(
        *(normed(3, 16), nn.ReLU(inplace=True), *map(Residual, widths, widths[1:], strict=False)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


# Each net, its input, and how many of its modules are frozen when any are.
NETS = {
    "lenet": (lenet, (1, 28, 28), 0),
    "caffenet": (caffenet, (3, 227, 227), 7),
    "googlenet": (googlenet, (3, 224, 224), 13),
    "resnet20": (resnet20, (3, 32, 32), 0),
}
