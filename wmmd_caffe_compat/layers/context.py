"""What the layers of one run share."""

import secrets
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from wmmd_caffe_compat.adaptation.priors import ClassBalance
from wmmd_caffe_compat.data.images import ImageCache

from .team import Team


def fresh_seed() -> int:
    return secrets.randbits(31)


@dataclass
class Context:
    """Every random draw derives from `seed` and a key, so no random state needs to be stored."""

    seed: int = field(default_factory=fresh_seed)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    precision: str = "float32"  # or tf32 or bfloat16
    compiles: bool = False
    iteration: int = 0
    allow_python: bool = False  # a Python layer runs code that the prototxt names
    feature_folder: Path | None = None  # keeps frozen layers' output from one run to the next
    team: Team = field(default_factory=Team)
    balance: ClassBalance | None = None
    images: ImageCache = field(default_factory=ImageCache)
    moving_blobs: set[torch.Tensor] = field(default_factory=set)  # changed without a gradient
    hdf5_inputs: set[Path] = field(default_factory=set)  # which HDF5Output must not overwrite
    features: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._generators: dict[tuple[torch.device, int], torch.Generator] = {}
        self._stream: tuple[str | int, ...] = ()

    def rng(self, *keys: str | int) -> np.random.Generator:
        numbers = [zlib.crc32(key.encode()) if isinstance(key, str) else key for key in keys]
        return np.random.default_rng([self.seed, *numbers])

    def torch_rng(self, *keys: str | int, device: torch.device | str = "cpu") -> torch.Generator:
        return torch.Generator(device).manual_seed(int(self.rng(*keys).integers(2**63)))

    def start_stream(self, *keys: str | int) -> None:
        """Begin the draws of one step or test."""
        self._stream = keys
        self._generators.clear()

    def generator(self, device: torch.device, common: bool = False) -> torch.Generator:
        """For the draws of a forward pass. Only `common` draws are the same in every process."""
        key = device, self.team.rank + 1 if self.team.size > 1 and not common else 0
        if key not in self._generators:
            keys = self._stream + key[1:] * bool(key[1])
            self._generators[key] = self.torch_rng("forward", *keys, device=device)
        return self._generators[key]
