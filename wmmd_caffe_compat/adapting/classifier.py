"""The Caffe net that turns a backbone's output into class probabilities."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from wmmd_caffe_compat.adaptation.auto.distilling import Student
from wmmd_caffe_compat.adaptation.auto.probabilities import Calibration
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.data.dataset import ArrayDataset
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.layers.stock.linear import InnerProduct
from wmmd_caffe_compat.net.inference import Deployment, deployment, trained_module
from wmmd_caffe_compat.net.loading import NetSource, read_net
from wmmd_caffe_compat.net.module import NetModule

STANDARDIZE = "standardize"
BATCH_VALUES, MAX_BATCH_ROWS = 4 << 20, 4096


def add_clip(net: pb.NetParameter, limit: float) -> None:
    """After the layer that standardises, so that a wild cell cannot outvote the others."""
    index = [layer.name for layer in net.layer].index(STANDARDIZE)
    blob = net.layer[index].top
    clip = pb.LayerParameter(name="clip", type="Clip", bottom=blob, top=blob)
    clip.clip_param.min, clip.clip_param.max = -limit, limit
    net.layer.insert(index + 1, clip)


def scaling_blobs(scaling: Scaling) -> list[np.ndarray]:
    return [scaling.gain, -scaling.gain * scaling.mean]


@torch.no_grad()
def set_blobs(net: NetModule, values: dict[str, list[np.ndarray]]) -> None:
    for layer in net.layers:
        for blob, array in zip(layer.blobs, values.get(layer.param.name, ()), strict=False):
            blob.copy_(torch.as_tensor(array))


class Classifier:
    """Its last layer is a softmax of scores that come from InnerProduct layers."""

    def __init__(self, deployed: Deployment, net: NetModule) -> None:
        self.deployed, self.net = deployed, net
        self.preprocessing = deployed.preprocessing()
        self.takes_pixels = len(net.shapes[0]) == 4

    @classmethod
    def of_student(cls, student: Student, scaling: Scaling, options: Options) -> Self:
        source = read_net("prototxt/features/student.prototxt")
        source.param.layer[0].input_param.shape[0].dim[1] = len(scaling.mean)
        add_clip(source.param, scaling.limit)
        values = student | {STANDARDIZE: scaling_blobs(scaling)}
        for layer in source.param.layer:
            if layer.name in student:
                layer.inner_product_param.num_output = len(student[layer.name][1])
        context = Context(replace(options, precision="float32"))
        deployed = deployment(source, context)
        set_blobs(net := trained_module(deployed, context, []), values)
        return cls(deployed, net)

    @classmethod
    def of_trained(cls, trained: NetModule, item_shape: tuple[int, ...]) -> Self:
        context = Context(replace(trained.context.options, datasets={}, precision="float32"))
        deployed = deployment(trained.source, context, {"": (1, *item_shape)})
        net = NetModule(deployed.source.in_phase(pb.TEST), context, share_with=trained)
        return cls(deployed, net.requires_grad_(False))

    @classmethod
    def of_files(cls, source: NetSource, weights: Path, options: Options) -> Self:
        context = Context(replace(options, precision="float32"))
        deployed = deployment(source, context)
        return cls(deployed, trained_module(deployed, context, [weights]))

    @torch.no_grad()
    def __call__(self, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores before the softmax, and the rows by which an input is judged unfamiliar."""
        graph, device = self.net.graph, self.net.context.options.device
        wanted = [graph.nodes[-1].bottoms[0]]
        wanted += graph.of_kind(InnerProduct)[-1].bottoms * self.takes_pixels
        size = min(max(BATCH_VALUES // encoded[0].size, 1), MAX_BATCH_ROWS)
        batches = Transformer(self.preprocessing).plain_batches(
            ArrayDataset("the input", encoded, None), np.arange(len(encoded)), size, device
        )
        results = [self.net.run({0: batch}, wanted) for batch in batches]
        scores, *features = (
            torch.cat([x[value].flatten(1) for x in results]).cpu().numpy() for value in wanted
        )
        return scores, features[0] if features else encoded

    @torch.no_grad()
    def calibrate(self, calibration: Calibration) -> None:
        """Fold it into the layers whose tops are, or add up to, the scores."""
        graph = self.net.graph
        last = graph.producers[graph.nodes[-1].bottoms[0]]
        ends = [last] if last.kind is InnerProduct else [graph.producers[x] for x in last.bottoms]
        for node in ends:
            for blob in self.net.layers[node.index].blobs:
                blob.mul_(float(calibration.scale))
        bias = self.net.layers[ends[0].index].blobs[1]
        bias.add_(torch.as_tensor(calibration.offsets).to(bias))
