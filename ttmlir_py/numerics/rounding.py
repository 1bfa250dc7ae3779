"""Rounding values to an element type."""

import numpy as np

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.dtypes import Array, compute_dtype, numpy_dtype


def round_to(array: Array, dtype: DataType) -> Array:
    """The nearest values of `dtype`, in the type in which kernels see it. Integers wrap."""
    with np.errstate(all="ignore"):
        stored = np.asarray(array).astype(numpy_dtype(dtype), copy=False)
        return stored.astype(compute_dtype(dtype), copy=False)
