"""Lowers elementwise ops: first to one element type that the vendor computes in, then to calls."""

from collections.abc import Callable, Iterable
from math import pi
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.ops.elementwise import broadcast_rank
from ttmlir_py.passes.lowering.creation import exact_fill
from ttmlir_py.passes.rewriting import LOWERINGS, Replacement, lowers

F32, BF16, I32, U32 = DataType.F32, DataType.BF16, DataType.I32, DataType.U32

SIGN_BIT = 1 << 31
_BITWISE = (ttir.BitwiseAndOp, ttir.BitwiseOrOp, ttir.BitwiseXorOp, ttir.BitwiseNotOp, ttir.ShiftOp)

_Rewrite = Callable[[Any, Builder], SSAValue | None]
_SPECIAL: dict[type[TensorOp], _Rewrite] = {}


def _special(*classes: type[TensorOp]) -> Callable[[_Rewrite], _Rewrite]:
    """Decorator: a lowering of these ops once their operands and result have one type."""

    def decorate(rewrite: _Rewrite) -> _Rewrite:
        _SPECIAL.update(dict.fromkeys(classes, rewrite))
        return rewrite

    return decorate


def working_dtype(dtypes: Iterable[DataType]) -> DataType:
    """The type that holds all of these and that the vendor's kernels take."""
    kinds = set(dtypes)
    floats = {dtype for dtype in kinds if dtype.is_float}
    if not floats:
        return U32 if U32 in kinds and I32 not in kinds else I32
    if len(kinds) == 1:
        return floats.pop()
    return BF16 if floats == kinds and F32 not in kinds else F32


def is_nonzero(b: Builder, value: SSAValue) -> SSAValue:
    return b(ttir.NotEqualOp, value, b.scalar(0, value), result=BF16)


def _lower(op: ttir.ElementwiseOp, b: Builder) -> Replacement:
    result = spec_of(op.result)
    first_value = int(isinstance(op, ttir.WhereOp))
    values = op.operands[first_value:]
    work = _dtype_of_work(op, [dtype_of(value) for value in values])
    inputs = [b.cast(value, work) for value in values]
    if first_value:
        condition = op.operands[0]
        inputs.insert(
            0, condition if dtype_of(condition) in (BF16, work) else is_nonzero(b, condition)
        )
    if result.rank > broadcast_rank(result.shape):
        inputs = [_broadcast_outer(b, value, result.shape) for value in inputs]
    # A comparison writes its zeros and ones as bf16 by itself.
    given = BF16 if isinstance(op, ttir.ComparisonOp) and result.dtype is BF16 else work
    if given is not result.dtype or inputs != list(op.operands):
        settled = b.emit(type(op), inputs, op.params, [result.with_dtype(given)])
        return b.cast(settled.result, result.dtype)
    rewrite = _SPECIAL.get(type(op))
    return None if rewrite is None else rewrite(op, b)


def _dtype_of_work(op: ttir.ElementwiseOp, dtypes: list[DataType]) -> DataType:
    result = dtype_of(op.result)
    if isinstance(op, ttir.ShiftOp):
        return working_dtype(dtypes[:1])
    if isinstance(op, _BITWISE):
        return working_dtype(I32 if dtype.is_float else dtype for dtype in dtypes)
    work = working_dtype([*dtypes, result] if result.is_float and not op.IS_PREDICATE else dtypes)
    return F32 if op.IS_REAL and not work.is_float else work


def _broadcast_outer(b: Builder, value: SSAValue, shape: tuple[int, ...]) -> SSAValue:
    own, inner = (1,) * len(shape) + shape_of(value), broadcast_rank(shape)
    return b.broadcast(value, shape[:-inner] + own[-inner:])


@lowers(ttir.TypecastOp)
def _typecast(op: ttir.TypecastOp, b: Builder) -> Replacement:
    source, target = dtype_of(op.input), dtype_of(op.result)
    if source is target:
        return op.input
    if target is not DataType.U16 or source is DataType.U8:
        return None
    # To this type alone the vendor rounds floats and saturates integers.
    whole = b.cast(op.input, I32)
    return b(ttnn.TypecastOp, b(ttir.BitwiseAndOp, whole, b.scalar(0xFFFF, whole)), result=target)


@lowers(ttir.BitcastConvertOp)
def _bitcast(op: ttir.BitcastConvertOp, b: Builder) -> Replacement:
    return op.input if dtype_of(op.input) is dtype_of(op.result) else None


@_special(ttir.CeilOp, ttir.FloorOp, ttir.RoundOp, ttir.TruncOp)
def _round(op: ttir.UnaryOp, b: Builder) -> SSAValue | None:
    return None if dtype_of(op.input).is_float else op.input


@_special(ttir.FracOp, ttir.IsFiniteOp)
def _constant_on_integers(op: ttir.UnaryOp, b: Builder) -> SSAValue | None:
    shape, dtype = shape_of(op.input), dtype_of(op.input)
    return None if dtype.is_float else b.full(shape, isinstance(op, ttir.IsFiniteOp), dtype)


@_special(ttir.SignbitOp)
def _signbit(op: ttir.SignbitOp, b: Builder) -> SSAValue | None:
    x = op.input
    return None if dtype_of(x).is_float else b(ttir.LessThanOp, x, b.scalar(0, x))


@_special(ttir.SignOp)
def _sign(op: ttir.SignOp, b: Builder) -> SSAValue | None:
    return None if dtype_of(op.input).is_float else b(ttir.ClampScalarOp, op.input, min=-1, max=1)


@_special(ttir.Relu6Op)
def _relu6(op: ttir.Relu6Op, b: Builder) -> SSAValue | None:
    return None if dtype_of(op.input).is_float else b(ttir.ClampScalarOp, op.input, min=0, max=6)


@_special(ttir.AbsOp, ttir.ReluOp)
def _identity_on_unsigned(op: ttir.UnaryOp, b: Builder) -> SSAValue | None:
    return op.input if dtype_of(op.input) is U32 else None


@_special(ttir.NegOp)
def _neg(op: ttir.NegOp, b: Builder) -> SSAValue | None:
    x = op.input
    return b(ttir.SubtractOp, b.scalar(0, x), x) if dtype_of(x) is U32 else None


@_special(ttir.ClampScalarOp)
def _clamp_scalar(op: ttir.ClampScalarOp, b: Builder) -> SSAValue:
    x, dtype = op.input, dtype_of(op.input)
    if dtype.is_float:
        return b(ttnn.ClampScalarOp, x, min=float(op.min), max=float(op.max))
    lowest, highest = ttir.integer_limits(dtype)
    least, most = (int(min(max(bound, lowest), highest)) for bound in (op.min, op.max))
    if dtype is U32:
        return b(ttir.ClampTensorOp, x, b.scalar(least, x), b.scalar(most, x))
    return b(ttnn.ClampScalarOp, x, min=least, max=most)


@_special(ttir.ClampTensorOp)
def _clamp_tensor(op: ttir.ClampTensorOp, b: Builder) -> SSAValue:
    """The vendor's own call launches three programs."""
    return b(ttir.MinimumOp, b(ttir.MaximumOp, op.input, op.min), op.max)


@_special(ttir.PowOp)
def _pow(op: ttir.PowOp, b: Builder) -> SSAValue | None:
    exponent = exact_fill(op.rhs)
    if exponent is None or not 0 <= exponent < SIGN_BIT or shape_of(op.lhs) != shape_of(op.result):
        return None
    if exponent == 2:
        return b(ttir.SquareOp, op.lhs)
    return b(ttnn.PowScalarOp, op.lhs, rhs=exponent)


@_special(ttir.RightShiftOp)
def _right_shift(op: ttir.RightShiftOp, b: Builder) -> SSAValue:
    if dtype_of(op.lhs) is U32:
        return b(ttir.LogicalRightShiftOp, op.lhs, op.rhs)
    amount, known = op.rhs, exact_fill(op.rhs)
    if known is None or not 0 <= known < I32.bits:
        # From 32 on the vendor gives 0, not the sign.
        unsigned = b.cast(amount, U32)
        amount = b.cast(b(ttir.MinimumOp, unsigned, b.scalar(I32.bits - 1, unsigned)), I32)
    return b(ttnn.RightShiftOp, op.lhs, amount)


@_special(ttir.DivOp)
def _div(op: ttir.DivOp, b: Builder) -> SSAValue | None:
    """Unsigned division by the signed kernel: divide half, double, and correct by at most one."""
    if dtype_of(op.lhs) is not U32:
        return None
    lhs, rhs, one = op.lhs, op.rhs, b.scalar(1, op.lhs)
    half = b.cast(b(ttir.LogicalRightShiftOp, lhs, one), I32)
    # A divisor of 2^31 or more reads as negative, and never goes into the half.
    times = b.cast(b(ttir.ReluOp, b(ttir.DivOp, half, b.cast(rhs, I32))), U32)
    estimate = b(ttir.AddOp, times, times)
    rest = b(ttir.SubtractOp, lhs, b(ttir.MultiplyOp, estimate, rhs))
    return b(ttir.AddOp, estimate, b(ttir.GreaterEqualOp, rest, rhs))


@_special(ttir.GeluBackwardOp)
def _gelu_backward(op: ttir.GeluBackwardOp, b: Builder) -> SSAValue:
    """GELU is `x * share(x)`, so its slope is `share + x * density`."""
    x = b.cast(op.rhs, F32)

    def affine(value: SSAValue, factor: float, offset: float = 0) -> SSAValue:
        product = b(ttir.MultiplyOp, value, b.scalar(factor, x))
        return b(ttir.AddOp, product, b.scalar(offset, x)) if offset else product

    square = b(ttir.SquareOp, x)
    if op.approximate == "none":
        share = affine(b(ttir.ErfOp, affine(x, 0.5**0.5)), 0.5, 0.5)
        density = affine(b(ttir.ExpOp, affine(square, -0.5)), (2 * pi) ** -0.5)
    else:
        linear = (8 / pi) ** 0.5
        cubic = 0.044715 * linear
        share = b(ttir.SigmoidOp, b(ttir.MultiplyOp, x, affine(square, cubic, linear)))
        spread = b(ttir.MultiplyOp, share, affine(share, -1, 1))
        density = b(ttir.MultiplyOp, spread, affine(square, 3 * cubic, linear))
    slope = b(ttir.AddOp, share, b(ttir.MultiplyOp, x, density))
    return b(ttir.MultiplyOp, op.lhs, slope, result=dtype_of(op.result))


for _name, _cls in OPS.items():
    _converts = _cls in (ttir.TypecastOp, ttir.BitcastConvertOp)
    if _name.startswith("ttir.") and issubclass(_cls, ttir.ElementwiseOp) and not _converts:
        LOWERINGS.add(_cls, _lower)
