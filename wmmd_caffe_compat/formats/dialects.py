"""Telling from a net's contents which fork of Caffe it was written for."""

from collections.abc import Iterator

from wmmd_caffe_compat.errors import InputError, require

from . import caffe_pb2 as pb

CAFFE, WMMD, MMD, XLEARN, DDTM = "caffe", "wmmd-caffe", "mmd-caffe", "xlearn", "ddtm"
HED, SEGNET, PSPNET = "hed", "segnet", "pspnet"

# Where several dialects fit a file they treat it alike, and the first is named.
DIALECTS = {
    CAFFE: "stock Caffe",
    MMD: "mmd-caffe (DAN)",
    WMMD: "WMMD-Caffe",
    DDTM: "ddtm/caffe (gradient reversal)",
    XLEARN: "Xlearn or transfer-caffe",
    HED: "HED or early FCN (Crop aligns its bottoms)",
    SEGNET: "SegNet or ENet",
    PSPNET: "PSPNet or ICNet",
}

_TWO_COLUMN = {WMMD, MMD}
_BY_TYPE = {"JMMDLoss": {XLEARN}, "OuterProduct": {XLEARN}, "GradientScaler": {XLEARN, DDTM}}
_BY_FIELD = {
    f"{block}.{field}": dialects
    for block, fields, dialects in (
        ("image_data_param", "label_dim", _TWO_COLUMN),
        ("image_data_param", "class_num", {WMMD}),
        ("data_param", "cursor", {DDTM}),
        ("gradient_scaler_param", "threshold_iter", {XLEARN}),
        ("loss_param", "target_lambda trainfile tmpfile batch_size begin", {WMMD}),
        ("loss_param", "num_of_source num_of_target", {WMMD}),
        ("mmd_param", "kernel_num", {XLEARN}),
        ("mmd_param", "num_of_kernel mmd_lambda iter_of_epoch method method_param", _TWO_COLUMN),
        ("mmd_param", "mmd_lr quad_weight mmd_lock num_class entropy_thresh", {WMMD}),
        ("mmd_param", "test_inter total_iter_test", {WMMD}),
    )
    for field in fields.split()
}


def fields_set(layer: pb.LayerParameter) -> Iterator[str]:
    for block, message in layer.ListFields():
        if block.name.endswith("_param"):
            yield from (f"{block.name}.{field.name}" for field, _ in message.ListFields())


def _clues(layer: pb.LayerParameter) -> Iterator[tuple[str, set[str]]]:
    if layer.type.startswith("Mixed") or layer.type == "MMDGate":  # already translated
        return
    if layer.type in _BY_TYPE:
        yield f"the type {layer.type}", _BY_TYPE[layer.type]
    elif layer.type == "MMDLoss":
        if len(layer.bottom) == 3:
            yield "a third bottom", {WMMD}
        elif layer.top and layer.top[:1] == layer.bottom[:1]:
            yield "an in-place top and no prior bottom", {MMD}
        else:
            yield "a top of its own", {XLEARN}
    elif layer.type == "EntropyLoss":
        yield ("a label bottom", _TWO_COLUMN) if layer.bottom[1:] else ("one bottom", {XLEARN})
    elif layer.type == "ImageData" and len(layer.top) == 3 and not layer.HasField("domain"):
        yield "a third top", {WMMD}
    yield from ((field, _BY_FIELD[field]) for field in fields_set(layer) if field in _BY_FIELD)


def stated_dialect(net: pb.NetParameter) -> str:
    """Empty if the net names none."""
    stated = net.dialect.lower().replace("transfer-caffe", XLEARN)
    require(
        not stated or stated in DIALECTS,
        f"unknown dialect '{net.dialect}'; choose from {', '.join(DIALECTS)}",
    )
    return stated


def detect(net: pb.NetParameter) -> str:
    clues = [(f"layer '{x.name}' has {what}", fits) for x in net.layer for what, fits in _clues(x)]
    if stated := stated_dialect(net):
        return stated
    candidates = set(DIALECTS)
    for clue, fits in clues:
        if not candidates & fits:
            earlier, others = next(item for item in clues if not item[1] & fits)
            raise InputError(
                f"its dialect is ambiguous: {earlier}, as in {' or '.join(sorted(others))}, but "
                f"{clue}, as in {' or '.join(sorted(fits))}. Remove one of them, or choose with "
                "--dialect NAME (or a 'dialect' line in the net)"
            )
        candidates &= fits
    return next(name for name in DIALECTS if name in candidates)


def foreign_fields(layer: pb.LayerParameter, dialect: str) -> list[str]:
    """The fields that belong to other forks, in a net whose dialect was stated."""
    return [what for what, fits in _clues(layer) if what in _BY_FIELD and dialect not in fits]
