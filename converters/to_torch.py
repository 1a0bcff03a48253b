"""Exporting to PyTorch: plain tensors, or a program that needs only torch."""

import io
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from wmmd_caffe_compat.errors import listing, require
from wmmd_caffe_compat.formats.files import write_bytes
from wmmd_caffe_compat.layers.forks.boxes import Selecting
from wmmd_caffe_compat.layers.forks.regions import RegionPooling
from wmmd_caffe_compat.layers.stock.python import Python
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.sizes import free_axes

from . import checking
from .job import NET_SETTINGS, Job, writes
from .to_caffe import weights_of

_IN_NUMPY = (Python, Selecting, RegionPooling)


@writes(".safetensors")
def _write_safetensors(job: Job) -> None:
    """Keys are "<layer name>.<blob index>", and the arrays are in Caffe's layouts."""
    from safetensors.numpy import save

    layers = weights_of(job)
    arrays = {f"{x.param.name}.{index}": blob for x in layers for index, blob in enumerate(x.blobs)}
    require(
        len(arrays) == sum(len(x.blobs) for x in layers), "two layers with weights share a name"
    )
    write_bytes(job.output, save(arrays, metadata={"layout": "caffe"}))


class _Program(nn.Module):
    def __init__(self, net: NetModule, outputs: Sequence[str]) -> None:
        super().__init__()
        self.net, self.outputs = net, outputs

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        net, values = self.net, [self.net.graph.value(name) for name in self.outputs]
        found = net.run(dict(zip(net.inputs.values(), inputs, strict=True)), values)
        return {name: found[value] for name, value in zip(self.outputs, values, strict=True)}


def export_program(net: NetModule, outputs: Sequence[str], path: Path) -> float:
    """The batch size is free. Returns the largest relative error of the file as it loads."""
    foreign = [str(x) for x in net.graph.nodes if issubclass(x.kind, _IN_NUMPY)]
    require(
        not foreign,
        f"{net.source}: a program cannot hold {listing(foreign)}; name earlier blobs with --blob",
    )
    axes = [axis for axis in free_axes(net, with_image_size=False) if axis.name == "batch"]
    # torch.export takes a size of 1 for a constant, so trace at the larger trial size.
    example = list(checking.trials(net, axes))[-1]
    free = [
        {x.places[value]: torch.export.Dim.AUTO for x in axes if value in x.places}
        for value in example
    ]
    traced = torch.export.export(
        _Program(net, outputs),
        tuple(map(torch.from_numpy, example.values())),
        dynamic_shapes=(tuple(free),),
    )
    values = [net.graph.value(name) for name in outputs]
    torch.export.save(traced, saved := io.BytesIO())
    saved.seek(0)
    program = torch.export.load(saved).module()
    error = max(
        checking.largest_error(
            (x.detach().numpy() for x in program(*map(torch.from_numpy, feed.values())).values()),
            checking.net_results(net, feed, values),
        )
        for feed in checking.trials(net, axes)
    )
    if error > checking.TOLERANCE:
        raise checking.MismatchError(f"the exported program is off by {error:.2g}")
    write_bytes(path, saved.getbuffer())
    return error


@writes(".pt2")
def _write_program(job: Job) -> float:
    job.allow(*NET_SETTINGS, "weights")
    return export_program(job.whole_net(), job.deployed.outputs, job.output)
