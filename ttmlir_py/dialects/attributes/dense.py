"""`dense<...>` as a `Dense`. A splat stays one element, and the bytes are never copied."""

import math
import re
import struct
from collections.abc import Sequence

from xdsl.ir import Data

from ttmlir_py.dialects.attributes.layout import SCALAR_NAMES
from ttmlir_py.dialects.attributes.syntax import WholeText
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import Shape, TensorSpec

_LISTED_ELEMENTS = 100
"""Longer constants are printed in hexadecimal, as MLIR prints them."""
_FLOAT_CODES = {DataType.F16: "<e", DataType.F32: "<f", DataType.F64: "<d", DataType.BF16: "<f"}
_ELEMENT = re.compile(r"[^\s,\[\]]+")
_BOOLEANS = dict.fromkeys(["true", "1", "-1"], b"\1") | dict.fromkeys(["false", "0"], b"\0")


class DenseAttr(WholeText, Data[Dense]):
    name = "tt.dense"

    def text(self) -> str:
        return f"dense<{_literal(self.data)}> : {self.type_text()}"

    def type_text(self) -> str:
        spec = self.data.spec
        element = SCALAR_NAMES[spec.dtype].removeprefix("s")
        return f"tensor<{'x'.join([*map(str, spec.shape), element])}>"


def pack(numbers: Sequence[float], dtype: DataType) -> bytes:
    """Rounds floats to nearest even. Raises OverflowError for an integer that does not fit."""
    if dtype.is_float:
        return b"".join(_pack_float(number, dtype) for number in numbers)
    signed = dtype.startswith("si")
    return b"".join(int(n).to_bytes(dtype.element_bytes, "little", signed=signed) for n in numbers)


def unpack(data: bytes | memoryview, dtype: DataType) -> list[float]:
    size = dtype.element_bytes
    cells = [bytes(data[start : start + size]) for start in range(0, len(data), size)]
    if not dtype.is_float:
        return [int.from_bytes(cell, "little", signed=dtype.startswith("si")) for cell in cells]
    low = bytes(2 if dtype is DataType.BF16 else 0)
    return [struct.unpack(_FLOAT_CODES[dtype], low + cell)[0] for cell in cells]


def _pack_float(number: float, dtype: DataType) -> bytes:
    code = _FLOAT_CODES[dtype]
    try:
        packed = struct.pack(code, number)
    except OverflowError:
        packed = struct.pack(code, math.copysign(math.inf, number))
    if dtype is not DataType.BF16:
        return packed
    bits = int.from_bytes(packed, "little")
    rounding = 0 if math.isnan(number) else 0x7FFF + (bits >> 16 & 1)
    return (bits + rounding >> 16).to_bytes(2, "little")


def _literal(dense: Dense) -> str:
    spec, data = dense.spec, dense.data
    is_bool = spec.dtype is DataType.BOOL
    if not dense.is_splat and spec.volume > _LISTED_ELEMENTS and not is_bool:
        return f'"0x{data.hex().upper()}"'
    size = spec.dtype.element_bytes
    cells = [_element_text(data[i : i + size], spec.dtype) for i in range(0, len(data), size)]
    if dense.is_splat or not cells:
        return "".join(cells)
    for length in reversed(spec.shape):
        cells = [f"[{', '.join(cells[i : i + length])}]" for i in range(0, len(cells), length)]
    return cells[0]


def _element_text(cell: bytes | memoryview, dtype: DataType) -> str:
    if dtype is DataType.BOOL:
        return "true" if cell[0] else "false"
    (number,) = unpack(cell, dtype)
    if not dtype.is_float:
        return str(number)
    if not math.isfinite(number):
        return f"0x{bytes(cell)[::-1].hex().upper()}"
    texts = (f"{number:.{digits}e}" for digits in (6, 8, 16))
    return next(text for text in texts if _pack_float(float(text), dtype) == cell)


def dense_from_literal(literal: str, spec: TensorSpec) -> Dense:
    """`literal` lies between the angle brackets. Raises ValueError with a message for the user."""
    if literal.startswith('"'):
        return dense_from_bytes(bytes_from_hex(literal[1:-1]), spec, packed_bits=True)
    cells = _ELEMENT.findall(literal)
    is_splat = [literal] == cells
    if not is_splat and (cells or spec.volume):
        skeleton = "".join(_ELEMENT.sub("x", literal).split())
        if len(cells) != spec.volume or skeleton != _skeleton(spec.shape):
            raise ValueError(f"the {len(cells)} elements are not nested as those of {spec}")
    packed = {cell: _element_bytes(cell, spec.dtype) for cell in dict.fromkeys(cells)}
    return Dense(spec, b"".join(map(packed.__getitem__, cells)))


def bytes_from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text[2:] if text.startswith("0x") else "?")
    except ValueError:
        raise ValueError("expected '0x' and two hexadecimal digits for each byte") from None


def dense_from_bytes(
    data: bytes | memoryview, spec: TensorSpec, packed_bits: bool = False
) -> Dense:
    """With `packed_bits`, booleans may lie eight to a byte, as MLIR writes them in `dense`."""
    size = spec.dtype.element_bytes
    if spec.dtype is DataType.BOOL:
        if packed_bits and len(data) == (spec.volume + 7) // 8:
            data = bytes(data[index >> 3] >> (index & 7) & 1 for index in range(spec.volume))
        data = bytes(map(bool, data))
    if len(data) not in (size, size * spec.volume):
        raise ValueError(f"{spec} takes {size * spec.volume} bytes, but {len(data)} are given")
    return Dense(spec, data)


def _skeleton(shape: Shape) -> str:
    text = "x"
    for length in reversed(shape):
        text = f"[{','.join([text] * length)}]"
    return text


def _element_bytes(cell: str, dtype: DataType) -> bytes:
    try:
        if dtype is DataType.BOOL:
            return _BOOLEANS[cell]
        if cell.startswith("0x"):
            return int(cell, 16).to_bytes(dtype.element_bytes, "little")
        if dtype.is_float:
            return _pack_float(float(cell), dtype)
        # MLIR's signless integers may be written by their unsigned value.
        number = int(cell)
        is_negative = number < 0 and dtype.startswith("si")
        return number.to_bytes(dtype.element_bytes, "little", signed=is_negative)
    except (KeyError, OverflowError, ValueError):
        raise ValueError(f"'{cell[:40]}' is not a value of type {dtype}") from None
