"""From a user's two datasets to the prototxts that adapt between them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.arrays import as_items
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.office import list_text
from wmmd_caffe_compat.data.order import loader_threads
from wmmd_caffe_compat.data.samples import DomainPair, Samples
from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find, whole_file
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.formats.text import read_prototxt, to_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, write_weights
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.solver.folder import RunFolder

log = logging.getLogger(__name__)

MAX_SMALL_SIDE = 64  # larger images count as photographs
LENET_SIDE = 28
INSPECTED_IMAGES = 32
PLUS = "wdan-plus"


@dataclass(frozen=True)
class Template:
    net: str
    solver: str
    plus_solver: str
    weights: str = ""


_TUNED, _FROZEN = "photos/solver", "photos/frozen_solver"
TEMPLATES = {
    "lenet": Template("digits/lenet", "digits/solver", "digits/plus_solver"),
    "mlp": Template("features/mlp", "features/solver", "features/plus_solver"),
    "resnet18": Template("photos/resnet18", _FROZEN, "photos/frozen_plus_solver", "resnet18"),
    "resnet50": Template("photos/resnet50", _FROZEN, "photos/frozen_plus_solver", "resnet50"),
    "vgg16": Template("photos/vgg16", "photos/vgg16_solver", "photos/frozen_plus_solver", "vgg16"),
    "caffenet": Template("photos/caffenet", _TUNED, "photos/plus_solver", "caffenet"),
    "googlenet": Template("photos/googlenet", _TUNED, "photos/plus_solver", "googlenet"),
}


def _some_images(samples: Samples) -> list[np.ndarray]:
    rows = np.unique(np.linspace(0, len(samples) - 1, INSPECTED_IMAGES).astype(int))
    if samples.images:
        return [ImageFormat(color=None).load(samples.images.paths[row]) for row in rows]
    return list(np.asarray(samples.rows)[rows])


def _are_features(samples: Samples) -> bool:
    return samples.rows is not None and samples.rows.ndim == 2


def choose_net(task: DomainPair, wanted: str | None) -> str:
    source, target = task.source, task.target
    require(
        _are_features(source) == _are_features(target),
        f"one of {source.name} and {target.name} holds images and the other feature rows",
    )
    if _are_features(source):
        require(wanted in (None, "mlp"), f"--net {wanted} takes images; feature rows need mlp")
        return "mlp"
    require(wanted != "mlp", "--net mlp takes feature rows, not images")
    side = np.median([max(image.shape[:2]) for image in _some_images(source)])
    return wanted or ("lenet" if side <= MAX_SMALL_SIDE else "resnet50")


def _save_arrays(path: Path, x: np.ndarray, classes: np.ndarray | None) -> None:
    with whole_file(path) as scratch:
        np.savez(scratch, allow_pickle=False, x=x, **({} if classes is None else {"y": classes}))


def _is_grey(image: np.ndarray) -> bool:
    return bool((image == image[..., :1]).all())


def _small_images(samples: Samples, form: ImageFormat) -> np.ndarray:
    """In RGB order, as array files hold them."""
    if samples.images:
        return np.stack(list(loader_threads().map(form.load, samples.images.paths)))[..., ::-1]
    return as_items(np.asarray(samples.rows), form)[..., ::-1]


def _fit_range(transform: pb.TransformationParameter, images: np.ndarray) -> None:
    """The background goes to 0, which is also what distortion pads with, and the ink to about 1."""
    background = float(
        np.median(np.concatenate([images[:, [0, -1]], images[:, :, [0, -1]]], axis=None))
    )
    transform.mean_value[:] = [background] if background else []
    transform.scale = 1 / (
        max(float(images.max()) - background, background - float(images.min())) or 1
    )


def _connect(
    layer: pb.LayerParameter,
    samples: Samples,
    classes: np.ndarray | None,
    name: str,
    color: bool,
    folder: RunFolder,
) -> None:
    """Write a domain's data in the form that its layer reads, with classes as numbers."""
    if layer.type == "ImageData" and samples.images:
        path = folder.path / f"{layer.name}_list.txt"
        labels = np.full(len(samples), NO_LABEL) if classes is None else classes
        folder.write(
            path.name, list_text(list(zip(samples.images.paths, labels.tolist(), strict=True)))
        )
        layer.image_data_param.source = str(path.absolute())
        return
    rows = np.asarray(samples.rows)
    if name == "lenet":
        rows = _small_images(samples, ImageFormat(LENET_SIDE, LENET_SIDE, color))
        _fit_range(layer.transform_param, rows)
        layer.transform_param.ClearField("force_gray")
        setattr(layer.transform_param, "force_color" if color else "force_gray", True)
    elif layer.type == "ImageData":  # photographs in an array
        require(rows.max() > 1, f"{samples.name}: a pretrained net takes pixels from 0 to 255")
        sizes = layer.image_data_param
        layer.array_data_param.MergeFrom(
            pb.ArrayDataParameter(
                batch_size=sizes.batch_size,
                shuffle=True,
                new_height=sizes.new_height,
                new_width=sizes.new_width,
            )
        )
        layer.type, layer.transform_param.force_color = "ArrayData", True
        layer.ClearField("image_data_param")
    path = folder.claim(folder.path / f"{layer.name}_rows.npz")
    _save_arrays(path, rows, classes)
    layer.array_data_param.source = str(path.absolute())


def _standardizing_weights(task: DomainPair, folder: RunFolder) -> Path:
    """From both domains together: separate means would be moved by the class proportions."""
    rows = np.concatenate(
        [np.asarray(x.rows, dtype=np.float64) for x in (task.source, task.target)]
    )
    gain = 1 / np.where(np.ptp(rows, axis=0) > 0, rows.std(0), np.inf)
    path = folder.claim(folder.path / "standardize.caffemodel")
    write_weights(
        path, "", [SavedLayer(pb.LayerParameter(name="standardize"), [gain, -gain * rows.mean(0)])]
    )
    return path.absolute()


def write_prototxts(task: DomainPair, name: str, method: str, seed: int, folder: RunFolder) -> Path:
    """Returns the solver's path. `wmmd-solve` on it repeats the run."""
    template = TEMPLATES[name]
    net = read_net(f"prototxt/{template.net}.prototxt").param
    solver_name = template.plus_solver if method == PLUS else template.solver
    solver = read_prototxt(find(f"prototxt/{solver_name}.prototxt"), pb.SolverParameter)
    domains: Sequence[Samples] = (task.source, task.target)
    # Colour helps only if both domains have it.
    color = name == "lenet" and not any(all(map(_is_grey, _some_images(x))) for x in domains)
    for layer, samples, classes in zip(
        net.layer, domains, (task.source_classes, task.target_classes), strict=False
    ):
        _connect(layer, samples, classes, name, color, folder)
    *_, classifier = (layer for layer in net.layer if layer.type == "InnerProduct")
    classifier.inner_product_param.num_output = len(task.class_names)
    solver.net = str((folder.path / "adapt_net.prototxt").absolute())
    solver.random_seed, solver.snapshot_prefix = seed, str((folder.path / "model").absolute())
    solver.MergeFrom(pb.SolverParameter(method=method.removesuffix("-plus").upper()))
    if weights := _standardizing_weights(task, folder) if name == "mlp" else template.weights:
        solver.weights.append(str(weights))
    folder.write("adapt_net.prototxt", to_prototxt(net))
    folder.write("adapt_solver.prototxt", to_prototxt(solver))
    log.info("Adapting %d classes with %s on %s", len(task.class_names), method, name)
    return folder.path / "adapt_solver.prototxt"
