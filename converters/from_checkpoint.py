"""Putting a modern checkpoint's weights into a Caffe net."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.blobs import StoredBlob
from wmmd_caffe_compat.formats.weights import StoredLayer
from wmmd_caffe_compat.layers.stock.convolution import Convolution
from wmmd_caffe_compat.net.graph import Node
from wmmd_caffe_compat.net.module import NetModule

from . import checking
from .checkpoints import read_checkpoint
from .matching import Blobs, Matcher

log = logging.getLogger(__name__)

Inputs = tuple[Preprocessing, Preprocessing]  # the checkpoint's, and the net's


def _input_map(net: NetModule, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, slice]:
    """The checkpoint's input, with its channels in `order`, is gain * the net's + offset."""
    (theirs, ours), shape = inputs, net.shapes[0]
    require(len(shape) == 4, "input scaling applies to a net that takes images")
    require(ours.mean_image is None, "a mean image cannot be folded into weights; use mean values")
    order = np.s_[:] if theirs.rgb == ours.rgb else np.s_[::-1]
    mean, gain = theirs.mean_at(shape)[order], theirs.gain_at(shape)[order]
    offset = (ours.mean_at(shape) - mean) * gain
    return (gain / ours.gain_at(shape)).ravel(), offset.ravel(), order


def _fold_input(net: NetModule, blobs: dict[Node, Blobs], inputs: Inputs) -> None:
    gain, offset, order = _input_map(net, inputs)
    for node in (node for value in net.inputs.values() for node in net.graph.consumers(value)):
        layer = net.layers[node.index]
        require(
            type(layer) is Convolution and layer.groups == 1 and node in blobs,
            f"input scaling folds only into a plain convolution, not {node}",
        )
        assert isinstance(layer, Convolution)
        weight = blobs[node][0][:, order]
        blobs[node][0] = weight * gain[:, None, None]
        if np.abs(offset).max() > 1e-4:
            exact = inputs[0].mean_at(net.shapes[0]).ravel()[order]
            require(
                not any(layer.pad) and len(blobs[node]) > 1,
                f"{node} pads its input or has no bias, so the net must subtract the checkpoint's "
                f"own mean; give it the mean values {','.join(f'{x:g}' for x in exact)}",
            )
            blobs[node][1] = blobs[node][1] + np.einsum("oihw,i->o", weight, offset)


def import_checkpoint(
    net: NetModule,
    path: Path,
    names: Mapping[str, str] | None = None,
    inputs: Inputs | None = None,
) -> tuple[list[int], float | None]:
    """Fill `net`. Returns the layers filled, and for a whole ONNX model the largest error.

    The difference between the two `inputs` is folded into the first convolution.
    """
    is_onnx = path.suffix.lower() == ".onnx"
    unknown = set(names or ()) - {node.param.name for node in net.graph.nodes}
    require(not unknown, f"--rename: the net has no layer {listing(unknown)}")
    modules = read_checkpoint(path)
    with located(path):
        matched = Matcher(net, modules, names or {}, is_onnx)
        lost = [
            node
            for node, (scale, shift) in matched.affine.items()
            if (scale != 1).any() or shift.any()
        ]
        require(
            not lost, f"it has a scale and shift for {listing(lost)}; add a Scale layer after each"
        )
        if inputs:
            _fold_input(net, matched.blobs, inputs)
        net.params.copy(
            [
                StoredLayer(
                    node.param.name, {i: StoredBlob(np.asarray(x)) for i, x in enumerate(blobs)}
                )
                for node, blobs in matched.blobs.items()
            ]
        )
    left = [
        x.param.name
        for x in net.graph.nodes
        if net.layers[x.index].blobs and x not in matched.blobs
    ]
    if left:
        log.warning(
            "The checkpoint has nothing for these layers, which are left out: %s",
            listing(left, len(left)),
        )
    if matched.unused:
        log.warning("These parts of the checkpoint are not used: %s", listing(matched.unused))
    error = (
        _compare_with_onnx(net, path, inputs) if is_onnx and not (left or matched.unused) else None
    )
    return [node.index for node in matched.blobs], error


def _compare_with_onnx(net: NetModule, path: Path, inputs: Inputs | None) -> float:
    """The model's first output must be one of the net's blobs: the net may go on to a Softmax."""
    session = checking.onnx_session(path)
    feed, given = next(checking.trials(net, [])), {}
    require(
        len(session.get_inputs()) == len(feed),
        f"{path}: it and the net differ in their number of inputs",
    )
    for wanted, value in zip(session.get_inputs(), feed, strict=True):
        rows = wanted.shape[0] if isinstance(wanted.shape[0], int) else len(feed[value])
        given[wanted.name] = feed[value] = np.resize(feed[value], (rows, *feed[value].shape[1:]))
        if inputs:
            gain, offset, order = _input_map(net, inputs)
            feed[value] = (
                (feed[value][:, order] - offset[:, None, None]) / gain[:, None, None]
            ).astype("f4")
    try:
        theirs = session.run(None, given)[0]
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"{path}: it does not take the net's inputs ({error})") from None
    ends = list(net.graph.outputs.values())
    ends += [
        net.graph.producers[x].bottoms[0]
        for x in ends
        if net.graph.producers[x].param.type == "Softmax"
    ]
    ours = [
        x.reshape(theirs.shape)
        for x in checking.net_results(net, feed, ends)
        if x.size == theirs.size
    ]
    difference = min((checking.relative_error(x, theirs) for x in ours), default=np.inf)
    require(
        difference <= checking.TOLERANCE,
        f"{path}: with its weights the net's output differs by {difference:.2g}, so they are not "
        "the same model. Check padding, pooling (round_mode) and activations in the prototxt",
    )
    return difference
