"""Small nets, data and comparisons that several test files use."""

import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np

from wmmd_caffe_compat.data.databases import array_to_datum, write_database
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.text import parse_prototxt
from wmmd_caffe_compat.formats.weights import read_weights
from wmmd_caffe_compat.layers import Context, RunState
from wmmd_caffe_compat.net.loading import upgraded
from wmmd_caffe_compat.net.module import NetModule

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
SHARED = Path(os.environ.get("WMMD_SHARED", ROOT.parent / "shared"))
CAFFE = Path(os.environ.get("CAFFE_PREFIX", "/nonexistent"))
ZOO = SHARED / "zoo"


def zoo(kind):
    marker = {"pair": "expected.npz", "net": "shapes.json"}[kind]
    return sorted(path.parent.name for path in ZOO.glob(f"*/{marker}"))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return Path(path)


def build(text, phase=pb.TEST, seed=0, stages=(), level=0, **options):
    source = upgraded(parse_prototxt(text, pb.NetParameter), None)
    return NetModule(
        source.in_phase(phase, level, stages), Context(state=RunState(seed)), **options
    )


def inputs(**shapes):
    return "".join(
        f'layer {{ name: "{name}" type: "Input" top: "{name}" '
        f"input_param {{ shape {{ dim: {list(shape)} }} }} }}\n"
        for name, shape in shapes.items()
    )


def layer(kind, bottoms, tops, body="", name=None):
    ends = [f'bottom: "{x}"' for x in bottoms.split()] + [f'top: "{x}"' for x in tops.split()]
    name = name or (tops.split() or [kind])[0]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ends)} {body} }}\n'


def dense(bottom, top, outputs, body="", name=None):
    filler = 'weight_filler { type: "xavier" } bias_filler { type: "gaussian" std: 0.1 }'
    settings = f"inner_product_param {{ num_output: {outputs} {filler} }} {body}"
    return layer("InnerProduct", bottom, top, settings, name)


def weights(path):
    return {
        (layer.name, index): blob.values
        for layer in read_weights(Path(path))
        for index, blob in layer.blobs.items()
    }


def relative_error(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    return np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1e-12)


def metrics(folder, kind):
    lines = (Path(folder) / "metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["kind"] == kind]


def sets(*settings):
    return [part for setting in settings for part in ("--set", setting)]


def caffe(tool, *arguments):
    done = subprocess.run(
        [CAFFE / "bin" / tool, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stderr + done.stdout


def write_lmdb(path, images, labels, backend="lmdb"):
    datums = (array_to_datum(x, int(y)) for x, y in zip(images, labels, strict=True))
    write_database(Path(path), ((f"{row:08d}", x) for row, x in enumerate(datums)), backend)


def write_images(folder, count, size=(12, 10), seed=0, suffix=".png"):
    """Random colour images; returns their paths and (height, width, BGR) pixels."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    images = np.random.default_rng(seed).integers(0, 256, (count, *size, 3), dtype=np.uint8)
    paths = [f"{folder}/{index}{suffix}" for index in range(count)]
    for path, image in zip(paths, images, strict=True):
        cv2.imencode(suffix, image)[1].tofile(path)
    return paths, images


def clusters(counts, shift=0.0, seed=0, width=6):
    """Well separated Gaussian classes of the given sizes, shuffled."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    rows = 4 * np.eye(width)[labels] + shift + 0.6 * rng.standard_normal((len(labels), width))
    return rows.astype(np.float32), labels


def wdan_task(source_counts=(60, 60, 60), target_counts=(90, 20, 10), mmd="", solver=""):
    """Writes a small adaptation task to the working directory, and returns its solver."""
    for name, counts, shift in (("source", source_counts, 0), ("target", target_counts, 0.5)):
        x, y = clusters(counts, shift, seed=len(name) + sum(counts))
        np.savez(name, x=x, y=y)

    def data(name, tops, batch, phase="TRAIN"):
        settings = f'source: "{name}.npz" batch_size: {batch} shuffle: true'
        return layer(
            "ArrayData",
            "",
            tops,
            f"include {{ phase: {phase} }} array_data_param {{ {settings} }}",
            name,
        )

    train = "include { phase: TRAIN } "
    write(
        "net.prototxt",
        data("source", "source label", 16)
        + data("target", "target guess", 10)
        + data("target", "data label", 7, "TEST")
        + layer("Concat", "source target", "data", train + "concat_param { axis: 0 }")
        + dense("data", "hidden", 16)
        + layer("ReLU", "hidden", "hidden", name="relu")
        + layer("Dropout", "hidden", "hidden", "dropout_param { dropout_ratio: 0.2 }", "drop")
        + dense("hidden", "scores", len(source_counts))
        + layer("Slice", "scores", "s t", train + "slice_param { axis: 0 slice_point: 16 }")
        + layer("SoftmaxWithLoss", "s label", "loss", train)
        + layer(
            "SoftmaxWithLoss",
            "t guess",
            "pseudo",
            train + "loss_weight: 0.2 loss_param { ignore_label: -1 }",
        )
        + layer(
            "WeightedMMDLoss",
            "s t label",
            "wmmd",
            train + f"loss_weight: 0.4 weighted_mmd_param {{ {mmd} }}",
        )
        + layer("Accuracy", "scores label", "accuracy", "include { phase: TEST }"),
    )
    return write(
        "solver.prototxt",
        'net: "net.prototxt" base_lr: 0.05 lr_policy: "fixed" momentum: 0.9 weight_decay: 0.001 '
        'max_iter: 60 display: 10 test_iter: 2 test_interval: 20 snapshot_prefix: "run/m" '
        f"random_seed: 3 solver_mode: CPU cem_param {{ start_iter: 20 interval: 7 }} {solver}",
    )
