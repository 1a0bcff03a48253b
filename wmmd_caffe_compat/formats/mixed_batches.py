"""Translating the forks whose batches mix both domains: WMMD-Caffe and mmd-caffe.

Their lists have two label columns, and their MMDLoss works in place. Both habits are spelled
out here as ordinary layers, so that nothing else needs to know of them.
"""

import logging

from wmmd_caffe_compat.errors import located, require

from . import caffe_pb2 as pb
from .dialects import CAFFE, DIALECTS, MMD, WMMD, fields_set, foreign_fields

log = logging.getLogger(__name__)

GRADIENT_SCALE = 32  # the factor that both forks have built in, beside mmd_lambda
NO_LABEL = -1
_UNUSED_IN_WMMD = {
    *(f"mmd_param.{name}" for name in ("method", "method_param", "iter_of_epoch", "mmd_lr")),
    *(
        f"mmd_param.{name}"
        for name in ("quad_weight", "num_class", "test_inter", "total_iter_test")
    ),
    *(f"loss_param.{name}" for name in ("trainfile", "tmpfile", "batch_size", "begin")),
    *(f"loss_param.{name}" for name in ("num_of_source", "num_of_target")),
}


def translate(net: pb.NetParameter, dialect: str) -> None:
    """Rewrite the layers of one phase in place."""
    net.ClearField("dialect")
    if dialect != CAFFE:
        log.info(
            "Net '%s' (%s) is in the dialect of %s",
            net.name,
            pb.Phase.Name(net.state.phase),
            DIALECTS[dialect],
        )
    unused = set()
    for layer in net.layer:
        idle = set(foreign_fields(layer, dialect))
        if dialect == WMMD:
            idle |= _UNUSED_IN_WMMD.intersection(fields_set(layer))
        for path in idle:
            block, field = path.split(".")
            getattr(layer, block).ClearField(field)
        unused |= idle
    if unused:
        log.warning("These fields have no effect in this dialect: %s", ", ".join(sorted(unused)))
    if dialect in (WMMD, MMD):
        layers = _spell_out_mmd(_spell_out_labels(list(net.layer)), has_prior=dialect == WMMD)
        translated = pb.NetParameter(layer=layers)
        net.ClearField("layer")
        net.MergeFrom(translated)


def _spell_out_labels(layers: list[pb.LayerParameter]) -> list[pb.LayerParameter]:
    """Accuracy reads the first column, and SoftmaxWithLoss the second."""
    result: list[pb.LayerParameter] = []
    columns: dict[str, list[str]] = {}
    for layer in layers:
        if layer.type == "ImageData" and layer.image_data_param.label_dim != 1:
            layer.type = "MixedImageData"
        elif layer.type == "EntropyLoss" and len(layer.bottom) == 2:
            layer.type = "MixedEntropyLoss"
        elif layer.type in ("Accuracy", "SoftmaxWithLoss") and _reads_pairs(layer, result):
            if layer.type == "Accuracy" and layer.phase == pb.TRAIN:
                log.warning(
                    "Layer %s is left out of training, which has no target labels", layer.name
                )
                continue
            labels = layer.bottom[1]
            if labels not in columns:
                tops = columns[labels] = [f"{labels}/scoring", f"{labels}/training"]
                result.append(_beside(layer, f"{labels}/columns", "Slice", [labels], tops))
                result.append(_beside(layer, f"{labels}/silence", "Silence", tops, []))
            _read_column(layer, *columns[labels])
        result.append(layer)
    return result


def _reads_pairs(layer: pb.LayerParameter, earlier: list[pb.LayerParameter]) -> bool:
    if len(layer.bottom) != 2:
        return False
    producer = next((x for x in earlier if layer.bottom[1] in x.top), layer)
    return producer.type not in ("ImageData", "Data")  # those two give single labels


def _read_column(layer: pb.LayerParameter, scoring: str, training: str) -> None:
    is_loss = layer.type == "SoftmaxWithLoss"
    layer.bottom[1] = training if is_loss else scoring
    settings = layer.loss_param if is_loss else layer.accuracy_param
    if not settings.HasField("ignore_label"):
        settings.ignore_label = NO_LABEL
    if is_loss and layer.loss_param.target_lambda and layer.phase == pb.TRAIN:
        layer.type = "MixedSoftmaxWithLoss"
    elif is_loss:
        layer.loss_param.ClearField("target_lambda")


def _spell_out_mmd(layers: list[pb.LayerParameter], has_prior: bool) -> list[pb.LayerParameter]:
    """The forks add MMD's gradient where the layer stands, but read the features during the
    backward pass, after later in-place layers have overwritten them. So each MMDLoss becomes a
    tap where it stands, and a loss after the last of those layers.
    """
    result: list[pb.LayerParameter] = []
    waiting: dict[int, list[pb.LayerParameter]] = {}
    for index, layer in enumerate(layers):
        if layer.type == "MMDLoss":
            with located(f"layer '{layer.name}'"):
                require(
                    len(layer.bottom) == 2 + has_prior and layer.top == layer.bottom[:1],
                    f"in this dialect MMDLoss works in place, on features and labels"
                    f"{' and the prior' * has_prior}; check --dialect",
                )
                require(not layer.loss_weight, "its weight is mmd_lambda; remove loss_weight")
            if layer.phase == pb.TRAIN and layer.mmd_param.mmd_lambda:
                tap, loss = _tap_and_loss(layer, has_prior)
                last = max(i for i, later in enumerate(layers) if layer.top[0] in later.top)
                waiting.setdefault(last, []).append(loss)
                result.append(tap)
            else:
                if layer.phase == pb.TRAIN:
                    log.warning("Layer %s has mmd_lambda 0, so it does nothing at all", layer.name)
                result.append(_beside(layer, layer.name, "Split", layer.top[:], layer.top[:]))
                result.append(
                    _beside(layer, f"{layer.name}/silence", "Silence", layer.bottom[1:], [])
                )
        else:
            result.append(layer)
        result += waiting.pop(index, [])
    return result


def _tap_and_loss(
    layer: pb.LayerParameter, has_prior: bool
) -> tuple[pb.LayerParameter, pb.LayerParameter]:
    features, labels, *prior = layer.bottom
    value = f"{features}/mmd"  # examples repeat layer names, so the blob's name is the safer base
    entry, phase = f"{value}/entry", f"{value}/phase"
    if has_prior:
        tap = _beside(
            layer, f"{layer.name}/gate", "MMDGate", [features, labels], [features, entry, phase]
        )
        tap.mmd_param.mmd_lock = layer.mmd_param.mmd_lock
        prior.append(phase)
    else:
        tap = _beside(layer, f"{layer.name}/tap", "Split", [features], [features, entry])
    loss = _beside(layer, layer.name, "MixedMMDLoss", [entry, features, labels, *prior], [value])
    loss.mmd_param.CopyFrom(layer.mmd_param)
    loss.loss_weight.append(GRADIENT_SCALE * layer.mmd_param.mmd_lambda)
    return tap, loss


def _beside(
    layer: pb.LayerParameter, name: str, kind: str, bottoms: list[str], tops: list[str]
) -> pb.LayerParameter:
    return pb.LayerParameter(name=name, type=kind, bottom=bottoms, top=tops, phase=layer.phase)
