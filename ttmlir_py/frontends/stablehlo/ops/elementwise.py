"""Elementwise ops. Shapes come from the operands, so these also serve for regions of scalars."""

from functools import partial

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of
from ttmlir_py.frontends.stablehlo.conversion import (
    BOOL,
    F32,
    I32,
    HloBuilder,
    Unsupported,
    converts,
)
from ttmlir_py.hardware.formats import DataType

Elementwise = type[ttir.ElementwiseOp]

_UNARY: dict[str, Elementwise] = {
    "abs": ttir.AbsOp,
    "cbrt": ttir.CbrtOp,
    "ceil": ttir.CeilOp,
    "cosine": ttir.CosOp,
    "exponential": ttir.ExpOp,
    "exponential_minus_one": ttir.Expm1Op,
    "floor": ttir.FloorOp,
    "is_finite": ttir.IsFiniteOp,
    "log": ttir.LogOp,
    "log_plus_one": ttir.Log1pOp,
    "logistic": ttir.SigmoidOp,
    "negate": ttir.NegOp,
    "not": ttir.BitwiseNotOp,
    "round_nearest_even": ttir.RoundOp,
    "rsqrt": ttir.RsqrtOp,
    "sign": ttir.SignOp,
    "sine": ttir.SinOp,
    "sqrt": ttir.SqrtOp,
    "tan": ttir.TanOp,
    "tanh": ttir.TanhOp,
    "chlo.acos": ttir.AcosOp,
    "chlo.asin": ttir.AsinOp,
    "chlo.asinh": ttir.AsinhOp,
    "chlo.atan": ttir.AtanOp,
    "chlo.erf": ttir.ErfOp,
    "chlo.erfc": ttir.ErfcOp,
    "chlo.tan": ttir.TanOp,
}
_BINARY: dict[str, Elementwise] = {
    "add": ttir.AddOp,
    "and": ttir.BitwiseAndOp,
    "atan2": ttir.Atan2Op,
    "maximum": ttir.MaximumOp,
    "minimum": ttir.MinimumOp,
    "multiply": ttir.MultiplyOp,
    "or": ttir.BitwiseOrOp,
    "power": ttir.PowOp,
    "shift_left": ttir.LogicalLeftShiftOp,
    "shift_right_logical": ttir.LogicalRightShiftOp,
    "subtract": ttir.SubtractOp,
    "xor": ttir.BitwiseXorOp,
}
_COMPARISONS: dict[str, Elementwise] = {
    "EQ": ttir.EqualOp,
    "NE": ttir.NotEqualOp,
    "GE": ttir.GreaterEqualOp,
    "GT": ttir.GreaterThanOp,
    "LE": ttir.LessEqualOp,
    "LT": ttir.LessThanOp,
}
_SIGNED = {8: DataType.I8, 16: DataType.I16, 32: I32, 64: DataType.I64}
_FLOAT_FORMATS = {
    DataType.BF16: (8, 7),
    DataType.F16: (5, 10),
    F32: (8, 23),
    DataType.F64: (11, 52),
}
"""Bits of the exponent and of the mantissa."""


def _unary(cls: Elementwise, b: HloBuilder, x: SSAValue) -> SSAValue:
    return b.apply(cls, x)


def _binary(cls: Elementwise, b: HloBuilder, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    return b.apply(cls, lhs, rhs)


for _table, _converter in ((_UNARY, _unary), (_BINARY, _binary)):
    for _name, _cls in _table.items():
        converts(_name)(partial(_converter, _cls))


@converts("chlo.square")
def square(b: HloBuilder, x: SSAValue) -> SSAValue:
    return b.multiply(x, x)


@converts("divide")
def divide(b: HloBuilder, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """As in XLA, an integer divided by zero has every bit set."""
    quotient, dtype = b.divide(lhs, rhs), dtype_of(lhs)
    if dtype.is_float or b.known(rhs):
        return quotient
    least, most = ttir.integer_limits(dtype)
    return b.where(b.equal(rhs, 0), -1 if least else most, quotient)


@converts("remainder")
def remainder(b: HloBuilder, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """It has the sign of `lhs`, where TTIR's has that of `rhs`."""
    if not dtype_of(lhs).is_float:
        return b.subtract(lhs, b.multiply(b.divide(lhs, rhs), rhs))
    return b.multiply(b.apply(ttir.SignOp, lhs), b.apply(ttir.RemainderOp, b.abs(lhs), b.abs(rhs)))


@converts("round_nearest_afz")
def round_away_from_zero(b: HloBuilder, x: SSAValue) -> SSAValue:
    whole = b.apply(ttir.TruncOp, x)
    is_near = b.less(b.abs(b.subtract(x, whole)), 0.5)
    return b.where(is_near, whole, b.add(whole, b.apply(ttir.SignOp, x)))


@converts("shift_right_arithmetic")
def shift_right_arithmetic(b: HloBuilder, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """The top bit fills in, even if the type is unsigned."""
    signed = _SIGNED[dtype_of(lhs).bits]
    return b.apply(ttir.RightShiftOp, b.cast(lhs, signed), b.cast(rhs, signed))


def _own_bits(b: HloBuilder, x: SSAValue) -> SSAValue:
    """In 32 bits, with none set beyond the width of its type."""
    bits = dtype_of(x).bits
    if bits > 32:
        raise Unsupported("on 64-bit integers, which are computed in 32 bits")
    x = b.cast(x, I32)
    return x if bits == 32 else b.apply(ttir.BitwiseAndOp, x, (1 << bits) - 1)


@converts("popcnt")
def count_ones(b: HloBuilder, x: SSAValue) -> SSAValue:
    x = _own_bits(b, x)
    for width, mask in enumerate((0x55555555, 0x33333333, 0x0F0F0F0F, 0x00FF00FF, 0xFFFF)):
        upper = b.apply(ttir.LogicalRightShiftOp, x, 1 << width)
        x = b.add(b.apply(ttir.BitwiseAndOp, x, mask), b.apply(ttir.BitwiseAndOp, upper, mask))
    return x


@converts("count_leading_zeros")
def count_leading_zeros(b: HloBuilder, x: SSAValue) -> SSAValue:
    smeared = _own_bits(b, x)
    for shift in (1, 2, 4, 8, 16):
        lower = b.apply(ttir.LogicalRightShiftOp, smeared, shift)
        smeared = b.apply(ttir.BitwiseOrOp, smeared, lower)
    return b.subtract(dtype_of(x).bits, count_ones(b, smeared))


@converts("compare")
def compare(
    b: HloBuilder,
    lhs: SSAValue,
    rhs: SSAValue,
    *,
    comparison_direction: str,
    compare_type: str = "",
) -> SSAValue:
    require(comparison_direction in _COMPARISONS, f"cannot compare by '{comparison_direction}'")
    if compare_type == "TOTALORDER" and dtype_of(lhs).is_float:
        lhs, rhs = _total_order(b, lhs), _total_order(b, rhs)
    return b.apply(_COMPARISONS[comparison_direction], lhs, rhs)


def _total_order(b: HloBuilder, x: SSAValue) -> SSAValue:
    """Integers in the order of the floats, in which NaN is greatest and -0.0 is below 0.0."""
    bits = b(ttir.BitcastConvertOp, b.cast(x, F32), result=I32)
    flip = b.apply(ttir.LogicalRightShiftOp, b.apply(ttir.RightShiftOp, bits, 31), 1)
    return b.apply(ttir.BitwiseXorOp, bits, flip)


@converts("select")
def select(b: HloBuilder, condition: SSAValue, chosen: SSAValue, other: SSAValue) -> SSAValue:
    return b.where(condition, chosen, other)


@converts("clamp")
def clamp(b: HloBuilder, least: SSAValue, x: SSAValue, most: SSAValue) -> SSAValue:
    return b.apply(ttir.ClampTensorOp, x, least, most)


@converts("convert")
def convert(b: HloBuilder, x: SSAValue) -> SSAValue:
    """As in XLA, a float beyond the range of an integer type gives the nearer end, and NaN 0."""
    if not dtype_of(x).is_float or b.dtype.is_float or b.dtype is BOOL:
        return x
    x = b.widened(x)
    least, most = ttir.integer_limits(b.dtype)
    inside = b.where(b.equal(x, x), b.apply(ttir.MaximumOp, x, least), 0)
    return b.where(b.less(inside, most), b.cast(inside, b.dtype), most)


@converts("bitcast_convert")
def bitcast_convert(b: HloBuilder, x: SSAValue) -> SSAValue:
    if dtype_of(x).bits != b.dtype.bits:
        raise Unsupported("between types of different widths")
    return b(ttir.BitcastConvertOp, x, result=b.dtype)


@converts("chlo.next_after")
def next_after(b: HloBuilder, x: SSAValue, goal: SSAValue) -> SSAValue:
    """The neighbour of a float that lies further from zero has bits that are greater by one."""
    signed = _SIGNED[b.dtype.bits]
    bits, rises = b(ttir.BitcastConvertOp, x, result=signed), b.less(x, goal)
    moved = b.where(b.equal(rises, b.less(0, x)), b.add(bits, 1), b.subtract(bits, 1))
    tiniest = b.where(rises, b.scalar(1, bits), ttir.integer_limits(signed)[0] + 1)
    moved = b(ttir.BitcastConvertOp, b.where(b.equal(x, 0), tiniest, moved), result=b.dtype)
    is_apart = b.apply(ttir.LogicalOrOp, rises, b.less(goal, x))
    return b.where(is_apart, moved, b.where(b.equal(x, x), goal, x))


@converts("reduce_precision")
def reduce_precision(
    b: HloBuilder, x: SSAValue, *, format: str = "", exponent_bits: int = 0, mantissa_bits: int = 0
) -> SSAValue:
    if format:
        exponent_bits, mantissa_bits = map(int, format.removeprefix("e").split("m"))
    own = _FLOAT_FORMATS[dtype_of(x)]
    wanted = min(exponent_bits, own[0]), min(mantissa_bits, own[1])
    if wanted == own:
        return x
    if wanted != _FLOAT_FORMATS[DataType.BF16]:
        raise Unsupported("for formats other than that of bf16")
    return b(ttir.TypecastOp, x, result=DataType.BF16, conservative_folding=True)
