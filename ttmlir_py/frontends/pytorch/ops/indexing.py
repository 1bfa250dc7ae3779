"""Ops that read or write at positions which a tensor gives."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from typing import Any, NamedTuple

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Operand, Unsupported, converts
from ttmlir_py.frontends.pytorch.ops.elementwise import divide
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape

Indices = Sequence[SSAValue | None]

_MOST_SLICES = 16
_REDUCTIONS = {"sum": "sum", "mean": "sum", "prod": "prod", "amax": "max", "amin": "min"}


def take(b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue) -> SSAValue:
    """The elements along `dim` that the vector `index` names."""
    shape, (count,) = shape_of(x), shape_of(index)
    if (runs := _runs(b.known.get(index))) is not None:
        return b.concat([b.slice(x, dim, start, stop) for start, stop in runs], dim)
    result = with_entry(shape, dim, count)
    if prod(shape[dim + 1 :]) == 1:
        lines = b.reshape(x, (prod(shape[:dim]), shape[dim]))
        taken = b(ttir.GatherOp, lines, b.broadcast(index, (prod(shape[:dim]), count)), dim=1)
        return b.reshape(taken, result)
    order = [dim, *(other for other in range(len(shape)) if other != dim)]
    table = b.reshape(b.permute(x, order), (shape[dim], prod(shape) // shape[dim]))
    rows = b.reshape(b(ttir.EmbeddingOp, index, table), [result[other] for other in order])
    return b.unpermute(rows, order)


def _runs(index: torch.Tensor | None) -> list[tuple[int, int]] | None:
    """A known index as a few slices, if it is that simple."""
    if index is None:
        return None
    breaks = (index.diff() != 1).nonzero().flatten() + 1
    if len(breaks) >= _MOST_SLICES:
        return None
    return [(int(run[0]), int(run[-1]) + 1) for run in index.tensor_split(breaks)]


def _flat(b: NodeBuilder, index: SSAValue) -> SSAValue:
    if index in b.known:
        return b.computed(b.known[index].flatten())
    return b.reshape(index, (spec_of(index).volume,))


class _Indexed(NamedTuple):
    """Advanced indexing, as one index along one dimension."""

    merged: SSAValue
    """The tensor in `order`, with the indexed dimensions merged into `dim`."""
    dim: int
    order: Sequence[int]
    flat_index: SSAValue
    index_shape: Shape


def _indexed(b: NodeBuilder, x: SSAValue, indices: Indices) -> _Indexed:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if any(dtype_of(index).bits == 8 for index in given.values()):
        raise Unsupported("with a mask, whose shape depends on the data")
    shape, first = shape_of(x), min(given)
    others = [dim for dim in range(len(shape)) if dim not in given]
    # Indexed dimensions that are not adjacent move to the front.
    dim = first if max(given) - first < len(given) else 0
    order = [*others[:dim], *given, *others[dim:]]
    sizes, rest = [shape[each] for each in given], [shape[each] for each in others]
    merged = b.reshape(b.permute(x, order), (*rest[:dim], prod(sizes), *rest[dim:]))
    index = _linear_index(b, list(given.values()), sizes)
    return _Indexed(merged, dim, order, _flat(b, index), shape_of(index))


def _linear_index(b: NodeBuilder, indices: Sequence[SSAValue], sizes: Sequence[int]) -> SSAValue:
    """Negative indices count from the end."""
    strides = [prod(sizes[n + 1 :]) for n in range(len(sizes))]
    triples = list(zip(indices, sizes, strides, strict=True))
    if all(index in b.known for index in indices):
        terms = ((b.known[index] + size * (b.known[index] < 0)) * s for index, size, s in triples)
        return b.computed(reduce(torch.add, terms))
    offsets = []
    for wide, size, stride in triples:
        index = b.cast(wide, DataType.I32)  # To compare all 64 bits could take it to the host.
        is_negative, wrapped = b.apply(ttir.LessThanOp, index, 0), b.apply(ttir.AddOp, index, size)
        offsets.append(b.scaled(b.where(is_negative, wrapped, index, dtype=DataType.I32), stride))
    return reduce(partial(b.apply, ttir.AddOp), offsets)


@converts("embedding")
def embedding(b: NodeBuilder, weight: SSAValue, indices: SSAValue, *_: Any) -> SSAValue:
    if indices in b.known or len(shape_of(indices)) not in (1, 2):
        return take(b, weight, 0, _flat(b, indices))
    return b(ttir.EmbeddingOp, indices, weight)


@converts("index_select")
def index_select(b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue) -> SSAValue:
    return take(b, b.with_axis(x), dim % max(len(b.shape), 1), _flat(b, index))


@converts("index.Tensor", "_unsafe_index")
def take_at(b: NodeBuilder, x: SSAValue, indices: Indices) -> SSAValue:
    indexed = _indexed(b, x, indices)
    return take(b, indexed.merged, indexed.dim, indexed.flat_index)


@converts("gather")
def gather(b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue, _: bool) -> SSAValue:
    return b(ttir.GatherOp, b.with_axis(x), b.with_axis(index), dim=dim % max(len(b.shape), 1))


@converts("index_put", "_unsafe_index_put")
def index_put(
    b: NodeBuilder, x: SSAValue, indices: Indices, new: SSAValue, accumulate: bool
) -> SSAValue:
    *leading, mask = indices
    if mask is not None and dtype_of(mask) is DataType.BOOL and not any(leading):
        return _put_by_mask(b, x, len(leading), mask, new, accumulate)
    merged, dim, order, index, index_shape = _indexed(b, x, indices)
    sizes = shape_of(merged)
    shape = with_entry(sizes, dim, prod(index_shape))
    spread = (*sizes[:dim], *index_shape, *sizes[dim + 1 :])
    new = b.reshape(b.cast(new, b.dtype), shape_of(new)[-len(spread) :] if spread else ())
    new = b.reshape(b.broadcast(new, spread), shape)
    if not prod(shape):
        return x
    is_cache = merged in b.writable and len(shape) == 4 and dim == 2 and b.dtype.is_float
    if is_cache and not accumulate and _write_to_cache(b, x, index, new):
        return x
    index = b.broadcast(b.reshape(index, with_entry((1,) * len(shape), dim, shape[dim])), shape)
    written = _scatter(b, merged, dim, index, new, "sum" if accumulate else "invalid")
    return b.unpermute(b.reshape(written, [b.shape[each] for each in order]), order)


def _put_by_mask(
    b: NodeBuilder, x: SSAValue, dim: int, mask: SSAValue, new: SSAValue, accumulate: bool
) -> SSAValue:
    trailing = len(b.shape) - dim - len(shape_of(mask))
    if prod(shape_of(new)[: max(0, len(shape_of(new)) - trailing)]) != 1:
        raise Unsupported("with a mask and a value for each place in it")
    new = b.reshape(new, shape_of(new)[-trailing:] if trailing else ())
    mask = b.reshape(mask, shape_of(mask) + (1,) * trailing)
    return b.where(mask, b.apply(ttir.AddOp, x, new) if accumulate else new, x, dtype=b.dtype)


def _write_to_cache(b: NodeBuilder, cache: SSAValue, index: SSAValue, new: SSAValue) -> bool:
    """Writes in place one position, or the first ones. False for any others."""
    (count,) = shape_of(index)
    if count == 1:
        inputs = [cache, b.permute(new, (2, 1, 0, 3)), index]
        b.emit(ttir.UpdateCacheOp, inputs, {"batch_offset": 0}, ())
    elif _runs(b.known.get(index)) == [(0, count)]:
        b.emit(ttir.FillCacheOp, [cache, new], {"batch_offset": 0}, ())
    else:
        return False
    b.writable.remove(cache)
    return True


def _scatter(
    b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue, new: Operand, reduction: str
) -> SSAValue:
    x, index = b.with_axis(x), b.with_axis(index)
    if isinstance(new, SSAValue):
        new = b.with_axis(new)
        for other, size in enumerate(shape_of(index)):
            new = b.slice(new, other, 0, size)
    new = b.broadcast(b.operand(new, dtype_of(x)), shape_of(index))
    dim %= len(shape_of(x))
    return b(ttir.ScatterOp, x, index, new, dim=dim, scatter_reduce_type=reduction)


@converts("scatter")
def scatter(
    b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue, new: Operand, reduction: str = ""
) -> SSAValue:
    names = {"": "invalid", "add": "sum", "multiply": "prod"}
    return _scatter(b, x, dim, index, new, names[reduction])


@converts("scatter_add")
def scatter_add(b: NodeBuilder, x: SSAValue, dim: int, index: SSAValue, new: SSAValue) -> SSAValue:
    return _scatter(b, x, dim, index, new, "sum")


@converts("scatter_reduce")
def scatter_reduce(
    b: NodeBuilder,
    x: SSAValue,
    dim: int,
    index: SSAValue,
    new: SSAValue,
    reduction: str,
    include_self: bool,
) -> SSAValue:
    kind = _REDUCTIONS[reduction]
    if not include_self:
        # One of the new elements is as neutral to a maximum or a minimum as 0 is to a sum.
        x = _scatter(b, x, dim, index, {"sum": 0, "prod": 1}.get(kind, new), "invalid")
    totals = _scatter(b, x, dim, index, new, kind)
    if reduction != "mean":
        return totals
    counts = _scatter(b, b.full(b.shape, include_self, DataType.F32), dim, index, 1, "sum")
    counts = b.cast(b.apply(ttir.MaximumOp, counts, 1), b.dtype)
    return divide(b, totals, counts, None if b.dtype.is_float else "floor")
