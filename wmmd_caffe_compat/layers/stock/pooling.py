"""Pooling with Caffe's output sizes and divisors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.caffe_pb2 import PoolingParameter
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register

from .geometry import per_axis


@dataclass(frozen=True)
class Windows:
    """Pooling windows over an image of a given size."""

    size: Sequence[int]
    kernel: Shape
    stride: Shape = (1, 1)
    pad: Shape = (0, 0)
    round_up: bool = True

    def _sides(self) -> Iterator[tuple[int, int, int, int]]:
        return zip(self.size, self.kernel, self.stride, self.pad, strict=True)

    @property
    def counts(self) -> list[int]:
        counts = []
        for n, k, s, p in self._sides():
            count = (n + 2 * p - k + (s - 1 if self.round_up else 0)) // s + 1
            # Without any padding Caffe keeps a last window that starts outside the image.
            counts.append(count - 1 if any(self.pad) and (count - 1) * s >= n + p else count)
        return counts

    @property
    def none_empty(self) -> bool:
        # A stride within the kernel cannot step over the image's end.
        return all(s <= k for _, k, s, _ in self._sides()) or all(
            (count - 1) * s < n + p
            for count, (n, _, s, p) in zip(self.counts, self._sides(), strict=True)
        )

    @property
    def is_native(self) -> bool:
        """Whether torch's own pooling has the same windows."""
        return self.none_empty and all(2 * p <= k for _, k, _, p in self._sides())

    @property
    def pad_after(self) -> list[int]:
        """The padding below and to the right that makes every window whole. Negative crops."""
        sides = zip(self.counts, self._sides(), strict=True)
        return [(count - 1) * s + k - n - p for count, (n, k, s, p) in sides]

    def divisors(self, device: torch.device | None = None) -> Tensor:
        """Each window's area, with the declared padding but not the overhang beyond it."""
        heights, widths = (
            (n + 2 * p - s * torch.arange(count, device=device)).clamp(max=k)
            for count, (n, k, s, p) in zip(self.counts, self._sides(), strict=True)
        )
        return torch.outer(heights, widths)

    def _padded(self, x: Tensor, value: float) -> Tensor:
        below, right = self.pad_after
        return functional.pad(x, (self.pad[1], right, self.pad[0], below), value=value)

    def _sum(self, x: Tensor) -> Tensor:
        kernel, stride = list(self.kernel), list(self.stride)
        return functional.avg_pool2d(self._padded(x, 0), kernel, stride, divisor_override=1)

    def maximum(self, x: Tensor) -> Tensor:
        if self.is_native:
            return torch.max_pool2d(x, self.kernel, self.stride, self.pad, ceil_mode=self.round_up)
        return torch.max_pool2d(self._padded(x, torch.finfo(x.dtype).min), self.kernel, self.stride)

    def argmax(self, x: Tensor) -> Tensor:
        """The index of each window's first maximum within its plane; -1 for an empty window."""
        lowest = torch.finfo(x.dtype).min
        padded = self._padded(x.detach(), lowest)
        values, index = functional.max_pool2d_with_indices(
            padded, list(self.kernel), list(self.stride)
        )
        row, column = index // padded.shape[3] - self.pad[0], index % padded.shape[3] - self.pad[1]
        return torch.where(values > lowest, row * self.size[1] + column, -1).float()

    def average(self, x: Tensor) -> Tensor:
        if self.is_native:
            kernel, stride, pad = list(self.kernel), list(self.stride), list(self.pad)
            return functional.avg_pool2d(x, kernel, stride, pad, ceil_mode=self.round_up)
        return self._sum(x) / self.divisors(x.device).to(x.dtype)

    def expectation(self, x: Tensor) -> Tensor:
        """The mean of `sample`: sum(x²) / sum(x)."""
        return self._sum(x * x) / (self._sum(x) + torch.finfo(x.dtype).tiny)

    def sample(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """One value of each window, drawn in proportion to its size."""
        windows = self._padded(x, 0).unfold(2, self.kernel[0], self.stride[0])
        windows = windows.unfold(3, self.kernel[1], self.stride[1]).flatten(4)
        running = windows.detach().cumsum(4)
        draws = torch.rand((*running.shape[:4], 1), device=x.device, generator=generator)
        chosen = (running >= draws * running[..., -1:]).byte().argmax(4, keepdim=True)
        return windows.gather(4, chosen).squeeze(4)


class PoolingBase(Layer):
    method: int

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return not (self.method == PoolingParameter.STOCHASTIC and self.training)

    def _pool(self, x: Tensor, windows: Windows) -> Tensor:
        if self.method == PoolingParameter.MAX:
            return windows.maximum(x)
        if self.method == PoolingParameter.AVE:
            return windows.average(x)
        if self.training:
            return windows.sample(x, self.context.generator(x.device))
        return windows.expectation(x)

    def _pooled_shape(self, shape: Shape, windows: Windows) -> Shape:
        require(
            all(p < k for p, k in zip(windows.pad, windows.kernel, strict=True)),
            f"the padding {tuple(windows.pad)} must be smaller than the kernel",
        )
        require(
            self.method != PoolingParameter.STOCHASTIC or not any(windows.pad),
            "STOCHASTIC pooling takes no padding",
        )
        require(min(windows.counts) > 0, f"a bottom of {shape} is too small for its kernel")
        return (*shape[:2], *windows.counts)


def _require_image(shape: Shape) -> None:
    require(len(shape) == 4, f"the bottom must be (batch, channels, height, width), not {shape}")


@register("Pooling")
class Pooling(PoolingBase):
    """MAX, AVE or STOCHASTIC pooling. Sizes round up. MAX can give its indices as a second top."""

    tops = Count(1, 2)
    fields = ("pooling_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.pooling_param
        self.method, self.is_global = settings.pool, settings.global_pooling
        self.round_up = settings.round_mode == PoolingParameter.CEIL
        self.stride, self.pad = per_axis(settings, "stride", 2, 1), per_axis(settings, "pad", 2, 0)
        if self.is_global:
            sized = any(settings.HasField(f"kernel_{part}") for part in ("size", "h", "w"))
            require(
                not sized and self.stride == (1, 1) and not any(self.pad),
                "global_pooling takes no kernel, stride or pad",
            )
        else:
            self.kernel = per_axis(settings, "kernel_size", 2, None)
        require(
            self.top_count == 1 or self.method == PoolingParameter.MAX,
            "only MAX pooling has a second top",
        )

    def windows(self, size: Sequence[int]) -> Windows:
        if self.is_global:
            return Windows(size, tuple(size))
        return Windows(size, self.kernel, self.stride, self.pad, self.round_up)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        _require_image(bottoms[0])
        return [self._pooled_shape(bottoms[0], self.windows(bottoms[0][2:]))] * self.top_count

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if self.is_global and self.method == PoolingParameter.AVE:
            return x.mean((2, 3), keepdim=True)
        windows = self.windows(x.shape[2:])
        pooled = self._pool(x, windows)
        return pooled if self.top_count == 1 else (pooled, windows.argmax(x))


@register("SPP")
class SPP(PoolingBase):
    """Spatial pyramid pooling: level l pools into 2^l by 2^l bins, and the levels are joined."""

    fields = ("spp_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.method = self.param.spp_param.pool
        require(0 < self.param.spp_param.pyramid_height < 16, "pyramid_height must be 1 to 15")

    def levels(self, size: Sequence[int]) -> list[Windows]:
        levels = []
        for level in range(self.param.spp_param.pyramid_height):
            kernel = tuple(-(-n // 2**level) for n in size)
            pad = tuple((k * 2**level - n + 1) // 2 for k, n in zip(kernel, size, strict=True))
            levels.append(Windows(size, kernel, kernel, pad))
        return levels

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        _require_image(shape := bottoms[0])
        pooled = [self._pooled_shape(shape, windows) for windows in self.levels(shape[2:])]
        if len(pooled) == 1:
            return pooled
        return [(shape[0], sum(channels * h * w for _, channels, h, w in pooled))]

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self._pool(x, windows) for windows in self.levels(x.shape[2:])]
        return pooled[0] if len(pooled) == 1 else torch.cat([y.flatten(1) for y in pooled], 1)
