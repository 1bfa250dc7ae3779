"""Folds broadcasts and fills into the elementwise ops that use them, which broadcast for free."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.passes.rules import Rewriter, Rules, producer, sole_producer
from ttmlir_py.passes.simplify.movement import real_dims, unit_reshape, without_units
from ttmlir_py.passes.simplify.scalars import constant_array, splat_value

BROADCASTS = Rules()


@BROADCASTS.on(ttir.ReshapeOp, ttir.PermuteOp, ttir.RepeatingOp, ttir.SliceStaticOp)
def moved_fill(op: TensorOp, b: Rewriter) -> SSAValue | None:
    number = splat_value(op.operands[0])
    return None if number is None else b.full(shape_of(op.result), number, dtype_of(op.result))


@BROADCASTS.on(ttir.BroadcastOp)
def merge_broadcasts(op: ttir.BroadcastOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, ttir.BroadcastOp)
    return None if inner is None else b.broadcast(inner.input, shape_of(op.result))


@BROADCASTS.on(ttir.PermuteOp)
def permute_first(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, ttir.BroadcastOp)
    if inner is None:
        return None
    return b.broadcast(b.permute(inner.input, op.order), shape_of(op.result))


@BROADCASTS.on(ttir.PermuteOp)
def repeat_last(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    """For copies of whole matrices, as of grouped heads, which attention need not make at all."""
    inner = sole_producer(op.input, ttir.RepeatInterleaveOp)
    if inner is None or (dim := op.order.index(inner.dim % len(op.order))) >= len(op.order) - 2:
        return None
    return b.rebuild(inner, [b.permute(inner.input, op.order)], dim=dim)


@BROADCASTS.on(ttir.ReshapeOp)
def reshape_first(op: ttir.ReshapeOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, ttir.BroadcastOp)
    if inner is None or unit_reshape(op.result) is None:
        return None
    shape = shape_of(op.result)
    sizes = iter([inner.input_shape[dim] for dim in real_dims(op.input_shape)])
    source = b.reshape(inner.input, [1 if size == 1 else next(sizes) for size in shape])
    return b.broadcast(source, shape)


@BROADCASTS.on(ttir.ReshapeOp)
def as_repeat_interleave(op: ttir.ReshapeOp, b: Rewriter) -> SSAValue | None:
    """A broadcast dimension merged into the one before it: how models repeat grouped heads."""
    inner = producer(op.input, ttir.BroadcastOp)
    stretched = [] if inner is None else real_dims(inner.factors)
    if inner is None or len(stretched) != 1 or stretched[0] == 0:
        return None
    (dim,), shape = stretched, inner.input_shape
    source = shape[:dim] + shape[dim + 1 :]
    inside = without_units(shape[dim + 1 :])
    *_, merged = without_units(shape_of(op.result))[: -len(inside) or None] or (1,)
    if merged % (source[dim - 1] * inner.factors[dim]) or source[dim - 1] == 1:
        return None
    repeated = b(
        ttir.RepeatInterleaveOp,
        b.reshape(inner.input, source),
        repeats=inner.factors[dim],
        dim=dim - 1,
    )
    return b.reshape(repeated, shape_of(op.result))


@BROADCASTS.on(ttir.ElementwiseOp)
def implicit_broadcast(op: ttir.ElementwiseOp, b: Rewriter) -> SSAValue | None:
    """Every operand gets the result's rank, and no more elements than it needs."""
    shape = shape_of(op.result)
    if not any(_is_stretched(value) or len(shape_of(value)) != len(shape) for value in op.operands):
        return None
    operands = [_unstretched(value, len(shape), b) for value in op.operands]
    return b.broadcast(b.rebuild(op, operands), shape)


def _is_stretched(value: SSAValue) -> bool:
    is_fill = splat_value(value) is not None and spec_of(value).volume > 1
    return is_fill or producer(value, ttir.BroadcastOp) is not None


def _unstretched(value: SSAValue, rank: int, b: Rewriter) -> SSAValue:
    if (number := splat_value(value)) is not None:
        return b.full((1,) * rank, number, dtype_of(value))
    if (broadcast := producer(value, ttir.BroadcastOp)) is not None:
        value = broadcast.input
    return b.reshape(value, (1,) * (rank - len(shape_of(value))) + shape_of(value))


@BROADCASTS.on(ttir.ElementwiseOp)
def fold_scalars(op: ttir.ElementwiseOp, b: Rewriter) -> SSAValue | None:
    if any(splat_value(value) is None for value in op.operands) or spec_of(op.result).volume != 1:
        return None
    array = constant_array(op.result)
    return None if array is None else b.full(array.shape, array.item(), dtype_of(op.result))
