"""Caffe's rules for which layers run backward, and which blobs get a gradient."""

from collections.abc import Sequence

from wmmd_caffe_compat.layers import Layer

from .splits import Entry

# These never write the diff of labels, indices, flags or a blob that only gives a size.
_WITHOUT_GRADIENT = {
    **dict.fromkeys(["Accuracy", "ArgMax", "Embed", "HDF5Output", "Threshold"], slice(0, None)),
    **dict.fromkeys(["BatchReindex", "Crop", "HingeLoss", "InfogainLoss"], slice(1, None)),
    **dict.fromkeys(["MultinomialLogisticLoss", "SigmoidCrossEntropyLoss"], slice(1, None)),
    **dict.fromkeys(["SoftmaxWithLoss", "LSTM", "RNN"], slice(1, 2)),
    **dict.fromkeys(["DetectionOutput", "PriorBox", "Yolov3DetectionOutput"], slice(0, None)),
    **dict.fromkeys(["Proposal", "ProposalLayer"], slice(0, None)),
    **dict.fromkeys(["CenterLoss", "PSROIPooling", "ROIPooling", "Upsample"], slice(1, None)),
    "SmoothL1Loss": slice(2, None),
    **dict.fromkeys(["ContrastiveLoss", "Filter", "LSTMUnit"], slice(-1, None)),
}


def learned_blobs(layer: Layer, forced: bool) -> list[bool]:
    """Which of its parameters get a gradient: with `force_backward`, frozen ones too."""
    rates = [spec.lr_mult for spec in layer.param.param] + [1.0] * len(layer.blob_specs)
    pairs = zip(layer.blob_specs, rates, strict=False)
    return [spec.learned and (forced or rate != 0) for spec, rate in pairs]


def backward_flows(
    entries: Sequence[Entry], layers: Sequence[Layer], forced: bool
) -> dict[Entry, list[bool]]:
    """For the entries that run backward, which of their bottoms get a gradient."""
    if forced:
        flows = {entry: [True] * len(entry.bottoms) for entry in entries}
    else:
        flows = _leading_to_a_loss(entries, _following_a_parameter(entries, layers))
    for entry, flow in flows.items():
        for index in range(len(flow))[_WITHOUT_GRADIENT.get(entry.kind, slice(0))]:
            flow[index] = False
    return flows


def _following_a_parameter(
    entries: Sequence[Entry], layers: Sequence[Layer]
) -> dict[Entry, list[bool]]:
    needing: set[str] = set()
    flows = {}
    for entry in entries:
        node = entry.node
        learns = node and any(learned_blobs(layers[node.index], forced=False))
        if learns or needing.intersection(entry.bottoms):
            stated = list(node.param.propagate_down) if node else []
            flows[entry] = stated or [name in needing for name in entry.bottoms]
            needing.update(entry.tops)
    return flows


def _leading_to_a_loss(
    entries: Sequence[Entry], flows: dict[Entry, list[bool]]
) -> dict[Entry, list[bool]]:
    under_loss: set[str] = set()
    cut_off: set[str] = set()
    kept = {}
    for entry in reversed(entries):
        flow = [False] * len(entry.bottoms)
        if any(entry.loss_weights) or under_loss.intersection(entry.tops):
            under_loss.update(entry.bottoms)
            if entry in flows and not cut_off.issuperset(entry.tops):
                flow = kept[entry] = flows[entry]
        cut_off.update(name for name, passes in zip(entry.bottoms, flow, strict=True) if not passes)
    return kept
