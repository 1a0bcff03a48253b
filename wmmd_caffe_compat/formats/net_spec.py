"""pycaffe's NetSpec: writing a net as Python calls."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wmmd_caffe_compat.errors import InputError, located, suggestion

from . import caffe_pb2 as pb
from .custom_fields import extended, store

# The block that takes a layer's keywords, where the type's name does not tell.
_BLOCKS = {
    "Deconvolution": "convolution",
    "Im2col": "convolution",
    **dict.fromkeys(
        ["ConvolutionDepthwise", "DepthwiseConvolution", "NdConvolution"], "convolution"
    ),
    "NdPooling": "pooling",
    "Normalize": "norm",
    "LSTM": "recurrent",
    "RNN": "recurrent",
}


@dataclass(eq=False)
class Top:
    """Top number `n` of the layer `fn`."""

    fn: Function
    n: int

    def to_proto(self) -> pb.NetParameter:
        return to_proto(self)


class Function:
    """A layer: its type, the tops that it reads, and its keywords."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: dict[str, Any]) -> None:
        self.type_name, self.inputs, self.params = type_name, tuple(inputs), params
        for index, bottom in enumerate(self.inputs):
            if not isinstance(bottom, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(bottom)})")
        self.in_place, self.ntop = params.pop("in_place", False), params.pop("ntop", 1)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


class Layers:
    """`layers.Convolution(bottom, ...)` gives that layer's top, its tops, or the layer if none."""

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        if kind.startswith("__"):
            raise AttributeError(kind)

        def call(*bottoms: Top, **settings: Any) -> Any:
            made = Function(kind, bottoms, settings)
            return made.tops[0] if made.ntop == 1 else made.tops or made

        return call


def param_name_dict() -> dict[str, str]:
    """Each block's name without `_param`, by its message's name without `Parameter`."""
    return {
        field.message_type.name.removesuffix("Parameter"): field.name.removesuffix("_param")
        for field in pb.LayerParameter.DESCRIPTOR.fields
        if field.name.endswith("_param") and field.message_type
    }


def assign_proto(message: Any, name: str, value: Any) -> None:
    """Lists fill repeated fields, and dictionaries fill messages."""
    fields = message.DESCRIPTOR.fields_by_name
    if name not in fields:
        raise InputError(
            f"{message.DESCRIPTOR.name} has no field '{name}'{suggestion(name, fields)}"
        )
    field, slot = fields[name], getattr(message, name)
    if field.is_repeated:
        items: Any = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    else:
        items = [value]
    for item in items:
        if field.message_type:
            inner = slot.add() if field.is_repeated else slot
            inner.SetInParent()
            for key, part in item.items():
                assign_proto(inner, key, part)
        elif field.is_repeated:
            slot.append(item)
        else:
            setattr(message, name, item)


def _fill(layer: Any, kind: str, settings: dict[str, Any]) -> None:
    """A keyword goes to the type's own block if that has it, else to the layer."""
    wanted = _BLOCKS.get(kind, kind).lower()
    blocks = {
        name.removesuffix("_param").replace("_", ""): name
        for name in layer.DESCRIPTOR.fields_by_name
        if name.endswith("_param")
    }
    block_name = blocks.get(wanted) or blocks.get(wanted.removesuffix("loss"))
    block = getattr(layer, block_name) if block_name else layer
    for name, value in settings.items():
        for_layer = (
            name in layer.DESCRIPTOR.fields_by_name and name not in block.DESCRIPTOR.fields_by_name
        )
        assign_proto(layer if for_layer else block, name, value)


def _in_order(calls: Iterable[Function]) -> Iterator[Function]:
    """Each call after its bottoms'. A loop, as deep nets pass Python's recursion limit."""
    done: set[Function] = set()
    stack = list(calls)[::-1]
    while stack:
        waiting = [top.fn for top in stack[-1].inputs if top.fn not in done]
        if waiting:
            stack.append(waiting[0])
        elif (call := stack.pop()) not in done:
            done.add(call)
            yield call


def _net(ends: Iterable[Top | Function], given: dict[Top | Function, str]) -> pb.NetParameter:
    names, numbers = dict(given), Counter[str]()

    def name_of(item: Top | Function, kind: str) -> str:
        if item not in names:
            numbers[kind] += 1
            names[item] = f"{kind}{numbers[kind]}"
        return names[item]

    net = extended(pb.NetParameter())
    blobs: dict[Top, str] = {}
    for call in _in_order(end.fn if isinstance(end, Top) else end for end in ends):
        layer = net.layer.add(type=call.type_name, bottom=[blobs[top] for top in call.inputs])
        for index, top in enumerate(call.tops):
            blobs[top] = layer.bottom[index] if call.in_place else name_of(top, call.type_name)
            layer.top.append(blobs[top])
        layer.name = name_of(call.tops[0] if call.tops else call, call.type_name)
        with located(f"layer '{layer.name}'"):
            _fill(layer, call.type_name, call.params)
    return store(net, pb.NetParameter())


def to_proto(*tops: Top) -> pb.NetParameter:
    """The net that computes `tops`, with automatic names."""
    return _net(tops, {})


class NetSpec:
    """Assigning a layer's top to an attribute or item gives it that name."""

    tops: dict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = {}

    def __setitem__(self, name: str, top: Any) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    __setattr__, __delattr__ = __setitem__, __delitem__

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("tops", ()):
            raise AttributeError(f"the net has no top named '{name}'")
        return self.tops[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tops)

    def keys(self) -> list[str]:
        return list(self.tops)

    def vals(self) -> list[Any]:
        return list(self.tops.values())

    def update(self, other: NetSpec) -> None:
        self.tops.update(other.tops)

    def to_proto(self) -> pb.NetParameter:
        return _net(self.tops.values(), {top: name for name, top in self.tops.items()})


class Parameters:
    """`params.Pooling.MAX` is `PoolingParameter.MAX`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pb, f"{name}Parameter")


layers, params = Layers(), Parameters()
