"""The inner loops of rounding and tilizing, on contiguous unsigned words, in NumPy.

`compiled_loops` has the same loops under Numba, and `loops_for` chooses. A 16-bit word is the upper
half of a float32. Matrices are a 3-D array, and tiles a 2-D array with a row for each tile.
"""

import importlib
import sys
from typing import Any

import numpy as np

from ttmlir_py.hardware.formats import FACE, TILE, ceil_div
from ttmlir_py.numerics import bits
from ttmlir_py.numerics.dtypes import Array

BLOCKS = TILE * TILE // FACE
"""Shared exponents in a tile: one for each row of a face."""

_SMALL_WORK = 1 << 14
_WORK_WORTH_NUMBA = 1 << 24
_work_done = 0


def loops_for(work: int) -> Any:
    """NumPy's loops, until a process has had enough large work to repay importing Numba.

    `work` is in units of the time that NumPy takes to round one element.
    """
    global _work_done
    if work >= _SMALL_WORK:
        _work_done += work
    if _work_done < _WORK_WORTH_NUMBA:
        return sys.modules[__name__]
    return importlib.import_module("ttmlir_py.numerics.compiled_loops")


def as_words(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def read_only(source: Array) -> Array:
    """Numba would compile a loop once for writable sources and again for others."""
    view = source.view()
    view.flags.writeable = False
    return view


def round_in_place(words: Array) -> None:
    words[...] = bits.nearest_bf16(words)


def round_into(source: Array, target: Array, rounding: int) -> None:
    target[...] = bits.to_bf16(_widened(source), rounding) >> (32 - 8 * target.itemsize)


def tile(matrices: Array, tiles: Array) -> None:
    _, height, width = matrices.shape
    padded = np.pad(matrices, [(0, 0), (0, -height % TILE), (0, -width % TILE)])
    faces = padded.reshape(-1, 2, FACE, ceil_div(width, TILE), 2, FACE)
    tiles[...] = faces.transpose(0, 3, 1, 4, 2, 5).reshape(tiles.shape)


def untile(tiles: Array, matrices: Array) -> None:
    batch, height, width = matrices.shape
    columns = ceil_div(width, TILE)
    rows = tiles.reshape(-1, columns, 2, 2, FACE, FACE).transpose(0, 2, 4, 1, 3, 5)
    matrices[...] = rows.reshape(batch, -1, columns * TILE)[:, :height, :width]


def transpose_tiles(tiles: Array) -> None:
    faces = tiles.reshape(-1, 2, 2, FACE, FACE)
    tiles[...] = faces.transpose(0, 2, 1, 4, 3).reshape(tiles.shape)


def pack(tiles: Array, packed: Array, width: int, rounding: int) -> None:
    words = bits.block_input(_widened(tiles).reshape(-1, BLOCKS, FACE), rounding)
    shared = bits.exponent(words).max(axis=2, keepdims=True)
    codes = bits.to_block(words, shared, width, rounding).reshape(tiles.shape)
    packed[:, :BLOCKS] = shared[..., 0]
    packed[:, BLOCKS:] = codes if width == 8 else codes[:, ::2] | codes[:, 1::2] << 4


def unpack(packed: Array, tiles: Array, width: int) -> None:
    shared, codes = np.split(packed.astype(np.uint32), [BLOCKS], axis=1)
    if width == 4:
        codes = np.stack([codes & 15, codes >> 4], axis=-1)
    words = bits.from_block(codes.reshape(-1, BLOCKS, FACE), shared[..., None], width)
    tiles[...] = words.reshape(tiles.shape) >> (32 - 8 * tiles.itemsize)


def _widened(words: Array) -> Array:
    return words if words.itemsize == 4 else words.astype(np.uint32) << 16
