"""Prototxt fields that users add for their own layers.

The generated classes cannot grow, so these fields travel inside them as unknown fields.
`extended` views a message through a copy of the schema that knows them.
"""

import dataclasses
import typing
import zlib
from functools import cache
from typing import Any, TypeVar

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.message import Message

from . import caffe_pb2 as pb

M = TypeVar("M", bound=Message)

_FIRST_NUMBER = 20_000  # above protobuf's reserved range
_SCALARS = {
    bool: Field.TYPE_BOOL,
    int: Field.TYPE_INT64,
    float: Field.TYPE_DOUBLE,
    str: Field.TYPE_STRING,
}
_declared: dict[str, DescriptorProto] = {}


def declare(name: str, settings: type) -> None:
    """Add the block `name { ... }` to layers, with the fields of the dataclass `settings`."""
    if name in pb.LayerParameter.DESCRIPTOR.fields_by_name:
        raise ValueError(f"layers already have a field named {name}")
    message = DescriptorProto(name=f"Custom_{name}")
    hints = typing.get_type_hints(settings)
    for number, source in enumerate(dataclasses.fields(settings), start=1):
        repeated = typing.get_origin(hints[source.name]) is list
        kind = typing.get_args(hints[source.name])[0] if repeated else hints[source.name]
        label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
        field = message.field.add(name=source.name, number=number, label=label)
        if kind is pb.FillerParameter:
            field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind.DESCRIPTOR.full_name}"
        elif kind in _SCALARS:
            field.type = _SCALARS[kind]
            if source.default is not dataclasses.MISSING:
                default = str(source.default)
                field.default_value = default.lower() if kind is bool else default
        else:
            raise TypeError(
                f"{name}.{source.name}: use bool, int, float, str, FillerParameter or a list of one"
            )
    _declared[name] = message
    _pool.cache_clear()


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    schema = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    layer = next(message for message in schema.message_type if message.name == "LayerParameter")
    for name, message in _declared.items():
        schema.message_type.append(message)
        layer.field.add(
            name=name,
            number=_FIRST_NUMBER + zlib.crc32(name.encode()) % 2**28,
            label=Field.LABEL_OPTIONAL,
            type=Field.TYPE_MESSAGE,
            type_name=f".{schema.package}.{message.name}",
        )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return pool


def extended(message: Message) -> Any:
    """A copy of `message` on which custom fields are ordinary attributes."""
    descriptor: Any = message.DESCRIPTOR
    if _declared:
        descriptor = _pool().FindMessageTypeByName(descriptor.full_name)
    return message_factory.GetMessageClass(descriptor).FromString(
        message.SerializePartialToString()
    )


def store(source: Message, destination: M) -> M:
    """Write an `extended` copy back."""
    destination.ParseFromString(source.SerializePartialToString())
    return destination
