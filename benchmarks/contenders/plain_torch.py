"""The same work as a competent user writes it: torch.nn, eager mode, DataLoader and torch.optim.

Tuned, it is also channels-last and compiled, with a fused optimiser and our process's settings.
"""

# ruff: noqa: E402
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

device, precision, tuned, case, *arguments = sys.argv[1:]
if tuned:
    from wmmd_caffe_compat.cli.process import tune_process

    tune_process()

import cv2
import numpy as np
import torch
from plain_nets import NETS, caffenet, lenet
from serving import serve
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler, TensorDataset

Timed = tuple[Callable[[], object], int]
layout = torch.channels_last if tuned else torch.preserve_format
compiled = torch.compile if tuned else lambda function: function
autocast = torch.autocast(device.partition(":")[0], torch.bfloat16, precision == "bfloat16")


def sgd(model: nn.Module, rate: float) -> torch.optim.Optimizer:
    trained = [x for x in model.parameters() if x.requires_grad]
    return torch.optim.SGD(
        trained, rate, momentum=0.9, weight_decay=5e-4, fused=bool(tuned) or None
    )


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def steps(count: str, name: str, first_trained: str) -> Timed:
    build, shape, frozen = NETS[name]
    model = build().to(device, memory_format=layout)
    model[: frozen if first_trained else 0].requires_grad_(False)
    optimizer, forward = sgd(model, 1e-4), autocast(compiled(model.forward))
    data, labels = torch.randn(64, *shape, device=device), torch.randint(10, (64,), device=device)
    data = data.to(memory_format=layout)
    return lambda: descend(optimizer, functional.cross_entropy(forward(data), labels)), int(count)


@compiled
def weighted_mmd(rows: Tensor, weights: Tensor) -> Tensor:
    distances, targets = torch.cdist(rows, rows) ** 2, len(rows) - len(weights)
    gram = sum(torch.exp(-distances / distances.mean() * 2.0**u) for u in range(-2, 3)) / 5
    masses = torch.cat([weights / weights.sum(), rows.new_full((targets,), -1 / targets)])
    return masses @ gram @ masses


def batches(dataset: Dataset, workers: int = 0) -> Iterator[list[Tensor]]:
    sampler, pins = RandomSampler(dataset, num_samples=10**7), device != "cpu"
    for batch in DataLoader(dataset, 32, sampler=sampler, num_workers=workers, pin_memory=pins):
        yield [x.to(device, non_blocking=True) for x in batch]


def digits() -> Timed:
    from wmmd_caffe_compat.data.named import load_arrays

    def domain(name: str) -> tuple[Tensor, Tensor]:
        arrays = load_arrays(name)
        images = torch.tensor(arrays.x).permute(0, 3, 1, 2) / 256
        return functional.interpolate(images, 28, mode="bilinear"), torch.tensor(arrays.y).long()

    def run() -> None:
        (source, labels), (target, _) = domain("mnist5k"), domain("optdigits")
        model, prior = (
            lenet().to(device, memory_format=layout),
            labels.bincount().to(device) / len(labels),
        )
        optimizer, alpha = sgd(model, 0.01), torch.ones(10, device=device)
        forward = compiled(model.forward)
        guesses = torch.full((len(target),), -1, device=device)
        # Workers would only slow down data that is already in memory.
        data = TensorDataset(source, labels), TensorDataset(target, torch.arange(len(target)))
        for step, (x, y), (t, rows) in zip(range(600), *map(batches, data), strict=False):
            if step >= 300 and step % 50 == 0:
                with torch.no_grad():
                    guesses = torch.cat([model(x.to(device)) for x in target.split(256)]).argmax(1)
                alpha = guesses.bincount(minlength=10) / len(guesses) / prior
            with autocast:
                scores = forward(torch.cat([x, t])).float()
            loss = functional.cross_entropy(scores[:32], y)
            loss = loss + 2 * math.tanh(step / 100) * weighted_mmd(scores, alpha[y])
            if step >= 300:
                loss = loss + 0.1 * functional.cross_entropy(scores[32:], guesses[rows])
            optimizer.param_groups[0]["lr"] = 0.01 * (1 + step / 150) ** -0.75
            descend(optimizer, loss)

    return run, 1


class Photographs(Dataset):
    def __init__(self, name: str, augments: bool = True) -> None:
        self.rows = [line.split() for line in Path(f"{name}.txt").read_text().splitlines()]
        self.augments = augments

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> tuple[np.ndarray, int, int]:
        path, label = self.rows[row]
        top, left, flip = torch.randint(30, (3,)).tolist() if self.augments else (14, 14, 0)
        image = cv2.resize(cv2.imread(path), (256, 256))[top : top + 227, left : left + 227]
        image = (cv2.flip(image, 1) if flip % 2 else image) - np.float32([104, 117, 123])
        return image.transpose(2, 0, 1), int(label), row


def photographs() -> Timed:
    model = caffenet().to(device, memory_format=layout)
    model[: NETS["caffenet"][2]].requires_grad_(False)
    optimizer, streams = (
        sgd(model, 1e-7),
        [batches(Photographs(x), 1) for x in ("source", "target")],
    )
    target = DataLoader(Photographs("target", False), 64, num_workers=1, persistent_workers=True)
    to_fc6 = compiled(model[:14].forward)

    def run() -> None:
        with torch.no_grad(), autocast:
            guesses = torch.cat([model.eval()(x.to(device)) for x, _, _ in target]).argmax(1)
        alpha = 10 * guesses.bincount(minlength=10) / len(guesses) + 1e-6
        model.train()
        for _, (x, y, _), (t, _, rows) in zip(range(10), *streams, strict=False):
            with autocast:
                fc7 = model[14:17](fc6 := to_fc6(torch.cat([x, t])))
                scores = model[17](fc7).float()
            loss = functional.cross_entropy(scores[:32], y)
            loss = loss + 0.3 * functional.cross_entropy(scores[32:], guesses[rows])
            terms = (weighted_mmd(z.float(), alpha[y]) for z in (fc6, fc7, scores))
            descend(optimizer, loss + 0.4 * sum(terms))

    return run, 1


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    cases = {x.__name__: x for x in (steps, digits, photographs)}
    serve(*cases[case](*arguments), torch.cuda.synchronize if "cuda" in device else tuple)
