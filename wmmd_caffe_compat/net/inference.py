"""Preparing any net, deploy or train_val, for prediction and conversion."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.transformer import forced_color
from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import find
from wmmd_caffe_compat.formats.weights import read_weights
from wmmd_caffe_compat.layers import LAYERS, Context, Shape
from wmmd_caffe_compat.layers.data.array_files import HDF5Output, MemoryData
from wmmd_caffe_compat.layers.data.inputs import Input
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.stock.scoring import Accuracy

from .deploy import class_losses, extract
from .domains import hide_target_labels
from .graph import Graph, Node
from .loading import NetSource
from .module import NetModule


@dataclass(frozen=True)
class Preprocessing:
    """What the net's data layer did to an image: decode and resize, then `transform`."""

    form: ImageFormat
    transform: pb.TransformationParameter

    def record(self, layer: pb.LayerParameter, origin: Path | None) -> None:
        """Note it on an Input layer, in stock Caffe's fields."""
        layer.transform_param.CopyFrom(self.transform)
        layer.transform_param.ClearField("mirror")
        if self.transform.mean_file:
            with suppress(InputError):
                layer.transform_param.mean_file = str(
                    find(self.transform.mean_file, origin).absolute()
                )
        if self.form.height or self.form.color is not None:
            images = layer.image_data_param
            images.new_height, images.new_width = self.form.height, self.form.width
            images.is_color = layer.input_param.shape[0].dim[1] != 1


@dataclass(frozen=True)
class Deployment:
    source: NetSource
    outputs: list[str]
    preprocessing: Preprocessing | None  # None where the prototxt does not say


def deployment(
    source: NetSource,
    context: Context,
    shapes: Mapping[str, Shape] | None = None,
    blobs: Sequence[str] = (),
    stages: tuple[str, ...] = (),
    weights: Sequence[Path] = (),
) -> Deployment:
    """The net that computes `blobs`, by default its predictions, from Input layers.

    `shapes` gives inputs' shapes by name, or under "" for the only input.
    """
    selected = _predicting_phase(source, stages)
    with located(source):
        graph = Graph(selected.param)
        trains = any(_only_measures(node) or _reads_data(node) for node in graph.nodes)
        losses = {} if blobs or not trains else _main_loss(source, graph, stages)
        wanted = [graph.value(name) for name in blobs] or list(losses)
        wanted = wanted or (_predictions(graph) if trains else list(graph.outputs.values()))
        found: list[Node] = []
        given = dict(shapes or {})

        def shape_of(value: int) -> Shape:
            found.append(node := graph.producers[value])
            stated = given.pop(graph.names[value], None) or given.pop("", None)
            return stated or _input_shape(node, value, selected, context, graph, weights)

        param, outputs = extract(graph, wanted, shape_of)
        require(not given, f"it has no input named {listing(given)}")
    param.name = source.param.name
    for loss in losses.values():
        name = "prob" if "prob" not in graph.latest else "softmax_prob"
        softmax = param.layer.add(name=name, type="Softmax", bottom=outputs, top=[name])
        if loss.param.softmax_param.HasField("axis"):
            softmax.softmax_param.axis = loss.param.softmax_param.axis
        outputs = [name]
    preprocessing = _preprocessing(found[0].param) if len(found) == 1 else None
    if preprocessing:
        preprocessing.record(param.layer[0], source.origin)
    return Deployment(NetSource(param, source.origin), outputs, preprocessing)


def trained_module(deployed: Deployment, context: Context, weights: Sequence[Path]) -> NetModule:
    """A layer that the weights leave out is an error here, because it would predict noise."""
    net = NetModule(deployed.source.in_phase(pb.TEST), context, weights, complete=bool(weights))
    return net.requires_grad_(False)


def _predicting_phase(source: NetSource, stages: tuple[str, ...]) -> NetSource:
    """The TEST phase, unless only the TRAIN phase has data. Unstated stages are tried too."""
    named = {x for layer in source.param.layer for rule in layer.include for x in rule.stage}
    attempts = [
        (pb.TEST, stages),
        *((pb.TEST, (x,)) for x in sorted(named) if not stages),
        (pb.TRAIN, stages),
    ]
    faults = []
    for phase, tried in attempts:
        try:
            selected = source.in_phase(phase, stages=tried)
            with located(source):
                hide_target_labels(selected.param)
            return selected
        except InputError as error:
            faults.append(error)
    raise faults[0]


def _main_loss(source: NetSource, graph: Graph, stages: tuple[str, ...]) -> dict[int, Node]:
    """The main softmax loss by its scores' value in `graph`, even if it only runs in training."""
    for loss in class_losses(graph):
        return {loss.bottoms[0]: loss}
    with suppress(InputError):  # the file may have no usable TRAIN phase
        training = source.in_phase(pb.TRAIN, stages=stages).param
        hide_target_labels(training)
        for loss in class_losses(trained := Graph(training)):
            _, (scores,) = extract(trained, loss.bottoms[:1], lambda _: ())
            return {graph.value(scores): loss}
    return {}


def _only_measures(node: Node) -> bool:
    return node.kind.is_loss or node.kind in (Accuracy, HDF5Output)


def _reads_data(node: Node) -> bool:
    return issubclass(node.kind, Stream | MemoryData)


def _predictions(graph: Graph) -> list[int]:
    """What losses and Accuracy layers judge, and the outputs that are not their verdicts."""
    judged = [x.bottoms[0] for x in graph.nodes if _only_measures(x)]
    weighted = [
        value for value in judged if any(any(x.loss_weights) for x in graph.consumers(value))
    ]
    outputs = [
        value
        for value in graph.outputs.values()
        if graph.producers[value].bottoms and not _only_measures(graph.producers[value])
    ]
    values = [
        x for x in dict.fromkeys(outputs + (weighted or judged)) if graph.producers[x].bottoms
    ]
    require(values, "it computes nothing to predict with; name a blob")
    return values


def _preprocessing(layer: pb.LayerParameter) -> Preprocessing | None:
    """An Input layer may record it too: stock Caffe accepts these blocks there and ignores them."""
    if layer.type == "Input" and not layer.HasField("transform_param"):
        return None
    if "transform_param" not in LAYERS[layer.type].fields:
        return None
    color = forced_color(layer.transform_param)
    if layer.HasField("image_data_param"):
        images = layer.image_data_param
        form = ImageFormat(images.new_height, images.new_width, images.is_color)
    else:
        form = ImageFormat(
            layer.array_data_param.new_height, layer.array_data_param.new_width, color
        )
    return Preprocessing(form, layer.transform_param)


def _input_shape(
    node: Node,
    value: int,
    source: NetSource,
    context: Context,
    graph: Graph,
    weights: Sequence[Path],
) -> Shape:
    index, known = node.tops.index(value), _preprocessing(node.param)
    if known and index == 0 and known.form.color is not None and node.kind is not Input:
        crop, form = known.transform.crop_size, known.form
        if crop or form.height:
            return 1, 3 if form.color else 1, crop or form.height, crop or form.width
    try:
        alone = NetSource(pb.NetParameter(layer=[node.param]), source.origin)
        shape = NetModule(alone, context).shapes[index]
    except InputError as error:
        crop = known.transform.crop_size if known and index == 0 else 0
        if crop and (channels := _channels(graph, node, weights)):
            return 1, channels, crop, crop
        raise InputError(
            f"the shape of '{graph.names[value]}' depends on data that is not here; state it, "
            f"such as --input-shape 1,3,224,224 ({error})"
        ) from None
    return shape if node.kind is Input or index else (1, *shape[1:])


def _channels(graph: Graph, data: Node, weights: Sequence[Path]) -> int:
    """From the mean values, or else from the first convolution's weights."""
    if len(data.param.transform_param.mean_value) > 1:
        return len(data.param.transform_param.mean_value)
    first = next((x.param for x in graph.nodes if x.param.type == "Convolution"), None)
    for layer in (layer for path in weights for layer in read_weights(path)):
        if first and layer.name == first.name and layer.blobs[0].values.ndim == 4:
            return layer.blobs[0].values.shape[1] * first.convolution_param.group
    return 0
