"""Backbones turn a user's samples into rows or pixels. Each is one file in this folder."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import torch

from wmmd_caffe_compat.data.layout import NO_ROLES, ColumnRoles
from wmmd_caffe_compat.data.samples import Samples, read_all
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.layers import Options

from .base import BACKBONES, Backbone, Request, Runtime, UnreadableImages, first_to_fit

__all__ = [
    "Backbone",
    "FeatureStore",
    "UnreadableImages",
    "choose_backbone",
    "load_backbone",
    "read_new",
]

# Importing a module registers its backbones, so a new file needs no other change.
for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)


def choose_backbone(
    source: Samples,
    target: Samples | None,
    net: str | torch.nn.Module | None = None,
    weights: str | None = None,
    options: Options = Runtime.options,
    store: FeatureStore | None = None,
    float32: bool = False,
) -> Backbone:
    """The first backbone that takes this kind of data and this `net`, fitted to the source."""
    if target is not None:
        require(
            source.are_images == target.are_images,
            f"one of {source.name} and {target.name} holds images and the other feature rows",
        )
    request = Request(source, target, net, weights, Runtime(options, store, float32))
    if backbone := first_to_fit(request):
        return backbone
    raise InputError(
        f"--net {net} takes feature rows, not images"
        if source.are_images
        else f"--net {net} takes images or texts, and {source.name} has neither; leave it out"
    )


def load_backbone(
    description: dict[str, Any],
    folder: Path,
    options: Options = Runtime.options,
    store: FeatureStore | None = None,
    float32: bool = False,
) -> Backbone:
    kind = description.get("kind")
    require(kind in BACKBONES, f"{folder}: its backbone '{kind}' is unknown; upgrade this package")
    return BACKBONES[str(kind)].load(description, Path(folder), Runtime(options, store, float32))


def read_new(inputs: list[str], backbone: Backbone, roles: ColumnRoles = NO_ROLES) -> list[Samples]:
    """What a saved model is asked to predict. `encode` then matches the columns by name."""
    return read_all(inputs, backbone.layout, roles)
