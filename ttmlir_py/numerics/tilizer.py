"""Arrays to and from the bytes of tiled tensors.

The last two dimensions are padded with zeros to 32x32 tiles, which lie in row order, each as four
16x16 faces in row order. A block-float tile starts with an exponent for each row of each face.
The work goes in pieces that stay in the processor's cache, shared among threads.
"""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.tensors import Layout, Shape, TensorSpec
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import (
    BFLOAT16,
    FLOAT32,
    Array,
    as_numbers,
    checked_cast,
    numpy_dtype,
)
from ttmlir_py.numerics.loops import as_words, loops_for, read_only

_AREA = TILE * TILE
_PIECE_TILES = 256
_ROW_TILES = 1024
"""A part of a row of tiles is not contiguous, so only the widest rows are cut."""
_TILES_A_THREAD = 1024
_WORK_A_TILE = 16 * _AREA

_FORMATS = list(DataType)[: list(DataType).index(DataType.U8) + 1]
_FORMAT_NAMES = {name: dtype for dtype in _FORMATS for name in (dtype.value, dtype.name.lower())}


def tilize(array: ArrayLike, dtype: DataType | str, rounding: Rounding = Rounding.HOST) -> Array:
    """The device's bytes for `array` as tiles of `dtype`, such as "bf16" or "bfp_bf8"."""
    array = as_numbers(array, "the array")
    spec = TensorSpec(array.shape, _format(dtype), Layout.TILE)
    data = np.empty(spec.nbytes, np.uint8)
    array = np.atleast_2d(array)
    grid = _grid(data, array.shape, spec)
    # A transposed matrix is read as it lies, and its tiles are then transposed in the cache.
    if is_transposed := _is_transposed(array):
        array, grid = array.swapaxes(-1, -2), grid.swapaxes(-2, -3)

    def tilize_piece(loops: Any, piece: Array, places: Array) -> None:
        words = _input_words(loops, piece, spec.dtype, rounding)
        whole = places if places.flags.c_contiguous else np.empty(places.shape, np.uint8)
        pages = whole.reshape(-1, spec.page_bytes)
        is_packed = spec.dtype.is_block_float
        tiles = np.empty((len(pages), _AREA), words.dtype) if is_packed else pages.view(words.dtype)
        loops.tile(words, tiles)
        if is_transposed:
            loops.transpose_tiles(tiles)
        if is_packed:
            loops.pack(tiles, pages, spec.dtype.bits, int(rounding))
        if whole is not places:
            places[...] = whole

    _in_pieces(tilize_piece, array, grid)
    return data


def untilize(data: Array | bytes, shape: Sequence[int], dtype: DataType | str) -> Array:
    """The array of `shape` that the bytes hold. Block floats come back as float32."""
    dtype = _format(dtype)
    return untilize_as(numpy_dtype(dtype), data, TensorSpec(_shape(shape), dtype, Layout.TILE))


def untilize_as(stored: np.dtype[Any], data: Array | bytes, spec: TensorSpec) -> Array:
    """`stored` is the type's own, or bfloat16 for a block float, which it holds exactly."""
    data = np.frombuffer(np.ascontiguousarray(data) if isinstance(data, np.ndarray) else data, "u1")
    if data.size != spec.nbytes:
        raise InputError(f"the tiles of {spec} take {spec.nbytes:,} B, but got {data.size:,} B")
    array = np.empty(spec.shape, stored)

    def untilize_piece(loops: Any, piece: Array, places: Array) -> None:
        pages = places.reshape(-1, spec.page_bytes)
        whole = piece if piece.flags.c_contiguous else np.empty(piece.shape, stored)
        words = _matrices(as_words(whole))
        if spec.dtype.is_block_float:
            tiles = np.empty((len(pages), _AREA), words.dtype)
            loops.unpack(read_only(pages), tiles, spec.dtype.bits)
        else:
            tiles = pages.view(words.dtype)
        loops.untile(read_only(tiles), words)
        if whole is not piece:
            piece[...] = whole

    matrices = np.atleast_2d(array)
    _in_pieces(untilize_piece, matrices, _grid(data, matrices.shape, spec))
    return array


def _format(dtype: DataType | str) -> DataType:
    if dtype not in _FORMAT_NAMES:
        raise InputError(f"the device has no tiles of '{dtype}', only of {', '.join(_FORMATS)}")
    return _FORMAT_NAMES[dtype]


def _shape(shape: Sequence[int]) -> Shape:
    sizes = tuple(map(operator.index, shape))
    if min(sizes, default=0) < 0:
        raise InputError(f"shape {sizes} has a negative size")
    return sizes


def _input_words(loops: Any, piece: Array, dtype: DataType, rounding: Rounding) -> Array:
    """A piece as contiguous matrices of the words to tile."""
    is_narrow = dtype.is_float and dtype is not DataType.F32
    if not (is_narrow and piece.dtype == BFLOAT16):
        piece = checked_cast(piece, DataType.F32 if is_narrow else dtype, "the array")
    words = read_only(_matrices(np.ascontiguousarray(as_words(piece))))
    if dtype is not DataType.BF16 or (piece.dtype != FLOAT32 and rounding is Rounding.HOST):
        return words
    rounded = np.empty(words.shape, np.uint16)
    loops.round_into(words.reshape(-1), rounded.reshape(-1), int(rounding))
    return read_only(rounded)


def _matrices(piece: Array) -> Array:
    return piece.reshape(-1, *piece.shape[-2:])


def _grid(data: Array, shape: Shape, spec: TensorSpec) -> Array:
    """The bytes with an axis for each of the array's, in tiles, and a last one within a tile."""
    tiles = (ceil_div(size, TILE) for size in shape[-2:])
    return data.reshape(*shape[:-2], *tiles, spec.page_bytes)


def _in_pieces(work: Callable[[Any, Array, Array], None], array: Array, grid: Array) -> None:
    if not array.size:
        return
    tiles = prod(grid.shape[:-1])
    loops = loops_for(tiles * _WORK_A_TILE)
    pieces = iter(list(_pieces(array, grid)))

    def drain() -> None:
        for piece in pieces:
            work(loops, *piece)

    helpers = min(_cores(), tiles // _TILES_A_THREAD) - 1
    if helpers < 1:
        drain()
        return
    with ThreadPoolExecutor(helpers) as pool:
        others = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for other in others:
            other.result()


def _pieces(array: Array, grid: Array) -> Iterator[tuple[Array, Array]]:
    """Views of the array with their tiles, cut along its slowest axes so that each lies close."""
    tiles = prod(grid.shape[:-1])
    most = _ROW_TILES if array.itemsize == 1 else _PIECE_TILES  # Bytes copy too fast to cut finer.
    is_one_run = tiles == grid.shape[-2] and array.flags.c_contiguous
    if tiles <= (_ROW_TILES if is_one_run else most):
        yield array, grid
        return
    divisible = (axis for axis in range(array.ndim) if grid.shape[axis] > 1)
    axis = max(divisible, key=lambda axis: abs(array.strides[axis]) or inf)
    unit = TILE if axis >= array.ndim - 2 else 1
    step = max(most * grid.shape[axis] // tiles, 1)
    before = (slice(None),) * axis
    for first in range(0, grid.shape[axis], step):
        part = array[*before, first * unit : (first + step) * unit]
        yield from _pieces(part, grid[*before, first : first + step])


def _is_transposed(array: Array) -> bool:
    return min(array.shape[-2:]) > 1 and abs(array.strides[-1]) > abs(array.strides[-2]) > 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
