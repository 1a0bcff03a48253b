"""The same nets as a competent user writes them: torch.nn, eager mode and torch.optim."""

import math
import sys

import torch
from serving import serve
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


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
        *(nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(4096, 1000)),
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
        *(nn.AvgPool2d(7), nn.Dropout(), nn.Flatten(), nn.Linear(1024, 1000)),
    )


# Each net, its input, and how many of its modules are frozen when any are.
NETS = {
    "lenet": (lenet, (1, 28, 28), 0),
    "caffenet": (caffenet, (3, 227, 227), 7),
    "googlenet": (googlenet, (3, 224, 224), 10),
}


def sgd(model: nn.Module, rate: float) -> torch.optim.Optimizer:
    trained = [x for x in model.parameters() if x.requires_grad]
    return torch.optim.SGD(trained, rate, momentum=0.9, weight_decay=5e-4)


def steps(count: str, device: str, name: str, first_trained: str) -> None:
    build, shape, frozen = NETS[name]
    model = build().to(device)
    model[: frozen if first_trained else 0].requires_grad_(False)
    optimizer = sgd(model, 1e-4)
    data, labels = torch.randn(64, *shape, device=device), torch.randint(10, (64,), device=device)

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(model(data), labels).backward()
        optimizer.step()

    serve(step, int(count), torch.cuda.synchronize if "cuda" in device else tuple)


def weighted_mmd(rows: Tensor, weights: Tensor) -> Tensor:
    distances, targets = torch.cdist(rows, rows) ** 2, len(rows) - len(weights)
    gram = sum(torch.exp(-distances / distances.mean() * 2.0**u) for u in range(-2, 3)) / 5
    masses = torch.cat([weights / weights.sum(), rows.new_full((targets,), -1 / targets)])
    return masses @ gram @ masses


def wdan(device: str) -> None:
    from wmmd_caffe_compat.data.named import load_arrays

    def domain(name: str) -> tuple[Tensor, Tensor]:
        arrays = load_arrays(name)
        images = torch.tensor(arrays.x).permute(0, 3, 1, 2) / 256
        return functional.interpolate(images, 28, mode="bilinear"), torch.tensor(arrays.y).long()

    def batches(*tensors: Tensor):  # noqa: ANN202
        # Workers would only slow down data that is already in memory.
        loader = DataLoader(TensorDataset(*tensors), 32, shuffle=True, drop_last=True)
        while True:
            yield from ([x.to(device) for x in batch] for batch in loader)

    def run() -> None:
        (source, labels), (target, _) = domain("mnist5k"), domain("optdigits")
        model, prior = lenet().to(device), labels.bincount().to(device) / len(labels)
        optimizer, alpha = sgd(model, 0.01), torch.ones(10, device=device)
        guesses = torch.full((len(target),), -1, device=device)
        streams = batches(source, labels), batches(target, torch.arange(len(target)))
        for step, (x, y), (t, rows) in zip(range(600), *streams, strict=False):
            if step >= 300 and step % 50 == 0:
                with torch.no_grad():
                    guesses = torch.cat([model(x.to(device)) for x in target.split(256)]).argmax(1)
                alpha = guesses.bincount(minlength=10) / len(guesses) / prior
            scores = model(torch.cat([x, t]))
            loss = functional.cross_entropy(scores[:32], y)
            loss = loss + 2 * math.tanh(step / 100) * weighted_mmd(scores, alpha[y])
            if step >= 300:
                loss = loss + 0.1 * functional.cross_entropy(scores[32:], guesses[rows])
            optimizer.param_groups[0]["lr"] = 0.01 * (1 + step / 150) ** -0.75
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    serve(run, 1, torch.cuda.synchronize if "cuda" in device else tuple)


torch.backends.cudnn.allow_tf32 = False  # the same precision as ours
torch.backends.cudnn.benchmark = True
{"steps": steps, "wdan": wdan}[sys.argv[1]](*sys.argv[2:])
