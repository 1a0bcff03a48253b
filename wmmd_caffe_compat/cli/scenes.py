"""`wmmd predict` for detectors and segmenters."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wmmd_caffe_compat.errors import require

from .nets import find_weights, model_context
from .progress import progress_bar
from .running import Parser

if TYPE_CHECKING:
    import numpy as np

    from wmmd_caffe_compat.data.samples import Samples
    from wmmd_caffe_compat.net.loading import NetSource
    from wmmd_caffe_compat.net.scenes import SceneNet

log = logging.getLogger(__name__)

BOX_COLUMNS = ("id", "label", "confidence", "x1", "y1", "x2", "y2")
MASK_COLUMNS = ("id", "label", "share")
BATCH_SIZE = 32  # the default, which is for classifiers
MAX_CLASS_FILE_BYTES = 64 << 20


def add_scene_flags(parser: Parser) -> None:
    parser.flag(
        "threshold", type=float, metavar="P", help="the least confidence of a box (default: 0.5)"
    )
    parser.flag("draw", type=Path, metavar="DIR", help="save the images with their boxes or masks")


def is_scene(arguments: argparse.Namespace, source: NetSource) -> bool:
    from wmmd_caffe_compat.net.scenes import finds_boxes

    asks = arguments.draw or arguments.threshold is not None or _is_for_masks(arguments.output)
    return bool(asks) or finds_boxes(source, arguments.blob)


def _is_for_masks(output: Path | None) -> bool:
    return output is not None and (output.suffix.lower() in ("", ".png") or output.is_dir())


def class_names(path: str | None, count: int, background: bool = False) -> list[str]:
    """With `background`, the file may leave out class 0."""
    from wmmd_caffe_compat.formats.files import find, read_text

    if not path:
        return list(map(str, range(count)))
    lines = read_text(find(path), MAX_CLASS_FILE_BYTES, "class names").splitlines()
    names = [line.strip() for line in lines if line.strip()]
    if background and len(names) == count - 1:
        return ["background", *names]
    require(len(names) == count, f"{path}: has {len(names)} names for {count} classes")
    return names


def predict_scenes(arguments: argparse.Namespace, source: NetSource) -> None:
    from wmmd_caffe_compat.data.samples import read_all
    from wmmd_caffe_compat.drawing.overlays import with_boxes, with_mask
    from wmmd_caffe_compat.formats.files import check_output, write_text
    from wmmd_caffe_compat.formats.tables import csv_text
    from wmmd_caffe_compat.net.scenes import Detector

    model, output = _load(arguments, source), arguments.output
    detects = isinstance(model, Detector)
    masks, table = (output, None) if _is_for_masks(output) and not detects else (None, output)
    if table:
        require(
            table.suffix.lower() == ".csv",
            f"{table}: boxes go to a .csv file, and masks to a .png file or a folder. --draw saves "
            "pictures, and --blob NAME with a .npz file saves a blob",
        )
        check_output(table, *arguments.inputs, arguments.labels, arguments.mean_file)
    names = class_names(arguments.labels, model.classes, detects or model.classes == 2)
    inputs = read_all(arguments.inputs, None)
    mask_files, drawings = (_picture_files(inputs, place) for place in (masks, arguments.draw))
    require(not {*mask_files} & {*drawings}, "--output and --draw need different folders")
    model.expect(count := sum(map(len, inputs)))
    rows: list[Sequence[str]] = []
    with progress_bar("images", count) as show:
        for index, (name, image) in enumerate(_images(inputs, model)):
            found = model(image)
            rows += [(name, *row) for row in (_boxes if detects else _shares)(found, names)]
            if mask_files:
                _save(mask_files[index], found)
            if drawings:
                drawn = (
                    with_boxes(image, found, names)
                    if detects
                    else with_mask(image, found, len(names))
                )
                _save(drawings[index], drawn)
            show(index + 1)
    text = csv_text(BOX_COLUMNS if detects else MASK_COLUMNS, rows)
    write_text(table, text) if table else print(text, end="")


def _load(arguments: argparse.Namespace, source: NetSource) -> SceneNet:
    from wmmd_caffe_compat.net.scenes import scene_net

    require(arguments.top == 1, "--top applies to classifiers; for boxes, use --threshold")
    if arguments.batch_size not in (1, BATCH_SIZE):
        log.warning("--batch-size has no effect: detectors and segmenters take one image at a time")
    keywords = "blob input_shape resize threshold mean_value mean_file scale".split()
    settings = {name: getattr(arguments, name) for name in keywords}
    settings |= {"rgb": bool(arguments.rgb), "std": arguments.std or ()}
    return scene_net(source, find_weights(arguments.weights), model_context(arguments), **settings)


def _images(inputs: Sequence[Samples], model: SceneNet) -> Iterator[tuple[str, np.ndarray]]:
    from wmmd_caffe_compat.data.arrays import as_items

    for samples in inputs:
        require(samples.are_images, f"{samples.name}: holds rows, and the net takes images")
        if samples.images:
            yield from zip(samples.ids, map(model.form.load, samples.images.paths), strict=True)
        elif samples.rows is not None:
            yield from zip(samples.ids, as_items(samples.rows, model.form), strict=True)


def _boxes(rows: np.ndarray, names: Sequence[str]) -> Iterator[Sequence[str]]:
    for label, score, *corners in rows:
        yield names[int(label)], f"{score:.6f}", *(f"{x:.2f}" for x in corners)


def _shares(mask: np.ndarray, names: Sequence[str]) -> Iterator[Sequence[str]]:
    import numpy as np

    shares = np.bincount(mask.ravel()) / mask.size
    largest_first = np.argsort(-shares, kind="stable").tolist()
    return ((names[x], f"{shares[x]:.6f}") for x in largest_first if shares[x])


def _picture_files(inputs: Sequence[Samples], place: Path | None) -> list[Path]:
    """A PNG file for each image, under `place` as the images lie under their common folder."""
    if place is None:
        return []
    paths = [
        Path(os.path.abspath(path))
        for x in inputs
        for path in (
            x.images.paths if x.images else (f"{x.name}-{row}.png" for row in range(len(x)))
        )
    ]
    if place.suffix.lower() == ".png" and not place.is_dir():
        require(len(paths) == 1, f"{place}: holds one picture, not {len(paths)}; name a folder")
        files = [place]
    else:
        require(not place.is_file(), f"{place}: is a file; name a folder")
        common = os.path.commonpath([path.parent for path in paths])
        stems = Counter(path.with_suffix("") for path in set(paths))
        names = (x.with_suffix("") if stems[x.with_suffix("")] == 1 else x for x in paths)
        files = [place / f"{name.relative_to(common)}.png" for name in names]
    taken = {_identity(path) for path in paths if path.exists()}
    for file in files:
        is_input = file.exists() and _identity(file) in taken
        require(not is_input, f"{file}: is also an input; choose another place for the pictures")
    return [file.resolve() for file in files]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _save(path: Path, image: np.ndarray) -> None:
    import cv2

    from wmmd_caffe_compat.formats.files import write_bytes

    write_bytes(path, cv2.imencode(".png", image)[1].tobytes())
