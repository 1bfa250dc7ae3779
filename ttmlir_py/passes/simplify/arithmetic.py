"""Identities that are exact, but for the sign of a zero and the last rounding."""

from collections.abc import Iterator
from math import inf, isclose, prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import pack
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.rules import Rewriter, Rules, producer, sole_producer
from ttmlir_py.passes.simplify.scalars import splat_value

ARITHMETIC = Rules()

_NEUTRAL: dict[type[ttir.BinaryOp], float] = {
    ttir.AddOp: 0,
    ttir.SubtractOp: 0,
    ttir.MultiplyOp: 1,
    ttir.DivOp: 1,
    ttir.PowOp: 1,
    ttir.MaximumOp: -inf,
    ttir.MinimumOp: inf,
}


def operand_orders(op: ttir.BinaryOp) -> list[tuple[SSAValue, SSAValue]]:
    return [(op.lhs, op.rhs), (op.rhs, op.lhs)] if op.IS_COMMUTATIVE else [(op.lhs, op.rhs)]


def with_scalar(op: ttir.BinaryOp) -> Iterator[tuple[SSAValue, float]]:
    """The op as `op(tensor, number)`, in each way that it can be read so."""
    for value, other in operand_orders(op):
        if (number := splat_value(other)) is not None and spec_of(value) == spec_of(op.result):
            yield value, number


@ARITHMETIC.on(*_NEUTRAL)
def neutral_operand(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    return next((value for value, number in with_scalar(op) if number == _NEUTRAL[type(op)]), None)


@ARITHMETIC.on(ttir.MaximumOp)
def as_relu(op: ttir.MaximumOp, b: Rewriter) -> SSAValue | None:
    for value, number in with_scalar(op):
        if number == 0 and dtype_of(value).is_float:
            return b(ttir.ReluOp, value)
    return None


@ARITHMETIC.on(ttir.PowOp)
def small_power(op: ttir.PowOp, b: Rewriter) -> SSAValue | None:
    for value, exponent in with_scalar(op):
        if exponent in (2, 3):
            square = b(ttir.MultiplyOp, value, value)
            return square if exponent == 2 else b(ttir.MultiplyOp, square, value)
    return None


@ARITHMETIC.on(ttir.SquareOp)
def square_as_product(op: ttir.SquareOp, b: Rewriter) -> SSAValue:
    return b(ttir.MultiplyOp, op.input, op.input, result=spec_of(op.result))


@ARITHMETIC.on(ttir.ReciprocalOp)
def as_rsqrt(op: ttir.ReciprocalOp, b: Rewriter) -> SSAValue | None:
    root = sole_producer(op.input, ttir.SqrtOp)
    if root is None or not dtype_of(root.result).is_float:
        return None
    return b(ttir.RsqrtOp, root.input, result=spec_of(op.result))


@ARITHMETIC.on(ttir.UnaryOp)
def applied_twice(op: ttir.UnaryOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, type(op)) if op.IS_IDEMPOTENT or op.IS_INVOLUTION else None
    if inner is None or inner.params != op.params:
        return None
    if not spec_of(inner.input) == spec_of(op.input) == spec_of(op.result):
        return None
    return inner.input if op.IS_INVOLUTION else op.input


@ARITHMETIC.on(ttir.WhereOp)
def known_condition(op: ttir.WhereOp, b: Rewriter) -> SSAValue | None:
    condition, if_true, if_false = op.operands
    if (number := splat_value(condition)) is None:
        return None
    chosen = b.cast(if_true if number else if_false, dtype_of(op.result))
    return b.broadcast(chosen, shape_of(op.result))


@ARITHMETIC.on(ttir.DivOp, ttir.MultiplyOp)
def as_mean(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    for value, number in with_scalar(op):
        reshape = sole_producer(value, ttir.ReshapeOp)
        total = sole_producer(value if reshape is None else reshape.input, ttir.SumOp)
        if total is None or not dtype_of(total.input).is_float or not dtype_of(value).is_float:
            continue
        count = prod(shape_of(total.input)[dim] for dim in total.dims)
        if is_near(number, count if isinstance(op, ttir.DivOp) else 1 / max(count, 1), value):
            mean = b(ttir.MeanOp, total.input, result=spec_of(total.result), **total.params)
            return b.reshape(mean, shape_of(value))
    return None


def is_near(number: float, exact: float, like: SSAValue) -> bool:
    """Whether `number` is `exact`, as nearly as a constant of that tensor's type is written."""
    if dtype_of(like) is DataType.BF16:
        return pack([float(number)], DataType.BF16) == pack([float(exact)], DataType.BF16)
    return isclose(number, exact, rel_tol=1e-6)
