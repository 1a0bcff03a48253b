"""What the layers of one run share."""

import secrets
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.data.dataset import Dataset
from wmmd_caffe_compat.data.images import ImageCache

from .team import Team


def fresh_seed() -> int:
    return secrets.randbits(31)


@dataclass(frozen=True)
class Options:
    """How a run computes. They are settled before its first net is built."""

    device: torch.device = torch.device("cpu")
    precision: str = "float32"  # or tf32 or bfloat16
    compiles: bool = False
    allow_python: bool = False  # a Python layer runs code that the prototxt names
    feature_folder: Path | None = None  # keeps frozen layers' output from one run to the next
    team: Team = Team()
    # An ArrayData or ImageData layer whose `source` is a key reads that dataset, and no file.
    datasets: Mapping[str, Dataset] = field(default_factory=dict, hash=False)


@dataclass
class RunState:
    """Every random draw derives from `seed` and a key, so no random state needs to be stored."""

    seed: int = field(default_factory=fresh_seed)
    iteration: int = 0
    cem: ClassificationEM | None = None  # the one owner of α and the pseudo-labels
    stream: tuple[str | int, ...] = ()  # the key of the current step's or test's draws
    generators: dict[tuple[torch.device, int], torch.Generator] = field(default_factory=dict)
    moving_blobs: set[torch.Tensor] = field(default_factory=set)  # changed without a gradient
    hdf5_inputs: set[Path] = field(default_factory=set)  # which HDF5Output must not overwrite


@dataclass
class Caches:
    """What only saves time: emptying them changes no result."""

    images: ImageCache = field(default_factory=ImageCache)
    features: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass
class Context:
    options: Options = Options()
    state: RunState = field(default_factory=RunState)
    caches: Caches = field(default_factory=Caches)

    def rng(self, *keys: str | int) -> np.random.Generator:
        numbers = [zlib.crc32(key.encode()) if isinstance(key, str) else key for key in keys]
        return np.random.default_rng([self.state.seed, *numbers])

    def torch_rng(self, *keys: str | int, device: torch.device | str = "cpu") -> torch.Generator:
        return torch.Generator(device).manual_seed(int(self.rng(*keys).integers(2**63)))

    def start_stream(self, *keys: str | int) -> None:
        """Begin the draws of one step or test."""
        self.state.stream = keys
        self.state.generators.clear()

    def generator(self, device: torch.device, common: bool = False) -> torch.Generator:
        """For the draws of a forward pass. Only `common` draws are the same in every process."""
        team = self.options.team
        key = device, team.rank + 1 if team.size > 1 and not common else 0
        if key not in self.state.generators:
            keys = self.state.stream + key[1:] * bool(key[1])
            self.state.generators[key] = self.torch_rng("forward", *keys, device=device)
        return self.state.generators[key]
