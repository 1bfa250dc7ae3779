"""TTIR lets an op that moves or sums elements give another type than it takes. No pass should
have to know: the conversion becomes a cast of its own."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.formats import DataType

_MOVES = (ttir.MovementOp, ttir.ConcatOp)
_LOOK_UPS = (ttir.EmbeddingOp, ttir.GatheringOp)
_SUMS = (ttir.MatrixProduct, ttir.DotGeneralOp, ttir.ConvolutionOp, ttir.SumOp)
_CONVERTING = (*_MOVES, *_LOOK_UPS, *_SUMS)


def with_explicit_cast(op: TensorOp, b: Builder) -> SSAValue | None:
    """None if `op` hides no conversion."""
    if not isinstance(op, _CONVERTING) or isinstance(op, TTNNOp):
        return None
    result = spec_of(op.result)
    if isinstance(op, _MOVES):
        moved = op.operands if isinstance(op, ttir.ConcatOp) else op.operands[:1]
        if all(dtype_of(value) is result.dtype for value in moved):
            return None
        return b.rebuild(op, [b.cast(value, result.dtype) for value in moved], result)
    own = op.result_dtypes()[0] if isinstance(op, _LOOK_UPS) else _type_of_sum(op)
    if own is result.dtype:
        return None
    return b.cast(b.rebuild(op, op.inputs, result.with_dtype(own)), result.dtype)


def _type_of_sum(op: TensorOp) -> DataType:
    """An integer result truncates the whole sum of floats, not its terms or its parts."""
    result = dtype_of(op.result)
    truncates = not result.is_float and any(dtype_of(value).is_float for value in op.operands)
    return DataType.F32 if truncates else result
