"""Key-value caches. Each kernel returns the cache's new value."""

import numpy as np

from ttmlir_py.numerics.arrays import Array
from ttmlir_py.numerics.kernels import kernel, moves


@kernel("clone")
@moves
def clone(input: Array) -> Array:
    return input.copy()


@kernel("copy")
@moves
def copy(destination: Array, input: Array) -> Array:
    return input.astype(destination.dtype)


@kernel("fill_cache")
@moves
def fill_cache(cache: Array, input: Array, *, batch_offset: int) -> Array:
    cache = cache.copy()
    cache[batch_offset : batch_offset + len(input), :, : input.shape[2]] = input
    return cache


def _written(
    cache: Array, rows: Array, users: Array, positions: Array, page_table: Array | None
) -> Array:
    """`cache` with `rows[i]`, which is heads by head size, at `positions[i]` of `users[i]`."""
    users, positions = np.broadcast_arrays(users, positions.astype(np.int64))
    kept = positions != -1
    users, positions = users[kept], positions[kept]
    if page_table is not None:
        pages, positions = np.divmod(positions, cache.shape[2])
        users = page_table[users, pages]
    cache = cache.copy()
    cache[users, :, positions] = rows[kept]
    return cache


@kernel("update_cache")
@moves
def update_cache(cache: Array, input: Array, update_index: Array, *, batch_offset: int) -> Array:
    rows = input[0].swapaxes(0, 1)
    return _written(cache, rows, batch_offset + np.arange(len(rows)), update_index, None)


@kernel("paged_update_cache")
@moves
def paged_update_cache(
    cache: Array,
    input: Array,
    update_index: Array,
    page_table: Array | None = None,
    *,
    share_cache: bool = False,
) -> Array:
    rows = input[0, :, : cache.shape[1]]
    users = np.zeros(len(rows), int) if share_cache else np.arange(len(rows))
    return _written(cache, rows, users, update_index, page_table)


@kernel("paged_fill_cache")
@moves
def paged_fill_cache(
    cache: Array, input: Array, page_table: Array, batch_idx_tensor: Array | None = None
) -> Array:
    users = np.zeros(1, int) if batch_idx_tensor is None else batch_idx_tensor
    positions = np.arange(input.shape[2])
    return _written(cache, input.swapaxes(1, 2), users[:, None], positions, page_table)
