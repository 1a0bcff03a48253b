"""Running detectors and segmenters on whole images, with results in each image's own pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.errors import InputError, listing, require
from wmmd_caffe_compat.formats.vision_forks import PROPOSAL_MODULE
from wmmd_caffe_compat.layers import LAYERS, Context, Shape
from wmmd_caffe_compat.layers.forks.boxes import Detections, Selecting, best_first, moved, suppress
from wmmd_caffe_compat.layers.forks.regions import Proposal
from wmmd_caffe_compat.layers.forks.ssd import DetectionOutput

from .inference import Deployment, deployment, trained_module
from .loading import NetSource
from .module import NetModule
from .onnx.serving import Run, onnx_run
from .plan import Values

DEFAULT_THRESHOLD = 0.5
ONNX_FROM_IMAGES = 100  # fewer do not repay the conversion
# Faster R-CNN's own test settings, which its prototxts do not hold.
SHORTER_SIDE, LONGER_SIDE, CLASS_OVERLAP = 600, 1000, 0.3
SIDE_MULTIPLE = 32  # for nets such as PVANet, whose branches meet only at such sizes


def finds_boxes(source: NetSource, blob: str | None = None) -> bool:
    """Whether the net is a detector and `blob`, if one is named, holds its detections."""
    return any(
        issubclass(LAYERS.get(layer.type, object), Detections) and blob in layer.top
        if blob
        else issubclass(LAYERS.get(layer.type, object), Selecting)
        or layer.python_param.module == PROPOSAL_MODULE
        for layer in source.param.layer
    )


class SceneNet:
    """Takes one (height, width, channels) image at a time, in BGR order and of any size.

    The whole image is resized to the net's input, or to `size`.
    """

    outputs: list[int]
    classes: int  # the background included

    def __init__(
        self,
        net: NetModule,
        deployed: Deployment,
        size: Sequence[int],
        threshold: float | None,
        **pixels: Any,
    ) -> None:
        self.net, self.size, self.threshold = net, size, threshold
        self.image = next(iter(net.inputs.values()))
        shape = net.shapes[self.image]
        require(
            len(shape) == 4 and shape[1] in (1, 3),
            f"{net.source}: takes {shape}, which is not a batch of grey or colour images",
        )
        self.form = ImageFormat(color=shape[1] == 3)
        self.transformer = Transformer(replace(deployed.preprocessing(), crop=0, **pixels))
        self.run: Run = self._run_module
        self.setup([net.graph.value(name) for name in deployed.outputs])

    def setup(self, outputs: list[int]) -> None:
        net = self.net
        require(
            len(net.inputs) == 1, f"{net.source}: has the inputs {listing(net.inputs)}, not one"
        )
        require(
            len(outputs) == 1,
            f"{net.source}: has the outputs {listing(net.graph.names[x] for x in outputs)}; "
            "choose one with --blob",
        )
        _, channels, *size = net.shapes[self.image]
        self.size = (self.size[0], self.size[-1]) if self.size else size
        net.reshape({self.image: (1, channels, *self.size)})
        self.outputs = outputs

    def expect(self, images: int) -> None:
        """Prepare for so many images."""
        if images >= ONNX_FROM_IMAGES:
            self.run = onnx_run(self.net, self.outputs) or self.run

    @property
    def least_score(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    @torch.no_grad()
    def _run_module(self, feed: Values) -> list[Tensor]:
        found = self.net.run(feed, self.outputs)
        return [found[value].cpu() for value in self.outputs]

    def prepared(self, image: np.ndarray, size: Sequence[int]) -> Tensor:
        resized = replace(self.form, height=size[0], width=size[1]).convert(image)
        batch = torch.from_numpy(self.transformer.gather([resized], str))
        return self.transformer.finish(batch, self.net.context.options.device)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Detector(SceneNet):
    """Gives rows of (label, score, x1, y1, x2, y2), by falling score and cut to the image."""

    def setup(self, outputs: list[int]) -> None:
        producers = self.net.graph.producers
        super().setup([node.tops[0] for node in self.net.graph.of_kind(Detections)])
        layer: Any = self.net.layers[producers[self.outputs[0]].index]
        is_ssd = isinstance(layer, DetectionOutput)
        self.classes = layer.classes if is_ssd else layer.depth - 4

    def candidates(self, image: np.ndarray) -> np.ndarray:
        rows = self.run({self.image: self.prepared(image, self.size)})[0].numpy()[0, 0, :, 1:]
        height, width = image.shape[:2]
        return rows[rows[:, 0] >= 0] * (1, 1, width, height, width, height)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        rows = self.candidates(image)
        rows[:, 2:] = rows[:, 2:].clip(0, image.shape[1::-1] * 2)
        rows = rows[(rows[:, 1] >= self.least_score) & (rows[:, 4:] > rows[:, 2:4]).all(1)]
        return rows[best_first(rows[:, 1])]


class RegionDetector(Detector):
    """Does what Faster R-CNN's test script does around its net.

    The image keeps its proportions, and one `size` is its shorter side. Each class's offsets then
    move the regions, and each class is suppressed on its own.
    """

    def setup(self, outputs: list[int]) -> None:
        net, graph = self.net, self.net.graph
        proposal = graph.of_kind(Proposal)[-1]
        self.info, after = proposal.bottoms[2], [x for x in outputs if x not in proposal.tops]
        widths = {x: math.prod(net.shapes[x][1:]) for x in after if x in graph.varying}
        scores = [
            value
            for value in widths
            if any(
                x.param.type == "Softmax" and x.index > proposal.index
                for x in graph.ancestors([value])
            )
        ]
        self.classes = widths[scores[0]] if scores else 0
        offsets = [x for x in widths if x not in scores and widths[x] in (4, 8, 4 * self.classes)]
        require(
            len(scores) == len(offsets) == 1
            and set(net.inputs.values()) == {self.image, self.info},
            f"{net.source}: a region detector must take an image and im_info, and give each "
            "region's class probabilities and box offsets. Run this one through pycaffe",
        )
        self.outputs = [proposal.tops[0], *scores, *offsets]

    def expect(self, images: int) -> None:
        """Each image has a size of its own, so there is nothing to prepare."""

    def _fitting_size(self, height: int, width: int) -> Sequence[int]:
        if len(self.size) == 2:
            return self.size
        shorter = (*self.size, SHORTER_SIDE)[0]
        scale = shorter * min(
            1 / min(height, width), LONGER_SIDE / SHORTER_SIDE / max(height, width)
        )
        size = [max(round(side * scale), SIDE_MULTIPLE) for side in (height, width)]
        try:
            self.net.reshape({self.image: (*self.net.shapes[self.image][:2], *size)})
        except InputError:
            return [side - side % SIDE_MULTIPLE for side in size]
        return size

    def candidates(self, image: np.ndarray) -> np.ndarray:
        size = self._fitting_size(*image.shape[:2])
        batch, scales = self.prepared(image, size), np.divide(size, image.shape[:2])
        info = np.resize([*size, *scales, *scales], self.net.shapes[self.info])
        found = self.run({self.image: batch, self.info: torch.from_numpy(info).to(batch)})
        regions, scores, offsets = (x.flatten(1).numpy() for x in found)
        regions, rows = regions[:, 1:] / np.tile(scales[::-1], 2), [np.empty((0, 6))]
        for label in range(1, self.classes):
            chosen = np.flatnonzero(scores[:, label] >= self.least_score)
            chosen = chosen[best_first(scores[chosen, label])]
            # R-FCN has one set of offsets for the background, and one for all classes.
            start = min(4 * label, offsets.shape[1] - 4)
            boxes = moved(regions[chosen], offsets[chosen, start : start + 4], extra=1)
            boxes = boxes.clip(0, np.subtract(image.shape[1::-1] * 2, 1))
            kept = suppress(boxes, CLASS_OVERLAP, extra=1)
            columns = np.full(len(kept), label), scores[chosen[kept], label], boxes[kept]
            rows.append(np.column_stack(columns))
        return np.concatenate(rows)


class Segmenter(SceneNet):
    """Gives each pixel's class. A net with one map of scores has the classes 0 and 1."""

    def setup(self, outputs: list[int]) -> None:
        super().setup(outputs)
        net, node = self.net, self.net.graph.producers[outputs[0]]
        shape = net.shapes[outputs[0]]
        require(
            len(shape) == 4 and shape[0] == 1 < math.prod(shape[2:]),
            f"{net.source}: gives {shape}, which is neither boxes nor a map of classes. Its "
            "--output must end in .csv, .npz or .npy, and it has nothing for --draw or --threshold",
        )
        self.kind = node.param.type
        scores = net.shapes[node.bottoms[0]] if self.kind == "ArgMax" else shape
        self.classes = max(scores[1], 2)
        require(
            self.threshold is None or scores[1] == 1,
            "--threshold applies to boxes, and to a segmenter with one map of scores",
        )

    def __call__(self, image: np.ndarray) -> np.ndarray:
        (maps,), size = self.run({self.image: self.prepared(image, self.size)}), image.shape[:2]
        if self.kind == "ArgMax":
            mask = functional.interpolate(maps[:, :1], size, mode="nearest-exact")
        elif maps.shape[1] == 1:
            maps = maps if self.kind == "Sigmoid" else maps.sigmoid()
            mask = functional.interpolate(maps, size, mode="bilinear") >= self.least_score
        else:
            mask = _best_classes(maps, size)
        return mask[0, 0].numpy().astype(np.uint8 if self.classes <= 256 else np.uint16)


def _best_classes(maps: Tensor, size: Shape) -> Tensor:
    """One map at a time, as all of them at a photograph's size could take gigabytes."""
    best = torch.full((1, 1, *size), -math.inf)
    mask = torch.zeros(best.shape, dtype=torch.int32)
    for label, plane in enumerate(maps.split(1, dim=1)):
        scores = functional.interpolate(plane.contiguous(), size, mode="bilinear")
        mask.masked_fill_(scores > best, label)
        torch.maximum(best, scores, out=best)
    return mask


def scene_net(
    source: NetSource,
    weights: Sequence[Path],
    context: Context,
    blob: str | None = None,
    input_shape: Shape | None = None,
    resize: Sequence[int] = (),
    threshold: float | None = None,
    rgb: bool = False,
    std: Sequence[float] = (),
    **overrides: Any,
) -> SceneNet:
    """A detector or a segmenter. `overrides` are `mean_value`, `mean_file` and `scale`."""
    require(len(resize) <= 2, "--resize takes a size, or a height and a width")
    require(threshold is None or 0 <= threshold <= 1, "--threshold must be from 0 to 1")
    shapes = {"": input_shape} if input_shape else {}
    deployed = deployment(source, context, shapes, [blob] if blob else [], weights=weights)
    deployed.override(**overrides)
    net = trained_module(deployed, context, weights)
    net.has_fixed_weights = True
    kind: type[SceneNet] = Segmenter
    if net.graph.of_kind(Selecting):
        kind = RegionDetector if net.graph.of_kind(Proposal) else Detector
    size = resize or (input_shape or ())[2:]
    return kind(net, deployed, size, threshold, rgb=rgb, std=tuple(std))
