"""Drops the casts to f32 and back around one op, which accumulates in f32 on the device anyway."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import pack, unpack
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.rules import Rewriter, Rules, producer, sole_producer
from ttmlir_py.passes.simplify.scalars import splat_value

PRECISION = Rules()

BF16 = DataType.BF16
_WEIGHTED = (ttir.LayerNormOp, ttir.RMSNormOp, ttir.RotaryEmbeddingOp)
"""Their other operands only scale or shift each result, so rounding those is like rounding that."""
_ROUNDED_ONCE = (
    ttir.RealUnaryOp,
    ttir.AddOp,
    ttir.SubtractOp,
    ttir.MultiplyOp,
    ttir.SumOp,
    ttir.MeanOp,
    ttir.SoftmaxOp,
    ttir.ScaledDotProductAttentionOp,
    *_WEIGHTED,
)


def holds_bf16(value: SSAValue) -> bool:
    """Whether a cast to bf16 would change no element."""
    while (move := producer(value, ttir.MovementOp)) and not isinstance(move, ttir.PadOp):
        value = move.input
    if (number := splat_value(value)) is not None:
        return unpack(pack([float(number)], BF16), BF16) == [number]
    if (choice := producer(value, ttir.WhereOp)) is not None:
        return all(
            splat_value(branch) is not None and holds_bf16(branch) for branch in choice.operands[1:]
        )
    cast = producer(value, ttir.TypecastOp)
    return dtype_of(value) is BF16 or (cast is not None and dtype_of(cast.input) is BF16)


@PRECISION.on(ttir.TypecastOp)
def in_bf16(op: ttir.TypecastOp, b: Rewriter) -> SSAValue | None:
    inner = sole_producer(op.input, TensorOp)
    if inner is None or (dtype_of(op.input), dtype_of(op.result)) != (DataType.F32, BF16):
        return None
    if isinstance(inner, ttir.WhereOp):
        condition, *branches = inner.operands
        if all(splat_value(branch) is None for branch in branches):
            return None
        return b.rebuild(
            inner, [condition, *(b.cast(v, BF16) for v in branches)], spec_of(op.result)
        )
    if not isinstance(inner, _ROUNDED_ONCE):
        return None
    exact = inner.inputs[:1] if isinstance(inner, _WEIGHTED) else inner.inputs
    if not all(value is None or holds_bf16(value) for value in exact):
        return None
    inputs = [None if value is None else b.cast(value, BF16) for value in inner.inputs]
    return b.rebuild(inner, inputs, spec_of(op.result))
