"""The blobs at the ends of each layer, and which of them show another's memory, as in Caffe."""

from collections.abc import Sequence
from dataclasses import dataclass

from wmmd_caffe_compat.layers import Layer, Shape
from wmmd_caffe_compat.layers.blob import Blob, RawBlobVec
from wmmd_caffe_compat.layers.memory import Memory
from wmmd_caffe_compat.layers.stock.python import Python

from .module import NetModule
from .splits import Entry


@dataclass(eq=False)
class Link:
    """One entry among its blobs."""

    index: int
    entry: Entry
    layer: Layer | None  # None for an inserted Split
    bottoms: RawBlobVec
    tops: RawBlobVec
    overwrites: bool  # a top is an earlier layer's blob, as when it works in place
    shares_data: bool = False
    shares_diff: bool = False

    def top_shapes(self) -> list[Shape]:
        shapes = [blob.shape for blob in self.bottoms]
        return self.layer.reshape(*shapes) if self.layer else shapes * len(self.tops)

    def reshape_tops(self, shapes: Sequence[Shape]) -> None:
        for blob, shape in zip(self.tops, shapes, strict=True):
            blob.reshape(*shape)
        if self.shares_data and self.entry.kind not in ("Split", "Flatten"):
            self.share_data()
            if self.shares_diff:
                self.tops[0].gradients = self.bottoms[0].gradients

    def share_data(self) -> None:
        for blob in self.tops:
            blob.values = self.bottoms[0].values

    def share_diff(self) -> None:
        if self.entry.kind == "Flatten":  # the others have done so when they were reshaped
            self.bottoms[0].gradients = self.tops[0].gradients


def wire(
    module: NetModule, entries: Sequence[Entry], adopts: bool
) -> tuple[list[Link], list[tuple[str, Blob]]]:
    """The links, and every blob with its name. `adopts` takes in Python layers' own tops."""
    links, named = [], []
    latest: dict[str, Blob] = {}
    for index, entry in enumerate(entries):
        layer = module.layers[entry.node.index] if entry.node else None
        bottoms, tops = RawBlobVec(latest[name] for name in entry.bottoms), RawBlobVec()
        is_named = not layer or layer.top_count
        overwrites = bool(is_named) and any(name in latest for name in entry.tops)
        for place, (name, weight) in enumerate(zip(entry.tops, entry.loss_weights, strict=True)):
            if name not in latest or not is_named:
                blob = Blob(module.shapes[entry.values[place]])
                if adopts and isinstance(layer, Python):
                    blob = layer.top[place]  # its `setup` may have filled or kept it
                if weight:
                    blob.gradients = Memory(blob.values.size, weight)
                latest[name] = blob
                named.append((name, blob))
            tops.append(latest[name])
        links.append(Link(index, entry, layer, bottoms, tops, overwrites))
    _settle_sharing(links)
    for link in links:
        if not isinstance(link.layer, Python):
            link.reshape_tops([module.shapes[value] for value in link.entry.values])
    return links, named


def _settle_sharing(links: Sequence[Link]) -> None:
    """Unlike in Caffe, sharing never spoils a result.

    There, a layer that works in place can overwrite what another branch reads, and a Flatten
    takes away the diff through which a Reshape before it should pass the gradient.
    """
    last_write = {blob: link.index for link in links for blob in link.tops}
    branches: set[Blob] = set()
    borrowing_a_diff: set[Blob] = set()
    for link in links:
        kind = link.entry.kind
        only_passes_on = len(link.bottoms) == len(link.tops) == 1 and kind in ("Concat", "Slice")
        if link.overwrites or not (only_passes_on or kind in ("Split", "Flatten", "Reshape")):
            continue
        is_branch = kind == "Split" or link.bottoms[0] in branches
        is_spoiled = any(last_write[blob] > link.index for blob in (*link.bottoms, *link.tops))
        link.shares_data = not (is_branch and is_spoiled)
        if link.shares_data and is_branch:
            branches.update(link.tops)
        is_loss = any(link.entry.loss_weights)
        link.shares_diff = link.shares_data and kind != "Split" and not is_loss
        if kind == "Flatten":
            link.shares_diff &= link.bottoms[0] not in borrowing_a_diff
        elif link.shares_diff:
            borrowing_a_diff.update(link.tops)
