"""Caffe's older net and solver formats, rewritten as the current one."""

import logging
from typing import Any

from wmmd_caffe_compat.errors import InputError, located, require

from . import caffe_pb2 as pb

log = logging.getLogger(__name__)

_OLD_TYPES = {
    name.upper(): name
    for name in """AbsVal Accuracy ArgMax BNLL Concat ContrastiveLoss Convolution Deconvolution Data
    Dropout DummyData EuclideanLoss Eltwise Exp Flatten HDF5Data HDF5Output HingeLoss Im2col
    ImageData InfogainLoss InnerProduct LRN MemoryData MultinomialLogisticLoss MVN Pooling Power
    ReLU Sigmoid SigmoidCrossEntropyLoss Silence Softmax Split Slice TanH WindowData Threshold
    MMDLoss EntropyLoss""".split()
} | {
    "SOFTMAXLOSS": "SoftmaxWithLoss",
    "CONV": "Convolution",
    "POOL": "Pooling",
    "IMAGES": "ImageData",
}

# The block that takes a V0 layer's flat fields, and the fields that changed their names.
_V0_BLOCKS = {
    "Concat": "concat_param",
    "Convolution": "convolution_param",
    "Data": "data_param",
    "Dropout": "dropout_param",
    "HDF5Data": "hdf5_data_param",
    "ImageData": "image_data_param",
    "InfogainLoss": "infogain_loss_param",
    "InnerProduct": "inner_product_param",
    "LRN": "lrn_param",
    "Pooling": "pooling_param",
    "WindowData": "window_data_param",
}
_V0_RENAMED = {
    "biasterm": "bias_term",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "batchsize": "batch_size",
    "cropsize": "crop_size",
    "shuffle_images": "shuffle",
}
_SOLVER_TYPES = ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")


def upgrade_net(net: pb.NetParameter) -> None:
    require(
        not (net.layer and net.layers),
        "the net mixes 'layer' (current) and 'layers' (old) blocks; use one kind throughout",
    )
    _fold_padding_layers(net)
    for old in net.layers:
        with located(f"layer '{old.name or old.layer.name}'"):
            net.layer.append(_from_v0(old) if old.HasField("layer") else _from_v1(old))
        _move_transform_fields(net.layer[-1])
    net.ClearField("layers")
    _add_input_layer(net)
    for layer in net.layer:
        for block, field in _old_transform_fields(layer):
            if (layer.type, field) != ("WindowData", "scale"):
                log.warning(
                    "Layer %s: %s in %s has no effect, as in Caffe; move it to transform_param",
                    *(layer.name, field, block.DESCRIPTOR.name),
                )
        if layer.type == "BatchNorm" and len(layer.param) == 3:
            for spec in layer.param:
                spec.lr_mult = spec.decay_mult = 0


def upgrade_solver(solver: pb.SolverParameter) -> None:
    if solver.HasField("solver_type"):
        require(not solver.HasField("type"), "set 'type' or the old 'solver_type', not both")
        solver.type = _SOLVER_TYPES[solver.solver_type]
        solver.ClearField("solver_type")


def _copy_field(message: Any, name: str, value: Any) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if field.is_repeated:
        getattr(message, name).extend([value] if isinstance(value, int) else value)
    elif field.message_type:
        getattr(message, name).CopyFrom(value)
    else:
        setattr(message, name, value)


def _copy_layer_field(layer: pb.LayerParameter, name: str, value: Any) -> None:
    """Older layers keep parallel lists where a current one has `param` blocks."""
    in_spec = {
        "param": "name",
        "blob_share_mode": "share_mode",
        "blobs_lr": "lr_mult",
        "weight_decay": "decay_mult",
    }.get(name)
    if in_spec is None:
        _copy_field(layer, name, value)
        return
    for index, item in enumerate(value):
        setattr(
            layer.param[index] if index < len(layer.param) else layer.param.add(), in_spec, item
        )


def current_type(kind: str | int) -> str:
    """From a V1 enum value or a V0 name."""
    name = pb.V1LayerParameter.LayerType.Name(kind) if isinstance(kind, int) else kind
    return _OLD_TYPES.get(name.upper().replace("_", ""), name)


def _from_v1(old: pb.V1LayerParameter) -> pb.LayerParameter:
    layer = pb.LayerParameter(type=current_type(old.type))
    for field, value in old.ListFields():
        if field.name != "type":
            _copy_layer_field(layer, field.name, value)
    return layer


def _from_v0(old: pb.V1LayerParameter) -> pb.LayerParameter:
    kind = current_type(old.layer.type)
    layer = pb.LayerParameter(type=kind, bottom=old.bottom, top=old.top)
    block = getattr(layer, _V0_BLOCKS[kind]) if kind in _V0_BLOCKS else None
    for field, value in old.layer.ListFields():
        name = _V0_RENAMED.get(field.name, field.name.removeprefix("det_"))
        if name in ("name", "blobs", "blobs_lr", "weight_decay", "hdf5_output_param"):
            _copy_layer_field(layer, name, value)
        elif block is not None and name in block.DESCRIPTOR.fields_by_name:
            _copy_field(block, name, value)
        elif name != "type":
            raise InputError(f"a '{old.layer.type}' layer has no use for '{field.name}'; remove it")
    return layer


def _fold_padding_layers(net: pb.NetParameter) -> None:
    paddings: dict[str, pb.V1LayerParameter] = {}
    kept = []
    for old in net.layers:
        for index, bottom in enumerate(old.bottom):
            if bottom in paddings:
                require(
                    old.layer.type in ("conv", "pool"),
                    f"layer '{old.layer.name}': only 'conv' and 'pool' may follow 'padding'",
                )
                old.layer.pad = paddings[bottom].layer.pad
                old.bottom[index] = paddings[bottom].bottom[0]
        for top in old.top:
            paddings.pop(top, None)
        if old.layer.type == "padding" and len(old.bottom) == len(old.top) == 1:
            paddings[old.top[0]] = old
        else:
            kept.append(old)
    if len(kept) < len(net.layers):
        copies = pb.NetParameter(layers=kept)
        net.ClearField("layers")
        net.layers.extend(copies.layers)


def _add_input_layer(net: pb.NetParameter) -> None:
    # Inputs without shapes occur in old weights files only, and Caffe drops them.
    if net.input_shape or net.input_dim:
        dims = net.input_dim
        shapes = [
            *net.input_shape,
            *(pb.BlobShape(dim=dims[start : start + 4]) for start in range(0, len(dims), 4)),
        ]
        require(
            len(shapes) == len(net.input) and len(dims) % 4 == 0,
            "give each 'input' one 'input_shape' or four 'input_dim' lines",
        )
        layer = pb.LayerParameter(name="input", type="Input", top=net.input)
        layer.input_param.shape.extend(shapes)
        net.layer.insert(0, layer)
    net.ClearField("input")
    net.ClearField("input_shape")
    net.ClearField("input_dim")


def _old_transform_fields(layer: pb.LayerParameter) -> list[tuple[Any, str]]:
    return [
        (block, field)
        for block in (layer.data_param, layer.image_data_param, layer.window_data_param)
        for field in ("scale", "mean_file", "crop_size", "mirror")
        if block.HasField(field)
    ]


def _move_transform_fields(layer: pb.LayerParameter) -> None:
    for block, field in _old_transform_fields(layer):
        setattr(layer.transform_param, field, getattr(block, field))
        block.ClearField(field)
