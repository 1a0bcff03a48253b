"""pycaffe's Detector, which classifies windows of images as R-CNN does."""

import os
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from wmmd_caffe_compat import io
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.files import StrPath

from .classifier import PreprocessingNet

Window = Sequence[int] | np.ndarray  # top, left, bottom, right


class Detector(PreprocessingNet):
    """`context_pad` is the border of the net's input, in pixels, that shows a window's context."""

    def __init__(
        self,
        model_file: StrPath,
        pretrained_file: StrPath,
        mean: np.ndarray | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        """Context beyond the image's edge is filled with what preprocessing turns into 0."""
        name = self.inputs[0]
        channels, height, width = self.blobs[name].shape[1:]
        self.crop_dims, self.context_pad = np.array([height, width, channels]), context_pad
        self.crop_mean = self.transformer.deprocess(name, np.zeros((channels, height, width), "f4"))

    def detect_windows(
        self, images_windows: Iterable[tuple[StrPath, Iterable[Window]]]
    ) -> list[dict[str, Any]]:
        """For each window of each image file: its `filename`, `window` and `prediction`."""
        detections: list[dict[str, Any]] = []
        for filename, windows in images_windows:
            image, listed = io.load_image(filename), list(windows)
            scores: Any = self._scores([self.crop(image, x) for x in listed]) if listed else []
            detections += (
                {"window": window, "prediction": row, "filename": filename}
                for window, row in zip(listed, scores, strict=True)
            )
        return detections

    def detect_selective_search(self, image_fnames: Iterable[StrPath]) -> list[dict[str, Any]]:
        """As in pycaffe, the windows come from a package that needs MATLAB."""
        search = import_module("selective_search_ijcv_with_python")
        paths = [os.path.abspath(name) for name in image_fnames]
        windows = search.get_windows(paths, cmd="selective_search_rcnn")
        return self.detect_windows(zip(paths, windows, strict=True))

    def crop(self, im: np.ndarray, window: Window) -> np.ndarray:
        """With `context_pad`, the window and its context, warped to the input's size."""
        if not self.context_pad:
            top, left, bottom, right = map(int, window)
            return im[top:bottom, left:right]
        side = self.blobs[self.inputs[0]].width
        first, last = np.reshape(window, (2, 2)).astype(float)
        half = (last - first + 1) / 2
        reach = half * (side / (side - 2 * self.context_pad))
        first, last = (first + half - reach).round(), (first + half + reach).round()
        zoom = side / (last - first + 1)
        start = (np.maximum(-first, 0) * zoom).round().astype(int)
        first, last = (np.clip(x, 0, im.shape[:2]).astype(int) for x in (first, last))
        require((first < last).all(), f"the window {list(window)} is outside the image")
        size = np.minimum(((last - first + 1) * zoom).round().astype(int), side - start)
        canvas, inside = self.crop_mean.copy(), im[first[0] : last[0], first[1] : last[1]]
        canvas[tuple(map(slice, start, start + size, strict=True))] = io.resize_image(inside, size)
        return canvas
