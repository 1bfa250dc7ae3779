"""What creating ops compute. A splat is one element, broadcast."""

import numpy as np

from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import to_array
from ttmlir_py.numerics.dtypes import Array, compute_dtype
from ttmlir_py.numerics.kernels import kernel

Results = tuple[TensorSpec, ...]


@kernel("full", "zeros", "empty")
def full(*, fill_value: float = 0, results: Results) -> Array:
    element = np.asarray(fill_value).astype(compute_dtype(results[0].dtype))
    return np.broadcast_to(element, results[0].shape)


@kernel("ones")
def ones(*, results: Results) -> Array:
    return full(fill_value=1, results=results)


@kernel("constant")
def constant(*, value: Dense) -> Array:
    return to_array(value)


@kernel("arange")
def arange(*, start: int, step: int, arange_dimension: int = -1, results: Results) -> Array:
    shape = results[0].shape
    line = start + step * np.arange(shape[arange_dimension])
    trailing = len(shape) - 1 - arange_dimension % len(shape)
    return np.broadcast_to(line.reshape(-1, *[1] * trailing), shape)


@kernel("rand")
def rand(*, low: float, high: float, seed: int, results: Results) -> Array:
    return np.random.default_rng(seed or None).uniform(low, high, results[0].shape)


@kernel("get_dimension_size")
def get_dimension_size(x: Array, *, dimension: int, results: Results) -> Array:
    return np.full(results[0].shape, x.shape[dimension])
