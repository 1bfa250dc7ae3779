"""The loops of `loops`, compiled and cached. Inner loops are flat, so LLVM vectorises them."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from ttmlir_py.hardware.formats import FACE, TILE
from ttmlir_py.numerics import bits
from ttmlir_py.numerics.bits import Word
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.loops import BLOCKS

_BITS_VERSION = zlib.crc32(Path(bits.__file__).read_bytes())
_AREA = TILE * TILE
_GROUP = 8
"""Rows that are moved together, so that even bytes fill whole cache lines of a face at once."""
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


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """A pointer to the element at a flat index."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _copy_signature(_: Any, target: Any, to: Any, source: Any, at: Any, count: Any) -> Any:
    """`_copy` is memcpy at flat indices: a constant count becomes one vector load and store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _element(context, builder, target, *args[:2])
        second = _element(context, builder, source, *args[2:4])
        cgutils.raw_memcpy(builder, first, second, args[4], target.dtype.bitwidth // 8)

    return numba.void(target, numba.intp, source, numba.intp, numba.intp), generate


def _mirror_signature(_: Any, tiles: Any, one: Any, other: Any) -> Any:
    """`_mirror` makes each of the faces at two flat indices the other's transpose, in registers."""
    row, half = ir.VectorType(ir.IntType(tiles.dtype.bitwidth), FACE), FACE // 2
    lanes = [lane // 2 + lane % 2 * FACE for lane in range(2 * FACE)]
    masks = [ir.VectorType(ir.IntType(32), FACE)(part) for part in (lanes[:FACE], lanes[FACE:])]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows_at(index: Any) -> list[Any]:
            first = _element(context, builder, tiles, args[0], index)
            first = builder.bitcast(first, row.as_pointer())
            return [builder.gep(first, [cgutils.int32_t(i)]) for i in range(FACE)]

        def transposed(pointers: list[Any]) -> list[Any]:
            rows = [builder.load(pointer, align=1) for pointer in pointers]
            for _ in range(4):  # Four perfect shuffles transpose 16 rows.
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
            return rows

        first, second = map(rows_at, args[1:])
        values = transposed(second) + transposed(first)
        for value, pointer in zip(values, first + second, strict=True):
            builder.store(value, pointer, align=1)

    return numba.void(tiles, numba.intp, numba.intp), generate


_copy: Any = intrinsic(_copy_signature)
_mirror: Any = intrinsic(_mirror_signature)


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


@register_jitable(forceinline=True)
def _move(matrices: Array, at: int, tiles: Array, to: int, count: int, is_tiling: bool) -> None:
    if is_tiling:
        _copy(tiles, to, matrices, at, count)
    else:
        _copy(matrices, at, tiles, to, count)


@register_jitable(forceinline=True)
def _move_all(matrices: Array, tiles: Array, is_tiling: bool) -> None:
    batch, height, width = matrices.shape
    for matrix in range(batch):
        for row in range(0, height, _GROUP):
            at, to = (matrix * height + row) * width, _row_start(matrix, row, height, width)
            whole = width // TILE if row + _GROUP <= height else 0
            for column in range(whole):
                for half in range(2):
                    plain = at + column * TILE + half * FACE
                    tiled = to + column * _AREA + half * FACE * FACE
                    for i in range(_GROUP):
                        _move(matrices, plain + i * width, tiles, tiled + i * FACE, FACE, is_tiling)
            for x in range(whole * TILE, width, FACE):
                plain, tiled, count = at + x, to + _face_start(x // FACE), min(width - x, FACE)
                for i in range(min(height - row, _GROUP)):
                    _move(matrices, plain + i * width, tiles, tiled + i * FACE, count, is_tiling)


@_compiled
def tile(matrices: Array, tiles: Array) -> None:
    batch, height, width = matrices.shape
    columns = (width + TILE - 1) // TILE
    bands = (height + TILE - 1) // TILE
    for band in range(batch * bands):
        is_short = (band % bands + 1) * TILE > height
        for column in range(0 if is_short else width // TILE, columns):
            for i in range(_AREA):
                tiles[band * columns + column, i] = 0
    _move_all(matrices, tiles, True)


@_compiled
def untile(tiles: Array, matrices: Array) -> None:
    _move_all(matrices, tiles, False)


@_compiled
def transpose_tiles(tiles: Array) -> None:
    face = FACE * FACE
    for at in range(0, tiles.size, _AREA):
        _mirror(tiles, at, at)
        _mirror(tiles, at + face, at + 2 * face)
        _mirror(tiles, at + 3 * face, at + 3 * face)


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
