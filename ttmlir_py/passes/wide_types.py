"""The ops on 64-bit integers that reach into the upper 32 bits, which the device does not hold."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import unpack
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.formats import DataType

I64, U64 = DataType.I64, DataType.U64

_WORD = 32


def in_one_word(op: ttir.ElementwiseOp, b: Builder) -> SSAValue | None:
    """Rewrites an op whose lower word would be wrong, and refuses one whose result cannot fit."""
    dtype = dtype_of(op.result)
    if isinstance(op, ttir.LogicalRightShiftOp) and dtype_of(op.lhs) is I64:
        return None if _has_no_upper_bits(op.lhs) else _shifted_with_sign(op, b)
    if isinstance(op, ttir.LogicalLeftShiftOp) and dtype in (I64, U64):
        if (amount := _fill(op.rhs)) is not None and _WORD <= amount < dtype.bits:
            _require_lower_word(op, f"shifts {amount} bits to the left")
    elif isinstance(op, ttir.BitwiseNotOp | ttir.NegOp) and dtype is U64:
        _require_lower_word(op, "sets the upper bits of its result")
    return None


def _shifted_with_sign(op: ttir.LogicalRightShiftOp, b: Builder) -> SSAValue:
    """The upper word is all sign bits, and the shift brings them down."""
    known = _fill(op.rhs)
    if known is None or 0 < known <= _WORD:
        _require_lower_word(op, "makes a number of more than 31 bits from a negative one")
    x, amount, result = op.lhs, op.rhs, spec_of(op.result)
    word = b.scalar(_WORD, amount)
    upper = b(ttir.RightShiftOp, x, b.scalar(_WORD - 1, x))
    upper = b(
        ttir.LogicalRightShiftOp, b.cast(upper, DataType.U32), b(ttir.SubtractOp, amount, word)
    )
    is_short = b(ttir.LessThanOp, amount, word, result=DataType.BOOL)
    return b(ttir.WhereOp, is_short, b(ttir.RightShiftOp, x, amount), upper, result=result)


def _require_lower_word(op: ttir.ElementwiseOp, reason: str) -> None:
    """The lower word is always right, so it is enough that nothing reads the other."""
    dtype, users = dtype_of(op.result), (use.operation for use in op.result.uses)
    if not _is_one_word(dtype) and not all(map(_drops_upper_bits, users)):
        raise op_error(
            op, f"{reason}, but the device holds 64-bit integers in 32 bits; use a 32-bit type"
        )


def _drops_upper_bits(op: object) -> bool:
    if isinstance(op, ttir.BitwiseAndOp):
        return any(map(_has_no_upper_bits, op.operands))
    return isinstance(op, ttir.TypecastOp) and _is_one_word(dtype_of(op.result))


def _is_one_word(dtype: DataType) -> bool:
    return not dtype.is_float and dtype is not DataType.BOOL and dtype.bits <= _WORD


def _has_no_upper_bits(value: SSAValue) -> bool:
    def is_small(value: SSAValue) -> bool:
        number = _fill(value)
        return number is not None and 0 <= number < 1 << _WORD

    op = value.owner
    if isinstance(op, ttir.TypecastOp):
        return dtype_of(op.input) in (DataType.BOOL, DataType.U8, DataType.U16, DataType.U32)
    if isinstance(op, ttir.ArangeOp):
        return min(op.start, op.end + 1) >= 0
    if isinstance(op, ttir.BitwiseAndOp):
        return any(map(is_small, op.operands))
    return isinstance(op, ttir.AbsOp | ttir.ArgMaxOp) or is_small(value)


def _fill(value: SSAValue) -> float | None:
    """The number in every element, in any of the ways that front ends write one."""
    op = value.owner
    while isinstance(op, ttir.BroadcastOp | ttir.ReshapeOp):
        op = op.input.owner
    if isinstance(op, ttir.ConstantOp) and op.value.is_splat:
        return unpack(op.value.data, op.value.spec.dtype)[0]
    return op.fill_value if isinstance(op, ttir.SplatOp) else None
