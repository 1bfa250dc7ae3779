"""Rounding values to an element type."""

from typing import Any

import numpy as np

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Layout, TensorSpec
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, FLOAT32, Array, compute_dtype, numpy_dtype
from ttmlir_py.numerics.loops import as_words, loops_for, read_only
from ttmlir_py.numerics.tilizer import tilize, untilize_as


def round_to(
    array: Array, dtype: DataType, overwrite: bool = False, packing: Rounding = Rounding.HOST
) -> Array:
    """The nearest values of `dtype`, in the type in which kernels see it. Integers wrap.

    With `overwrite`, the array's memory may be used for the result. `packing` is for block floats.
    """
    array = np.asarray(array)
    if dtype is DataType.BF16 and array.dtype == FLOAT32 and overwrite and array.flags.writeable:
        dense = array.transpose(_memory_order(array))
        if dense.flags.c_contiguous:
            loops_for(array.size).round_in_place(as_words(dense.reshape(-1)))
            return array
    if dtype is DataType.BF16 or dtype.is_block_float:
        return narrow(array, dtype, packing if dtype.is_block_float else Rounding.HOST, FLOAT32)
    with np.errstate(all="ignore"):
        return array.astype(numpy_dtype(dtype), copy=False).astype(compute_dtype(dtype), copy=False)


def narrow(array: Array, dtype: DataType, rounding: Rounding, stored: np.dtype[Any]) -> Array:
    """A new float32 or bfloat16 array of the values rounded to bf16 or to a block float."""
    if dtype.is_block_float:
        spec = TensorSpec(array.shape, dtype, Layout.TILE)
        return untilize_as(stored, tilize(array, dtype, rounding), spec)
    order = _memory_order(array)
    dense = array.transpose(order)
    with np.errstate(all="ignore"):
        source = np.ascontiguousarray(dense, BFLOAT16 if array.dtype == BFLOAT16 else FLOAT32)
    result = np.empty(dense.shape, stored)
    words = read_only(as_words(source.reshape(-1)))
    loops_for(array.size).round_into(words, as_words(result.reshape(-1)), int(rounding))
    return result.transpose([order.index(axis) for axis in range(array.ndim)])


def _memory_order(array: Array) -> list[int]:
    """The axes from slowest to fastest, so that a transposed view is rounded without a copy."""
    axes = list(range(array.ndim))
    return axes if array.flags.c_contiguous else sorted(axes, key=lambda i: -array.strides[i])
