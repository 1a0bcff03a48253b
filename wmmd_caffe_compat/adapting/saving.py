"""A model as files: JSON, arrays, Caffe weights and ONNX. No pickle, and no absolute path."""

import json
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.adaptation.auto.doubt import Proportions
from wmmd_caffe_compat.adaptation.auto.novelty import Novelty
from wmmd_caffe_compat.adaptation.scaling import Scaling
from wmmd_caffe_compat.data.arrays import decoding
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import whole_file, write_bytes, write_text
from wmmd_caffe_compat.formats.text import parse_prototxt, to_prototxt
from wmmd_caffe_compat.layers import Options
from wmmd_caffe_compat.net.loading import NetSource

from . import format1
from .backbones import load_backbone
from .classifier import Classifier
from .folder import DESCRIPTION
from .model import Model

FORMAT = 2
WEIGHTS, NOVELTY, ONNX = "model.caffemodel", "novelty.npz", "model.onnx"


def save_model(model: Model, folder: Path) -> None:
    description = {
        "format": FORMAT,
        "classes": model.class_names.tolist(),
        "proportions": {name: x.tolist() for name, x in model.proportions._asdict().items()},
        "backbone": model.backbone.describe(),
        "classifier": to_prototxt(model.classifier.deployed.source.param),
        "has_novelty": model.novelty is not None,
    }
    write_text(folder / DESCRIPTION, json.dumps(description, indent=1) + "\n")
    model.backbone.save(folder)
    model.classifier.net.save_weights(folder / WEIGHTS)
    if model.novelty:
        arrays = vars(model.novelty) | vars(model.novelty.scaling)
        del arrays["scaling"]
        with whole_file(folder / NOVELTY) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
    write_bytes(folder / ONNX, _onnx(model))


def _onnx(model: Model) -> bytes:
    import onnx

    from wmmd_caffe_compat.converters.to_onnx import onnx_model

    classifier = model.classifier
    pixels = classifier.preprocessing if classifier.takes_pixels else None
    whole = onnx_model(classifier.net, preprocessing=pixels, fold=classifier.takes_pixels)
    if first := model.backbone.onnx():
        last = onnx.compose.add_prefix(whole, "classifier/", rename_outputs=False)
        joint = [(first.graph.output[0].name, last.graph.input[0].name)]
        whole = onnx.compose.merge_models(first, last, joint, producer_name=last.producer_name)
    metadata = model.backbone.feeding() | {x.key: x.value for x in whole.metadata_props}
    names = json.dumps([str(name) for name in model.class_names])
    onnx.helper.set_model_props(whole, metadata | {"classes": names})
    return whole.SerializeToString()


def load_model(
    folder: Path, options: Options, store: FeatureStore | None = None, float32: bool = False
) -> Model:
    path = folder / DESCRIPTION
    if not path.is_file():
        return format1.load_model(folder, options)
    with decoding(path, "a saved model's description"):
        description = json.loads(path.read_bytes())
        if description["format"] > FORMAT:
            raise InputError(f"{path}: written by a newer release; upgrade to read it")
        backbone = load_backbone(description["backbone"], folder, options, store, float32)
        net = NetSource(parse_prototxt(description["classifier"], pb.NetParameter), path)
        names = np.array(description["classes"])
        proportions = Proportions(**{k: np.array(x) for k, x in description["proportions"].items()})
        novelty = _load_novelty(folder / NOVELTY) if description["has_novelty"] else None
    require((folder / WEIGHTS).is_file(), f"{folder}: lacks {WEIGHTS}; copy the whole folder")
    classifier = Classifier.of_files(net, folder / WEIGHTS, options)
    return Model(backbone, classifier, names, proportions, novelty)


def _load_novelty(path: Path) -> Novelty:
    with decoding(path, "a saved model's arrays"), np.load(path, allow_pickle=False) as arrays:
        scaling = Scaling(arrays["mean"], arrays["gain"], float(arrays["limit"]))
        sizes = (float(arrays[name]) for name in ("distance", "deviation", "cosine"))
        return Novelty(scaling, arrays["centres"], *sizes)
