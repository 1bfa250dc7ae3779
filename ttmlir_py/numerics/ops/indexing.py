"""Kernels that read or write at given positions.

A read outside the tensor takes the nearest element, and a write outside it is dropped.
"""

import numpy as np

from ttmlir_py.numerics.arrays import Array
from ttmlir_py.numerics.kernels import kernel, moves

_REDUCTIONS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def _positions(index: Array, dim: int) -> list[Array]:
    """For each dimension, where the entries of `index` point."""
    positions: list[Array] = [*np.indices(index.shape, sparse=True)]
    positions[dim] = index.astype(np.intp)
    return positions


@kernel("embedding")
@moves
def embedding(indices: Array, table: Array) -> Array:
    rows = indices.astype(np.intp).clip(0, table.shape[-2] - 1)
    return table.reshape(table.shape[-2:])[rows]


@kernel("embedding_backward")
def embedding_backward(indices: Array, table: Array, gradient: Array) -> Array:
    rows = gradient.reshape(indices.size, table.shape[1])
    index = np.broadcast_to(indices.reshape(-1, 1), rows.shape)
    zeros = np.zeros(table.shape, gradient.dtype)
    return scatter(zeros, index, rows, dim=0, scatter_reduce_type="sum")


@kernel("gather")
@moves
def gather(
    x: Array, index: Array, *, dim: int, slice_sizes: tuple[int, ...] | None = None
) -> Array:
    if slice_sizes is not None:
        return embedding(index[..., 0], x)
    positions = _positions(index, dim)
    positions[dim] = positions[dim].clip(0, x.shape[dim] - 1)
    return x[tuple(positions)]


@kernel("scatter")
def scatter(x: Array, index: Array, source: Array, *, dim: int, scatter_reduce_type: str) -> Array:
    positions = np.broadcast_arrays(*_positions(index, dim))
    inside = (positions[dim] >= 0) & (positions[dim] < x.shape[dim])
    targets = tuple(position[inside] for position in positions)
    result = x.copy()
    if scatter_reduce_type in _REDUCTIONS:
        _REDUCTIONS[scatter_reduce_type].at(result, targets, source[inside].astype(x.dtype))
    else:
        result[targets] = source[inside]
    return result
