"""Lowerings of the movement ops, and rewrites for rows too long for the vendor's programs."""

from collections.abc import Callable, Sequence
from math import gcd

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.shapes import swapped, with_entry
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.rewriting import Replacement, fallback, lowers


def _filled(op: TensorOp, builder: Builder, value: float = 0) -> SSAValue:
    return builder.full(shape_of(op.result), value, dtype_of(op.result))


@lowers(ttir.ReshapeOp, ttir.SqueezeOp, ttir.UnsqueezeOp)
def reshape(op: ttir.ReshapingOp, builder: Builder) -> Replacement:
    x, shape = op.input, shape_of(op.result)
    return x if shape == op.input_shape else builder(ttnn.ReshapeOp, x, shape=shape)


@fallback(ttnn.ReshapeOp)
def reshape_by_short_rows(op: ttnn.ReshapeOp, builder: Builder) -> Replacement:
    """Tiles that line up have a small map, and short rows can then be copied to any width."""
    x, result = spec_of(op.input), spec_of(op.result)
    width = gcd(max(x.width, result.width), TILE * TILE)
    if width < TILE or width in (x.width, result.width):
        return None
    return builder.reshape(builder.reshape(op.input, (x.volume // width, width)), result.shape)


@lowers(ttir.PermuteOp, ttir.TransposeOp)
def permute(op: ttir.PermutingOp, builder: Builder) -> Replacement:
    x, order = op.input, op.order
    return x if list(order) == sorted(order) else builder(ttnn.PermuteOp, x, permutation=order)


@lowers(ttir.RearrangeOp)
def rearrange(op: ttir.RearrangeOp, builder: Builder) -> Replacement:
    order = [dim for group in op.groups for dim in group]
    return builder.reshape(builder.permute(op.input, order), shape_of(op.result))


@lowers(ttir.BroadcastOp, ttir.RepeatOp)
def repeat(op: ttir.RepeatingOp, builder: Builder) -> Replacement:
    if not spec_of(op.result).volume:
        return _filled(op, builder)
    x = op.input
    return builder(ttnn.RepeatOp, x, repeat_dims=op.factors) if max((*op.factors, 1)) > 1 else x


@fallback(ttnn.RepeatOp)
def repeat_rows_first(op: ttnn.RepeatOp, builder: Builder) -> Replacement:
    """Apart, each of the two steps can be cut."""
    *outer, last = op.factors
    if last == 1 or max(outer, default=1) == 1:
        return None
    rows = builder(ttnn.RepeatOp, op.input, repeat_dims=(*outer, 1))
    return builder(ttnn.RepeatOp, rows, repeat_dims=(*[1] * len(outer), last))


@lowers(ttir.RepeatInterleaveOp)
def repeat_interleave(op: ttir.RepeatInterleaveOp, builder: Builder) -> Replacement:
    return op.input if op.repeats == 1 else builder(ttnn.RepeatInterleaveOp, op.input, **op.params)


@fallback(ttnn.RepeatInterleaveOp)
def repeat_in_a_new_dimension(op: ttnn.RepeatInterleaveOp, builder: Builder) -> Replacement:
    shape = op.input_shape
    outer, inner = shape[: op.dim % len(shape) + 1], shape[op.dim % len(shape) + 1 :]
    if not inner and spec_of(op.input).height > 1:
        # Rows of one element would each be padded many times over.
        def repeat_rows(values: list[SSAValue], dim: int) -> SSAValue:
            return builder(ttir.RepeatInterleaveOp, *values, repeats=op.repeats, dim=dim)

        return _along_columns(builder, [op.input], repeat_rows)
    copies = builder.broadcast(
        builder.reshape(op.input, (*outer, 1, *inner)), (*outer, op.repeats, *inner)
    )
    return builder.reshape(copies, shape_of(op.result))


@lowers(ttir.ConcatOp)
def concat(op: ttir.ConcatOp, builder: Builder) -> Replacement:
    result = spec_of(op.result)
    parts = [part for part in op.tensors if spec_of(part).volume]
    if len(parts) < 2:
        return parts[0] if parts else _filled(op, builder)
    return builder(ttnn.ConcatOp, *parts, dim=op.dim % result.rank)


def _along_columns(
    builder: Builder, values: Sequence[SSAValue], work: Callable[[list[SSAValue], int], SSAValue]
) -> SSAValue:
    """Does `work` along the last dimension with that dimension turned down the columns."""
    rank = len(shape_of(values[0]))
    if rank == 1:
        result = work([builder.reshape(value, (*shape_of(value), 1)) for value in values], 0)
        return builder.reshape(result, shape_of(result)[:1])
    order = swapped(range(rank), -2, -1)
    return builder.permute(work([builder.permute(v, order) for v in values], rank - 2), order)


@fallback(ttnn.ConcatOp)
def concat_long_rows(op: ttnn.ConcatOp, builder: Builder) -> Replacement:
    result = spec_of(op.result)
    from_end = result.rank - op.dim % result.rank
    if from_end > 2 or result.width <= result.height:
        return None
    return _along_columns(builder, op.tensors, lambda v, dim: builder.concat(v, dim + from_end - 1))


def _slice(builder: Builder, x: SSAValue, ranges: Sequence[range]) -> SSAValue:
    """Any ranges of `x` that hold an element. The vendor takes only rising ones."""
    # The step of a single element is dropped, since any step costs the vendor's fast path.
    rising = [
        range(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step) if r[1:] else 1) for r in ranges
    ]
    if rising != list(map(range, shape_of(x))):
        begins, ends, step = zip(*((r.start, r.stop, r.step) for r in rising), strict=True)
        x = builder(ttnn.SliceStaticOp, x, begins=begins, ends=ends, step=step)
    falling = tuple(dim for dim, r in enumerate(ranges) if r.step < 0)
    return builder(ttir.ReverseOp, x, dimensions=falling) if falling else x


@lowers(ttir.SliceStaticOp, ttir.IndexOp)
def slice_static(op: ttir.SliceStaticOp | ttir.IndexOp, builder: Builder) -> Replacement:
    return _slice(builder, op.input, op.ranges) if all(op.ranges) else _filled(op, builder)


@fallback(ttnn.SliceStaticOp)
def slice_long_rows(op: ttnn.SliceStaticOp, builder: Builder) -> Replacement:
    """Rows are chosen first, in a slice that can be cut; then columns, as if they were rows."""
    *rows, columns = op.ranges
    x = spec_of(op.input)
    if columns == range(x.width) or x.width <= x.height:
        return None
    chosen = _slice(builder, op.input, [*rows, range(x.width)])
    bounds = (columns.start, columns.stop, columns.step)
    return _along_columns(builder, [chosen], lambda v, dim: builder.slice(v[0], dim, *bounds))


@lowers(ttir.IndexSelectOp)
def index_select(op: ttir.IndexSelectOp, builder: Builder) -> Replacement:
    shape = op.input_shape
    dim = op.dim % len(shape)
    size, begin, length, stride = shape[dim], op.begin, op.length, op.stride or shape[dim]
    if length == 1:
        return builder.slice(op.input, dim, begin, size, stride)
    count = (size - begin) // stride
    tail = begin + count * stride
    parts = []
    if count:
        whole = builder.slice(op.input, dim, begin, tail)
        periods = builder.reshape(whole, (*shape[:dim], count, stride, *shape[dim + 1 :]))
        taken = builder.slice(periods, dim + 1, 0, length)
        parts.append(builder.reshape(taken, with_entry(shape, dim, count * length)))
    if tail < size:
        parts.append(builder.slice(op.input, dim, tail, min(tail + length, size)))
    return builder.concat(parts, dim)


def _steps(builder: Builder, shape: Sequence[int], dim: int, start: int, step: int) -> SSAValue:
    """`start`, `start + step` and so on along `dim`."""
    end, result = start + shape[dim] * step, TensorSpec(tuple(shape), DataType.I32)
    return builder(
        ttir.ArangeOp, start=start, end=end, step=step, arange_dimension=dim, result=result
    )


@lowers(ttir.ReverseOp)
def reverse(op: ttir.ReverseOp, builder: Builder) -> Replacement:
    x, shape = op.input, op.input_shape
    for dim in op.dimensions:
        if shape[dim] > 1:
            x = builder(ttir.GatherOp, x, _steps(builder, shape, dim, shape[dim] - 1, -1), dim=dim)
    return x


@lowers(ttir.SliceDynamicOp)
def slice_dynamic(op: ttir.SliceDynamicOp, builder: Builder) -> Replacement:
    """A gather for each dimension: the vendor's own slice reads its bounds back to the host."""
    x, result = op.input, spec_of(op.result)
    if not result.volume:
        return _filled(op, builder)
    begins = builder.cast(op.begins, DataType.I32)
    for dim, (size, count) in enumerate(zip(op.input_shape, result.shape, strict=True)):
        step = op.step[dim] if op.step else 1
        if count == size and step == 1:
            continue
        begin = builder.slice(begins, dim=0, start=dim, stop=dim + 1)
        is_negative = builder(ttir.LessThanOp, begin, builder.scalar(0, begin))
        wrap = builder(ttir.MultiplyOp, is_negative, builder.scalar(size, begin))
        reach = (count - 1) * step
        begin = builder(
            ttir.ClampScalarOp,
            builder(ttir.AddOp, begin, wrap),
            min=max(-reach, 0),
            max=size - 1 - max(reach, 0),
        )
        offsets = _steps(builder, with_entry(shape_of(x), dim, count), dim, 0, step)
        index = builder(ttir.AddOp, offsets, builder.reshape(begin, (1,) * result.rank))
        x = builder(ttir.GatherOp, x, index, dim=dim)
    return x


@lowers(ttir.PadOp)
def pad(op: ttir.PadOp, builder: Builder) -> Replacement:
    sizes = zip(op.input_shape, op.margins, strict=True)
    kept = [range(max(-low, 0), size - max(-high, 0)) for size, (low, high) in sizes]
    if not all(kept):
        return _filled(op, builder, op.value)
    x = _slice(builder, op.input, kept)
    padding = tuple(max(count, 0) for count in op.padding)
    return builder(ttnn.PadOp, x, padding=padding, value=op.value) if any(padding) else x


@fallback(ttnn.PadOp)
def pad_by_joining(op: ttnn.PadOp, builder: Builder) -> Replacement:
    x, dtype = op.input, dtype_of(op.input)
    for dim, margins in reversed(list(enumerate(op.margins))):
        shape = shape_of(x)
        low, high = (
            [builder.full(with_entry(shape, dim, count), op.value, dtype)] if count else []
            for count in margins
        )
        x = builder.concat([*low, x, *high], dim)
    return x
