"""A net's parameters: sharing, multipliers, initial values, and weights files."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import StoredBlob, unpack
from wmmd_caffe_compat.formats.weights import SavedLayer, Weights, read_weights
from wmmd_caffe_compat.layers import Context, Layer
from wmmd_caffe_compat.layers.base import BlobSpec
from wmmd_caffe_compat.layers.fillers import check_filler, fill

log = logging.getLogger(__name__)

Slot = tuple[str, int, int]  # a layer's name, its number among layers of that name, a blob's index


@dataclass(eq=False)
class Learnable:
    """One parameter, and the places that share it. The first is its owner."""

    spec: BlobSpec
    slots: list[Slot] = field(default_factory=list)
    multipliers: pb.ParamSpec = field(default_factory=pb.ParamSpec)
    tensor: nn.Parameter = field(init=False)
    has_values: bool = False

    @property
    def lr_mult(self) -> float:
        return self.multipliers.lr_mult if self.spec.learned else 0.0

    def assign(self, blob: StoredBlob) -> None:
        if self.tensor.is_cpu:  # NumPy reads from a file's read-only bytes without a further copy
            self.tensor.detach().numpy()[...] = blob.values.reshape(self.tensor.shape)
        else:
            self.tensor.detach().copy_(torch.tensor(blob.values).view_as(self.tensor))
        self.has_values = True


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class Parameters:
    """`learnables` is in Caffe's order, which a solver state's history follows."""

    def __init__(self) -> None:
        self.learnables: list[Learnable] = []
        self._layers: dict[tuple[str, int], Layer] = {}
        self._by_slot: dict[Slot, Learnable] = {}
        self._by_name: dict[str, Learnable] = {}
        self._namesakes: Counter[str] = Counter()

    def declare(self, layer: Layer) -> None:
        stated, specs, name = layer.param.param, layer.blob_specs, layer.param.name
        require(
            len(stated) <= len(specs),
            f"it has {len(specs)} parameter blobs but {len(stated)} 'param' blocks",
        )
        if not specs:
            return
        key = name, self._namesakes[name]
        self._namesakes[name] += 1
        self._layers[key] = layer
        for index, spec in enumerate(specs):
            check_filler(spec.filler, spec.shape)
            given = stated[index] if index < len(stated) else pb.ParamSpec()
            require(
                spec.learned or not (given.HasField("lr_mult") and given.lr_mult),
                "its blobs are statistics and cannot be learned; set lr_mult: 0",
            )
            learnable = self._by_name.get(given.name)
            if learnable is None:
                self.learnables.append(learnable := Learnable(spec))
                if given.name:
                    self._by_name[given.name] = learnable
            _join(learnable, spec, given)
            learnable.slots.append((*key, index))
            self._by_slot[(*key, index)] = learnable

    def allocate(self, device: torch.device, lender: Parameters | None) -> None:
        """Create the tensors, or borrow those of `lender`'s layers of the same names."""
        for learnable in self.learnables:
            lent = [lender._by_slot.get(slot) for slot in learnable.slots] if lender else []
            if original := next(filter(None, lent), None):
                require(
                    original.spec.shape == learnable.spec.shape,
                    f"layer '{learnable.slots[0][0]}' has a blob of {learnable.spec.shape} here, "
                    f"{original.spec.shape} in the train net; give both nets inputs of one size",
                )
                learnable.tensor, learnable.has_values = original.tensor, True
            else:
                values = torch.empty(learnable.spec.shape, device=device)
                learnable.tensor = nn.Parameter(values, requires_grad=learnable.lr_mult != 0)
        for (name, number, index), learnable in self._by_slot.items():  # in each layer's order
            self._layers[name, number].register_parameter(f"blob{index}", learnable.tensor)
        for key, layer in self._layers.items():
            if layer.param.blobs:
                with located(f"layer '{key[0]}'"):
                    self._assign(key, dict(enumerate(map(unpack, layer.param.blobs))))

    def places(self, learnable: Learnable) -> list[tuple[Layer, int]]:
        """The layers that use it, each with the index of that blob."""
        return [(self._layers[name, number], index) for name, number, index in learnable.slots]

    def bind(self, learnable: Learnable, tensor: nn.Parameter) -> None:
        """Put `tensor` in a parameter's place."""
        learnable.tensor = tensor
        for layer, index in self.places(learnable):
            layer.register_parameter(f"blob{index}", tensor)

    def fill_rest(self, context: Context) -> None:
        """Each blob has its own random stream, so other layers and the device do not change it."""
        for learnable in self.learnables:
            if not learnable.has_values and learnable.spec.values is not None:
                learnable.assign(StoredBlob(learnable.spec.values))
            elif not learnable.has_values:
                tensor = learnable.tensor.detach()
                host = tensor if tensor.is_cpu else torch.empty(tensor.shape)
                generator = context.torch_rng("filler", *learnable.slots[0])
                tensor.copy_(fill(host, learnable.spec.filler, generator))
                learnable.has_values = True

    def load(self, paths: Sequence[Path], required: bool = True) -> list[str]:
        """Copy weights by layer name, and return the layers that none of the files held."""
        loaded: set[Learnable] = set()
        for path in paths:
            weights = read_weights(path)
            with located(path):
                found = self.copy(weights, required)
            log.info("Loaded %d parameter blobs from %s", len(found), path)
            loaded |= found
        left = [item.slots[0][0] for item in self.learnables if item not in loaded]
        return list(dict.fromkeys(left))

    def copy(self, weights: Weights, required: bool = True) -> set[Learnable]:
        loaded: set[Learnable] = set()
        seen: Counter[str] = Counter()
        for name, blobs in ((layer.name, layer.blobs) for layer in weights):
            if name in self._namesakes:
                with located(f"layer '{name}'"):
                    loaded |= self._assign(
                        (name, min(seen[name], self._namesakes[name] - 1)), blobs
                    )
                seen[name] += 1
        if required and not loaded:
            raise InputError(
                f"none of its layers ({listing(layer.name for layer in weights)}) is in the net "
                f"({listing(self._namesakes) or 'which has no parameters'}). Weights are matched "
                "by layer name; give the weights that belong to this net"
            )
        return loaded

    def _assign(self, key: tuple[str, int], blobs: dict[int, StoredBlob]) -> set[Learnable]:
        specs, blobs = self._layers[key].blob_specs, self._layers[key].arranged(blobs)
        own = [self._by_slot[(*key, index)] for index in range(len(specs))]
        remedy = "To start this layer afresh, rename it in the prototxt"
        unshared = {index for index, item in enumerate(own) if len(item.slots) == 1}
        require(
            unshared <= set(blobs) <= set(range(len(specs))),
            f"the file has {len(blobs)} blobs and the net {len(specs)}. {remedy}",
        )
        for index, blob in blobs.items():
            require(
                blob.fits(specs[index].shape),
                f"blob {index} is {blob.values.shape} in the file and {specs[index].shape} in "
                f"the net. {remedy}",
            )
            own[index].assign(blob)
        return {own[index] for index in blobs}


def saved_settings(layer: Layer) -> pb.LayerParameter:
    """A data layer's settings hold the user's paths, which do not belong in a model."""
    param = layer.param
    if param.bottom or layer.blobs:
        return param
    return pb.LayerParameter(name=param.name, type=param.type, top=param.top)


def saved_layer(layer: Layer, diffs: dict[Tensor, Tensor] | None = None) -> SavedLayer:
    """With `diffs`, a parameter that it lacks is saved with zeros."""
    param = saved_settings(layer)
    blobs = [to_numpy(blob) for blob in layer.blobs]
    if diffs is None:
        return SavedLayer(param, blobs)
    found = [diffs.get(tensor) for tensor in layer.own_parameters()]
    saved = [
        np.zeros_like(blob) if diff is None else to_numpy(diff)
        for blob, diff in zip(blobs, found, strict=True)
    ]
    return SavedLayer(param, blobs, saved)


def _join(learnable: Learnable, spec: BlobSpec, given: pb.ParamSpec) -> None:
    if given.share_mode == pb.ParamSpec.PERMISSIVE:
        fits = math.prod(spec.shape) == math.prod(learnable.spec.shape)
    else:
        fits = spec.shape == learnable.spec.shape
    require(fits, f"the shared '{given.name}' is {spec.shape} here, {learnable.spec.shape} before")
    for name in ("lr_mult", "decay_mult"):
        if given.HasField(name):
            earlier = learnable.multipliers
            require(
                not earlier.HasField(name) or getattr(earlier, name) == getattr(given, name),
                f"the shared '{given.name}' has another {name} in an earlier layer; state it once",
            )
            setattr(earlier, name, getattr(given, name))
