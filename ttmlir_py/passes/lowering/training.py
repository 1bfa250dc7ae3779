"""The forward ops of training, as reductions and arithmetic."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.rewriting import lowers

F32 = DataType.F32


@lowers(ttir.BatchNormTrainingOp)
def _batch_norm(op: ttir.BatchNormTrainingOp, b: Builder) -> list[SSAValue]:
    x = b.cast(op.input, F32)
    others = tuple(dim for dim in range(len(shape_of(x))) if dim != op.dimension)
    mean = b(ttir.MeanOp, x, dim_arg=others, keep_dim=True)
    centred = b(ttir.SubtractOp, x, mean)
    variance = b(ttir.MeanOp, b(ttir.SquareOp, centred), dim_arg=others, keep_dim=True)
    operands = (centred, op.scale, op.offset, b.full(shape_of(mean), 0, F32), variance)
    normal = b(ttir.BatchNormInferenceOp, *operands, epsilon=op.epsilon, dimension=op.dimension)

    def moved(old: SSAValue, new: SSAValue) -> SSAValue:
        old, new = b.cast(old, F32), b.reshape(new, shape_of(old))
        kept = b(ttir.MultiplyOp, old, b.scalar(1 - op.momentum, old))
        return b(ttir.AddOp, kept, b(ttir.MultiplyOp, new, b.scalar(op.momentum, new)))

    values = normal, moved(op.mean, mean), moved(op.variance, variance)
    return [b.cast(v, dtype_of(result)) for v, result in zip(values, op.results, strict=True)]


@lowers(ttir.DropoutOp)
def _dropout(op: ttir.DropoutOp, b: Builder) -> SSAValue:
    x, shape = op.input, shape_of(op.input)
    scale = b.full((1,) * len(shape), op.scale, F32)
    scaled = x if op.scale == 1 else b(ttir.MultiplyOp, x, scale, result=dtype_of(x))
    if op.prob == 0:
        return scaled
    draws = b(ttir.RandOp, size=shape, seed=op.seed, result=TensorSpec(shape, F32))
    is_dropped = b(ttir.LessThanOp, draws, b.scalar(op.prob, draws), result=DataType.BF16)
    return b(ttir.WhereOp, is_dropped, b.scalar(0, x), scaled, result=dtype_of(x))
