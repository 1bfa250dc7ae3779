"""Kernels that move elements about. Where NumPy can, they give views."""

import numpy as np

from ttmlir_py.hardware.shapes import rearranged_groups
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import Array
from ttmlir_py.numerics.kernels import kernel, moves

Integers = tuple[int, ...]
Results = tuple[TensorSpec, ...]


@kernel("reshape", "squeeze", "unsqueeze")
@moves
def reshape(x: Array, *, results: Results) -> Array:
    return x.reshape(results[0].shape)


@kernel("permute")
@moves
def permute(x: Array, *, permutation: Integers) -> Array:
    return x.transpose(permutation)


@kernel("transpose")
@moves
def transpose(x: Array, *, dim0: int, dim1: int) -> Array:
    return x.swapaxes(dim0, dim1)


@kernel("rearrange")
@moves
def rearrange(x: Array, *, pattern: str, results: Results) -> Array:
    order = [dim for group in rearranged_groups(pattern) or () for dim in group]
    return x.transpose(order).reshape(results[0].shape)


@kernel("concat")
@moves
def concat(*parts: Array, dim: int) -> Array:
    dtypes = {part.dtype for part in parts}
    # bfloat16 and float32 may meet here, and NumPy has no common type for every such pair.
    return np.concatenate(parts, dim, dtype=max(dtypes, key=lambda dtype: dtype.itemsize))


@kernel("slice_static")
@moves
def slice_static(x: Array, *, begins: Integers, ends: Integers, step: Integers) -> Array:
    return x[tuple(map(slice, begins, ends, step))]


@kernel("slice_dynamic")
@moves
def slice_dynamic(
    x: Array, begins: Array, ends: Array, *, step: Integers | None, results: Results
) -> Array:
    for dim, count in enumerate(results[0].shape):
        size, begin = x.shape[dim], int(begins[dim])
        offsets = np.arange(count) * (step[dim] if step else 1)
        lowest, highest = -offsets.min(initial=0), size - 1 - offsets.max(initial=0)
        begin = min(max(begin + size if begin < 0 else begin, lowest), highest)
        x = x.take(begin + offsets, dim)
    return x


@kernel("index")
@moves
def index(x: Array, *, dim: int, begin: int, end: int, step: int) -> Array:
    return x[(*[slice(None)] * dim, slice(begin, end, step))]


@kernel("index_select")
@moves
def index_select(x: Array, *, dim: int, begin: int, length: int, stride: int) -> Array:
    offsets = np.arange(x.shape[dim] - begin)
    return x.take(begin + offsets[offsets % (stride or x.shape[dim]) < length], dim)


@kernel("reverse")
@moves
def reverse(x: Array, *, dimensions: Integers) -> Array:
    return np.flip(x, dimensions)


@kernel("pad")
def pad(x: Array, *, padding: Integers, value: float) -> Array:
    margins = np.reshape(padding, (-1, 2)).astype(int)
    padded = np.pad(x, margins.clip(min=0), constant_values=value) if x.ndim else x
    crops = zip(padded.shape, (-margins).clip(min=0), strict=True)
    return padded[tuple(slice(low, size - high) for size, (low, high) in crops)]


@kernel("repeat", "broadcast")
@moves
def repeat(x: Array, *, results: Results) -> Array:
    shape = results[0].shape
    if all(old in (1, new) for old, new in zip(x.shape, shape, strict=True)):
        return np.broadcast_to(x, shape)
    return np.tile(x, [new // max(old, 1) for old, new in zip(x.shape, shape, strict=True)])


@kernel("repeat_interleave")
@moves
def repeat_interleave(x: Array, *, repeats: int, dim: int) -> Array:
    return x.repeat(repeats, dim)
