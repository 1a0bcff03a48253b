"""Training a net on the encoded rows, by one of the shipped prototxts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.data.dataset import ArrayDataset
from wmmd_caffe_compat.data.office import list_text
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find, whole_file, write_text
from wmmd_caffe_compat.formats.text import read_prototxt, to_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, write_weights
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import solver_spec

from .backbones import Backbone
from .classifier import STANDARDIZE, add_clip, scaling_blobs, set_blobs
from .task import Domain, Settings

SOLVER, NET, SCALING = "adapt_solver.prototxt", "adapt_net.prototxt", "standardize.caffemodel"
MAX_STRETCH = 10


@dataclass(frozen=True)
class Template:
    net: str
    solver: str
    plus_solver: str
    most_rows: tuple[int, int]  # of the source and of the target; more do not help, or not fit
    rows_per_run: float = math.inf  # a larger source trains longer, in proportion
    classes_per_run: int = 100  # and so does one with more classes


_PHOTOS = "photos/solver", "photos/plus_solver", (10_000, 10_000)
TEMPLATES = {
    "features": Template(
        "features/mlp", "features/solver", "features/plus_solver", (20_000, 10_000), 10_000
    ),
    "lenet": Template("digits/lenet", "digits/solver", "digits/plus_solver", (100_000, 100_000)),
    "caffenet": Template("photos/caffenet", *_PHOTOS),
    "googlenet": Template("photos/googlenet_top", "photos/googlenet_top_solver", *_PHOTOS[1:]),
}


class Recipe:
    """A template fitted to a task. `auto` takes the recipe of wdan-plus."""

    def __init__(
        self,
        backbone: Backbone,
        classes: np.ndarray,
        proportions: np.ndarray | None,
        settings: Settings,
    ) -> None:
        template, method = TEMPLATES[backbone.recipe], settings.method
        is_plus = method in ("auto", "wdan-plus")
        name = template.plus_solver if is_plus else template.solver
        self.net = read_net(f"prototxt/{template.net}.prototxt").param
        self.solver = read_prototxt(find(f"prototxt/{name}.prototxt"), pb.SolverParameter)
        self._backbone, self._settings = backbone, settings
        self._data: dict[str, Domain] = {}
        self._scaling: Scaling | None = None
        self.solver.net, self.solver.random_seed = NET, settings.seed
        self.solver.ClearField("snapshot_prefix")
        self.solver.MergeFrom(pb.SolverParameter(method="WDAN" if is_plus else method.upper()))
        if proportions is not None:
            self.solver.cem_param.target_prior[:] = proportions.tolist()
        count = int(classes.max()) + 1
        *_, classifier = (x for x in self.net.layer if x.type == "InnerProduct")
        was = classifier.inner_product_param.num_output
        for layer in self.net.layer:  # GoogLeNet has side classifiers too
            if layer.inner_product_param.num_output == was:
                layer.inner_product_param.num_output = count
        rows = min(len(classes), template.most_rows[0])
        self._stretch(max(rows / template.rows_per_run, count / template.classes_per_run, 1))
        if backbone.recipe == "features":
            add_clip(self.net, Scaling.limit)
        # Settled now, so that a mistyped setting is refused before any work.
        self.steps = solver_spec(self.solver, self.net, settings.overrides).param.max_iter
        require(self.steps > 0, "max_iter must be positive")

    def _stretch(self, factor: float) -> None:
        def longer(message: Any, *fields: str) -> None:
            for name in filter(message.HasField, fields):
                setattr(message, name, round(getattr(message, name) * min(factor, MAX_STRETCH)))

        longer(self.solver, "max_iter", "stepsize", "display")
        longer(self.solver.cem_param, "start_iter", "interval")
        for layer in self.net.layer:
            longer(layer, "loss_start_iter", "loss_ramp_iter")

    def connect(self, source: Domain, target: Domain, scaling: Scaling | None = None) -> None:
        """Point the two data layers at these rows."""
        self._scaling = scaling
        for layer, domain in zip(self.net.layer, (source, target), strict=False):
            if layer.type == "ImageData" and domain.paths is None:
                _read_arrays_instead(layer)
            is_listed = layer.type == "ImageData"
            block = layer.image_data_param if is_listed else layer.array_data_param
            block.source = layer.name + ("_list.txt" if is_listed else "_rows.npz")
            self._data[block.source] = domain
            if domain.rows.ndim == 4 and not is_listed:
                transform = layer.transform_param
                transform.scale = self._backbone.preprocessing.scale
                transform.ClearField("force_gray")
                setattr(transform, "force_color" if domain.rows.shape[3] == 3 else "force_gray", 1)

    def new_solver(self, record: Callable[..., None]) -> Solver:
        """It reads and writes no file, except for pretrained weights."""
        source, target = (
            ArrayDataset(name, domain.rows, None if name.startswith("target") else domain.classes)
            for name, domain in self._data.items()
        )
        options = replace(self._settings.options, datasets={x.name: x for x in (source, target)})
        spec = solver_spec(self.solver, self.net, self._settings.overrides, Path(SOLVER))
        weights = [self._backbone.weights] if self._backbone.weights else []
        solver = Solver(spec, None, weights, Context(options), keeps_records=False, record=record)
        if self._scaling:
            set_blobs(solver.net, {STANDARDIZE: scaling_blobs(self._scaling)})
        return solver

    def write(self, folder: Path) -> None:
        """The prototxts and their data, for `wmmd-solve`."""
        solver = pb.SolverParameter()
        solver.CopyFrom(self.solver)
        if self._scaling:
            layer = SavedLayer(pb.LayerParameter(name=STANDARDIZE), scaling_blobs(self._scaling))
            write_weights(folder / SCALING, "", [layer])
            solver.weights.append(SCALING)
        elif self._backbone.weights:
            named = self._settings.weights
            solver.weights.append(str(find(named).absolute()) if named else self._backbone.recipe)
        write_text(folder / SOLVER, to_prototxt(solver))
        write_text(folder / NET, to_prototxt(self.net))
        for name, domain in self._data.items():
            _write_domain(folder / name, domain)


def _read_arrays_instead(layer: pb.LayerParameter) -> None:
    images, arrays = layer.image_data_param, layer.array_data_param
    for name in ("batch_size", "shuffle", "new_height", "new_width"):
        setattr(arrays, name, getattr(images, name))
    layer.type = "ArrayData"
    layer.ClearField("image_data_param")


def _write_domain(path: Path, domain: Domain) -> None:
    is_target = path.name.startswith("target")
    if domain.paths is not None and path.suffix == ".txt":
        labels = np.full(len(domain), -1) if is_target else domain.classes
        write_text(path, list_text(list(zip(domain.paths.tolist(), labels.tolist(), strict=True))))
        return
    # Array files hold RGB.
    arrays = {"x": domain.rows[..., ::-1] if domain.rows.ndim == 4 else domain.rows}
    with whole_file(path) as scratch:
        np.savez(
            scratch, allow_pickle=False, **arrays | ({} if is_target else {"y": domain.classes})
        )
