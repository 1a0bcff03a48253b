"""Prototxt fields that users add for their own layers.

The generated classes cannot grow, so these fields travel inside them as unknown fields.
`extended` views a message through a copy of the schema that knows them.
"""

import dataclasses
import typing
import zlib
from enum import IntEnum
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.message import Message

from . import caffe_pb2 as pb

_FIRST_NUMBER = 20_000  # above protobuf's reserved range
_REPLACEABLE_NUMBERS = range(9100, 9200)  # the blocks whose names several forks use
_SCALARS = {
    bool: Field.TYPE_BOOL,
    int: Field.TYPE_INT64,
    float: Field.TYPE_DOUBLE,
    str: Field.TYPE_STRING,
}
_declared: dict[str, DescriptorProto] = {}


def declare(name: str, settings: type) -> None:
    """Add the block `name { ... }` to layers, with the fields of the dataclass `settings`."""
    known = pb.LayerParameter.DESCRIPTOR.fields_by_name.get(name)
    if known and known.number not in _REPLACEABLE_NUMBERS:
        raise ValueError(f"layers already have a field named {name}")
    _declared[name] = _message(f".{pb.DESCRIPTOR.package}", f"Custom_{name}", settings)
    _pool.cache_clear()


def _message(scope: str, name: str, settings: type) -> DescriptorProto:
    message, scope = DescriptorProto(name=name), f"{scope}.{name}"
    hints = typing.get_type_hints(settings)
    for number, source in enumerate(dataclasses.fields(settings), start=1):
        repeated = typing.get_origin(hints[source.name]) is list
        kind = typing.get_args(hints[source.name])[0] if repeated else hints[source.name]
        label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
        field = message.field.add(name=source.name, number=number, label=label)
        inner, default = f"Type_{source.name}", source.default
        if kind in _SCALARS:
            field.type = _SCALARS[kind]
            if default is not dataclasses.MISSING:
                field.default_value = str(default).lower() if kind is bool else str(default)
        elif isinstance(kind, type) and issubclass(kind, IntEnum):
            # In a message of its own, because protobuf lets no two sibling enums share a name.
            values = message.nested_type.add(name=inner).enum_type.add(name="Choice").value
            for member in kind:
                values.add(name=member.name, number=member)
            field.type, field.type_name = Field.TYPE_ENUM, f"{scope}.{inner}.Choice"
            if default is not dataclasses.MISSING:
                field.default_value = kind(default).name
        elif isinstance(kind, type) and dataclasses.is_dataclass(kind):
            message.nested_type.append(_message(scope, inner, kind))
            field.type, field.type_name = Field.TYPE_MESSAGE, f"{scope}.{inner}"
        elif kind in (pb.FillerParameter, pb.BlobShape):
            field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind.DESCRIPTOR.full_name}"
        else:
            raise TypeError(
                f"{settings.__name__}.{source.name}: use bool, int, float, str, an IntEnum, a "
                "dataclass, FillerParameter, BlobShape or a list of one"
            )
    return message


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    schema = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    layer = next(message for message in schema.message_type if message.name == "LayerParameter")
    for name, message in _declared.items():
        schema.message_type.append(message)
        for replaced in [field for field in layer.field if field.name == name]:
            layer.field.remove(replaced)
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


def store[M: Message](source: Message, destination: M) -> M:
    """Write an `extended` copy back."""
    destination.ParseFromString(source.SerializePartialToString())
    return destination
