"""Contractions and convolutions."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.building import Margins
from ttmlir_py.frontends.stablehlo.conversion import (
    F32,
    I32,
    HloBuilder,
    Unsupported,
    converts,
    margins_of,
)
from ttmlir_py.hardware.params import Dense

Dims = tuple[int, ...]
Labels = Sequence[str | int]

_WHOLE = (0, 0)


def _factors(b: HloBuilder, *operands: SSAValue) -> list[SSAValue]:
    """In one type that holds them and the result, since the sum is as wide as the result."""
    dtypes = {b.dtype, *map(dtype_of, operands)}
    floats = [dtype for dtype in dtypes if dtype.is_float]
    if floats:
        dtype = floats[0] if len(floats) == 1 else F32
    else:
        dtype = b.dtype if b.dtype.bits >= 32 else I32
    return [b.cast(each, dtype) for each in operands]


@converts("dot_general")
def dot_general(
    b: HloBuilder,
    lhs: SSAValue,
    rhs: SSAValue,
    *,
    lhs_batching_dimensions: Dims = (),
    rhs_batching_dimensions: Dims = (),
    lhs_contracting_dimensions: Dims = (),
    rhs_contracting_dimensions: Dims = (),
) -> SSAValue:
    if not spec_of(lhs).volume:
        return b.full(b.shape, 0, b.dtype)
    return b(
        ttir.DotGeneralOp,
        *_factors(b, lhs, rhs),
        batch_dims_lhs=lhs_batching_dimensions,
        batch_dims_rhs=rhs_batching_dimensions,
        contract_dims_lhs=lhs_contracting_dimensions,
        contract_dims_rhs=rhs_contracting_dimensions,
    )


@converts("dot")
def dot(b: HloBuilder, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    return b(ttir.MatmulOp, *_factors(b, lhs, rhs))


@converts("convolution")
def convolution(
    b: HloBuilder,
    x: SSAValue,
    weight: SSAValue,
    *,
    dimension_numbers: tuple[Labels, Labels, Labels],
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    window_strides: Dims = (),
    padding: Dense | Margins | None = None,
    lhs_dilation: Dims = (),
    rhs_dilation: Dims = (),
    window_reversal: Sequence[bool] = (),
) -> SSAValue:
    space = range(len(shape_of(x)) - 2)
    if batch_group_count != 1 or len(space) > 3:
        raise Unsupported("with groups of the batch, or with more than 3 spatial dimensions")
    require(feature_group_count > 0, "must have at least one group of features")
    image_labels, weight_labels, result_labels = dimension_numbers
    x, weight = _factors(b, x, weight)
    x = b.permute(x, [image_labels.index(label) for label in ("b", *space, "f")])
    weight = b.permute(weight, [weight_labels.index(label) for label in ("o", "i", *space)])
    weight = b.reverse(weight, [2 + dim for dim, flips in enumerate(window_reversal) if flips])

    # Fewer than two spatial dimensions are made up to two, with ones in front.
    added = max(2 - len(space), 0)
    x = b.reshape(x, shape_of(x)[:1] + (1,) * added + shape_of(x)[1:])
    weight = b.reshape(weight, shape_of(weight)[:2] + (1,) * added + shape_of(weight)[2:])
    margins = [*[_WHOLE] * added, *margins_of(padding, len(space))]
    strides, spacing, dilation = (
        (1,) * added + (given or (1,) * len(space))
        for given in (window_strides, lhs_dilation, rhs_dilation)
    )
    if len(space) < 3 and max(spacing) > 1 and strides == (1, 1):
        result = _transposed(b, x, weight, spacing, margins, dilation, feature_group_count)
    else:
        x = b.dilate(x, (1, *spacing, 1), 0)
        result = _forward(b, x, weight, strides, margins, dilation, feature_group_count)
    result = b.reshape(result, shape_of(result)[:1] + shape_of(result)[1 + added :])
    return b.unpermute(result, [result_labels.index(label) for label in ("b", *space, "f")])


def _positive(margins: Margins) -> Dims:
    """As TTIR spells padding: all that goes before, then all that goes after."""
    return tuple(max(pair[side], 0) for side in (0, 1) for pair in margins)


def _forward(
    b: HloBuilder,
    x: SSAValue,
    weight: SSAValue,
    stride: Dims,
    margins: Margins,
    dilation: Dims,
    groups: int,
) -> SSAValue:
    x = b.pad(x, [_WHOLE, *((min(low, 0), min(high, 0)) for low, high in margins), _WHOLE], 0)
    params = {"stride": stride, "padding": _positive(margins), "groups": groups}
    if len(stride) == 2:
        return b(ttir.Conv2dOp, x, weight, dilation=dilation, **params)
    return b(ttir.Conv3dOp, x, b.dilate(weight, (1, 1, *dilation), 0), **params)


def _transposed(
    b: HloBuilder,
    x: SSAValue,
    weight: SSAValue,
    spacing: Dims,
    margins: Margins,
    dilation: Dims,
    groups: int,
) -> SSAValue:
    """Convolving spaced pixels is a transposed convolution by the mirrored kernel."""
    outputs, inputs, *kernel = shape_of(weight)
    weight = b.reshape(weight, (groups, outputs // groups, inputs, *kernel))
    weight = b.reshape(
        b.permute(weight, (0, 2, 1, 3, 4)), (groups * inputs, outputs // groups, *kernel)
    )
    reaches = [step * (size - 1) for step, size in zip(dilation, kernel, strict=True)]
    cuts = [(n - low, n - high) for n, (low, high) in zip(reaches, margins, strict=True)]
    result = b(
        ttir.ConvTranspose2dOp,
        x,
        b.reverse(weight, (2, 3)),
        stride=spacing,
        padding=_positive(cuts),
        output_padding=0,
        dilation=dilation,
        groups=groups,
    )
    return b.pad(
        result, [_WHOLE, *((max(-low, 0), max(-high, 0)) for low, high in cuts), _WHOLE], 0
    )


@converts("batch_norm_inference")
def batch_norm_inference(
    b: HloBuilder, *operands: SSAValue, epsilon: float, feature_index: int
) -> SSAValue:
    return b(ttir.BatchNormInferenceOp, *operands, epsilon=epsilon, dimension=feature_index)
