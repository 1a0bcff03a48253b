"""Stopping a run whose numbers are no longer finite, and saying where they first were not."""

from typing import NoReturn

import torch

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.net.module import NetModule

_REMEDY = (
    "Lower base_lr, set clip_gradients, or scale the input (transform_param). "
    "Earlier snapshots are kept"
)


class DivergenceError(InputError):
    """The settings are at fault, so a sweep may pass over them and go on."""


def check_parameters(net: NetModule) -> None:
    for item in net.params.learnables:
        # The extremes are NaN if any value is, and finding them needs no second tensor.
        if not torch.stack(item.tensor.detach().aminmax()).isfinite().all():
            raise DivergenceError(
                f"{net.source}: by iteration {net.context.state.iteration}, "
                f"layer '{item.slots[0][0]}' has weights that are not finite. {_REMEDY}"
            )


@torch.no_grad()
def explain_loss(net: NetModule, passes: int) -> NoReturn:
    """Replay the last step's forward passes, keeping every blob."""
    check_parameters(net)
    net.context.start_stream("train", net.context.state.iteration)
    for layer in net.layers:
        if isinstance(layer, Stream):
            layer.position -= passes
    culprit = "the sum of the losses"
    for _ in range(passes):
        values = net.run(keep=range(len(net.shapes)))
        if faulty := [value for value in sorted(values) if not values[value].isfinite().all()]:
            culprit = f"'{net.graph.names[faulty[0]]}' from {net.graph.producers[faulty[0]]}"
            break
    raise DivergenceError(
        f"{net.source}: the loss is not finite at iteration {net.context.state.iteration}; "
        f"the first such value is {culprit}. {_REMEDY}"
    )
