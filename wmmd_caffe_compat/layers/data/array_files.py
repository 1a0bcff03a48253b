"""Layers that read and write plain arrays: HDF5 files, and arrays that a script hands over."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
from torch import Tensor

from wmmd_caffe_compat.data.lists import MAX_LIST_BYTES
from wmmd_caffe_compat.data.order import RowOrder
from wmmd_caffe_compat.errors import listing, located, require
from wmmd_caffe_compat.formats.files import check_output, find, read_text
from wmmd_caffe_compat.formats.hdf5 import append_rows, is_hdf5, read_hdf5, write_hdf5
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register

from .inputs import Source
from .streams import Stream


@register("HDF5Data")
class HDF5Data(Stream[list[np.ndarray]]):
    """The datasets named like the tops, from the HDF5 files that `source` lists."""

    fields = ("hdf5_data_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.hdf5_data_param
        require(not self.param.HasField("transform_param"), "HDF5Data takes no transform_param")
        require(settings.batch_size, "batch_size must be positive")
        self.files = self._listed_files(find(settings.source, self.origin))
        self.context.state.hdf5_inputs.update(self.files)
        layouts = [self._layout(path) for path in self.files]
        for path, (_, shapes) in zip(self.files, layouts, strict=True):
            require(shapes == layouts[0][1], f"{path}: its rows are {shapes}, not {layouts[0][1]}")
        self.shapes = [(settings.batch_size, *shape) for shape in layouts[0][1]]
        self.starts = np.cumsum([0, *(rows for rows, _ in layouts)])
        shuffler = self.shuffler(self._file_by_file) if settings.shuffle else None
        self.order = RowOrder(int(self.starts[-1]), settings.batch_size * self.team.size, shuffler)
        self._contents = lru_cache(maxsize=2)(self._read)
        self.start_loading(depth=0)

    def _listed_files(self, source: Path) -> list[Path]:
        require(not is_hdf5(source), f"{source}: give a text file that lists the HDF5 files")
        lines = read_text(source, MAX_LIST_BYTES, "a list").splitlines()
        # Caffe splits at any whitespace; a line that names one existing file may hold spaces.
        whole = (x.strip() for x in lines if x.strip())
        names = [
            name
            for line in whole
            for name in (
                [line] if Path(line).exists() or (source.parent / line).exists() else line.split()
            )
        ]
        require(names, f"{source}: the list is empty")
        with located(source):
            return [find(name, source) for name in names]

    def _layout(self, path: Path) -> tuple[int, list[Shape]]:
        with read_hdf5(path, "an HDF5 file") as file:
            missing = [top for top in self.param.top if top not in file]
            require(not missing, f"{path}: has no dataset {listing(missing)}, only {listing(file)}")
            datasets = [file[top] for top in self.param.top]
            require(all(x.dtype.kind in "biuf" for x in datasets), f"{path}: expected numbers")
            rows = {x.shape[:1] for x in datasets}
            require(
                len(rows) == 1 and any(rows.pop()), f"{path}: its datasets need as many rows each"
            )
            return len(datasets[0]), [x.shape[1:] for x in datasets]

    def _file_by_file(self, rng: np.random.Generator) -> np.ndarray:
        """Files in a random order and rows within each, so only one file is in memory at a time."""
        spans = [np.arange(*self.starts[i : i + 2]) for i in rng.permutation(len(self.files))]
        return np.concatenate([rng.permutation(span) for span in spans])

    def _read(self, number: int) -> list[np.ndarray]:
        with read_hdf5(self.files[number], "an HDF5 file") as file:
            return [file[top][()] for top in self.param.top]

    def load(self, position: int) -> list[np.ndarray]:
        rows = self.team.own(self.order.batch(position))
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        batch = [np.empty(shape, np.float32) for shape in self.shapes]
        for number in dict.fromkeys(owners.tolist()):
            inside = owners == number
            for top, values in zip(batch, self._contents(number), strict=True):
                top[inside] = values[rows[inside] - self.starts[number]]
        return batch

    def deliver(self, batch: list[np.ndarray]) -> tuple[Tensor, ...]:
        return tuple(map(self.on_device, batch))


@register("HDF5Output")
class HDF5Output(Layer):
    """Writes its bottoms as the datasets "data" and "label". Each pass appends its rows."""

    bottoms, tops = Count(2, 2), Count(0, 0)
    fields = ("hdf5_output_param",)

    def setup(self, *bottoms: Shape) -> None:
        self.path = Path(self.param.hdf5_output_param.file_name)
        require(self.path.name, "hdf5_output_param needs a file_name")
        self.has_started = False

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        require(
            all(0 < len(shape) <= 4 and shape[0] == bottoms[0][0] for shape in bottoms),
            f"the bottoms need as many rows and at most four axes, but are {bottoms}",
        )
        return []

    def forward(self, data: Tensor, label: Tensor) -> tuple[()]:
        if not self.context.options.team.is_lead:
            return ()
        arrays = {
            name: x.detach().reshape((*x.shape, 1, 1, 1)[:4]).float().cpu().numpy()
            for name, x in (("data", data), ("label", label))
        }
        if not self.has_started:
            check_output(self.path, *self.context.state.hdf5_inputs)
            with write_hdf5(self.path) as file:
                for name, values in arrays.items():
                    file.create_dataset(name, data=values, maxshape=(None, *values.shape[1:]))
            self.has_started = True
            return ()
        append_rows(self.path, arrays)
        return ()


@register("MemoryData")
class MemoryData(Source):
    """Batches of the arrays that a script gives to `Net.set_input_arrays`, untransformed.

    As in Caffe, the labels are (N,) until the first pass, and (N, 1, 1, 1) from then on.
    """

    tops = Count(2, 2)
    fields = ("memory_data_param",)
    shares_rows = False

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.memory_data_param
        shape = (settings.batch_size, settings.channels, settings.height, settings.width)
        require(all(shape), "set batch_size, channels, height and width")
        self.shapes = [shape, shape[:1]]
        self._arrays: tuple[np.ndarray, ...] = ()
        self._start = 0

    def reset(self, data: np.ndarray, labels: np.ndarray) -> None:
        batch_size, *shape = self.shapes[0]
        require(
            list(data.shape[1:]) == shape and math.prod(labels.shape) == len(data),
            f"expected labelled rows of {tuple(shape)}, not {data.shape} and {labels.shape}",
        )
        require(len(data) and len(data) % batch_size == 0, f"give a multiple of {batch_size} rows")
        self._arrays, self._start = (data, labels.reshape(-1, 1, 1, 1)), 0

    def forward(self) -> tuple[Tensor, ...]:
        require(self._arrays, "MemoryData has no arrays; give them with Net.set_input_arrays")
        rows = slice(self._start, self._start + self.shapes[0][0])
        self._start = rows.stop % len(self._arrays[0])
        return tuple(self.on_device(array[rows]) for array in self._arrays)
