"""Sums that neither wrap around nor lose their terms, for the kernels that add up many."""

from math import prod
from typing import Any

import numpy as np

from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import FLOAT32, Array, as_real, compute_dtype

Axes = int | tuple[int, ...]

_SHORT = 1 << 10
"""Except along rows, NumPy adds one term at a time: a million in float32 can be 1% out."""


def running_type(dtype: np.dtype[Any], terms: int) -> np.dtype[Any]:
    """The type in which to keep the running sum of so many terms."""
    return np.dtype(np.float64) if dtype == FLOAT32 and terms > _SHORT else dtype


def total(x: Array, axes: Axes, keep: bool = True, dtype: np.dtype[Any] | None = None) -> Array:
    """The sum in `dtype`, by default the array's own."""
    dtype = x.dtype if dtype is None else dtype
    sums = np.add.reduce(x, axes, running_type(dtype, _terms(x, axes)), keepdims=keep)
    return np.asarray(sums, dtype)


def mean(x: Array, axes: Axes, keep: bool = True) -> Array:
    sums = total(as_real(x), axes, keep)
    return sums / sums.dtype.type(_terms(x, axes))


def variance(x: Array, axes: Axes, keep: bool = True, correction: int = 0) -> Array:
    sums = total(np.square(x - mean(x, axes)), axes, keep)
    return sums / sums.dtype.type(max(_terms(x, axes) - correction, 0))


def factors(a: Array, b: Array, result: TensorSpec) -> tuple[Array, Array]:
    """For a sum of products. Integers are multiplied in the result's type, which may be wider."""
    dtype: Any = np.result_type(a, b)
    if dtype.kind != "f":
        dtype = compute_dtype(result.dtype)
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def _terms(x: Array, axes: Axes) -> int:
    return x.shape[axes] if isinstance(axes, int) else prod(x.shape[axis] for axis in axes)
