"""A net's parameters as blobs, which a script may edit, reshape, or share with another net."""

import math

from torch import Tensor, nn

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers import Layer
from wmmd_caffe_compat.layers.blob import Blob, BlobVec
from wmmd_caffe_compat.layers.memory import Memory, ParameterMemory
from wmmd_caffe_compat.layers.stock.python import Python

from .module import NetModule
from .parameters import Learnable


class ParameterBlobs:
    """As in Caffe, a layer computes with the leading values of its blob, whatever its shape."""

    def __init__(self, module: NetModule) -> None:
        self._module = module
        self.of_layer = {layer: _unbound_blobs(layer) for layer in module.layers}
        self.owners: dict[Learnable, Blob] = {}
        self._places = {item: module.params.places(item) for item in module.params.learnables}
        self._bound: dict[Learnable, Tensor] = {}  # the storage that each parameter is a view of
        for item in module.params.learnables:
            blobs, memory = self._holders(item), ParameterMemory(item.tensor)
            self.owners[item], self._bound[item] = blobs[0], memory.tensor
            for blob in blobs:
                blob.values, blob.gradients = memory, blobs[0].gradients

    def _holders(self, item: Learnable) -> list[Blob]:
        """Looked up each time, because a script may put another blob in a layer's list."""
        return [self.of_layer[layer][index] for layer, index in self._places[item]]

    def synchronize(self) -> None:
        """Make the module's parameters and the script's arrays agree."""
        device = self._module.context.options.device
        for item in self.owners:
            blob = self.owners[item] = self._holders(item)[0]
            if not isinstance(blob.values, ParameterMemory):
                blob.values = ParameterMemory(blob.read(device).clone().contiguous())
            blob.values.move_to(device)
            if blob.values.tensor is not self._bound[item]:
                self._bind(item, blob.values.tensor)

    def _bind(self, item: Learnable, storage: Tensor) -> None:
        shape, moving = item.spec.shape, self._module.context.state.moving_blobs
        require(
            len(storage) >= math.prod(shape),
            f"layer '{item.slots[0][0]}' computes with {shape} values, and its blob has fewer",
        )
        tensor = nn.Parameter(storage[: math.prod(shape)].view(shape), item.tensor.requires_grad)
        if item.tensor in moving:
            moving.add(tensor)
        self._module.params.bind(item, tensor)
        self._bound[item] = storage

    def share(self, other: ParameterBlobs) -> None:
        """Use `other`'s values, from now on, in the layers of the same names. Diffs stay apart."""
        theirs = {
            slot: blob
            for item in other.owners
            for slot, blob in zip(item.slots, other._holders(item), strict=True)
        }
        borrowed: dict[Learnable, Memory] = {}
        for item in self.owners:
            for slot, blob in zip(item.slots, self._holders(item), strict=True):
                if source := theirs.get(slot):
                    require(
                        source.shape == blob.shape,
                        f"layer '{slot[0]}' has a blob of {blob.shape} here and {source.shape} in "
                        "the other net; to keep the layers apart, rename one",
                    )
                    borrowed.setdefault(item, source.values)
        for item, memory in borrowed.items():
            for blob in self._holders(item):
                blob.values = memory
        self.synchronize()

    def clear_diffs(self) -> None:
        for blob in self.owners.values():
            blob.gradients.clear()


def _unbound_blobs(layer: Layer) -> BlobVec:
    if isinstance(layer, Python):
        return layer.user.blobs
    return BlobVec(Blob(spec.shape) for spec in layer.blob_specs)
