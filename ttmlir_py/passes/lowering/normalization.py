"""Normalisations become the vendor's, which work on rows, or plain arithmetic."""

from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.normalization import RowNormOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.shapes import swapped
from ttmlir_py.passes.rewriting import fallback, lowers


def _real(b: Builder, value: SSAValue) -> SSAValue:
    return value if dtype_of(value).is_float else b.cast(value, DataType.F32)


def _reduce(b: Builder, op: type[TensorOp], value: SSAValue, dim: int) -> SSAValue:
    return b(op, value, dim_arg=(dim % len(shape_of(value)),), keep_dim=True)


def _along(b: Builder, values: SSAValue, like: SSAValue, dim: int) -> SSAValue:
    """`values`, shaped to broadcast along one dimension of `like`, and of its type."""
    shape = ttir.with_entry((1,) * len(shape_of(like)), dim, spec_of(values).volume)
    return b.cast(b.reshape(values, shape), dtype_of(like))


def _affine(
    b: Builder, x: SSAValue, weight: SSAValue | None, bias: SSAValue | None, dim: int
) -> SSAValue:
    for op, values in ((ttir.MultiplyOp, weight), (ttir.AddOp, bias)):
        if values is not None:
            x = b(op, x, _along(b, values, x, dim))
    return x


def _inverse_root(b: Builder, variance: SSAValue, epsilon: float) -> SSAValue:
    return b(ttir.RsqrtOp, b(ttir.AddOp, variance, b.scalar(epsilon, variance)))


def _near_zero(b: Builder, x: SSAValue, offset: type[TensorOp], dim: int = -1) -> SSAValue:
    """Lines of f32 less their maximum or mean, for an op that such an offset does not change.

    The vendor's softmax and layer norm read only 10 bits of fraction, which an offset would use up.
    """
    if dtype_of(x) is not DataType.F32:
        return x
    return b(ttir.SubtractOp, x, _reduce(b, offset, x, dim))


@lowers(ttir.SoftmaxOp)
def lower_softmax(op: ttir.SoftmaxOp, b: Builder) -> SSAValue:
    shape = shape_of(op.input)
    dim = op.dimension % len(shape)
    x = _near_zero(b, _real(b, op.input), ttir.MaxOp, dim)
    if dim < len(shape) - 2 or shape[dim] % TILE == 0 or dtype_of(x) is DataType.F32:
        result = b(ttnn.SoftmaxOp, x, dimension=dim, numericStable=True)
        return b.cast(result, dtype_of(op.result))
    # For columns, and above rank 4, the vendor counts tile padding as 0 in a line's maximum. A line
    # that is all far below 0 would vanish.
    order = swapped(range(len(shape)), dim, -1)
    rows = b.permute(x, order)
    turned = shape_of(rows)
    rows = b.reshape(rows, (prod(turned[:-3]), *turned[-3:]) if len(shape) > 4 else turned)
    shares = b(ttnn.SoftmaxOp, rows, dimension=len(shape_of(rows)) - 1, numericStable=True)
    return b.cast(b.permute(b.reshape(shares, turned), order), dtype_of(op.result))


@fallback(ttnn.SoftmaxOp)
def softmax_in_passes(op: ttnn.SoftmaxOp, b: Builder) -> SSAValue:
    x = b.cast(op.input, DataType.F32)
    powers = b(ttir.ExpOp, b(ttir.SubtractOp, x, _reduce(b, ttir.MaxOp, x, op.dimension)))
    shares = b(ttir.DivOp, powers, _reduce(b, ttir.SumOp, powers, op.dimension))
    return b.cast(shares, dtype_of(op.result))


@lowers(ttir.LayerNormOp, ttir.RMSNormOp)
def lower_row_norm(op: ttir.LayerNormOp | ttir.RMSNormOp, b: Builder) -> SSAValue:
    shape, width = shape_of(op.input), prod(op.normalized_shape)
    rows = b.reshape(_real(b, op.input), (*shape[: -len(op.normalized_shape)], width))
    affine = [None if v is None else b.reshape(_real(b, v), (width,)) for v in op.inputs[1:]]
    if isinstance(op, ttir.LayerNormOp):
        normal = b(ttnn.LayerNormOp, _near_zero(b, rows, ttir.MeanOp), *affine, epsilon=op.epsilon)
    else:
        normal = b(ttnn.RMSNormOp, rows, *affine, epsilon=op.epsilon)
    return b.reshape(b.cast(normal, dtype_of(op.result)), shape)


@fallback(ttnn.LayerNormOp, ttnn.RMSNormOp)
def row_norm_in_passes(op: RowNormOp, b: Builder) -> SSAValue:
    x, last = b.cast(op.input, DataType.F32), len(shape_of(op.input)) - 1
    if isinstance(op, ttnn.LayerNormOp):
        x = b(ttir.SubtractOp, x, _reduce(b, ttir.MeanOp, x, last))
    variance = _reduce(b, ttir.MeanOp, b(ttir.MultiplyOp, x, x), last)
    normal = b(ttir.MultiplyOp, x, _inverse_root(b, variance, op.epsilon))
    return b.cast(_affine(b, normal, op.weight, op.bias, last), dtype_of(op.result))


@lowers(ttir.GroupNormOp)
def lower_group_norm(op: ttir.GroupNormOp, b: Builder) -> SSAValue:
    """Each group of each image is one row of a layer norm."""
    shape, channel_dim = shape_of(op.input), op.channel_dim
    order = [dim for dim in range(len(shape)) if dim != channel_dim]
    order.insert(min(channel_dim, 1), channel_dim)
    planes = b.permute(_real(b, op.input), order)
    count = op.num_groups * (shape[0] if channel_dim else 1)
    rows = _near_zero(b, b.reshape(planes, (count, prod(shape) // count)), ttir.MeanOp)
    planes = b.reshape(b(ttnn.LayerNormOp, rows, epsilon=op.epsilon), shape_of(planes))
    normal = b.permute(planes, [order.index(dim) for dim in range(len(shape))])
    return b.cast(_affine(b, normal, op.weight, op.bias, channel_dim), dtype_of(op.result))


@lowers(ttir.BatchNormInferenceOp)
def lower_batch_norm(op: ttir.BatchNormInferenceOp, b: Builder) -> SSAValue:
    """A product and a sum. Their operands depend only on parameters, and are found in f32."""
    channels = shape_of(op.input)[op.dimension]
    scale, offset, mean, variance = (
        b.cast(b.reshape(value, (channels,)), DataType.F32) for value in op.operands[1:]
    )
    factor = b(ttir.MultiplyOp, scale, _inverse_root(b, variance, op.epsilon))
    shift = b(ttir.SubtractOp, offset, b(ttir.MultiplyOp, mean, factor))
    normal = _affine(b, _real(b, op.input), factor, shift, op.dimension)
    return b.cast(normal, dtype_of(op.result))
