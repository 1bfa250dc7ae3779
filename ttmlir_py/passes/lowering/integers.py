"""Exact means and powers of integers, for which the vendor has no kernel."""

from collections.abc import Callable
from functools import partial, reduce
from math import isqrt

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.rewriting import fallback

I32, BF16 = DataType.I32, DataType.BF16

_MOST_AVERAGED = isqrt(1 << 30)
"""Twice so many remainders, each below their count, have a sum that fits."""
_SQUARINGS = 14
"""After these, an even number is 0 and an odd one is 1 plus a multiple of 2^16."""


def can_average(dtype: DataType, count: int) -> bool:
    return not dtype.is_float and dtype is not DataType.U32 and 0 < count <= _MOST_AVERAGED


def exact_mean(
    b: Builder,
    x: SSAValue,
    total: Callable[[SSAValue], SSAValue],
    count: int,
    counts: SSAValue | None = None,
) -> SSAValue:
    """`total(x) / count`, or over `counts` that reach `count`, though that total may overflow.

    Quotients and remainders are summed apart.
    """

    def divided(value: SSAValue, divisor: SSAValue) -> tuple[SSAValue, SSAValue]:
        quotient = b(ttir.DivOp, value, divisor)
        return quotient, b(ttir.SubtractOp, value, b(ttir.MultiplyOp, quotient, divisor))

    x = b.cast(x, I32)
    quotients, remainders = map(total, divided(x, b.scalar(count, x)))
    most = b.scalar(count, quotients)
    if counts is not None:
        quotients, spare = (b(ttir.MultiplyOp, part, most) for part in divided(quotients, counts))
        remainders = b(ttir.AddOp, remainders, spare)
    carry, rest = divided(remainders, counts or most)
    whole = b(ttir.AddOp, quotients, carry)
    # A rest of the other sign leaves the mean nearer to zero than `whole`.
    step = b(ttir.SignOp, rest)
    opposes = b(ttir.LessThanOp, b(ttir.MultiplyOp, b(ttir.SignOp, whole), step), b.scalar(0, step))
    return b(ttir.AddOp, whole, b(ttir.MultiplyOp, step, opposes))


@fallback(ttnn.MeanOp)
def _mean(op: ttnn.MeanOp, b: Builder) -> SSAValue | None:
    source = spec_of(op.input)
    count = source.volume // max(spec_of(op.result).volume, 1)
    if not can_average(source.dtype, count):
        return None
    total = partial(b, ttir.SumOp, dim_arg=op.dims, keep_dim=op.keep_dim)
    return b.cast(exact_mean(b, op.input, total, count), dtype_of(op.result))


@fallback(ttnn.PowScalarOp)
def _fixed_power(op: ttnn.PowScalarOp, b: Builder) -> SSAValue | None:
    if dtype_of(op.lhs).is_float or op.rhs < 0:
        return None
    exponent, squares = int(op.rhs), [op.lhs]
    if exponent == 0:
        return b.full(shape_of(op.result), 1, dtype_of(op.result))
    while 1 << len(squares) <= exponent:
        squares.append(b(ttir.MultiplyOp, squares[-1], squares[-1]))
    factors = [square for bit, square in enumerate(squares) if exponent >> bit & 1]
    return reduce(partial(b, ttir.MultiplyOp), factors)


@fallback(ttnn.PowTensorOp)
def _power(op: ttnn.PowTensorOp, b: Builder) -> SSAValue | None:
    """By squaring, modulo 2^32."""
    base, exponent = op.lhs, op.rhs
    if dtype_of(base).is_float:
        return None
    zero, one = b.scalar(0, base), b.scalar(1, base)

    def where_zero(value: SSAValue, chosen: SSAValue, other: SSAValue) -> SSAValue:
        is_zero = b(ttir.EqualOp, value, b.scalar(0, value), result=BF16)
        return b(ttir.WhereOp, is_zero, chosen, other, result=dtype_of(base))

    factors, square = [], base
    for bit in range(_SQUARINGS):
        factors.append(
            where_zero(b(ttir.BitwiseAndOp, exponent, b.scalar(1 << bit, exponent)), one, square)
        )
        square = b(ttir.MultiplyOp, square, square)
    # The rest of the exponent acts on 0, or on 1 + d with d * d = 0, whose n-th power is 1 + n * d.
    rest = b(ttir.LogicalRightShiftOp, exponent, b.scalar(_SQUARINGS, exponent))
    of_odd = b(ttir.AddOp, one, b(ttir.MultiplyOp, rest, b(ttir.SubtractOp, square, one)))
    factors.append(where_zero(square, where_zero(rest, one, zero), of_odd))
    power = reduce(partial(b, ttir.MultiplyOp), factors)
    if dtype_of(base) is I32:
        # Of the reciprocals of integers, only those of 1 and -1 do not round to zero.
        reciprocal = where_zero(b(ttir.SubtractOp, b(ttir.AbsOp, base), one), power, zero)
        power = where_zero(b(ttir.MinimumOp, exponent, zero), power, reciprocal)
    return power
