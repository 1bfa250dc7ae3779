"""Elementwise ops, with PyTorch's type promotion and integer semantics."""

import math
from functools import partial
from math import inf
from typing import Any

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of
from ttmlir_py.frontends.pytorch.conversion import (
    NodeBuilder,
    Operand,
    Results,
    Unsupported,
    converts,
    data_type,
)
from ttmlir_py.hardware.formats import DataType

_ON_RESULT_TYPE: dict[str, type[ttir.ElementwiseOp]] = {
    "abs": ttir.AbsOp,
    "acos": ttir.AcosOp,
    "asin": ttir.AsinOp,
    "asinh": ttir.AsinhOp,
    "atan": ttir.AtanOp,
    "atan2": ttir.Atan2Op,
    "bitwise_and": ttir.BitwiseAndOp,
    "bitwise_left_shift": ttir.LogicalLeftShiftOp,
    "__lshift__": ttir.LogicalLeftShiftOp,
    "bitwise_not": ttir.BitwiseNotOp,
    "bitwise_or": ttir.BitwiseOrOp,
    "bitwise_xor": ttir.BitwiseXorOp,
    "cos": ttir.CosOp,
    "erf": ttir.ErfOp,
    "erfc": ttir.ErfcOp,
    "exp": ttir.ExpOp,
    "exp2": ttir.Exp2Op,
    "expm1": ttir.Expm1Op,
    "hardsigmoid": ttir.HardsigmoidOp,
    "log": ttir.LogOp,
    "log1p": ttir.Log1pOp,
    "maximum": ttir.MaximumOp,
    "minimum": ttir.MinimumOp,
    "mish": ttir.MishOp,
    "mul": ttir.MultiplyOp,
    "neg": ttir.NegOp,
    "pow": ttir.PowOp,
    "reciprocal": ttir.ReciprocalOp,
    "relu": ttir.ReluOp,
    "remainder": ttir.RemainderOp,
    "rsqrt": ttir.RsqrtOp,
    "sigmoid": ttir.SigmoidOp,
    "sign": ttir.SignOp,
    "silu": ttir.SiluOp,
    "sin": ttir.SinOp,
    "sqrt": ttir.SqrtOp,
    "tan": ttir.TanOp,
    "tanh": ttir.TanhOp,
}
_COMPARISONS = {
    "eq": ttir.EqualOp,
    "ge": ttir.GreaterEqualOp,
    "gt": ttir.GreaterThanOp,
    "le": ttir.LessEqualOp,
    "lt": ttir.LessThanOp,
    "ne": ttir.NotEqualOp,
}
_LOGICAL = {
    "logical_and": ttir.LogicalAndOp,
    "logical_not": ttir.LogicalNotOp,
    "logical_or": ttir.LogicalOrOp,
    "logical_xor": ttir.LogicalXorOp,
}
_ROUNDINGS = {
    "ceil": ttir.CeilOp,
    "floor": ttir.FloorOp,
    "round.default": ttir.RoundOp,
    "trunc": ttir.TruncOp,
}


def _promoted(cls: type[ttir.ElementwiseOp], b: NodeBuilder, *operands: Operand) -> SSAValue:
    return b.apply(cls, *operands, dtype=b.dtype)


def _compared(cls: type[ttir.ElementwiseOp], b: NodeBuilder, *operands: Operand) -> SSAValue:
    return b.apply(cls, *operands, dtype=data_type(torch.result_type(b.example(0), b.example(1))))


def _rounded(cls: type[ttir.ElementwiseOp], b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b(cls, x) if b.dtype.is_float else x


for _convert, _table in (
    (_promoted, _ON_RESULT_TYPE | _LOGICAL),
    (_compared, _COMPARISONS),
    (_rounded, _ROUNDINGS),
):
    for _name, _cls in _table.items():
        converts(_name)(partial(_convert, _cls))


def _add_scaled(
    cls: type[ttir.BinaryOp], b: NodeBuilder, x: SSAValue, y: Operand, alpha: float
) -> SSAValue:
    y = b.scaled(b.cast(y, b.dtype), alpha) if isinstance(y, SSAValue) else y * alpha
    return b.apply(cls, x, y, dtype=b.dtype)


converts("add")(partial(_add_scaled, ttir.AddOp))
converts("sub")(partial(_add_scaled, ttir.SubtractOp))


@converts("div")
def divide(b: NodeBuilder, x: SSAValue, y: Operand, rounding: str | None = None) -> SSAValue:
    if rounding is None or (rounding == "trunc" and not b.dtype.is_float):
        return b.apply(ttir.DivOp, x, y, dtype=b.dtype)
    x = b.cast(x, b.dtype)
    if not b.dtype.is_float:
        truncated, rest = b.apply(ttir.DivOp, x, y), b.apply(ttir.RemainderOp, x, y)
        product = b.apply(ttir.MultiplyOp, truncated, y)
        is_above = b.apply(ttir.NotEqualOp, rest, b.apply(ttir.SubtractOp, x, product))
        return b.apply(ttir.SubtractOp, truncated, is_above)
    if rounding == "trunc":
        return b(ttir.TruncOp, b.apply(ttir.DivOp, x, y))
    # Not the floor of the rounded quotient: 1 // 0.1 is 9.
    x = b.widened(x)
    multiple = b.apply(ttir.SubtractOp, x, b.apply(ttir.RemainderOp, x, y))
    whole, quotient = b(ttir.RoundOp, b.apply(ttir.DivOp, multiple, y)), b.apply(ttir.DivOp, x, y)
    return b.where(b.apply(ttir.IsFiniteOp, whole), whole, quotient, dtype=dtype_of(x))


@converts("fmod")
def fmod(b: NodeBuilder, x: SSAValue, y: Operand) -> SSAValue:
    x, y = b.cast(x, b.dtype), b.operand(y, b.dtype)
    if not b.dtype.is_float:
        return b.apply(ttir.SubtractOp, x, b.apply(ttir.MultiplyOp, b.apply(ttir.DivOp, x, y), y))
    rest = b.apply(ttir.RemainderOp, b(ttir.AbsOp, x), b(ttir.AbsOp, y))
    return b.apply(ttir.MultiplyOp, rest, b(ttir.SignOp, x))


@converts("bitwise_right_shift", "__rshift__")
def shift_right(b: NodeBuilder, x: Operand, count: Operand) -> SSAValue:
    cls = ttir.LogicalRightShiftOp if b.dtype.startswith("u") else ttir.RightShiftOp
    return b.apply(cls, x, count, dtype=b.dtype)


@converts("round.decimals")
def round_to_decimals(b: NodeBuilder, x: SSAValue, decimals: int) -> SSAValue:
    scaled = b.scaled(b.widened(x), 10.0**decimals)
    return b.apply(ttir.DivOp, b(ttir.RoundOp, scaled), 10.0**decimals)


@converts("where.self")
def where(b: NodeBuilder, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue:
    return b.where(condition, x, y, dtype=b.dtype)


@converts("clamp", "hardtanh")
def clamp(b: NodeBuilder, x: SSAValue, low: Operand | None, high: Operand | None) -> SSAValue:
    x = b.cast(x, b.dtype)
    if b.dtype.is_float and isinstance(low, int | float) and isinstance(high, int | float):
        is_relu6 = (low, high) == (0, 6)
        return (
            b(ttir.Relu6Op, x)
            if is_relu6
            else b(ttir.ClampScalarOp, x, min=float(low), max=float(high))
        )
    x = x if low is None else b.apply(ttir.MaximumOp, x, low)
    return x if high is None else b.apply(ttir.MinimumOp, x, high)


@converts("gelu")
def gelu(b: NodeBuilder, x: SSAValue, approximate: str) -> SSAValue:
    return b(ttir.GeluTanhOp if approximate == "tanh" else ttir.GeluOp, x)


@converts("leaky_relu")
def leaky_relu(b: NodeBuilder, x: SSAValue, slope: float) -> SSAValue:
    return b(ttir.LeakyReluOp, x, parameter=float(slope))


@converts("rrelu_with_noise_functional")
def rrelu(
    b: NodeBuilder, x: SSAValue, noise: SSAValue, low: float, high: float, training: bool, _: Any
) -> Results:
    if training:
        raise Unsupported("whose slope is random")
    return leaky_relu(b, x, (low + high) / 2), noise


@converts("elu")
def elu(b: NodeBuilder, x: SSAValue, alpha: float, scale: float, input_scale: float) -> SSAValue:
    if input_scale == 1:
        return b(ttir.SeluOp, x, scale=float(scale), alpha=float(alpha))
    below = b.scaled(b(ttir.Expm1Op, b.scaled(x, input_scale)), alpha)
    return b.scaled(b.where(b.apply(ttir.GreaterThanOp, x, 0), x, below, dtype=b.dtype), scale)


@converts("hardswish")
def hardswish(b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b(ttir.MultiplyOp, x, b(ttir.HardsigmoidOp, x))


@converts("isnan")
def isnan(b: NodeBuilder, x: SSAValue) -> SSAValue:
    x = b.widened(x)
    is_number = b.apply(ttir.LogicalOrOp, b.apply(ttir.IsFiniteOp, x), isinf(b, x))
    return b.apply(ttir.LogicalNotOp, is_number)


@converts("isinf")
def isinf(b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b.apply(ttir.EqualOp, b(ttir.AbsOp, b.widened(x)), inf)


@converts("signbit")
def signbit(b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b.apply(ttir.SignbitOp, b.widened(x))


def _logarithm(base: int, b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b.apply(ttir.DivOp, b(ttir.LogOp, b.widened(x)), math.log(base))


converts("log2")(partial(_logarithm, 2))
converts("log10")(partial(_logarithm, 10))


def _hyperbolic(
    step: type[ttir.UnaryOp], join: type[ttir.BinaryOp], b: NodeBuilder, x: SSAValue
) -> SSAValue:
    """Half of `step(x)` joined with `step(-x)`. The odd functions stay accurate near zero."""
    x = b.widened(x)
    return b.scaled(b(join, b(step, x), b(step, b(ttir.NegOp, x))), 0.5)


converts("sinh")(partial(_hyperbolic, ttir.Expm1Op, ttir.SubtractOp))
converts("cosh")(partial(_hyperbolic, ttir.ExpOp, ttir.AddOp))
converts("atanh")(partial(_hyperbolic, ttir.Log1pOp, ttir.SubtractOp))


@converts("acosh")
def acosh(b: NodeBuilder, x: SSAValue) -> SSAValue:
    roots = [b(ttir.SqrtOp, b.apply(ttir.AddOp, b.widened(x), offset)) for offset in (-1, 1)]
    return b(ttir.AsinhOp, b(ttir.MultiplyOp, *roots))


@converts("native_dropout")
def dropout(b: NodeBuilder, x: SSAValue, p: float, train: bool | None) -> Results:
    if train is not False and p > 0:
        raise Unsupported("which drops at random")
    return x, b.full(b.shape, 1, DataType.BOOL)
