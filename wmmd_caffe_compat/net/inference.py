"""Preparing any net, deploy or train_val, for prediction and conversion."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.data.transformer import forced_color, read_transform
from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.weights import read_weights
from wmmd_caffe_compat.layers import LAYERS, Context, Shape
from wmmd_caffe_compat.layers.data.array_files import HDF5Output, MemoryData
from wmmd_caffe_compat.layers.data.inputs import DummyData, Input
from wmmd_caffe_compat.layers.data.streams import Stream
from wmmd_caffe_compat.layers.stock.scoring import Accuracy

from .deploy import extract
from .graph import Graph, Node
from .loading import NetSource, read_net
from .module import NetModule
from .roles import class_losses, hide_target_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Deployment:
    """A net that predicts. Its Input layer records what the data layer did to an image.

    Stock Caffe accepts `transform_param` and `image_data_param` there, and ignores them.
    """

    source: NetSource
    outputs: list[str]

    @property
    def states_preprocessing(self) -> bool:
        return self.source.param.layer[0].HasField("transform_param")

    def override(
        self,
        resize: Sequence[int] = (),
        mean_value: Sequence[float] = (),
        mean_file: StrPath | None = None,
        scale: float | None = None,
    ) -> None:
        """Record a user's word on preprocessing, in place of the prototxt's."""
        if not (resize or mean_value or mean_file or scale is not None):
            return
        layer, shape = self.source.param.layer[0], self._input_shape()
        transform = layer.transform_param
        transform.SetInParent()
        if mean_value or mean_file:
            transform.ClearField("mean_file")
            transform.mean_value[:] = mean_value
        if mean_file:
            transform.mean_file = str(find(mean_file, self.source.origin).absolute())
        if scale is not None:
            transform.scale = scale
        if resize:
            require(len(shape) == 4, "--resize applies to nets that take images")
            require(len(resize) <= 2, "--resize takes a size, or a height and a width")
            _record_size(layer, resize[0], resize[-1])

    def preprocessing(self) -> Preprocessing:
        """Images that the prototxt gives no size take the mean image's, or else the input's."""
        layer, shape = self.source.param.layer[0], self._input_shape()
        if len(shape) == 4 and not self.states_preprocessing:
            log.warning(
                "The prototxt does not say how to preprocess, so images stay BGR from 0 to 255. "
                "Give --mean-value, --mean-file or --scale if the net was trained with them"
            )
        stated = read_transform(layer.transform_param, self.source.origin)
        if len(shape) != 4:
            return stated
        size = layer.image_data_param.new_height, layer.image_data_param.new_width
        if not all(size):
            height, width = shape[2:] if stated.mean_image is None else stated.mean_image.shape[:2]
            size = height, width
        crops = size != shape[2:] or stated.crop
        require(
            not crops or shape[2] == shape[3], f"images of {size} cannot be cropped to {shape[2:]}"
        )
        form = ImageFormat(*size, color={1: False, 3: True}.get(shape[1]))
        return replace(stated, form=form, crop=shape[2] if crops else 0)

    def _input_shape(self) -> Shape:
        layer = self.source.param.layer[0]
        require(
            layer.input_param.shape and layer.top[1:] in ([], ["im_info"]),
            "preprocessing applies to a net with one input",
        )
        return tuple(layer.input_param.shape[0].dim)


def read_staged(model: StrPath, dialect: str = "", stages: str = "") -> NetSource:
    """`stages` has commas between its names, as Caffe's -stage does."""
    source = read_net(model)
    if dialect:
        source.param.dialect = dialect
    if stages:
        source.param.state.stage.extend(stages.split(","))
    return source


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
        if not found and graph.of_kind(DummyData):
            _make_inputs(selected, context)
            graph = Graph(selected.param)
            param, outputs = extract(graph, wanted, shape_of)
        require(not given, f"it has no input named {listing(given)}")
    param.name = source.param.name
    for loss in losses.values():
        name = "prob" if "prob" not in graph.latest else "softmax_prob"
        softmax = param.layer.add(name=name, type="Softmax", bottom=outputs, top=[name])
        if loss.param.softmax_param.HasField("axis"):
            softmax.softmax_param.axis = loss.param.softmax_param.axis
        outputs = [name]
    if len(found) == 1:
        _record_preprocessing(found[0].param, param.layer[0], source.origin)
    return Deployment(NetSource(param, source.origin), outputs)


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


def _make_inputs(source: NetSource, context: Context) -> None:
    """In a net that has no other input, DummyData blobs are there for a script to write into."""
    for layer in source.param.layer:
        if layer.type == "DummyData":
            shapes = _shapes_alone(layer, source, context)
            layer.CopyFrom(pb.LayerParameter(name=layer.name, type="Input", top=layer.top))
            for shape in shapes:
                layer.input_param.shape.add(dim=shape)


def _shapes_alone(layer: pb.LayerParameter, source: NetSource, context: Context) -> list[Shape]:
    net = NetModule(NetSource(pb.NetParameter(layer=[layer]), source.origin), context)
    return [net.shapes[value] for value in net.graph.nodes[0].tops]


def _image_format(layer: pb.LayerParameter) -> ImageFormat | None:
    """None for a layer that says nothing of preprocessing."""
    if layer.type == "Input" and not layer.HasField("transform_param"):
        return None
    if "transform_param" not in LAYERS[layer.type].fields:
        return None
    if layer.HasField("image_data_param"):
        images = layer.image_data_param
        return ImageFormat(images.new_height, images.new_width, images.is_color)
    arrays = layer.array_data_param
    return ImageFormat(arrays.new_height, arrays.new_width, forced_color(layer.transform_param))


def _record_preprocessing(
    data: pb.LayerParameter, inputs: pb.LayerParameter, origin: Path | None
) -> None:
    if not (form := _image_format(data)):
        return
    transform = inputs.transform_param
    transform.SetInParent()
    transform.MergeFrom(data.transform_param)
    for only_trains in ("mirror", "center_crop"):
        transform.ClearField(only_trains)
    if transform.mean_file:
        with suppress(InputError):  # only what uses the mean needs its file
            transform.mean_file = str(find(transform.mean_file, origin).absolute())
    if form.height or form.color is not None:
        _record_size(inputs, form.height, form.width)


def _record_size(inputs: pb.LayerParameter, height: int, width: int) -> None:
    images = inputs.image_data_param
    images.new_height, images.new_width = height, width
    images.is_color = inputs.input_param.shape[0].dim[1] != 1


def _input_shape(
    node: Node,
    value: int,
    source: NetSource,
    context: Context,
    graph: Graph,
    weights: Sequence[Path],
) -> Shape:
    index, form = node.tops.index(value), _image_format(node.param)
    crop = node.param.transform_param.crop_size if form and index == 0 else 0
    is_image = index == 0 and node.kind is not Input
    if is_image and form and form.color is not None and (crop or form.height):
        return 1, 3 if form.color else 1, crop or form.height, crop or form.width
    try:
        shape = _shapes_alone(node.param, source, context)[index]
    except InputError as error:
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
