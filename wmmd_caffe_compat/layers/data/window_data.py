"""The data layer of R-CNN."""

from functools import partial

import numpy as np
from torch import Tensor

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.transformer import read_mean_image
from wmmd_caffe_compat.data.windows import read_windows, warp
from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.layers.base import Count, Shape
from wmmd_caffe_compat.layers.registry import register

from .streams import Stream


@register("WindowData")
class WindowData(Stream[tuple[np.ndarray, np.ndarray]]):
    """Random background windows, then foreground ones, each warped to `crop_size`."""

    tops = Count(2, 2)
    fields = ("window_data_param", "transform_param")

    def setup(self, *bottoms: Shape) -> None:
        settings, size = self.param.window_data_param, self.param.transform_param.crop_size
        require(size > 2 * settings.context_pad, "crop_size must be over twice context_pad")
        require(settings.crop_mode in ("warp", "square"), "crop_mode must be 'warp' or 'square'")
        require(not self.param.transform_param.center_crop, "windows take no center_crop")
        require(settings.batch_size, "batch_size must be positive")
        require(0 <= settings.fg_fraction <= 1, "fg_fraction must be from 0 to 1")
        channels, windows = read_windows(find(settings.source, self.origin), settings.root_folder)
        threshold = settings.fg_threshold
        foreground = [x for x in windows if np.float32(x.overlap) >= threshold]
        background = [
            x for x in windows if np.float32(x.overlap) < min(threshold, settings.bg_threshold)
        ]
        require(all(x.label > 0 for x in foreground), "foreground windows need labels from 1")
        wanted = int(np.float32(settings.batch_size) * np.float32(settings.fg_fraction))
        self.pools = [(background, settings.batch_size - wanted), (foreground, wanted)]
        require(
            all(pool or not count for pool, count in self.pools),
            f"it found {len(foreground)} foreground and {len(background)} background windows; "
            "change fg_threshold, bg_threshold or fg_fraction",
        )
        self.mean = self._mean(size, channels)
        self.shapes = [(settings.batch_size, channels, size, size), (settings.batch_size,)]
        self.start_loading()

    def _mean(self, size: int, channels: int) -> np.ndarray:
        transform = self.param.transform_param
        if not transform.mean_file:
            require(len(transform.mean_value) in (0, 1, channels), "give one mean_value a channel")
            return np.broadcast_to(
                np.array(transform.mean_value or [0], "f4"), (size, size, channels)
            )
        require(not transform.mean_value, "set mean_file or mean_value, not both")
        mean = read_mean_image(find(transform.mean_file, self.origin))
        offset = (mean.shape[1] - size) // 2
        mean = mean[offset : offset + size, offset : offset + size]
        require(mean.shape == (size, size, channels), "the mean image is smaller than crop_size")
        return mean

    def load(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        settings, transform = self.param.window_data_param, self.param.transform_param
        rng, form = self.rng("windows", position * self.team.size + self.team.rank), ImageFormat()
        chosen = [
            (pool[rng.integers(len(pool))], is_foreground)
            for is_foreground, (pool, count) in enumerate(self.pools)
            for _ in range(count)
        ]
        batch = np.zeros((len(chosen), *self.mean.shape), np.float32)
        for square, (window, _) in zip(batch, chosen, strict=True):
            path = str(window.image)
            image = self.context.caches.images.get((path, form), partial(form.load, path))
            shaping = transform.crop_size, settings.context_pad, settings.crop_mode == "square"
            with located(path):
                mirror = transform.mirror and rng.random() < 0.5
                pixels, top, left = warp(image, window.box, *shaping, mirror)
            place = np.s_[top : top + pixels.shape[0], left : left + pixels.shape[1]]
            square[place] = (pixels - self.mean[place]) * (settings.scale * transform.scale)
        labels = [window.label * is_foreground for window, is_foreground in chosen]
        return batch.transpose(0, 3, 1, 2), np.array(labels)

    def deliver(self, batch: tuple[np.ndarray, np.ndarray]) -> tuple[Tensor, ...]:
        return tuple(map(self.on_device, batch))
