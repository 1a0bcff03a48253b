"""Layers that read labelled images or feature rows through the transformer."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

from wmmd_caffe_compat.data.arrays import as_items
from wmmd_caffe_compat.data.databases import DatumDataset, backend_of
from wmmd_caffe_compat.data.dataset import ArrayDataset, Dataset
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.lists import ImageList, ImageListDataset, read_image_list
from wmmd_caffe_compat.data.named import load_arrays
from wmmd_caffe_compat.data.order import RowOrder
from wmmd_caffe_compat.data.transfer import staged
from wmmd_caffe_compat.data.transformer import Transformer, forced_color
from wmmd_caffe_compat.errors import located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.layers.base import Count, Shape
from wmmd_caffe_compat.layers.registry import register

from .streams import PREFETCH_DEPTH, Stream

log = logging.getLogger(__name__)


Batch = tuple[Tensor, np.ndarray | None, np.ndarray]  # items, labels, rows


class DatasetLayer(Stream[Batch]):
    """Tops: a batch, and optionally its labels.

    In a TRAIN net, a layer with `domain: TARGET` gives pseudo-labels as its labels. The true
    ones leave it only through a third top, which nothing but Accuracy may read.
    """

    tops = Count(1, 3)
    stateful = ("position",)

    def open(
        self,
        dataset: Dataset,
        batch_size: int,
        shuffle: bool,
        depth: int = PREFETCH_DEPTH,
    ) -> None:
        require(batch_size > 0, "batch_size must be positive")
        self.dataset, self.is_shuffled = dataset, shuffle
        self.is_target = self.training and self.param.domain == pb.LayerParameter.TARGET
        self.label_checks: list[Callable[[np.ndarray], None]] = []  # for labels that no list has
        self.transformer = Transformer(self.param.transform_param, self.origin)
        shuffler = self.shuffler(lambda rng: rng.permutation(len(dataset))) if shuffle else None
        self.order = RowOrder(len(dataset), batch_size * self.team.size, shuffler)
        items, labels = dataset.read(np.arange(1))
        self.shapes = [(batch_size, *self.transformer.shape(items[0]))]
        if self.is_target and len(self.param.top) > 1:
            self.shapes.append((batch_size,))
        if len(self.param.top) > len(self.shapes):  # one more top, for the true labels
            require(labels is not None, f"{dataset.name} has no labels for '{self.param.top[-1]}'")
            first = np.asarray(labels)
            require(first.dtype.kind in "biuf", f"{dataset.name}: the labels must be numbers")
            self.shapes.append((batch_size, *first.shape[1:]))
        self.start_loading(0 if dataset.in_memory else depth)
        hidden = "; its labels are hidden from training" if self.is_target else ""
        log.info(
            "Layer %s reads %d rows of %s%s", self.param.name, len(dataset), dataset.name, hidden
        )

    def _skipped_rows(self) -> int:
        return 0

    def rows_at(self, position: int) -> np.ndarray:
        """Of the global batch."""
        return self.order.batch(position, self._skipped_rows())

    def load(self, position: int) -> Batch:
        everyones, draws = self.rows_at(position), None
        rows = self.team.own(everyones)
        if self.draws_at_random:
            draws = self.team.own(self.rng("transform", position).random((len(everyones), 3)))
        items, labels = self.dataset.read(rows)
        batch = self.transformer.gather(
            items, lambda index: self.dataset.place(rows[index]), draws, self._crops_at_random
        )
        return staged(batch, self.context.options.device), labels, rows

    def deliver(self, batch: Batch) -> tuple[Tensor, ...]:
        items, labels, rows = batch
        return self.transformer.finish(items, self.context.options.device), *self.label_tops(
            labels, rows
        )

    def label_tops(self, labels: np.ndarray | None, rows: np.ndarray) -> list[Tensor]:
        for check in self.label_checks:
            with located(self.dataset.name):
                check(np.asarray(labels))
        # Pseudo-labels are looked up only now: they may have changed since the batch was loaded.
        columns = [self._pseudo_labels(rows), labels] if self.is_target else [labels]
        return [self.on_device(np.asarray(x)) for x in columns[: len(self.param.top) - 1]]

    def _pseudo_labels(self, rows: np.ndarray) -> np.ndarray:
        cem = self.context.state.cem
        return cem.pseudo_labels.numpy()[rows] if cem else np.full(len(rows), NO_LABEL)

    def open_given(self, settings: pb.ArrayDataParameter | pb.ImageDataParameter) -> bool:
        """Open the dataset that the caller handed over under the name `source`, if any."""
        dataset = self.context.options.datasets.get(settings.source)
        if dataset is None:
            return False
        require(len(dataset), f"{dataset.name} has no rows")
        if settings.new_height or settings.new_width:
            size, wanted = (
                dataset.read(np.arange(1))[0][0].shape[:2],
                (settings.new_height, settings.new_width),
            )
            require(size == wanted, f"{dataset.name} must give images of {wanted}, not {size}")
        self.open(dataset, settings.batch_size, settings.shuffle)
        return True

    def skip_items(self) -> tuple[np.ndarray, list[Tensor]]:
        """Move on by one batch without reading it. Returns its rows, and all tops but the first."""
        rows, labels = self.team.own(self.rows_at(self.position)), self.dataset.labels()
        self.position += 1
        return rows, self.label_tops(None if labels is None else labels[rows], rows)

    @property
    def has_one_size(self) -> bool:
        """Whether the settings promise it. Without them, each batch may have its own size."""
        resized = self.param.image_data_param.new_height or self.param.transform_param.crop_size
        return bool(self.dataset.in_memory or resized)

    @property
    def _crops_at_random(self) -> bool:
        transform = self.param.transform_param
        return bool(transform.crop_size) and self.training and not transform.center_crop

    @property
    def draws_at_random(self) -> bool:
        """Whether a row can look different each time that it is read."""
        return self.param.transform_param.mirror or self._crops_at_random

    def plain_batches(self, rows: np.ndarray, size: int) -> Iterator[Tensor]:
        """Reads without moving the position."""
        return self.transformer.plain_batches(self.dataset, rows, size, self.context.options.device)


@register("Data")
class Data(DatasetLayer):
    """Datum records from an LMDB or LevelDB database, in key order."""

    fields = ("data_param", "transform_param")

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.data_param
        path = find(settings.source, self.origin)
        if backend_of(path) != pb.DataParameter.DB.Name(settings.backend).lower():
            log.warning("Layer %s: reading %s as %s", self.param.name, path, backend_of(path))
        if settings.rand_skip:
            log.warning("Layer %s: rand_skip has no effect, as in Caffe", self.param.name)
        color = True if settings.force_encoded_color else forced_color(self.param.transform_param)
        dataset = DatumDataset(path, color, self.context.caches.images)
        shuffle = settings.cursor == pb.DataParameter.SHUFFLING
        self.open(dataset, settings.batch_size, shuffle, settings.prefetch)


@register("ImageData")
class ImageData(DatasetLayer):
    """Image files from a list with a path and a label on each line."""

    fields = ("image_data_param", "transform_param")

    def read_list(self, path: Path, root_folder: str) -> ImageList:
        return read_image_list(path, root_folder)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.image_data_param
        if self.open_given(settings):
            return
        entries = self.read_list(find(settings.source, self.origin), settings.root_folder)
        if forced_color(self.param.transform_param) not in (None, settings.is_color):
            log.warning("Layer %s: is_color decides the colour, as in Caffe", self.param.name)
        form = ImageFormat(settings.new_height, settings.new_width, settings.is_color)
        dataset = ImageListDataset(entries, form, self.context.caches.images)
        self.open(dataset, settings.batch_size, settings.shuffle)

    def _skipped_rows(self) -> int:
        bound = self.param.image_data_param.rand_skip
        return int(self.rng("skip").integers(bound)) if bound else 0


@register("ArrayData")
class ArrayData(DatasetLayer):
    """Images or feature rows from a named dataset or an array file, held in memory."""

    fields = ("array_data_param", "transform_param")

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.array_data_param
        if self.open_given(settings):
            return
        arrays = load_arrays(settings.source, self.origin)
        color = forced_color(self.param.transform_param)
        items = as_items(arrays.x, ImageFormat(settings.new_height, settings.new_width, color))
        dataset = ArrayDataset(settings.source, items, arrays.y)
        self.open(dataset, settings.batch_size, settings.shuffle)
