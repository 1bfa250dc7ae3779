"""What reductions and scans compute."""

from collections.abc import Sequence

import numpy as np

from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics import sums
from ttmlir_py.numerics.dtypes import Array, compute_dtype
from ttmlir_py.numerics.kernels import KERNELS, Kernel, kernel

Dims = int | Sequence[int] | None
Results = tuple[TensorSpec, ...]


def _axes(x: Array, dims: Dims) -> tuple[int, ...]:
    if dims is None:
        return tuple(range(x.ndim))
    return tuple(sorted({dim % x.ndim for dim in ([dims] if isinstance(dims, int) else dims)}))


def _accumulator(x: Array, results: Results) -> np.dtype:
    return np.result_type(x.dtype, compute_dtype(results[0].dtype))


def _reduction(function: np.ufunc) -> Kernel:
    def run(x: Array, *, dim_arg: Dims, keep_dim: bool) -> Array:
        return function.reduce(x, _axes(x, dim_arg), keepdims=keep_dim)

    return run


KERNELS.add("max", _reduction(np.maximum))
KERNELS.add("min", _reduction(np.minimum))
KERNELS.add("reduce_and", _reduction(np.logical_and))
KERNELS.add("reduce_or", _reduction(np.logical_or))


@kernel("sum")
def total(x: Array, *, dim_arg: Dims, keep_dim: bool, results: Results) -> Array:
    return sums.total(x, _axes(x, dim_arg), keep_dim, _accumulator(x, results))


@kernel("prod")
def product(x: Array, *, dim_arg: Dims, keep_dim: bool, results: Results) -> Array:
    return np.multiply.reduce(x, _axes(x, dim_arg), _accumulator(x, results), keepdims=keep_dim)


@kernel("mean")
def mean(x: Array, *, dim_arg: Dims, keep_dim: bool) -> Array:
    return sums.mean(x, _axes(x, dim_arg), keep_dim)


@kernel("var")
def var(x: Array, *, dim_arg: Dims, keep_dim: bool, correction: bool) -> Array:
    return sums.variance(x, _axes(x, dim_arg), keep_dim, int(correction))


@kernel("argmax")
def argmax(x: Array, *, dim_arg: Dims = None, dim: Dims = None, results: Results) -> Array:
    axes = _axes(x, dim_arg if dim is None else dim)
    lines = np.moveaxis(x, axes, range(-len(axes), 0))
    return lines.reshape(*results[0].shape, -1).argmax(-1)


@kernel("cumsum")
def cumsum(x: Array, *, dim: int, results: Results) -> Array:
    dtype = _accumulator(x, results)
    terms = x.shape[dim] if x.ndim else 1
    return np.cumsum(x, dim, sums.running_type(dtype, terms)).astype(dtype, copy=False)


@kernel("cumprod")
def cumprod(x: Array, *, dim: int, results: Results) -> Array:
    return np.cumprod(x, dim, _accumulator(x, results))
