"""Conversions between MLIR attributes and the plain values of `hardware.params`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
)
from xdsl.ir import Attribute

from ttmlir_py.dialects.attributes import SYNTAXES, TTAttr
from ttmlir_py.dialects.attributes.configs import FIELDS, FULL_NAMES
from ttmlir_py.dialects.attributes.dense import DenseAttr
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Dense, Params
from ttmlir_py.hardware.tensors import Layout

Value = TypeVar("Value")


class Codec(Generic[Value]):
    """One kind of attribute. `decode` raises TypeError for an attribute of another kind."""

    def __init__(
        self,
        description: str,
        decode: Callable[[Any], Value],
        encode: Callable[[Value], Attribute],
    ) -> None:
        self.description = description
        self.decode = decode
        self.encode = encode


def _flag(attribute: Attribute) -> bool:
    if not isinstance(attribute, IntegerAttr):
        raise TypeError
    return bool(attribute.value.data)


def _integer(attribute: Attribute) -> int:
    """Not `true`, which xDSL holds as -1."""
    if not isinstance(attribute, IntegerAttr) or attribute.type == builtin.i1:
        raise TypeError
    return attribute.value.data


def _count(attribute: Attribute) -> int:
    if (number := _integer(attribute)) < 0:
        raise TypeError
    return number


def _number(attribute: Attribute) -> int | float:
    return attribute.value.data if isinstance(attribute, FloatAttr) else _integer(attribute)


def _string(attribute: Attribute) -> str:
    if not isinstance(attribute, StringAttr):
        raise TypeError
    return attribute.data


def _integers(attribute: Attribute) -> tuple[int, ...]:
    if isinstance(attribute, DenseArrayBase) and isinstance(attribute.elt_type, IntegerType):
        return tuple(map(int, attribute.get_values()))
    if not isinstance(attribute, ArrayAttr):
        raise TypeError
    return tuple(map(_integer, attribute.data))


def _integer_or_integers(attribute: Attribute) -> int | tuple[int, ...]:
    return _integer(attribute) if isinstance(attribute, IntegerAttr) else _integers(attribute)


def _integer_codec(width: int, signedness: Signedness = Signedness.SIGNLESS) -> Codec[int]:
    element = IntegerType(width, signedness)
    encode = lru_cache(4096)(lambda n: IntegerAttr(n, element))
    if signedness is Signedness.UNSIGNED:
        return Codec("an integer, zero or more", _count, encode)
    return Codec("an integer", _integer, encode)


def _dense_array_codec(element: IntegerType) -> Codec[tuple[int, ...]]:
    encode = lru_cache(4096)(lambda values: DenseArrayBase.from_list(element, values))
    return Codec("an array of integers", _integers, encode)


def _encode_number(value: int | float) -> Attribute:
    if isinstance(value, float):
        return F32.encode(value)
    return (I32 if -(2**31) <= value < 2**31 else I64).encode(value)


BOOL = Codec("true or false", _flag, lru_cache(2)(IntegerAttr.from_bool))
I32 = _integer_codec(32)
I64 = _integer_codec(64)
SI8 = _integer_codec(8, Signedness.SIGNED)
SI32 = _integer_codec(32, Signedness.SIGNED)
SI64 = _integer_codec(64, Signedness.SIGNED)
UI32 = _integer_codec(32, Signedness.UNSIGNED)
F32 = Codec("a float", lambda a: float(_number(a)), lambda x: FloatAttr(x, builtin.f32))
NUMBER = Codec("a number", _number, _encode_number)
"""A float or an integer, whichever was written."""
STRING = Codec("a string", _string, StringAttr)
I32_ARRAY = _dense_array_codec(builtin.i32)
"""`array<i32: 1, 2>`"""
I64_ARRAY = _dense_array_codec(builtin.i64)
"""`array<i64: 1, 2>`"""
I32_LIST = Codec(
    "a list of integers", _integers, lru_cache(4096)(lambda ns: ArrayAttr(map(I32.encode, ns)))
)
"""`[1 : i32, 2 : i32]`"""
I32_OR_ARRAY = Codec[int | tuple[int, ...]](
    "an integer or an array of integers",
    _integer_or_integers,
    lambda value: I32.encode(value) if isinstance(value, int) else I32_ARRAY.encode(value),
)


def list_of(element: Codec[Value]) -> Codec[tuple[Value, ...]]:
    """`[a, b]`"""

    def decode(attribute: Attribute) -> tuple[Value, ...]:
        if not isinstance(attribute, ArrayAttr):
            raise TypeError
        return tuple(map(element.decode, attribute.data))

    description = f"a list, each {element.description}"
    return Codec(description, decode, lambda values: ArrayAttr(map(element.encode, values)))


def named(name: str) -> Codec[Any]:
    """The attribute of that full name in `attributes.SYNTAXES`, such as `ttcore.reduce_type`."""
    assert name in SYNTAXES, f"#{name} has no syntax"

    def decode(attribute: Attribute) -> Any:
        if not isinstance(attribute, TTAttr) or attribute.kind != name:
            raise TypeError
        return attribute.value

    return Codec(f"a #{name}", decode, lambda value: TTAttr((name, value)))


def config(*kinds: str) -> Codec[Config]:
    """A `Config` of one of these kinds, or of any kind if none is given."""

    def decode(attribute: Attribute) -> Config:
        value = attribute.value if isinstance(attribute, TTAttr) else None
        if not isinstance(value, Config) or (kinds and value.kind not in kinds):
            raise TypeError
        return value

    names = " or ".join(f"#{FULL_NAMES[kind]}" for kind in kinds)
    return Codec(f"a {names or 'configuration'}", decode, _encode_config)


def _encode_config(value: Config) -> Attribute:
    unknown = value.keys() - FIELDS[value.kind].keys() - {"kind"}
    assert not unknown, f"{value.kind} has no {unknown}"
    return TTAttr((FULL_NAMES[value.kind], value))


def _dense(attribute: Attribute) -> Dense:
    if not isinstance(attribute, DenseAttr):
        raise TypeError
    return attribute.data


def _decode_plain(attribute: Attribute) -> Any:
    if isinstance(attribute, builtin.UnitAttr):
        return None
    if isinstance(attribute, IntegerAttr) and attribute.type == builtin.i1:
        return BOOL.decode(attribute)
    if isinstance(attribute, ArrayAttr):
        return tuple(map(_decode_plain, attribute.data))
    if isinstance(attribute, DenseArrayBase):
        return _integers(attribute)
    return attribute.data if isinstance(attribute, StringAttr) else _number(attribute)


def _encode_plain(value: Any) -> Attribute:
    if value is None:
        return builtin.UnitAttr()
    if isinstance(value, tuple):
        return ArrayAttr(map(_encode_plain, value))
    if isinstance(value, str):
        return StringAttr(str(value))
    if isinstance(value, float):
        return FloatAttr(value, builtin.f64)
    return (BOOL if isinstance(value, bool) else I64).encode(value)


def _decode_params(attribute: Attribute) -> Params:
    if not isinstance(attribute, DictionaryAttr):
        raise TypeError
    return Params({name: _decode_plain(entry) for name, entry in attribute.data.items()})


@lru_cache(4096)
def _encode_params(params: Params) -> Attribute:
    return DictionaryAttr({k: _encode_plain(v) for k, v in params.items() if v is not None})


DENSE = Codec("a dense constant", _dense, DenseAttr)
CONFIG = config()
CONFIG_LIST = list_of(CONFIG)
DATA_TYPE: Codec[DataType] = named("ttcore.supportedDataTypes")
LAYOUT: Codec[Layout] = named("ttnn.layout")
REDUCE_TYPE: Codec[str] = named("ttcore.reduce_type")
SHAPE: Codec[tuple[int, ...]] = named("ttnn.shape")
MESH_SHAPE: Codec[tuple[int, int]] = named("ttnn.mesh_shape")
MESH_OFFSET: Codec[tuple[int, int]] = named("ttnn.mesh_offset")
PLAIN = Codec("a number, a string, or a list of those", _decode_plain, _encode_plain)
PARAMS = Codec("a dictionary of numbers, strings and lists", _decode_params, _encode_params)
