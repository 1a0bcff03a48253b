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
    "LSTM": "recurrent",
    "RNN": "recurrent",
}


@dataclass(frozen=True, eq=False)
class Top:
    call: "_Call"

    def to_proto(self) -> pb.NetParameter:
        return to_proto(self)


class _Call:
    def __init__(self, kind: str, bottoms: Iterable[Top], settings: dict[str, Any]) -> None:
        self.kind, self.bottoms, self.settings = kind, list(bottoms), settings
        if not all(isinstance(bottom, Top) for bottom in self.bottoms):
            raise TypeError(f"the bottoms of {kind} must be tops of other layers")
        self.in_place = settings.pop("in_place", False)
        self.tops = [Top(self) for _ in range(settings.pop("ntop", 1))]


def layer_function(kind: str) -> Callable[..., Any]:
    def call(*bottoms: Top, **settings: Any) -> Any:
        made = _Call(kind, bottoms, settings)
        return made.tops[0] if len(made.tops) == 1 else tuple(made.tops) or made

    return call


def _assign(message: Any, name: str, value: Any) -> None:
    fields = message.DESCRIPTOR.fields_by_name
    if name not in fields:
        raise InputError(
            f"{message.DESCRIPTOR.name} has no field '{name}'{suggestion(name, fields)}"
        )
    field, slot = fields[name], getattr(message, name)
    if field.is_repeated:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    else:
        items = [value]
    for item in items:
        if field.message_type:
            inner = slot.add() if field.is_repeated else slot
            inner.SetInParent()
            for key, part in item.items():
                _assign(inner, key, part)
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
        _assign(layer if for_layer else block, name, value)


def _in_order(calls: Iterable[_Call]) -> Iterator[_Call]:
    """Each call after its bottoms'. A loop, as deep nets pass Python's recursion limit."""
    done: set[_Call] = set()
    stack = list(calls)[::-1]
    while stack:
        waiting = [top.call for top in stack[-1].bottoms if top.call not in done]
        if waiting:
            stack.append(waiting[0])
        elif (call := stack.pop()) not in done:
            done.add(call)
            yield call


def _net(ends: Iterable[Top | _Call], given: dict[Top | _Call, str]) -> pb.NetParameter:
    names, numbers = dict(given), Counter[str]()

    def name_of(item: Top | _Call, kind: str) -> str:
        if item not in names:
            numbers[kind] += 1
            names[item] = f"{kind}{numbers[kind]}"
        return names[item]

    net = extended(pb.NetParameter())
    blobs: dict[Top, str] = {}
    for call in _in_order(end.call if isinstance(end, Top) else end for end in ends):
        layer = net.layer.add(type=call.kind, bottom=[blobs[top] for top in call.bottoms])
        for index, top in enumerate(call.tops):
            blobs[top] = layer.bottom[index] if call.in_place else name_of(top, call.kind)
            layer.top.append(blobs[top])
        layer.name = name_of(call.tops[0] if call.tops else call, call.kind)
        with located(f"layer '{layer.name}'"):
            _fill(layer, call.kind, call.settings)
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

    def update(self, other: "NetSpec") -> None:
        self.tops.update(other.tops)

    def to_proto(self) -> pb.NetParameter:
        return _net(self.tops.values(), {top: name for name, top in self.tops.items()})


class _Params:
    """`params.Pooling.MAX` is `PoolingParameter.MAX`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pb, f"{name}Parameter")


params = _Params()
