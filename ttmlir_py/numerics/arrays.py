"""NumPy arrays as tensors: constants, a user's arguments, and ops that run on the host."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import Array, compute_dtype, data_type, numpy_dtype
from ttmlir_py.numerics.kernels import bind_kernel
from ttmlir_py.numerics.rounding import round_to

__all__ = [
    "Array",
    "as_argument",
    "compute_dtype",
    "data_type",
    "evaluate",
    "evaluator",
    "numpy_dtype",
    "round_to",
    "to_array",
    "to_dense",
]


def to_array(dense: Dense) -> Array:
    """A read-only view of a constant in its stored type. A splat is a broadcast."""
    elements = np.frombuffer(dense.data, numpy_dtype(dense.spec.dtype))
    elements.flags.writeable = False
    if dense.is_splat:
        return np.broadcast_to(elements.reshape(()), dense.spec.shape)
    return elements.reshape(dense.spec.shape)


def to_dense(array: ArrayLike, dtype: DataType | None = None) -> Dense:
    """A constant that shares the array's memory if it can. A broadcast element is a splat."""
    array = np.asarray(array)
    dtype = dtype or data_type(array.dtype)
    if dtype is None:
        raise InputError(f"a constant cannot hold elements of type {array.dtype}")
    is_splat = array.size > 0 and not any(array.strides)
    elements = np.ascontiguousarray(array.flat[:1] if is_splat else array, numpy_dtype(dtype))
    data = elements.reshape(-1).view(np.uint8).data.toreadonly()
    return Dense(TensorSpec(array.shape, dtype), data)


def as_argument(
    value: ArrayLike, spec: TensorSpec, name: str, declared: DataType | None = None
) -> Array:
    """A user's array, checked, in the type that stores `spec`. It is copied only to convert it.

    `declared` is the type in the source, where the device holds the tensor in another.
    """
    declared = declared or spec.dtype
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if data_type(array.dtype) is None:
        raise InputError(f"{name} must hold real numbers, but its type is {array.dtype}")
    if array.shape != spec.shape:
        raise InputError(f"{name} must have shape {spec.shape}, but has shape {array.shape}")
    for dtype in declared, spec.dtype:
        if not dtype.is_float and not np.can_cast(array.dtype, numpy_dtype(dtype)):
            _check_integers(array, dtype, name)
        with np.errstate(all="ignore"):
            array = array.astype(numpy_dtype(dtype), copy=False)
    return array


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


def evaluator(call: Call) -> Callable[..., tuple[Array, ...]]:
    """A function from the call's operands to its results, each rounded to its type.

    Operands may be in their stored or their compute types; results are in compute types. The one
    result of an in-place op is its first operand's new value.
    """
    outputs = call.outputs or (call.input(0),)
    kernel = bind_kernel(call.op, call.params, outputs)
    dtypes = [None if spec is None else compute_dtype(spec.dtype) for spec in call.inputs]

    def run(*operands: Array | None) -> tuple[Array, ...]:
        widened = (
            None if array is None else np.asarray(array, dtype)
            for array, dtype in zip(operands, dtypes, strict=True)
        )
        with np.errstate(all="ignore"):
            results = kernel(*widened)
        results = results if isinstance(results, tuple | list) else (results,)
        return tuple(round_to(a, spec.dtype) for a, spec in zip(results, outputs, strict=True))

    return run


def evaluate(call: Call, *operands: Array | None) -> tuple[Array, ...]:
    return evaluator(call)(*operands)
