"""Normalisations become the vendor's, which work on rows, or plain arithmetic."""

from functools import partial
from math import gcd, prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.normalization import RowNormOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.shapes import swapped
from ttmlir_py.passes.rewriting import fallback, lowers

_LONG_ROW = 1 << 21
"""One row of so many f32 takes 256 MiB in tiles."""


def _real(b: Builder, value: SSAValue) -> SSAValue:
    return value if dtype_of(value).is_float else b.cast(value, DataType.F32)


def _reduce(b: Builder, op: type[TensorOp], value: SSAValue, dim: int) -> SSAValue:
    return b(op, value, dim_arg=(dim % len(shape_of(value)),), keep_dim=True)


def _along(b: Builder, like: SSAValue, dim: int, *lines: SSAValue | None) -> list[SSAValue | None]:
    """Those lines that are given, shaped to broadcast along one dimension of `like`."""
    shape = partial(ttir.with_entry, (1,) * len(shape_of(like)), dim)
    return [None if v is None else b.reshape(v, shape(spec_of(v).volume)) for v in lines]


def _affine(b: Builder, x: SSAValue, *weight_and_bias: SSAValue | None) -> SSAValue:
    for op, values in zip((ttir.MultiplyOp, ttir.AddOp), weight_and_bias, strict=False):
        if values is not None:
            x = b(op, x, b.cast(values, dtype_of(x)))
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
    norm = ttnn.LayerNormOp if isinstance(op, ttir.LayerNormOp) else ttnn.RMSNormOp
    normal = _normalize_rows(b, norm, op.epsilon, rows, *affine)
    return b.reshape(b.cast(normal, dtype_of(op.result)), shape)


def _normalize_rows(
    b: Builder, norm: type[RowNormOp], epsilon: float, rows: SSAValue, *affine: SSAValue | None
) -> SSAValue:
    shape = shape_of(rows)
    width, fold = shape[-1], gcd(shape[-1], TILE * TILE)
    if width >= _LONG_ROW and fold >= TILE and spec_of(rows).height % TILE:
        # A tile holds 32 rows, however few there are, so each becomes a matrix of its own.
        def folded(value: SSAValue) -> SSAValue:
            return b.reshape(value, (spec_of(value).height, width // fold, fold))

        factors = [None if values is None else folded(values) for values in affine]
        return b.reshape(_in_passes(b, norm, epsilon, (1, 2), folded(rows), *factors), shape)
    if norm is ttnn.LayerNormOp:
        rows = _near_zero(b, rows, ttir.MeanOp)
    return b(norm, rows, *affine, epsilon=epsilon)


def _in_passes(
    b: Builder,
    norm: type[RowNormOp],
    epsilon: float,
    dims: tuple[int, ...],
    x: SSAValue,
    *affine: SSAValue | None,
) -> SSAValue:
    """In f32. The weight and the bias broadcast against `x`."""
    x, mean = b.cast(x, DataType.F32), partial(b, ttir.MeanOp, dim_arg=dims, keep_dim=True)
    if norm is ttnn.LayerNormOp:
        x = b(ttir.SubtractOp, x, mean(x))
    x = b(ttir.MultiplyOp, x, _inverse_root(b, mean(b(ttir.MultiplyOp, x, x)), epsilon))
    return _affine(b, x, *affine)


@fallback(ttnn.LayerNormOp, ttnn.RMSNormOp)
def row_norm_in_passes(op: RowNormOp, b: Builder) -> SSAValue:
    last = len(shape_of(op.input)) - 1
    affine = _along(b, op.input, last, op.weight, op.bias)
    normal = _in_passes(b, type(op), op.epsilon, (last,), op.input, *affine)
    return b.cast(normal, dtype_of(op.result))


@lowers(ttir.GroupNormOp)
def lower_group_norm(op: ttir.GroupNormOp, b: Builder) -> SSAValue:
    """Each group of each image is one row of a layer norm."""
    shape, channel_dim = shape_of(op.input), op.channel_dim
    order = [dim for dim in range(len(shape)) if dim != channel_dim]
    order.insert(min(channel_dim, 1), channel_dim)
    planes = b.permute(_real(b, op.input), order)
    count = op.num_groups * (shape[0] if channel_dim else 1)
    rows = b.reshape(planes, (count, prod(shape) // count))
    planes = b.reshape(_normalize_rows(b, ttnn.LayerNormOp, op.epsilon, rows), shape_of(planes))
    normal = b.permute(planes, [order.index(dim) for dim in range(len(shape))])
    affine = _along(b, normal, channel_dim, op.weight, op.bias)
    return b.cast(_affine(b, normal, *affine), dtype_of(op.result))


@lowers(ttir.BatchNormInferenceOp)
def lower_batch_norm(op: ttir.BatchNormInferenceOp, b: Builder) -> SSAValue:
    """A product and a sum. Their operands depend only on parameters, and are found in f32."""
    channels = shape_of(op.input)[op.dimension]
    scale, offset, mean, variance = (
        b.cast(b.reshape(value, (channels,)), DataType.F32) for value in op.operands[1:]
    )
    factor = b(ttir.MultiplyOp, scale, _inverse_root(b, variance, op.epsilon))
    shift = b(ttir.SubtractOp, offset, b(ttir.MultiplyOp, mean, factor))
    normal = _affine(b, _real(b, op.input), *_along(b, op.input, op.dimension, factor, shift))
    return b.cast(normal, dtype_of(op.result))
