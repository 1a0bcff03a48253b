"""The class that every layer derives from."""

import copyreg
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import StoredBlob
from wmmd_caffe_compat.formats.custom_fields import extended

from .context import Caches, Context
from .team import Team

Shape = tuple[int, ...]

# A copied or pickled layer starts with empty caches, which are large and hold locks.
copyreg.pickle(Caches, lambda _: (Caches, ()))


@dataclass(frozen=True)
class Count:
    """How many bottoms or tops a layer takes; `most=None` sets no bound."""

    least: int
    most: int | None

    def allows(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)

    def __str__(self) -> str:
        if self.most is None:
            return f"{self.least} or more"
        return str(self.least) if self.least == self.most else f"{self.least} to {self.most}"


@dataclass(frozen=True)
class BlobSpec:
    shape: Shape
    filler: pb.FillerParameter
    learned: bool
    values: np.ndarray | None = None  # in place of the filler


class Layer(nn.Module):
    """A net calls `setup` once, `reshape` whenever shapes change, and `forward` on tensors.

    Gradients come from autograd. `forward` must not write to its bottoms, even where the
    prototxt works in place. `self.training` says whether the layer's phase is TRAIN.
    """

    bottoms: ClassVar[Count] = Count(1, 1)
    tops: ClassVar[Count] = Count(1, 1)
    fields: ClassVar[tuple[str, ...]] = ()  # the `*_param` blocks that the layer reads
    is_loss: ClassVar[bool] = False  # its first top may be omitted, and weighs 1 by default
    only_trains: ClassVar[bool] = False  # it passes bottom i on as top i, so a deploy net drops it
    shares_rows: ClassVar[bool] = False  # without bottoms, it gives each process its own rows
    sizes_vary: ClassVar[bool] = False  # the data decides its tops' sizes, whatever `reshape` says
    stateful: ClassVar[tuple[str, ...]] = ()  # numbers and tensors that a solver state keeps

    def __init__(self, param: pb.LayerParameter, context: Context, origin: Path | None) -> None:
        super().__init__()
        self.param, self.context, self.origin = param, context, origin
        self.training = param.phase == pb.TRAIN
        self.top_count = len(param.top)  # torch.compile cannot read repeated fields
        self.blob_specs: list[BlobSpec] = []

    def setup(self, *bottoms: Shape) -> None:
        """Check the settings and declare the parameters with `add_blob`."""

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        """Check the bottoms' shapes and return the tops'."""
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        """Whether row i of each top is a fixed function of row i of the bottoms alone.

        The net may then run the layer on part of a batch, or reuse its result.
        """
        return False

    def whole_batch_bottoms(self) -> Sequence[int]:
        """The bottoms that need all processes' rows, as the result is no mean over rows."""
        return ()

    def moving_blobs(self) -> list[Tensor]:
        """The parameters that a forward pass changes, such as running statistics."""
        return []

    def arranged(self, stored: dict[int, StoredBlob]) -> dict[int, StoredBlob]:
        """A weights file's blobs by this layer's indices, where files differ in that."""
        return stored

    @property
    def has_hooks(self) -> bool:
        """Whether torch has hooks to call for this layer. It offers no public way to ask."""
        return bool(
            self._forward_hooks
            or self._forward_pre_hooks
            or self._backward_hooks
            or self._backward_pre_hooks
            or nn.modules.module._has_any_global_hook()
        )

    @property
    def team(self) -> Team:
        """Test nets run in one process."""
        return self.context.options.team if self.training else Team()

    def add_blob(
        self,
        shape: Sequence[int],
        filler: pb.FillerParameter | float = 0.0,
        learned: bool = True,
        values: np.ndarray | None = None,
    ) -> None:
        if isinstance(filler, int | float):
            filler = pb.FillerParameter(value=filler)
        self.blob_specs.append(BlobSpec(tuple(shape), filler, learned, values))

    @property
    def blobs(self) -> list[Tensor]:
        """The parameters, in Caffe's order and layout."""
        # A parameter shared in PERMISSIVE mode has its owner's shape.
        pairs = zip(self.own_parameters(), self.blob_specs, strict=False)
        return [blob if blob.shape == spec.shape else blob.view(spec.shape) for blob, spec in pairs]

    def own_parameters(self) -> list[Tensor]:
        """The tensors behind `blobs`, with repeats where the layer shares one with itself."""
        return [tensor for tensor in self._parameters.values() if tensor is not None]

    def settings(self, field: str) -> Any:
        """A `*_param` block, also one that `register` added to the schema."""
        return getattr(extended(self.param), field)

    def saved_state(self) -> dict[str, Tensor]:
        return {name: torch.as_tensor(getattr(self, name)) for name in self.stateful}

    def restore_state(self, state: dict[str, Tensor]) -> None:
        for name, value in state.items():
            current = getattr(self, name)
            restored = value.to(current) if isinstance(current, Tensor) else type(current)(value)
            setattr(self, name, restored)

    def extra_repr(self) -> str:
        return repr(self.param.name)


def canonical_axis(axis: int, shape: Sequence[int]) -> int:
    if not -len(shape) <= axis < len(shape):
        raise InputError(f"axis {axis} does not exist in a bottom of shape {tuple(shape)}")
    return axis % len(shape)


def with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    """`value` in the forward pass, and `surrogate` in the backward pass.

    Several of Caffe's layers report one quantity and differentiate another.
    """
    if not surrogate.requires_grad:
        return value.detach()
    return value.detach() + (surrogate - surrogate.detach())
