"""TTIR: functions of two elements."""

from ttmlir_py.dialects.codecs import STRING
from ttmlir_py.dialects.op import param, require
from ttmlir_py.dialects.ttir.elementwise.bases import BinaryOp, ComparisonOp, LogicalOp, ShiftOp


class AddOp(BinaryOp):
    """`lhs + rhs`."""

    name = "ttir.add"
    KEEPS_SCALE = True
    IS_COMMUTATIVE = True


class SubtractOp(BinaryOp):
    """`lhs - rhs`."""

    name = "ttir.subtract"
    KEEPS_SCALE = True


class MultiplyOp(BinaryOp):
    """`lhs * rhs`."""

    name = "ttir.multiply"
    IS_COMMUTATIVE = True


class DivOp(BinaryOp):
    """`lhs / rhs`. An integer quotient is rounded towards zero."""

    name = "ttir.div"


class RemainderOp(BinaryOp):
    """`lhs - floor(lhs / rhs) * rhs`, which has the sign of `rhs`, as in Python."""

    name = "ttir.remainder"


class PowOp(BinaryOp):
    """`lhs ** rhs`. An integer power is rounded towards zero."""

    name = "ttir.pow"


class Atan2Op(BinaryOp):
    """The angle of the point whose y is `lhs` and whose x is `rhs`."""

    name = "ttir.atan2"
    IS_REAL = True


class MaximumOp(BinaryOp):
    """The greater of the two."""

    name = "ttir.maximum"
    KEEPS_SCALE = True
    IS_COMMUTATIVE = True


class MinimumOp(BinaryOp):
    """The lesser of the two."""

    name = "ttir.minimum"
    KEEPS_SCALE = True
    IS_COMMUTATIVE = True


class EqualOp(ComparisonOp):
    """`lhs == rhs`."""

    name = "ttir.eq"
    IS_COMMUTATIVE = True


class NotEqualOp(ComparisonOp):
    """`lhs != rhs`."""

    name = "ttir.ne"
    IS_COMMUTATIVE = True


class GreaterEqualOp(ComparisonOp):
    """`lhs >= rhs`."""

    name = "ttir.ge"


class GreaterThanOp(ComparisonOp):
    """`lhs > rhs`."""

    name = "ttir.gt"


class LessEqualOp(ComparisonOp):
    """`lhs <= rhs`."""

    name = "ttir.le"


class LessThanOp(ComparisonOp):
    """`lhs < rhs`."""

    name = "ttir.lt"


class LogicalAndOp(LogicalOp):
    """1 where both are non-zero, and else 0."""

    name = "ttir.logical_and"


class LogicalOrOp(LogicalOp):
    """1 where either is non-zero, and else 0."""

    name = "ttir.logical_or"


class LogicalXorOp(LogicalOp):
    """1 where exactly one is non-zero, and else 0."""

    name = "ttir.logical_xor"


class BitwiseAndOp(BinaryOp):
    """`lhs & rhs`."""

    name = "ttir.bitwise_and"
    IS_COMMUTATIVE = True


class BitwiseOrOp(BinaryOp):
    """`lhs | rhs`."""

    name = "ttir.bitwise_or"
    IS_COMMUTATIVE = True


class BitwiseXorOp(BinaryOp):
    """`lhs ^ rhs`."""

    name = "ttir.bitwise_xor"
    IS_COMMUTATIVE = True


class LogicalLeftShiftOp(ShiftOp):
    """`lhs << rhs`."""

    name = "ttir.logical_left_shift"


class LogicalRightShiftOp(ShiftOp):
    """`lhs >> rhs`, filling with zeros."""

    name = "ttir.logical_right_shift"


class RightShiftOp(ShiftOp):
    """`lhs >> rhs`, filling with the sign."""

    name = "ttir.right_shift"


class GeluBackwardOp(BinaryOp):
    """`lhs` times the slope of GELU at `rhs`, or of its approximation by `tanh`."""

    name = "ttir.gelu_bw"
    IS_REAL = True
    approximate = param(STRING, "none")

    def check(self) -> None:
        require(
            self.approximate in ("none", "tanh"),
            f"approximate must be 'none' or 'tanh', but is '{self.approximate}'",
        )
