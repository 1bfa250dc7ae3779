"""Element types and tile geometry."""

from enum import StrEnum

TILE = 32
"""Rows and columns of a tile."""
FACE = 16
"""Rows and columns of a face, a quarter of a tile."""


class DataType(StrEnum):
    """An element type, by upstream's name. Those after `U8` exist only in TTIR."""

    F32 = "f32"
    BF16 = "bf16"
    BFP8 = "bfp_bf8"
    BFP4 = "bfp_bf4"
    I32 = "si32"
    U32 = "u32"
    U16 = "u16"
    U8 = "u8"
    BOOL = "i1"
    I8 = "si8"
    I16 = "si16"
    I64 = "si64"
    U64 = "u64"
    F16 = "f16"
    F64 = "f64"

    @property
    def bits(self) -> int:
        """Stored bits of one element, without a block float's shared exponent."""
        return _BITS[self]

    @property
    def is_block_float(self) -> bool:
        return self in _BLOCK_FLOATS

    @property
    def is_float(self) -> bool:
        return self in _FLOATS

    @property
    def element_bytes(self) -> int:
        """Bytes of one element in a row. Block floats have no rows: they exist only as tiles."""
        return _BITS[self] // 8

    @property
    def tile_bytes(self) -> int:
        exponents = TILE * TILE // FACE if self in _BLOCK_FLOATS else 0
        return TILE * TILE * _BITS[self] // 8 + exponents


HELD_AS = {DataType.I64: DataType.I32, DataType.U64: DataType.U32}
"""The type in which the device holds a 64-bit integer."""

_BLOCK_FLOATS = frozenset({DataType.BFP8, DataType.BFP4})
_FLOATS = _BLOCK_FLOATS | {DataType.F32, DataType.BF16, DataType.F16, DataType.F64}
_BITS = {
    dtype: bits
    for bits, dtypes in {
        4: [DataType.BFP4],
        8: [DataType.BFP8, DataType.U8, DataType.I8, DataType.BOOL],
        16: [DataType.BF16, DataType.F16, DataType.U16, DataType.I16],
        32: [DataType.F32, DataType.I32, DataType.U32],
        64: [DataType.F64, DataType.I64, DataType.U64],
    }.items()
    for dtype in dtypes
}


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
