"""Lowerings of embedding, gather and scatter, and exact rewrites for what the vendor refuses."""

from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import swapped
from ttmlir_py.passes.rewriting import Replacement, fallback, lowers


def _integers(builder: Builder, indices: SSAValue) -> SSAValue:
    return builder.cast(indices, DataType.I32) if dtype_of(indices).is_float else indices


@lowers(ttir.EmbeddingOp)
def embedding(op: ttir.EmbeddingOp, builder: Builder) -> Replacement:
    indices = builder.reshape(op.input, shape_of(op.input) or (1,))
    table = builder.reshape(op.weight, shape_of(op.weight)[-2:])
    rows = builder(ttnn.EmbeddingOp, indices, table)
    return builder.reshape(rows, shape_of(op.result))


@fallback(ttnn.EmbeddingOp)
def embedding_by_gather(op: ttnn.EmbeddingOp, builder: Builder) -> Replacement:
    """The vendor looks up only bf16. A constant table is transposed once, not at each call."""
    count, width = spec_of(op.input).volume, spec_of(op.weight).width
    indices = builder.reshape(_integers(builder, op.input), (1, count))
    columns = builder.permute(op.weight, (1, 0))
    taken = builder(ttir.GatherOp, columns, builder.broadcast(indices, (width, count)), dim=1)
    return builder.reshape(builder.permute(taken, (1, 0)), shape_of(op.result))


@lowers(ttir.EmbeddingBackwardOp)
def embedding_backward(op: ttir.EmbeddingBackwardOp, builder: Builder) -> Replacement:
    table, count = spec_of(op.result), spec_of(op.input).volume
    rows = builder.reshape(builder.cast(op.in_gradient, table.dtype), (count, table.width))
    indices = builder.reshape(_integers(builder, op.input), (count, 1))
    zeros = builder.full(table.shape, 0, table.dtype)
    index = builder.broadcast(indices, shape_of(rows))
    return builder(ttir.ScatterOp, zeros, index, rows, dim=0, scatter_reduce_type="sum")


@lowers(ttir.GatherOp)
def gather(op: ttir.GatherOp, builder: Builder) -> Replacement:
    """Along the last dimension of two or more, so that a constant operand is turned only once."""
    x, index, shape = op.input, op.index, shape_of(op.index)
    if op.picks_rows:
        rows = builder(ttir.EmbeddingOp, builder.reshape(index, (prod(shape),)), x)
        return builder.reshape(rows, shape_of(op.result))
    dim = op.dim % len(shape)
    for other, size in enumerate(shape):
        x = x if other == dim else builder.slice(x, other, 0, size)
    order = swapped(range(len(shape)), dim, -1)
    x, index = builder.permute(x, order), builder.permute(index, order)
    turned = shape_of(index)
    if not 2 <= len(shape) <= 4:
        x, index = (builder.reshape(v, (prod(turned[:-1]), spec_of(v).width)) for v in (x, index))
    taken = builder(ttnn.GatherOp, x, index, dim=len(shape_of(x)) - 1)
    return builder.permute(builder.reshape(taken, turned), order)


@lowers(ttir.ScatterOp)
def scatter(op: ttir.ScatterOp, builder: Builder) -> Replacement:
    x, source = (builder.cast(value, dtype_of(op.result)) for value in (op.input, op.source))
    if not spec_of(source).volume:
        return x
    index, dim = _integers(builder, op.index), op.dim % len(shape_of(x))
    reduction = op.scatter_reduce_type
    if reduction not in ("min", "max"):
        return builder(ttnn.ScatterOp, x, index, source, dim=dim, scatter_reduce_type=reduction)
    # The vendor has neither. Of several writes to one place the last stays, so the best goes last.
    ordering = {"dim": dim, "descending": reduction == "min"}
    source, order = builder.emit(ttir.SortOp, [source], ordering).results
    index = builder(ttir.GatherOp, index, order, dim=dim)
    best = builder(ttnn.ScatterOp, x, index, source, dim=dim, scatter_reduce_type="invalid")
    return builder(ttir.MinimumOp if reduction == "min" else ttir.MaximumOp, x, best)
