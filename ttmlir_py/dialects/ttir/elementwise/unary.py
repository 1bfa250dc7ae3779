"""TTIR: functions of one element."""

from ttmlir_py.dialects.codecs import BOOL, F32, NUMBER
from ttmlir_py.dialects.op import param, require
from ttmlir_py.dialects.ttir.elementwise.bases import RealUnaryOp, UnaryOp
from ttmlir_py.dialects.types import dtype_of


class AbsOp(UnaryOp):
    """The magnitude."""

    name = "ttir.abs"
    KEEPS_SCALE = True
    IS_IDEMPOTENT = True


class NegOp(UnaryOp):
    """The negative."""

    name = "ttir.neg"
    KEEPS_SCALE = True
    IS_INVOLUTION = True


class SignOp(UnaryOp):
    """-1, 0 or 1, as the element is negative, zero or positive."""

    name = "ttir.sign"
    IS_IDEMPOTENT = True


class SignbitOp(UnaryOp):
    """1 where the sign bit is set, as it is in -0.0, and else 0."""

    name = "ttir.signbit"
    IS_PREDICATE = True


class SquareOp(UnaryOp):
    """`x * x`."""

    name = "ttir.square"


class CeilOp(UnaryOp):
    """The least whole number that is not below the element."""

    name = "ttir.ceil"
    IS_IDEMPOTENT = True


class FloorOp(UnaryOp):
    """The greatest whole number that is not above the element."""

    name = "ttir.floor"
    IS_IDEMPOTENT = True


class TruncOp(UnaryOp):
    """The whole part, rounded towards zero."""

    name = "ttir.trunc"
    IS_IDEMPOTENT = True


class RoundOp(UnaryOp):
    """The nearest whole number, ties to even. Upstream has no such op."""

    name = "ttir.round"
    IS_IDEMPOTENT = True


class FracOp(UnaryOp):
    """`x - trunc(x)`."""

    name = "ttir.frac"
    IS_IDEMPOTENT = True


class IsFiniteOp(UnaryOp):
    """1 where the element is neither infinite nor NaN, and else 0."""

    name = "ttir.isfinite"
    IS_PREDICATE = True


class LogicalNotOp(UnaryOp):
    """1 where the element is zero, and else 0."""

    name = "ttir.logical_not"
    IS_PREDICATE = True


class BitwiseNotOp(UnaryOp):
    """Every bit inverted."""

    name = "ttir.bitwise_not"
    IS_INVOLUTION = True


class ReciprocalOp(RealUnaryOp):
    """`1 / x`."""

    name = "ttir.reciprocal"


class SqrtOp(RealUnaryOp):
    """The square root."""

    name = "ttir.sqrt"


class RsqrtOp(RealUnaryOp):
    """`1 / sqrt(x)`."""

    name = "ttir.rsqrt"


class CbrtOp(RealUnaryOp):
    """The cube root."""

    name = "ttir.cbrt"


class ExpOp(RealUnaryOp):
    """`e ** x`."""

    name = "ttir.exp"


class Exp2Op(RealUnaryOp):
    """`2 ** x`."""

    name = "ttir.exp2"


class Expm1Op(RealUnaryOp):
    """`exp(x) - 1`, accurate near zero."""

    name = "ttir.expm1"


class LogOp(RealUnaryOp):
    """The natural logarithm."""

    name = "ttir.log"


class Log1pOp(RealUnaryOp):
    """`log(1 + x)`, accurate near zero."""

    name = "ttir.log1p"


class SinOp(RealUnaryOp):
    """The sine of an angle in radians."""

    name = "ttir.sin"


class CosOp(RealUnaryOp):
    """The cosine of an angle in radians."""

    name = "ttir.cos"


class TanOp(RealUnaryOp):
    """The tangent of an angle in radians."""

    name = "ttir.tan"


class AsinOp(RealUnaryOp):
    """The inverse sine."""

    name = "ttir.asin"


class AcosOp(RealUnaryOp):
    """The inverse cosine."""

    name = "ttir.acos"


class AtanOp(RealUnaryOp):
    """The inverse tangent."""

    name = "ttir.atan"


class TanhOp(RealUnaryOp):
    """The hyperbolic tangent."""

    name = "ttir.tanh"


class AsinhOp(RealUnaryOp):
    """The inverse hyperbolic sine."""

    name = "ttir.asinh"


class ErfOp(RealUnaryOp):
    """The error function."""

    name = "ttir.erf"


class ErfcOp(RealUnaryOp):
    """`1 - erf(x)`."""

    name = "ttir.erfc"


class ReluOp(UnaryOp):
    """`max(x, 0)`."""

    name = "ttir.relu"
    KEEPS_SCALE = True
    IS_IDEMPOTENT = True


class Relu6Op(UnaryOp):
    """`min(max(x, 0), 6)`."""

    name = "ttir.relu6"
    IS_IDEMPOTENT = True


class LeakyReluOp(RealUnaryOp):
    """`x` where it is positive, and else `parameter * x`."""

    name = "ttir.leaky_relu"
    parameter = param(F32)


class SigmoidOp(RealUnaryOp):
    """`1 / (1 + exp(-x))`."""

    name = "ttir.sigmoid"


class HardsigmoidOp(RealUnaryOp):
    """`x / 6 + 1 / 2`, clamped between 0 and 1."""

    name = "ttir.hardsigmoid"


class SiluOp(RealUnaryOp):
    """`x * sigmoid(x)`."""

    name = "ttir.silu"


class GeluOp(RealUnaryOp):
    """`x * (1 + erf(x / sqrt(2))) / 2`."""

    name = "ttir.gelu"


class GeluTanhOp(RealUnaryOp):
    """`x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))) / 2`. Upstream has no such op."""

    name = "ttir.gelu_tanh"


class MishOp(RealUnaryOp):
    """`x * tanh(log(1 + exp(x)))`."""

    name = "ttir.mish"


class SoftsignOp(RealUnaryOp):
    """`x / (1 + abs(x))`."""

    name = "ttir.softsign"


class SeluOp(RealUnaryOp):
    """`scale * x` where `x` is positive, and else `scale * alpha * (exp(x) - 1)`."""

    name = "ttir.selu"
    scale = param(F32, 1.0507009873554805)
    alpha = param(F32, 1.6732632423543772)


class ClampScalarOp(UnaryOp):
    """`min(max(x, min), max)`, with numbers for bounds."""

    name = "ttir.clamp_scalar"
    IS_IDEMPOTENT = True
    min = param(NUMBER)
    max = param(NUMBER)


class TypecastOp(UnaryOp):
    """Converts to the result's element type. Floats become integers by rounding towards zero."""

    name = "ttir.typecast"
    conservative_folding = param(BOOL, False)

    def check_scales(self) -> None:
        """It is how the stored integers are read and made."""


class BitcastConvertOp(UnaryOp):
    """Reads the same bits as another element type of the same width."""

    name = "ttir.bitcast_convert"

    def check(self) -> None:
        source, target = dtype_of(self.input), dtype_of(self.result)
        require(
            source.bits == target.bits,
            f"element types must have the same bit width, but are {source} and {target}",
        )
