"""Conversions between MLIR attributes and the plain values of `hardware.params`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
)
from xdsl.ir import Attribute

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


def _integer(attribute: Attribute) -> int:
    if not isinstance(attribute, IntegerAttr):
        raise TypeError
    return attribute.value.data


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
    return Codec("an integer", _integer, lru_cache(4096)(lambda n: IntegerAttr(n, element)))


def _dense_array_codec(element: IntegerType) -> Codec[tuple[int, ...]]:
    encode = lru_cache(4096)(lambda values: DenseArrayBase.from_list(element, values))
    return Codec("an array of integers", _integers, encode)


def _encode_number(value: int | float) -> Attribute:
    if isinstance(value, float):
        return F32.encode(value)
    return (I32 if -(2**31) <= value < 2**31 else I64).encode(value)


BOOL = Codec("true or false", lambda a: bool(_integer(a)), lru_cache(2)(IntegerAttr.from_bool))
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
