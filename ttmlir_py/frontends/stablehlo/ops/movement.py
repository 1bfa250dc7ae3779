"""Ops that create tensors, or move their elements to places that are known in advance."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.frontends.building import LARGEST_INTEGER_PAD, Margins
from ttmlir_py.frontends.stablehlo.conversion import BOOL, HloBuilder, converts
from ttmlir_py.hardware.params import Dense
from ttmlir_py.passes.rules import producer

Dims = Sequence[int]


@converts("constant", "chlo.constant", "sdy.constant")
def constant(b: HloBuilder, *, value: Dense) -> SSAValue:
    return b.constant(value)


@converts("iota")
def iota(b: HloBuilder, *, iota_dimension: int) -> SSAValue:
    return b.broadcast(b.cast(b.positions(b.shape, iota_dimension), b.dtype), b.shape)


@converts("broadcast_in_dim")
def broadcast_in_dim(b: HloBuilder, x: SSAValue, *, broadcast_dimensions: Dims) -> SSAValue:
    if not b.shape:  # a scalar, which in a region may stand for a whole tensor
        return x
    sizes = dict(zip(broadcast_dimensions, shape_of(x), strict=True))
    require(
        all(0 <= dim < len(b.shape) and size in (1, b.shape[dim]) for dim, size in sizes.items()),
        f"cannot broadcast {spec_of(x)} along {list(broadcast_dimensions)} of {list(b.shape)}",
    )
    shape = [sizes.get(dim, 1) for dim in range(len(b.shape))]
    return b.broadcast(b.reshape(b.unpermute(x, broadcast_dimensions), shape), b.shape)


@converts("reshape")
def reshape(b: HloBuilder, x: SSAValue) -> SSAValue:
    return b.reshape(x, b.shape)


@converts("transpose")
def transpose(b: HloBuilder, x: SSAValue, *, permutation: Dims) -> SSAValue:
    """`einsum` may take its operands in the order that needs the rows and columns swapped after.

    The product of the operands the other way round does not, and is the form that fusion knows.
    """
    dot = producer(x, ttir.DotGeneralOp)
    if dot is None or not b.op.operands[0].has_one_use():
        return b.permute(x, permutation)
    batch, split = len(dot.batch_dims_lhs), len(shape_of(dot.lhs)) - len(dot.contract_dims_lhs)
    rank = len(shape_of(x))
    if not batch <= permutation[-1] < split < rank:
        return b.permute(x, permutation)
    swapped = b(
        ttir.DotGeneralOp,
        dot.rhs,
        dot.lhs,
        batch_dims_lhs=dot.batch_dims_rhs,
        batch_dims_rhs=dot.batch_dims_lhs,
        contract_dims_lhs=dot.contract_dims_rhs,
        contract_dims_rhs=dot.contract_dims_lhs,
    )
    order = [*range(batch), *range(split, rank), *range(batch, split)]
    return b.permute(swapped, [order.index(dim) for dim in permutation])


@converts("reverse")
def reverse(b: HloBuilder, x: SSAValue, *, dimensions: Dims) -> SSAValue:
    return b.reverse(x, dimensions)


@converts("concatenate")
def concatenate(b: HloBuilder, *parts: SSAValue, dimension: int) -> SSAValue:
    return b.concat([part for part in parts if spec_of(part).volume], dimension)


@converts("slice")
def slice_(
    b: HloBuilder,
    x: SSAValue,
    *,
    ranges: Sequence[Dims] = (),
    start_indices: Dims = (),
    limit_indices: Dims = (),
    strides: Dims = (),
) -> SSAValue:
    """Custom syntax gives `ranges`, and generic syntax the rest."""
    ranges = ranges or list(zip(start_indices, limit_indices, strides, strict=True))
    if not ranges:
        return x
    begins, ends, steps = zip(*((*each, 1)[:3] for each in ranges), strict=True)
    require(min(*begins, *ends) >= 0 and min(steps) > 0, "cannot take negative bounds or strides")
    return b(ttir.SliceStaticOp, x, begins=begins, ends=ends, step=steps)


@converts("pad")
def pad(
    b: HloBuilder,
    x: SSAValue,
    fill: SSAValue,
    *,
    edge_padding_low: Dims,
    edge_padding_high: Dims,
    interior_padding: Dims,
) -> SSAValue:
    margins = list(zip(edge_padding_low, edge_padding_high, strict=True))
    return padded(b, x, fill, margins, [count + 1 for count in interior_padding])


def padded(
    b: HloBuilder, x: SSAValue, fill: SSAValue, margins: Margins, dilations: Dims
) -> SSAValue:
    """`x` dilated and then padded, with a scalar that may be known only at run time."""
    spec, number = spec_of(x), b.known(fill)
    spread = [max((n - 1) * factor + 1, 0) for n, factor in zip(spec.shape, dilations, strict=True)]
    pairs = list(zip(spread, margins, strict=True))
    if any(size + min(low, 0) + min(high, 0) <= 0 for size, (low, high) in pairs):
        return b.broadcast(fill, [low + size + high for size, (low, high) in pairs])
    if number is not None and (spec.dtype.is_float or abs(number) <= LARGEST_INTEGER_PAD):
        return b.pad(b.dilate(x, dilations, number), margins, number)
    marks = b.full(spec.shape, 1, BOOL)
    is_inside, x = (b.pad(b.dilate(each, dilations, 0), margins, 0) for each in (marks, x))
    return b.where(is_inside, x, fill)
