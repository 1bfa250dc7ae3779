"""Cache writes. Where the vendor's would be inexact, the new cache is built and copied back."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType, round_up
from ttmlir_py.passes.lowering.attention import positions
from ttmlir_py.passes.rewriting import fallback, lowers

Nothing = Sequence[SSAValue]
"""What replaces an op without results."""


def _overwrite(b: Builder, cache: SSAValue, value: SSAValue) -> Nothing:
    return b.emit(ttnn.CopyOp, [cache, value], {}, ()).results


def _extended(op: ttir.FillCacheOp, b: Builder, stop: int) -> SSAValue:
    """The input, followed by what the cache holds from there to position `stop`."""
    users, _, length, _ = shape_of(op.input)
    if stop == length:
        return op.input
    # A choice works on tiles as they lie. A cut within a tile would untilize the whole cache.
    held = b.slice(b.slice(op.cache, 2, 0, stop), 0, op.batch_offset, op.batch_offset + users)
    padded = b(ttir.PadOp, op.input, padding=(0, 0, 0, 0, 0, stop - length, 0, 0), value=0.0)
    at = positions(b, (1, 1, stop, 1), 2)
    is_new = b(ttir.LessThanOp, at, b.scalar(length, at), result=DataType.BF16)
    return b(ttir.WhereOp, is_new, padded, held, result=dtype_of(op.cache))


@lowers(ttir.FillCacheOp)
def lower_fill(op: ttir.FillCacheOp, b: Builder) -> Nothing:
    """The vendor writes whole tiles, so the positions that share the last one are written back."""
    users, _, length, _ = shape_of(op.input)
    capacity = shape_of(op.cache)[2]
    if users > 1 and (capacity % TILE or not dtype_of(op.cache).is_float):
        return rebuild_filled(op, b)
    whole = _extended(op, b, min(round_up(length, TILE), capacity))
    if users == 1:
        return b.emit(ttnn.FillCacheOp, [op.cache, whole], op.params, ()).results
    # Only the paged call takes several users. To it, each has one page.
    pages = positions(b, (users, 1), 0)
    table = b(ttir.AddOp, pages, b.scalar(op.batch_offset, pages)) if op.batch_offset else pages
    inputs = [op.cache, whole, table, positions(b, (users,), 0)]
    return b.emit(ttnn.PagedFillCacheOp, inputs, {}, ()).results


@fallback(ttnn.FillCacheOp)
def rebuild_filled(op: ttir.FillCacheOp, b: Builder) -> Nothing:
    total, _, capacity, _ = shape_of(op.cache)
    start, stop = op.batch_offset, op.batch_offset + shape_of(op.input)[0]
    before = [b.slice(op.cache, 0, 0, start)] if start else []
    after = [b.slice(op.cache, 0, stop, total)] if stop < total else []
    return _overwrite(b, op.cache, b.concat([*before, _extended(op, b, capacity), *after], 0))


@lowers(ttir.UpdateCacheOp)
def lower_update(op: ttir.UpdateCacheOp, b: Builder) -> Nothing:
    """The vendor's `update_cache` wants the position on the host; its paged form does not."""
    users, total = shape_of(op.input)[2], shape_of(op.cache)[0]
    rows = b.permute(op.input, (0, 2, 1, 3))
    index = b.broadcast(b.cast(op.update_index, DataType.I32), (users,))
    if users < total:
        others = (op.batch_offset, total - users - op.batch_offset)
        rows = b(ttir.PadOp, rows, padding=(0, 0, *others, 0, 0, 0, 0), value=0.0)
        index = b(ttir.PadOp, index, padding=others, value=-1.0)
    return b.emit(ttir.PagedUpdateCacheOp, [op.cache, rows, index], {}, ()).results


def _slots(b: Builder, at: SSAValue, table: SSAValue, block: int) -> SSAValue:
    """For `users x n` positions, their numbers among all the positions of a paged cache."""
    size = b.scalar(block, at)
    blocks = b(ttir.GatherOp, b.cast(table, DataType.I32), b(ttir.DivOp, at, size), dim=1)
    return b(ttir.AddOp, b(ttir.MultiplyOp, blocks, size), b(ttir.RemainderOp, at, size))


def _scatter(b: Builder, cache: SSAValue, slots: SSAValue, rows: SSAValue) -> Nothing:
    """Writes each row, of all heads, to its slot. One slot past the cache's end drops it."""
    (blocks, heads, block, size), count = shape_of(cache), spec_of(slots).volume
    table = b.reshape(b.permute(cache, (0, 2, 1, 3)), (blocks * block, heads * size))
    table = b(ttir.PadOp, table, padding=(0, 1, 0, 0), value=0.0)
    index = b.broadcast(b.reshape(slots, (count, 1)), (count, heads * size))
    source = b.cast(b.reshape(rows, (count, heads * size)), dtype_of(cache))
    table = b(ttir.ScatterOp, table, index, source, dim=0, scatter_reduce_type="invalid")
    by_position = b.reshape(b.slice(table, 0, 0, blocks * block), (blocks, block, heads, size))
    return _overwrite(b, cache, b.permute(by_position, (0, 2, 1, 3)))


@fallback(ttnn.PagedUpdateCacheOp)
def scatter_update(op: ttir.PagedUpdateCacheOp, b: Builder) -> Nothing:
    (blocks, heads, block, _), users = shape_of(op.cache), shape_of(op.input)[1]
    index = b.cast(b.reshape(op.update_index, (users, 1)), DataType.I32)
    zero = b.scalar(0, index)
    if op.page_table is not None:
        slots = _slots(b, b(ttir.MaximumOp, index, zero), op.page_table, block)
    elif op.share_cache:
        slots = index
    else:
        starts = b(ttir.MultiplyOp, positions(b, (users, 1), 0), b.scalar(block, index))
        slots = b(ttir.AddOp, starts, index)
    skipped = b(ttir.LessThanOp, index, zero)
    slots = b(ttir.WhereOp, skipped, b.scalar(blocks * block, slots), slots)
    return _scatter(b, op.cache, slots, b.slice(op.input, 2, 0, heads))


@fallback(ttnn.PagedFillCacheOp)
def scatter_fill(op: ttir.PagedFillCacheOp, b: Builder) -> Nothing:
    users, _, length, _ = shape_of(op.input)
    if op.batch_idx_tensor is None:
        table = b.slice(op.page_table, 0, 0, 1)
    else:
        table = b(ttir.EmbeddingOp, op.batch_idx_tensor, op.page_table)
    slots = _slots(b, positions(b, (users, length), 1), table, shape_of(op.cache)[2])
    return _scatter(b, op.cache, slots, b.permute(op.input, (0, 2, 1, 3)))
