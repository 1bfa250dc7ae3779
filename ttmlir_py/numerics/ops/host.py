"""A TTIR op in its own types, for those that the device lacks."""

from typing import Any

import numpy as np

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import evaluate
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel


@kernel("on_host")
def on_host(
    *tensors: Array,
    op: str,
    op_attributes: tuple[tuple[str, Any], ...],
    op_inputs: tuple[str | None, ...],
    op_results: tuple[tuple[tuple[int, ...], str], ...],
    result_index: int,
) -> Array:
    given = iter(tensors)
    arrays = [None if dtype is None else np.asarray(next(given)) for dtype in op_inputs]
    inputs = tuple(
        None if array is None else TensorSpec(array.shape, DataType(dtype))
        for array, dtype in zip(arrays, op_inputs, strict=True)
    )
    outputs = tuple(TensorSpec(shape, DataType(dtype)) for shape, dtype in op_results)
    return evaluate(Call(op, inputs, outputs, Params(op_attributes)), *arrays)[result_index]
