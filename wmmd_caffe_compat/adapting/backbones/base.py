"""What every backbone does, and the registry of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.layout import Layout
from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import InputError, listing
from wmmd_caffe_compat.layers import Options

if TYPE_CHECKING:
    from onnx import ModelProto

Progress = Callable[[int], None]  # is told how many samples are done so far
MAX_LISTED_IMAGES = 100


def silently(_: int) -> None:
    pass


class UnreadableImages(InputError):
    def __init__(self, name: str, reasons: dict[int, str]) -> None:
        lines = listing(reasons.values(), MAX_LISTED_IMAGES, "\n  ")
        super().__init__(
            f"{name}: replace or remove what cannot be read ({len(reasons)} in all):\n  {lines}"
        )
        self.reasons = reasons


@dataclass(frozen=True)
class Runtime:
    """How a backbone computes. None of it is saved."""

    options: Options = Options()
    store: FeatureStore | None = None
    float32: bool = False  # forbids the bfloat16 that a processor may offer


@dataclass(frozen=True)
class Request:
    source: Samples
    target: Samples | None
    net: str | torch.nn.Module | None
    weights: str | None
    runtime: Runtime

    @property
    def name(self) -> str | None:
        """`net` in lower case, if it is a name."""
        return self.net.lower() if isinstance(self.net, str) else None


class Backbone(ABC):
    """Turns a user's samples into what a classifier is trained on."""

    kind: ClassVar[str]  # its name in a saved model
    is_asked_last = False  # true for one that takes whatever the others leave
    recipe = "features"  # the shipped prototxts that train on its output
    # Only for a backbone that gives pixels: the data layers' `mean_value` and `scale`, and the
    # weights that training starts from.
    preprocessing: Any = None
    weights: Path | None = None
    layout: Layout | None = None  # by which new tables are read

    columns: list[str]  # for each encoded column, the user's column that it came from
    embedded: np.ndarray  # for each encoded column, whether a neural net made it

    @classmethod
    @abstractmethod
    def fit(cls, request: Request) -> Self | None:
        """None if the request is for another backbone."""

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        """Not needed by a backbone whose `settings` name another kind to come back as."""
        raise InputError(f"{folder}: no saved model has a backbone of the kind '{cls.kind}'")

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What `load` needs, as JSON."""

    @abstractmethod
    def encode_readable(
        self, samples: Samples, progress: Progress = silently
    ) -> tuple[np.ndarray, dict[int, str]]:
        """The encoding of the samples that can be read, and for each other one the reason."""

    @abstractmethod
    def notes(self) -> list[str]:
        """How the input was read, and what was left out."""

    @abstractmethod
    def feeding(self) -> dict[str, str]:
        """Metadata that says how to make the input of model.onnx."""

    def encode(self, samples: Samples, progress: Progress = silently) -> np.ndarray:
        """Finite float32 rows, or (N, H, W, C) pixels in BGR order. Neither is standardised."""
        encoded, reasons = self.encode_readable(samples, progress)
        if reasons:
            raise UnreadableImages(samples.name, reasons)
        return encoded

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.settings()}

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write the files that `load` needs, except model.onnx."""

    def onnx(self) -> ModelProto | None:
        """A graph from "data" to "rows", if the backbone has one.

        Its weights are stored nowhere else. So the caller must put the graph into the saved
        model's model.onnx, and keep the names of its tensors and initializers.
        """
        return None


BACKBONES: dict[str, type[Backbone]] = {}


def register[Kind: type[Backbone]](backbone: Kind) -> Kind:
    if BACKBONES.setdefault(backbone.kind, backbone) is not backbone:
        raise ValueError(f"two backbones are called '{backbone.kind}'")
    return backbone


def first_to_fit(request: Request) -> Backbone | None:
    kinds = sorted(BACKBONES.values(), key=lambda kind: kind.is_asked_last)
    return next(filter(None, (kind.fit(request) for kind in kinds)), None)


def as_float32(values: np.ndarray) -> np.ndarray:
    """Numbers too large for it stay finite."""
    if values.dtype.itemsize > 4 and values.dtype.kind == "f":
        limit = np.finfo(np.float32).max
        values = values.clip(-limit, limit)
    return values.astype(np.float32, copy=False)
