"""Flatbuffers to and from the plain dicts and lists that `flatc --json` would print.

`generated/` describes each schema with these classes. Writing goes through the `flatbuffers`
package. Reading does not: that package cannot verify a buffer, and it imports NumPy, which would
double the start-up time of a compile that only needs a descriptor.
"""

import struct
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flatbuffers import Builder

_U32 = struct.Struct("<I")
_I32 = struct.Struct("<i")
_U16 = struct.Struct("<H")
IDENTIFIER = slice(8, 12)
"""Where a size-prefixed flatbuffer has its four letters."""


class Malformed(ValueError):
    """The bytes are not a flatbuffer of the expected schema."""


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        # Offsets may share their target, so a small buffer could otherwise decode to a huge tree.
        self._budget = 4 * len(data)

    def follow(self, at: int) -> int:
        return at + _U32.unpack_from(self.data, at)[0]

    def sequence(self, at: int, item_size: int) -> tuple[int, int]:
        """The start and the length of the vector or string that the offset `at` points to."""
        at = self.follow(at)
        (count,) = _U32.unpack_from(self.data, at)
        self._budget -= count * item_size
        if at + 4 + count * item_size > len(self.data) or self._budget < 0:
            raise Malformed("a list is longer than the file")
        return at + 4, count


class Type:
    """A field's type. Unless it is `Inline`, the field holds the offset of the value."""

    size = 4

    def absent(self) -> Any:
        return None

    def read(self, reader: Reader, at: int) -> Any:
        raise NotImplementedError

    def read_many(self, reader: Reader, at: int, count: int) -> list[Any]:
        return [self.read(reader, at + index * self.size) for index in range(count)]

    def write(self, builder: "Builder", value: Any) -> int:
        """Puts the value in the buffer, and returns its offset."""
        raise NotImplementedError

    def write_many(self, builder: "Builder", values: Any) -> int:
        offsets = [self.write(builder, value) for value in values]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()


class Inline(Type):
    alignment: int

    def pack(self, value: Any) -> bytes:
        raise NotImplementedError

    def write(self, builder: "Builder", value: Any) -> int:
        builder.Prep(self.alignment, self.size)
        _place(builder, self.pack(value))
        return builder.Offset()

    def write_many(self, builder: "Builder", values: Any) -> int:
        builder.StartVector(self.size, len(values), self.alignment)
        _place(builder, b"".join(map(self.pack, values)))
        return builder.EndVector()


def _place(builder: "Builder", data: bytes) -> None:
    end = builder.Head()
    builder.head = end - len(data)
    builder.Bytes[builder.head : end] = data


class Scalar(Inline):
    def __init__(self, code: str) -> None:
        self._code = code
        self._format = struct.Struct(f"<{code}")
        self.size = self.alignment = self._format.size
        self._zero = self._format.unpack(bytes(self.size))[0]

    def absent(self) -> Any:
        return self._zero

    def read(self, reader: Reader, at: int) -> Any:
        return self._format.unpack_from(reader.data, at)[0]

    def read_many(self, reader: Reader, at: int, count: int) -> list[Any]:
        return list(struct.unpack_from(f"<{count}{self._code}", reader.data, at))

    def pack(self, value: Any) -> bytes:
        return self._format.pack(value)


class Enum(Inline):
    """A name, or the number where the schema has no name for it."""

    def __init__(self, scalar: Scalar, **codes: int) -> None:
        self._scalar = scalar
        self.size = self.alignment = scalar.size
        self.codes = codes
        self.names = {code: name for name, code in codes.items()}

    def absent(self) -> Any:
        return self.names.get(0, 0)

    def read(self, reader: Reader, at: int) -> Any:
        code = self._scalar.read(reader, at)
        return self.names.get(code, code)

    def pack(self, value: Any) -> bytes:
        return self._scalar.pack(self.codes.get(value, value))


class Struct(Inline):
    """Fields that follow one another with no padding."""

    def __init__(self, **fields: Inline) -> None:
        self.fields = fields
        self.size = sum(field.size for field in fields.values())
        self.alignment = max(field.alignment for field in fields.values())

    def read(self, reader: Reader, at: int) -> Any:
        values = {}
        for name, field in self.fields.items():
            values[name] = field.read(reader, at)
            at += field.size
        return values

    def pack(self, value: Any) -> bytes:
        return b"".join(field.pack(value[name]) for name, field in self.fields.items())


class String(Type):
    def absent(self) -> Any:
        return ""

    def read(self, reader: Reader, at: int) -> Any:
        start, length = reader.sequence(at, 1)
        return reader.data[start : start + length].decode(errors="surrogateescape")

    def write(self, builder: "Builder", value: Any) -> int:
        return builder.CreateString(value, errors="surrogateescape")


class Vector(Type):
    def __init__(self, item: Type) -> None:
        self.item = item

    def absent(self) -> Any:
        return []

    def read(self, reader: Reader, at: int) -> Any:
        return self.item.read_many(reader, *reader.sequence(at, self.item.size))

    def write(self, builder: "Builder", value: Any) -> int:
        return self.item.write_many(builder, value)


class Table(Type):
    """Fields in the order of their ids. Those that are missing or None are not written."""

    def __init__(self, **fields: Type) -> None:
        self.fields = fields

    def read(self, reader: Reader, at: int) -> Any:
        data, at = reader.data, reader.follow(at)
        vtable = at - _I32.unpack_from(data, at)[0]
        if vtable < 0:
            raise Malformed("an offset points before the file")
        count = min(len(self.fields), _U16.unpack_from(data, vtable)[0] // 2 - 2)
        offsets = iter(struct.unpack_from(f"<{count}H", data, vtable + 4))
        return {
            name: field.read(reader, at + offset)
            if (offset := next(offsets, 0))
            else field.absent()
            for name, field in self.fields.items()
        }

    def write(self, builder: "Builder", value: Any) -> int:
        given = [
            (slot, field, item if isinstance(field, Inline) else field.write(builder, item))
            for slot, (name, field) in enumerate(self.fields.items())
            if (item := value.get(name)) is not None
        ]
        builder.StartObject(len(self.fields))
        for slot, field, item in given:
            if isinstance(field, Inline):
                field.write(builder, item)
            else:
                builder.PrependUOffsetTRelative(item)
            builder.Slot(slot)
        return builder.EndObject()


def decode(root: Table, data: bytes) -> dict[str, Any]:
    """The contents of a size-prefixed flatbuffer. Raises `Malformed`."""
    if len(data) != encoded_size(data):
        raise Malformed(f"it has {len(data):,} B where its header says {encoded_size(data):,}")
    try:
        return root.read(Reader(data), 4)
    except struct.error:
        raise Malformed("an offset points past the end of the file") from None


def encoded_size(start: bytes) -> int:
    """The size of the flatbuffer that begins with these bytes, its prefix included."""
    return 4 + int.from_bytes(start[:4], "little")


def encode(root: Table, identifier: bytes, value: dict[str, Any]) -> bytes:
    from flatbuffers import Builder

    builder = Builder()
    builder.FinishSizePrefixed(root.write(builder, value), identifier)
    return bytes(builder.Output())
