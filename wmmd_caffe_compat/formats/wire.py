"""Lifting the large fields out of a protobuf message without copying them.

Protobuf's parser copies every field twice on its way to NumPy, which for a large model costs
more than all else in loading it. So the blobs' bytes are located here, and it parses the rest.
"""

from collections.abc import Collection

from google.protobuf.message import DecodeError, Message

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

Fields = dict[int, list[memoryview]]


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError("a number is cut short")


def parse_without[M: Message](
    data: memoryview, kind: type[M], numbers: Collection[int]
) -> tuple[M, Fields]:
    """The message less its length-delimited fields of those numbers, and views of those fields."""
    lifted: Fields = {number: [] for number in numbers}
    rest, kept_from, end = [], 0, 0
    while end < len(data):
        tag, body = _varint(data, start := end)
        number, form = divmod(tag, 8)
        if not number or form not in (_VARINT, _DELIMITED, *_FIXED_SIZES):
            raise DecodeError("not a field")
        size, body = (_FIXED_SIZES[form], body) if form in _FIXED_SIZES else _varint(data, body)
        end = body if form == _VARINT else body + size
        if end > len(data):
            raise DecodeError("a field is cut short")
        if form == _DELIMITED and number in lifted:
            lifted[number].append(data[body:end])
            rest.append(data[kept_from:start])
            kept_from = end
    return kind.FromString(b"".join([*rest, data[kept_from:]])), lifted
