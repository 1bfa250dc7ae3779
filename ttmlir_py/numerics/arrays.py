"""NumPy arrays as tensors: constants, a user's arguments, and ops that run on the host."""

from collections.abc import Callable
from mmap import mmap

import numpy as np
from numpy.typing import ArrayLike

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import (
    BFLOAT16,
    FLOAT32,
    Array,
    as_computed,
    as_numbers,
    checked_cast,
    compute_dtype,
    data_type,
    numpy_dtype,
)
from ttmlir_py.numerics.kernels import bind_kernel, only_moves
from ttmlir_py.numerics.loops import as_words
from ttmlir_py.numerics.rounding import round_to

__all__ = [
    "Array",
    "as_argument",
    "as_shaped",
    "compute_dtype",
    "evaluate",
    "evaluator",
    "freeze",
    "is_frozen",
    "numpy_dtype",
    "placeholder",
    "snapshot",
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


def as_shaped(value: ArrayLike, shape: Shape, name: str) -> Array:
    array = as_numbers(value, name)
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, but has shape {array.shape}")
    return array


def as_argument(
    value: ArrayLike, spec: TensorSpec, name: str, declared: DataType | None = None
) -> Array:
    """A user's array, checked, in the type that stores `spec`. It is copied only to convert it.

    `declared` is the type in the source, where the device holds the tensor in another.
    """
    array = as_shaped(value, spec.shape, name)
    return checked_cast(checked_cast(array, declared or spec.dtype, name), spec.dtype, name)


def freeze(array: Array) -> Array:
    """A view that can never be made writable. It is a promise that the array will not change."""
    return np.asarray(as_words(array).data.toreadonly()).view(array.dtype)


def is_frozen(array: Array) -> bool:
    """Whether the array lies in read-only memory: a constant, a mapped file, or `freeze`'s."""
    owner = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, bytes | memoryview | mmap) and memoryview(owner).readonly


def snapshot(array: Array) -> Array:
    """The array's present values, frozen. They are copied unless they are frozen already."""
    return array if is_frozen(array) else freeze(array.copy("K"))


def placeholder(shape: Shape, dtype: DataType) -> Array:
    """Zeros that take no memory, for a dry run."""
    return np.broadcast_to(freeze(np.zeros((), numpy_dtype(dtype))), shape)


def evaluator(call: Call, packing: Rounding = Rounding.HOST) -> Callable[..., tuple[Array, ...]]:
    """A function from the call's operands to its results, each rounded to its type.

    Operands may be in their stored or their compute types. Results are in their compute types,
    unless the kernel only moves stored elements. The one result of an in-place op is its first
    operand's new value. Block floats are rounded by `packing`.
    """
    outputs = call.outputs or (call.input(0),)
    kernel = bind_kernel(call.op, call.params, outputs)
    floats = {spec.dtype for spec in call.tensors if spec.dtype.is_float}
    is_exact = only_moves(call.op) and len(floats) == 1 and not floats.pop().is_block_float

    def run(*operands: Array | None) -> tuple[Array, ...]:
        is_narrow = is_exact and not any(a is not None and a.dtype == FLOAT32 for a in operands)
        arrays = [
            array
            if array is None or spec is None or (is_narrow and array.dtype == BFLOAT16)
            else as_computed(np.asarray(array), spec.dtype)
            for array, spec in zip(operands, call.inputs, strict=True)
        ]
        with np.errstate(all="ignore"):
            results = kernel(*arrays)
        results = results if isinstance(results, tuple | list) else (results,)
        return tuple(
            result
            if is_exact and spec.dtype.is_float and result.dtype in (FLOAT32, BFLOAT16)
            else round_to(result, spec.dtype, not _views_any(result, arrays), packing)
            for result, spec in zip(map(np.asarray, results), outputs, strict=True)
        )

    return run


def evaluate(call: Call, *operands: Array | None) -> tuple[Array, ...]:
    return evaluator(call)(*operands)


def _views_any(result: Array, operands: list[Array | None]) -> bool:
    return any(array is not None and np.may_share_memory(result, array) for array in operands)
