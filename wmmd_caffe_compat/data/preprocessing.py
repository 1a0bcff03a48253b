"""The one description of how a stored image or row becomes a model's input."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wmmd_caffe_compat.errors import InputError, require

from .images import ImageFormat

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Decode and resize by `form`, crop the centre, then compute (x - mean) * scale / std.

    Pixels run from 0 to 255. `mean`, `mean_image` and `std` are in the order of the model's
    channels, which is RGB if `rgb` and otherwise Caffe's BGR. `Transformer` applies all this.
    """

    form: ImageFormat = ImageFormat(color=None)
    rgb: bool = False
    crop: int = 0  # the side of a square, or 0 for the whole image
    mean: tuple[float, ...] = ()  # none, one, or one for each channel; `std` likewise
    mean_image: np.ndarray | None = field(default=None, repr=False)  # (height, width, channels)
    scale: float = 1.0
    std: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if self.mean_image is not None:
            object.__setattr__(self, "mean_image", np.asarray(self.mean_image, np.float32))
        require(not self.mean or self.mean_image is None, "set mean_file or mean_value, not both")
        require(all(self.std), "a standard deviation cannot be 0")

    @classmethod
    def standardized(cls, mean: ArrayLike, std: ArrayLike, **settings: Any) -> Self:
        """As PyTorch's models state it: `mean` and `std` are of RGB values from 0 to 1."""
        defaults: dict[str, Any] = {"form": ImageFormat(), "rgb": True}
        mean, std = 255 * np.ravel(mean), 255 * np.ravel(std)
        return cls(mean=tuple(mean), std=tuple(std), **defaults | settings)

    def to_dict(self) -> dict[str, Any]:
        """Holds only what JSON can."""
        image = None if self.mean_image is None else self.mean_image.tolist()
        return asdict(self) | {"mean": [*self.mean], "std": [*self.std], "mean_image": image}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        try:
            return replace(cls(**fields), form=ImageFormat(**fields["form"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"not a description of preprocessing ({error})") from None

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"not a description of preprocessing ({error})") from None
        return cls.from_dict(fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Preprocessing) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.form, self.crop, self.mean))

    def item_shape(self, stored: Shape) -> Shape:
        """Channels first, from a resized image's (height, width, channels) or a row's length."""
        if len(stored) == 1:
            require(
                not (self.crop or self.mean or self.std) and self.mean_image is None,
                "feature rows take only 'scale' in transform_param",
            )
            return stored
        height, width, channels = stored
        if self.crop > min(height, width):
            raise InputError(
                f"crop_size {self.crop} is larger than an image of {height}x{width}; "
                "lower it, or resize the images (new_height, new_width)"
            )
        self._check_channels(channels)
        if self.mean_image is not None and self.mean_image.shape != stored:
            raise InputError(
                f"the mean_file is {self.mean_image.shape} (height, width, channels) but an image "
                f"is {stored}; resize the images, or use mean_value"
            )
        return channels, self.crop or height, self.crop or width

    def mean_at(self, shape: Shape) -> np.ndarray:
        """What is subtracted from a centred batch of `shape`, channels first."""
        if self.mean_image is None:
            return self._by_channel(self.mean or (0,), shape).astype(np.float32)
        top, left = ((self.mean_image.shape[axis] - shape[2 + axis]) // 2 for axis in range(2))
        require(min(top, left) >= 0, f"the mean image is smaller than the input {shape}")
        window = self.mean_image[top : top + shape[2], left : left + shape[3]]
        return window.transpose(2, 0, 1).copy()

    def gain_at(self, shape: Shape) -> np.ndarray:
        """What multiplies that batch afterwards."""
        return self.scale / self._by_channel(self.std or (1,), shape)

    def _by_channel(self, values: tuple[float, ...], shape: Shape) -> np.ndarray:
        if len(shape) != 4:
            return np.array(values)
        self._check_channels(shape[1])
        return np.resize(values, shape[1]).reshape(-1, 1, 1)

    def _check_channels(self, channels: int) -> None:
        for name, values in (("mean_value", self.mean), ("standard deviation", self.std)):
            if len(values) not in (0, 1, channels):
                raise InputError(f"give one {name}, or one for each of the {channels} channels")
