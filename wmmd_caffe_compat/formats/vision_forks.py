"""Translating the detection and segmentation forks, which give stock names other meanings."""

import logging
from collections.abc import Iterable

from google.protobuf.message import Message

from wmmd_caffe_compat.errors import InputError, listing, located, require

from . import caffe_pb2 as pb
from .aligned_crops import settle_crops
from .dialects import PSPNET, SEGNET, fields_set

log = logging.getLogger(__name__)

PROPOSAL_MODULE = "rpn.proposal_layer"
# Layer types and Python modules that only train or score a detector.
DETECTOR_TRAINING = {
    "AnnotatedData",
    "MultiBoxLoss",
    "DetectionEvaluate",
    "GradientSilent",
    "rpn.anchor_target_layer",
    "rpn.proposal_target_layer",
}

_SEGNET_FIELDS = {f"bn_param.{name}" for name in ("scale_filler", "shift_filler", "bn_mode")}
_READ_ONLY_BY = {
    "transform_param.resize_param": "DetectionOutput",
    **{f"convolution_param.{x}_shape": "NdConvolution" for x in ("kernel", "stride", "pad")},
    **{f"pooling_param.{x}_shape": "NdPooling" for x in ("kernel", "stride", "pad")},
}
_FIRST_NVIDIA_NUMBER = {"NetParameter": 9100, "LayerParameter": 9200}


def translate_vision(net: pb.NetParameter, dialect: str) -> None:
    """Rewrite the layers of one phase in place. `dialect` is the stated one, or empty."""
    if unused := {name for message in (net, *net.layer) for name in _drop_precision(message)}:
        log.warning("These fields have no effect (see --precision): %s", listing(sorted(unused)))
    for layer in net.layer:
        with located(f"layer '{layer.name}'"):
            for field in _READ_ONLY_BY.keys() & fields_set(layer):
                require(
                    layer.type == _READ_ONLY_BY[field],
                    f"{field} is supported only in a {_READ_ONLY_BY[field]} layer; remove it",
                )
            _spell_out(layer)
    _settle_bn(net, dialect)
    settle_crops(net, dialect)


def _drop_precision(message: Message) -> list[str]:
    first = _FIRST_NVIDIA_NUMBER[type(message).__name__]
    names = [field.name for field, _ in message.ListFields() if field.number >= first]
    _clear(message, *names)
    return names


def _spell_out(layer: pb.LayerParameter) -> None:
    pooling, dropout, norm = layer.pooling_param, layer.dropout_param, layer.batch_norm_param
    if pooling.HasField("ceil_mode"):
        mode = pooling.CEIL if pooling.ceil_mode else pooling.FLOOR
        require(
            not pooling.HasField("round_mode") or pooling.round_mode == mode,
            "ceil_mode and round_mode disagree; remove one",
        )
        pooling.ClearField("ceil_mode")
        if mode != pooling.round_mode:
            pooling.round_mode = mode
    if layer.type == "Dropout" and layer.HasField("dropout_param"):
        if dropout.sample_weights_test or not dropout.scale_train:
            layer.type = "ForkDropout"
        else:
            _clear(dropout, "scale_train", "sample_weights_test")
    if layer.type == "BatchNorm" and layer.HasField("batch_norm_param"):
        if norm.scale_bias or norm.HasField("scale_filler") or norm.HasField("bias_filler"):
            layer.type = "ScaledBatchNorm"
            _freeze(layer.param[:3])
        else:
            _clear(norm, "scale_bias", "engine")


def _clear(message: Message, *names: str) -> None:
    for name in names:
        message.ClearField(name)


def _freeze(specs: Iterable[pb.ParamSpec]) -> None:
    """The forks keep these blobs from the solver, whatever the prototxt says."""
    for spec in specs:
        spec.lr_mult = spec.decay_mult = 0


def _bn_dialects(layer: pb.LayerParameter) -> set[str]:
    fields = [field for field in fields_set(layer) if field.startswith("bn_param.")]
    found = {SEGNET if field in _SEGNET_FIELDS else PSPNET for field in fields}
    return found | {PSPNET} if len(layer.param) > 2 else found


def is_pspnet_bn(layer: pb.LayerParameter) -> bool:
    return PSPNET in _bn_dialects(layer)


def _settle_bn(net: pb.NetParameter, dialect: str) -> None:
    """A BN layer that does not tell its fork follows the net's other layers, or else SegNet."""
    layers = [layer for layer in net.layer if layer.type == "BN"]
    told = {dialect} & {SEGNET, PSPNET} or set().union(*map(_bn_dialects, layers))
    if not told and any(layer.type == "Interp" for layer in net.layer):
        told = {PSPNET}
    for layer in layers:
        own = _bn_dialects(layer) or told or {SEGNET}
        require(
            len(own) == 1 and (not told or own <= told),
            f"layer '{layer.name}': BN is SegNet's layer, with scale_filler, shift_filler and "
            "bn_mode, or PSPNet's, with the other fields and four blobs. Keep to one of them, and "
            "name it with --dialect segnet or pspnet (or a 'dialect' line in the net)",
        )
        if own == {PSPNET}:
            layer.bn_param.frozen = layer.bn_param.frozen  # now the layer itself tells
            _freeze(layer.param[0 if layer.bn_param.frozen else 2 :])
        else:
            layer.bn_param.bn_mode = layer.bn_param.bn_mode


def build_in_proposal(layer: pb.LayerParameter) -> None:
    """Turn Faster R-CNN's Python layer into a ProposalLayer, with that project's configuration.

    A `proposal_param` on the layer takes the place of that configuration.
    """
    import yaml

    settings = pb.ProposalParameter()
    if layer.phase == pb.TRAIN:
        settings.pre_nms_topn, settings.post_nms_topn = 12000, 2000
    try:
        stated = dict(yaml.safe_load(layer.python_param.param_str))
        settings.feat_stride = stated.pop("feat_stride")
        settings.scale.extend(layer.proposal_param.scale or stated.get("scales", (8, 16, 32)))
        settings.ratio.extend(layer.proposal_param.ratio or stated.get("ratios", (0.5, 1, 2)))
    except yaml.YAMLError, KeyError, TypeError, ValueError:
        raise InputError(
            "param_str must be YAML with a whole feat_stride, and may have lists of scales and "
            'ratios, such as "{feat_stride: 16, scales: [8, 16, 32]}"'
        ) from None
    unknown = sorted(map(str, stated.keys() - {"scales", "ratios"}))
    require(not unknown, f"the built-in proposal layer does not know {listing(unknown)}")
    _clear(layer.proposal_param, "scale", "ratio")
    settings.MergeFrom(layer.proposal_param)
    layer.type = "ProposalLayer"
    layer.proposal_param.CopyFrom(settings)
    layer.ClearField("python_param")
