"""Softmax, RMS norm and layer norm that were written out as formulas."""

from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.fusion.patterns import (
    Node,
    Pattern,
    Scalar,
    Tensor,
    function,
    uncast,
    working_type,
)
from ttmlir_py.passes.fusion.precision import holds_bf16
from ttmlir_py.passes.rules import Rewriter, Rules, producer, sole_producer
from ttmlir_py.passes.simplify.arithmetic import operand_orders

NORMALIZATION = Rules()

exp, sqrt, rsqrt = map(function, (ttir.ExpOp, ttir.SqrtOp, ttir.RsqrtOp))
reciprocal, relu, power = map(function, (ttir.ReciprocalOp, ttir.ReluOp, ttir.PowOp))
x, weight, exponential = Tensor("x"), Tensor("weight"), Tensor("exponential")


def mean(of: Pattern) -> Pattern:
    return Node(ttir.MeanOp, of, where=lambda op: op.dims == (len(shape_of(op.input)) - 1,))


def _divided(numerator: Pattern, variance: Pattern) -> Pattern:
    """`numerator / sqrt(variance + epsilon)`, perhaps with a weight multiplied in on the way."""
    padded = variance + Scalar("epsilon")
    inverse = rsqrt(padded) | power(padded, -0.5) | 1 / sqrt(padded)
    return (
        numerator * inverse
        | numerator / sqrt(padded)
        | numerator * (inverse * weight)
        | (numerator * weight) * inverse
        | (numerator * weight) / sqrt(padded)
    )


_CENTERED = x - mean(x)
_MOMENTS = mean(x * x) - mean(x) * mean(x)
_NORMS = {
    ttir.LayerNormOp: _divided(_CENTERED, mean(_CENTERED * _CENTERED) | relu(_MOMENTS) | _MOMENTS),
    ttir.RMSNormOp: _divided(x, mean(x * x)),
}
_TOTAL = Node(ttir.SumOp, exponential, name="sum")
_SHARE = exponential / _TOTAL | exponential * reciprocal(_TOTAL)
_SHIFTED = x - Node(ttir.MaxOp, x, name="max")


@NORMALIZATION.on(ttir.DivOp, ttir.MultiplyOp)
def softmax(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    for share in _SHARE.match(op.result, {}):
        powers, dims = producer(uncast(share["exponential"]), ttir.ExpOp), share["sum"].dims
        if powers is None or len(dims) != 1:
            continue
        shifts = (match for match in _SHIFTED.match(powers.input, {}) if match["max"].dims == dims)
        logits = next((match["x"] for match in shifts), powers.input)
        logits = b.cast(logits, working_type(op, logits))
        shares = b(ttir.SoftmaxOp, logits, dimension=dims[0], numericStable=True)
        return b.cast(shares, dtype_of(op.result))
    return None


@NORMALIZATION.on(ttir.DivOp, ttir.MultiplyOp)
def norm(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    for cls, formula in _NORMS.items():
        for match in formula.match(op.result, {}):
            dtype = working_type(op, match["x"])
            rows = b.cast(match["x"], dtype)
            width = shape_of(rows)[-1:]
            normalized = b(cls, rows, normalized_shape=width, epsilon=float(match["epsilon"]))
            if "weight" in match:
                normalized = b(ttir.MultiplyOp, normalized, b.cast(match["weight"], dtype))
            return b.broadcast(b.cast(normalized, dtype_of(op.result)), shape_of(op.result))
    return None


@NORMALIZATION.on(ttir.MultiplyOp, ttir.AddOp)
def affine(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    """Takes a scale, and then a shift, of each column into the norm before it."""
    is_scale, dtype = isinstance(op, ttir.MultiplyOp), dtype_of(op.result)
    for value, other in operand_orders(op):
        inner = _sole_norm(value)
        if inner is None or inner.bias is not None or is_scale != (inner.weight is None):
            continue
        shape, width = shape_of(other), inner.normalized_shape
        if shape[-len(width) :] != width or prod(shape) != prod(width):
            continue
        if spec_of(value) != spec_of(op.result) or dtype_of(other) is not dtype:
            continue
        # Rounding the rows before their mean is taken off would lose what is left of them.
        narrows = dtype is not DataType.F32 and not holds_bf16(inner.input)
        if narrows and isinstance(inner, ttir.LayerNormOp):
            continue
        vector = b.reshape(other, width)
        inputs = [inner.input, vector] if is_scale else [inner.input, inner.operands[1], vector]
        normalized = b(type(inner), *(b.cast(v, dtype) for v in inputs), **inner.params)
        return b.reshape(normalized, shape_of(op.result))
    return None


def _sole_norm(value: SSAValue) -> ttir.LayerNormOp | ttir.RMSNormOp | None:
    """The norm that `value` comes from, through float casts and reshapes that keep its rows."""
    while (op := sole_producer(value, TensorOp)) is not None and dtype_of(value).is_float:
        if isinstance(op, ttir.LayerNormOp | ttir.RMSNormOp):
            return op
        is_notation = isinstance(op, ttir.TypecastOp | ttir.ReshapeOp)
        if not is_notation or shape_of(op.operands[0])[-1:] != shape_of(value)[-1:]:
            break
        value = op.operands[0]
    return None
