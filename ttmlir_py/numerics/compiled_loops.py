"""The loops of `loops`, compiled and cached. Inner loops are flat, so LLVM vectorises them."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from ttmlir_py.hardware.formats import FACE, TILE
from ttmlir_py.numerics import bits
from ttmlir_py.numerics.bits import Word
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.loops import BLOCKS

_BITS_VERSION = zlib.crc32(Path(bits.__file__).read_bytes())
_AREA = TILE * TILE
_HOST = int(bits.Rounding.HOST)


@overload(bits.choose)
def _choose_word(condition: Any, if_true: Any, if_false: Any) -> Any:
    def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
        return Word(if_true) if condition else Word(if_false)

    return choose


for _, _function in inspect.getmembers(bits, inspect.isfunction):
    if _function is not bits.choose:
        register_jitable(forceinline=True)(_function)


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    # Numba's cache notices a change only to this file, but the loops contain `bits` too.
    function.__qualname__ += f"_{_BITS_VERSION:x}"
    try:
        return numba.njit(nogil=True, cache=True)(function)
    except RuntimeError:  # No folder can hold the cache.
        return numba.njit(nogil=True)(function)


def _copy_signature(_: Any, target: Any, to: Any, source: Any, at: Any, count: Any) -> Any:
    """`_copy` is memcpy at flat indices: a constant count becomes one vector load and store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, second = (
            builder.gep(context.make_array(array)(context, builder, args[i]).data, [args[i + 1]])
            for i, array in [(0, target), (2, source)]
        )
        cgutils.raw_memcpy(builder, first, second, args[4], target.dtype.bitwidth // 8)

    return numba.void(target, numba.intp, source, numba.intp, numba.intp), generate


_copy: Any = intrinsic(_copy_signature)


@_compiled
def round_in_place(words: Array) -> None:
    for i in range(words.size):
        words[i] = bits.nearest_bf16(words[i])


@_compiled
def round_into(source: Array, target: Array, rounding: int) -> None:
    raised, lowered = -8 * source.itemsize & 31, -8 * target.itemsize & 31
    for i in range(source.size):
        target[i] = bits.down(bits.to_bf16(bits.up(source[i], raised), rounding), lowered)


@register_jitable(forceinline=True)
def _row_start(matrix: int, row: int, height: int, width: int) -> int:
    """Where a row of a matrix begins among the tiles."""
    band = matrix * ((height + TILE - 1) // TILE) + row // TILE
    first_tile = band * ((width + TILE - 1) // TILE)
    return first_tile * _AREA + (row & FACE) * TILE + (row % FACE) * FACE


@register_jitable(forceinline=True)
def _face_start(face: int) -> int:
    """How far a row's part in its `face`-th face lies from the row's beginning."""
    return (face >> 1) * _AREA + (face & 1) * FACE * FACE


@_compiled
def tile(matrices: Array, tiles: Array) -> None:
    batch, height, width = matrices.shape
    faces, rest = divmod(width, FACE)
    columns = (width + TILE - 1) // TILE
    bands = (height + TILE - 1) // TILE
    for band in range(batch * bands):
        is_short = (band % bands + 1) * TILE > height
        for column in range(0 if is_short else width // TILE, columns):
            for i in range(_AREA):
                tiles[band * columns + column, i] = 0
    for matrix in range(batch):
        for row in range(height):
            at, to = (matrix * height + row) * width, _row_start(matrix, row, height, width)
            for face in range(faces):
                _copy(tiles, to + _face_start(face), matrices, at + face * FACE, FACE)
            if rest:
                _copy(tiles, to + _face_start(faces), matrices, at + faces * FACE, rest)


@_compiled
def untile(tiles: Array, matrices: Array) -> None:
    batch, height, width = matrices.shape
    faces, rest = divmod(width, FACE)
    for matrix in range(batch):
        for row in range(height):
            to, at = (matrix * height + row) * width, _row_start(matrix, row, height, width)
            for face in range(faces):
                _copy(matrices, to + face * FACE, tiles, at + _face_start(face), FACE)
            if rest:
                _copy(matrices, to + faces * FACE, tiles, at + _face_start(faces), rest)


@register_jitable(forceinline=True)
def _spread(exponents: Array, shared: Array) -> None:
    """Gives each element of a tile its block's exponent, eight bytes at a time."""
    for block in range(BLOCKS):
        eight = exponents[block] * np.uint64(0x0101_0101_0101_0101)
        shared[2 * block] = shared[2 * block + 1] = eight


@register_jitable(forceinline=True)
def _pairwise_max(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        target[i] = max(source[2 * i], source[2 * i + 1])


@_compiled
def pack(tiles: Array, packed: Array, width: int, rounding: int) -> None:
    raised = -8 * tiles.itemsize & 31
    words, codes = np.empty(_AREA, np.uint32), np.empty(_AREA, np.uint8)
    shared, halves = np.empty(_AREA, np.uint8), np.empty(_AREA, np.uint8)
    shared_eights = shared.view(np.uint64)
    for t in range(len(tiles)):
        for i in range(_AREA):
            words[i] = bits.up(tiles[t, i], raised)
        if rounding != _HOST:
            for i in range(_AREA):
                words[i] = bits.block_input(words[i], rounding)
        for i in range(_AREA):
            shared[i] = bits.exponent(words[i])
        for count in (8 * BLOCKS, 2 * BLOCKS):
            _pairwise_max(shared, halves, count)
            _pairwise_max(halves, shared, count // 2)
        _copy(packed, t * packed.shape[1], shared, 0, BLOCKS)
        _spread(packed[t], shared_eights)
        for i in range(_AREA):
            codes[i] = bits.to_block(words[i], Word(shared[i]), width, rounding)
        if width == 8:
            _copy(packed, t * packed.shape[1] + BLOCKS, codes, 0, _AREA)
        else:
            for i in range(_AREA // 2):
                packed[t, BLOCKS + i] = codes[2 * i] | codes[2 * i + 1] << 4


@_compiled
def unpack(packed: Array, tiles: Array, width: int) -> None:
    lowered = -8 * tiles.itemsize & 31
    codes, shared = np.empty(_AREA, np.uint8), np.empty(_AREA, np.uint8)
    shared_eights = shared.view(np.uint64)
    for t in range(len(tiles)):
        _spread(packed[t], shared_eights)
        if width == 8:
            _copy(codes, 0, packed, t * packed.shape[1] + BLOCKS, _AREA)
        else:
            for i in range(_AREA // 2):
                pair = packed[t, BLOCKS + i]
                codes[2 * i], codes[2 * i + 1] = pair & 15, pair >> 4
        for i in range(_AREA):
            tiles[t, i] = bits.down(
                bits.from_block(Word(codes[i]), Word(shared[i]), width), lowered
            )
