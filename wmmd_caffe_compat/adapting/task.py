"""What is to be learned, and with which settings. A target's true labels have no place here."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch

from wmmd_caffe_compat.data.samples import Samples
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import require, suggestion
from wmmd_caffe_compat.layers import Options

METHODS = ("auto", "source", "dan", "wdan", "wdan-plus")

# Takes a title and a total, and gives a function to call with the count done so far.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@contextmanager
def no_progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    yield lambda _: None


@dataclass(frozen=True)
class Task:
    source: Samples
    classes: np.ndarray  # of the source's rows, as indices into `class_names`
    class_names: np.ndarray
    target: Samples | None = None
    labelled: np.ndarray | None = None  # the classes that the user handed over, or NO_LABEL
    proportions: np.ndarray | None = None  # the target's, where the user knows them


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    net: str | torch.nn.Module | None = None
    weights: str | None = None
    overrides: tuple[str, ...] = ()  # KEY=VALUE, for the recipe
    seed: int = 1
    options: Options = field(default_factory=Options)
    only_float32: bool = False  # forbids the bfloat16 that a pretrained backbone may choose
    store: FeatureStore | None = None
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        require(
            self.method in METHODS,
            f"there is no method '{self.method}'{suggestion(str(self.method), METHODS)}; "
            f"choose from {', '.join(METHODS)}",
        )


@dataclass(frozen=True)
class Domain:
    """The rows that are fitted on, as a backbone encoded them."""

    rows: np.ndarray
    classes: np.ndarray  # NO_LABEL for a target row that the user has not labelled
    places: np.ndarray  # each row's number in the user's data
    paths: np.ndarray | None = None  # of images' files

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        paths = None if self.paths is None else self.paths[chosen]
        return type(self)(self.rows[chosen], self.classes[chosen], self.places[chosen], paths)

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        joined = (None if a is None or b is None else np.concatenate([a, b]) for a, b in pairs)
        return type(self)(*joined)  # type: ignore[arg-type]
