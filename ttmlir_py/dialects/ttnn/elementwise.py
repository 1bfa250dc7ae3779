"""TTNN: elementwise calls."""

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import CONFIG_LIST, NUMBER
from ttmlir_py.dialects.op import operand, param
from ttmlir_py.dialects.ttnn.base import TTNNOp


class ActivatedBinaryOp(TTNNOp):
    """A binary call that also applies unary functions, in order, to its operands and its result."""

    activations = param(CONFIG_LIST, ())
    input_tensor_a_activations = param(CONFIG_LIST, ())
    input_tensor_b_activations = param(CONFIG_LIST, ())


class AbsOp(TTNNOp, ttir.AbsOp):
    name = "ttnn.abs"


class NegOp(TTNNOp, ttir.NegOp):
    name = "ttnn.neg"


class SignOp(TTNNOp, ttir.SignOp):
    name = "ttnn.sign"


class SignbitOp(TTNNOp, ttir.SignbitOp):
    name = "ttnn.signbit"


class SquareOp(TTNNOp, ttir.SquareOp):
    name = "ttnn.square"


class CeilOp(TTNNOp, ttir.CeilOp):
    name = "ttnn.ceil"


class FloorOp(TTNNOp, ttir.FloorOp):
    name = "ttnn.floor"


class TruncOp(TTNNOp, ttir.TruncOp):
    name = "ttnn.trunc"


class RoundOp(TTNNOp, ttir.RoundOp):
    name = "ttnn.round"


class FracOp(TTNNOp, ttir.FracOp):
    name = "ttnn.frac"


class IsFiniteOp(TTNNOp, ttir.IsFiniteOp):
    name = "ttnn.isfinite"


class LogicalNotOp(TTNNOp, ttir.LogicalNotOp):
    name = "ttnn.logical_not"


class BitwiseNotOp(TTNNOp, ttir.BitwiseNotOp):
    name = "ttnn.bitwise_not"


class ReciprocalOp(TTNNOp, ttir.ReciprocalOp):
    name = "ttnn.reciprocal"


class SqrtOp(TTNNOp, ttir.SqrtOp):
    name = "ttnn.sqrt"


class RsqrtOp(TTNNOp, ttir.RsqrtOp):
    name = "ttnn.rsqrt"


class CbrtOp(TTNNOp, ttir.CbrtOp):
    name = "ttnn.cbrt"


class ExpOp(TTNNOp, ttir.ExpOp):
    name = "ttnn.exp"


class Exp2Op(TTNNOp, ttir.Exp2Op):
    name = "ttnn.exp2"


class Expm1Op(TTNNOp, ttir.Expm1Op):
    name = "ttnn.expm1"


class LogOp(TTNNOp, ttir.LogOp):
    name = "ttnn.log"


class Log1pOp(TTNNOp, ttir.Log1pOp):
    name = "ttnn.log1p"


class SinOp(TTNNOp, ttir.SinOp):
    name = "ttnn.sin"


class CosOp(TTNNOp, ttir.CosOp):
    name = "ttnn.cos"


class TanOp(TTNNOp, ttir.TanOp):
    name = "ttnn.tan"


class AsinOp(TTNNOp, ttir.AsinOp):
    name = "ttnn.asin"


class AcosOp(TTNNOp, ttir.AcosOp):
    name = "ttnn.acos"


class AtanOp(TTNNOp, ttir.AtanOp):
    name = "ttnn.atan"


class TanhOp(TTNNOp, ttir.TanhOp):
    name = "ttnn.tanh"


class AsinhOp(TTNNOp, ttir.AsinhOp):
    name = "ttnn.asinh"


class ErfOp(TTNNOp, ttir.ErfOp):
    name = "ttnn.erf"


class ErfcOp(TTNNOp, ttir.ErfcOp):
    name = "ttnn.erfc"


class ReluOp(TTNNOp, ttir.ReluOp):
    name = "ttnn.relu"


class Relu6Op(TTNNOp, ttir.Relu6Op):
    name = "ttnn.relu6"


class LeakyReluOp(TTNNOp, ttir.LeakyReluOp):
    name = "ttnn.leaky_relu"


class SigmoidOp(TTNNOp, ttir.SigmoidOp):
    name = "ttnn.sigmoid"


class HardsigmoidOp(TTNNOp, ttir.HardsigmoidOp):
    name = "ttnn.hardsigmoid"


class SiluOp(TTNNOp, ttir.SiluOp):
    name = "ttnn.silu"


class GeluOp(TTNNOp, ttir.GeluOp):
    name = "ttnn.gelu"


class GeluTanhOp(TTNNOp, ttir.GeluTanhOp):
    name = "ttnn.gelu_tanh"


class MishOp(TTNNOp, ttir.MishOp):
    name = "ttnn.mish"


class SoftsignOp(TTNNOp, ttir.SoftsignOp):
    name = "ttnn.softsign"


class SeluOp(TTNNOp, ttir.SeluOp):
    name = "ttnn.selu"


class ClampScalarOp(TTNNOp, ttir.ClampScalarOp):
    name = "ttnn.clamp_scalar"


class TypecastOp(TTNNOp, ttir.TypecastOp):
    name = "ttnn.typecast"


class BitcastConvertOp(TTNNOp, ttir.BitcastConvertOp):
    name = "ttnn.bitcast_convert"


class AddOp(ActivatedBinaryOp, ttir.AddOp):
    name = "ttnn.add"


class SubtractOp(ActivatedBinaryOp, ttir.SubtractOp):
    name = "ttnn.subtract"


class MultiplyOp(ActivatedBinaryOp, ttir.MultiplyOp):
    name = "ttnn.multiply"


class DivideOp(ActivatedBinaryOp, ttir.DivOp):
    name = "ttnn.divide"


class RemainderOp(ActivatedBinaryOp, ttir.RemainderOp):
    name = "ttnn.remainder"


class PowTensorOp(ActivatedBinaryOp, ttir.PowOp):
    name = "ttnn.pow_tensor"


class PowScalarOp(TTNNOp, ttir.ElementwiseOp):
    """`lhs ** rhs`, with a number for the exponent."""

    name = "ttnn.pow_scalar"
    lhs = operand()
    rhs = param(NUMBER)


class Atan2Op(TTNNOp, ttir.Atan2Op):
    name = "ttnn.atan2"


class MaximumOp(ActivatedBinaryOp, ttir.MaximumOp):
    name = "ttnn.maximum"


class MinimumOp(ActivatedBinaryOp, ttir.MinimumOp):
    name = "ttnn.minimum"


class EqualOp(ActivatedBinaryOp, ttir.EqualOp):
    name = "ttnn.eq"


class NotEqualOp(ActivatedBinaryOp, ttir.NotEqualOp):
    name = "ttnn.ne"


class GreaterEqualOp(ActivatedBinaryOp, ttir.GreaterEqualOp):
    name = "ttnn.ge"


class GreaterThanOp(ActivatedBinaryOp, ttir.GreaterThanOp):
    name = "ttnn.gt"


class LessEqualOp(ActivatedBinaryOp, ttir.LessEqualOp):
    name = "ttnn.le"


class LessThanOp(ActivatedBinaryOp, ttir.LessThanOp):
    name = "ttnn.lt"


class LogicalAndOp(ActivatedBinaryOp, ttir.LogicalAndOp):
    name = "ttnn.logical_and"


class LogicalOrOp(ActivatedBinaryOp, ttir.LogicalOrOp):
    name = "ttnn.logical_or"


class LogicalXorOp(ActivatedBinaryOp, ttir.LogicalXorOp):
    name = "ttnn.logical_xor"


class BitwiseAndOp(ActivatedBinaryOp, ttir.BitwiseAndOp):
    name = "ttnn.bitwise_and"


class BitwiseOrOp(ActivatedBinaryOp, ttir.BitwiseOrOp):
    name = "ttnn.bitwise_or"


class BitwiseXorOp(ActivatedBinaryOp, ttir.BitwiseXorOp):
    name = "ttnn.bitwise_xor"


class LogicalLeftShiftOp(ActivatedBinaryOp, ttir.LogicalLeftShiftOp):
    name = "ttnn.logical_left_shift"


class LogicalRightShiftOp(ActivatedBinaryOp, ttir.LogicalRightShiftOp):
    name = "ttnn.logical_right_shift"


class RightShiftOp(ActivatedBinaryOp, ttir.RightShiftOp):
    name = "ttnn.right_shift"


class WhereOp(TTNNOp, ttir.WhereOp):
    name = "ttnn.where"


class ClampTensorOp(TTNNOp, ttir.ClampTensorOp):
    name = "ttnn.clamp_tensor"
