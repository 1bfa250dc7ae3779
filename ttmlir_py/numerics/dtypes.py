"""The NumPy types that stand for each element type, and checked conversions to them."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import DataType

Array = NDArray[Any]

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT32 = np.dtype(np.float32)

_STORED = {
    DataType.F32: FLOAT32,
    DataType.BF16: BFLOAT16,
    DataType.F16: np.dtype(np.float16),
    DataType.F64: np.dtype(np.float64),
    DataType.BOOL: np.dtype(np.bool_),
    DataType.I8: np.dtype(np.int8),
    DataType.I16: np.dtype(np.int16),
    DataType.I32: np.dtype(np.int32),
    DataType.I64: np.dtype(np.int64),
    DataType.U8: np.dtype(np.uint8),
    DataType.U16: np.dtype(np.uint16),
    DataType.U32: np.dtype(np.uint32),
    DataType.U64: np.dtype(np.uint64),
}
_DATA_TYPES = {stored: dtype for dtype, stored in _STORED.items()}


def numpy_dtype(dtype: DataType) -> np.dtype[Any]:
    """The type that stores `dtype`. NumPy has no block floats; float32 holds all their values."""
    return FLOAT32 if dtype.is_block_float else _STORED[dtype]


def compute_dtype(dtype: DataType) -> np.dtype[Any]:
    """The type in which kernels see `dtype`: narrow floats are float32."""
    return FLOAT32 if dtype.is_float and dtype is not DataType.F64 else _STORED[dtype]


def data_type(dtype: np.dtype[Any]) -> DataType | None:
    """The element type that a NumPy type stores, if there is one."""
    return _DATA_TYPES.get(dtype.newbyteorder("=") if not dtype.isnative else dtype)


def as_computed(array: Array, dtype: DataType) -> Array:
    """The array in the type in which kernels see `dtype`."""
    if array.dtype == BFLOAT16:
        # Twice as fast as ml_dtypes' cast.
        array = np.asarray(np.left_shift(array.view(np.uint16), 16, dtype=np.uint32)).view(FLOAT32)
    return np.asarray(array, compute_dtype(dtype))


def as_real(x: Array) -> Array:
    """Integers as float64. NumPy itself would compute the narrow ones in float16."""
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def as_numbers(value: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if data_type(array.dtype) is None:
        raise InputError(f"{name} must hold real numbers, but its type is {array.dtype}")
    return array


def checked_cast(array: Array, dtype: DataType, name: str) -> Array:
    """The array in the type that stores `dtype`. Floats are rounded; integers must fit."""
    stored = numpy_dtype(dtype)
    if array.dtype == stored:
        return array
    if not dtype.is_float and not np.can_cast(array.dtype, stored):
        _check_integers(array, dtype, name)
    with np.errstate(all="ignore"):
        return array.astype(stored)


def _check_integers(array: Array, dtype: DataType, name: str) -> None:
    if array.size == 0:
        return
    if array.dtype.kind not in "iu":
        array = array.astype(np.float64)
        fractions = array[~np.isfinite(array) | (array != np.rint(array))]
        if fractions.size:
            raise InputError(f"{name} must hold integers ({dtype}), but holds {fractions[0]}")
    limits = None if dtype is DataType.BOOL else np.iinfo(numpy_dtype(dtype))
    least, most = (0, 1) if limits is None else (limits.min, limits.max)
    for extreme in int(array.min()), int(array.max()):
        if not least <= extreme <= most:
            raise InputError(
                f"{name} holds {extreme}, which does not fit in {dtype} ({least} to {most})"
            )
