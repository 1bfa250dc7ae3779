"""Reductions, whole or over windows. One that TTIR has no op for is folded from slices."""

from collections.abc import Sequence
from math import inf, prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.building import Margins
from ttmlir_py.frontends.stablehlo.conversion import BOOL, HloBuilder, Values, converts, margins_of
from ttmlir_py.frontends.stablehlo.ops.movement import padded
from ttmlir_py.frontends.stablehlo.regions import formula, operator_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.passes.rules import producer

Dims = tuple[int, ...]

_REDUCTIONS: dict[str, type[ttir.ReductionOp]] = {
    "add": ttir.SumOp,
    "multiply": ttir.ProdOp,
    "maximum": ttir.MaxOp,
    "minimum": ttir.MinOp,
}
_SCANS = {"add": ttir.CumSumOp, "multiply": ttir.CumProdOp}
_ON_BOOLEANS = {"or": "maximum", "add": "maximum", "and": "minimum", "multiply": "minimum"}
_BEST_AND_ITS_INDEX = "select({0},a0,a2);select(or({0},and(EQ(a0,a2),LT(a1,a3))),a1,a3)"
_SEEKS_GREATEST = {
    _BEST_AND_ITS_INDEX.format(f"or({direction}(a0,a2),NE(a0,a0))"): direction == "GT"
    for direction in ("GT", "LT")
}
"""The reducers of JAX's argmax and argmin."""


def combiner(b: HloBuilder, dtype: DataType) -> str:
    """The one op in the region, by the name that it has for numbers; or else empty."""
    name = operator_of(b.op.regions[0])
    return _ON_BOOLEANS.get(name, name) if dtype is BOOL else name


def _identity(name: str, dtype: DataType) -> float | None:
    limits = (0, 1) if dtype is BOOL else (-inf, inf) if dtype.is_float else None
    least, most = limits or ttir.integer_limits(dtype)
    return {"add": 0, "multiply": 1, "maximum": least, "minimum": most}.get(name)


def _halves(operands: Values) -> tuple[Values, Values]:
    count = len(operands) // 2
    require(count and len(operands) == 2 * count, "takes an initial value for each input")
    return operands[:count], operands[count:]


def _combine(b: HloBuilder, earlier: Values, later: Values) -> Values:
    return b.inline(b.op.regions[0], [*earlier, *later], elementwise=True)


def _with_initial(b: HloBuilder, initial: Values, results: Values) -> Values:
    identity = _identity(combiner(b, b.dtype), b.dtype)
    if identity is not None and b.known(initial[0]) == identity:
        return results
    return [b.broadcast(each, b.shape) for each in _combine(b, initial, results)]


@converts("reduce")
def reduce(b: HloBuilder, *operands: SSAValue, dimensions: Dims) -> Values:
    inputs, initial = _halves(operands)
    x, dims = b.cast(inputs[0], b.dtype), tuple(sorted(dimensions))
    if not spec_of(x).volume:
        return [b.broadcast(each, b.shape) for each in initial]
    if dims and (name := combiner(b, b.dtype)) in _REDUCTIONS:
        return _with_initial(b, initial, [b(_REDUCTIONS[name], x, dim_arg=dims, keep_dim=False)])
    if (found := _best_and_index(b, inputs, initial, dims)) is not None:
        return found
    for dim in dims:
        inputs = _fold_whole(b, inputs, dim)
    return _with_initial(b, initial, [b.reshape(each, b.shape) for each in inputs])


def _best_and_index(b: HloBuilder, inputs: Values, initial: Values, dims: Dims) -> Values | None:
    greatest = _SEEKS_GREATEST.get(formula(b.op.regions[0]))
    if greatest is None or len(dims) != 1 or not counts_along(inputs[1], dims[0]):
        return None
    x, name = inputs[0], "maximum" if greatest else "minimum"
    if [*map(b.known, initial)] != [_identity(name, dtype_of(x)), 0]:
        return None
    scores = x if dtype_of(x).is_float else b.widened(x)
    if not greatest:
        scores = b.apply(ttir.NegOp if dtype_of(x).is_float else ttir.BitwiseNotOp, scores)
    return [
        b(_REDUCTIONS[name], x, dim_arg=dims, keep_dim=False),
        b(ttir.ArgMaxOp, scores, dim_arg=dims, keep_dim=False),
    ]


def counts_along(value: SSAValue, dim: int) -> bool:
    """Whether `value` is an `iota` along `dim`."""
    size = shape_of(value)[dim]
    if broadcast := producer(value, ttir.BroadcastOp):
        value = broadcast.input
    arange = producer(value, ttir.ArangeOp)
    return arange is not None and (arange.arange_dimension, arange.end) == (dim, size)


def _fold_whole(b: HloBuilder, inputs: Values, dim: int) -> Values:
    """Neighbours are combined in pairs, until one is left."""
    size = shape_of(inputs[0])[dim]
    if size == 1:
        return inputs
    even = size - size % 2
    pairs = ([b.slice(each, dim, start, even, 2) for each in inputs] for start in (0, 1))
    total = _fold_whole(b, _combine(b, *pairs), dim)
    if even == size:
        return total
    return _combine(b, total, [b.slice(each, dim, even, size) for each in inputs])


@converts("reduce_window")
def reduce_window(
    b: HloBuilder,
    *operands: SSAValue,
    window_dimensions: Dims,
    window_strides: Dims = (),
    base_dilations: Dims = (),
    window_dilations: Dims = (),
    padding: Dense | None = None,
) -> Values:
    inputs, initial = _halves(operands)
    ones = (1,) * len(shape_of(inputs[0]))
    window = window_dimensions, window_strides or ones, window_dilations or ones
    require(all(min(each, default=1) > 0 for each in window), "must have a positive window")
    margins, spacing = margins_of(padding, len(ones)), base_dilations or ones
    name, fills = combiner(b, b.dtype), initial
    if (identity := _identity(name, b.dtype)) is not None:
        x, fills = b.cast(inputs[0], b.dtype), [b.full((), identity, b.dtype)]
        for attempt in (_scanned, _pooled) if spacing == ones else ():
            if (result := attempt(b, name, x, margins, *window)) is not None:
                return _with_initial(b, initial, [result])
    inputs = [padded(b, *pair, margins, spacing) for pair in zip(inputs, fills, strict=True)]
    for dim, (size, stride, dilation) in enumerate(zip(*window, strict=True)):
        runs = _fold_runs(b, inputs, dim, size, dilation)
        inputs = [b.slice(each, dim, 0, shape_of(each)[dim], stride) for each in runs]
    return _with_initial(b, initial, inputs)


def _scanned(
    b: HloBuilder, name: str, x: SSAValue, margins: Margins, sizes: Dims, *steps: Dims
) -> SSAValue | None:
    """A cumulative op is a window as long as its dimension, padded on one side."""
    dims = [dim for dim, size in enumerate(sizes) if size > 1 or any(margins[dim])]
    if name not in _SCANS or len(dims) != 1 or max(map(max, steps)) > 1:
        return None
    (dim,) = dims
    if sizes[dim] != shape_of(x)[dim] or sorted(margins[dim]) != [0, sizes[dim] - 1]:
        return None
    backwards = dims if margins[dim][1] else ()
    return b.reverse(b(_SCANS[name], b.reverse(x, backwards), dim=dim), backwards)


def _pooled(
    b: HloBuilder,
    name: str,
    x: SSAValue,
    margins: Margins,
    sizes: Dims,
    strides: Dims,
    dilations: Dims,
) -> SSAValue | None:
    """The pool over one or two neighbouring dimensions, if there is one."""
    shape = shape_of(x)
    dims = [d for d in range(len(shape)) if sizes[d] > 1 or strides[d] > 1 or any(margins[d])]
    if name not in ("maximum", "add") or not b.dtype.is_float or not dims or dims[-1] > dims[0] + 1:
        return None
    if not all(0 <= count <= sizes[dim] // 2 for dim in dims for count in margins[dim]):
        return None

    def planar(values: Sequence[int], absent: int = 1) -> Dims:
        return (absent, *(values[dim] for dim in dims))[-2:]

    before, after = prod(shape[: dims[0]]), prod(shape[dims[-1] + 1 :])
    # With channels first, all that lies before the window becomes the channels of one image.
    order = (3, 1, 2, 0) if after == 1 else (0, 1, 2, 3)
    lows, highs = zip(*margins, strict=True)
    pooled = b(
        ttir.MaxPool2dOp if name == "maximum" else ttir.AvgPool2dOp,
        b.permute(b.reshape(x, (before, *planar(shape), after)), order),
        kernel=planar(sizes),
        stride=planar(strides),
        dilation=planar(dilations),
        padding=planar(lows, 0) + planar(highs, 0),
        ceil_mode=False,
    )
    pooled = b.reshape(b.permute(pooled, order), b.shape)
    return pooled if name == "maximum" else b.multiply(pooled, prod(sizes))


def _fold_runs(b: HloBuilder, inputs: Values, dim: int, size: int, dilation: int) -> Values:
    """Every run of `size` elements combined, from runs of half that size."""
    if size <= 1:
        return inputs
    count = shape_of(inputs[0])[dim] - (size - 1) * dilation

    def from_offset(values: Values, offset: int) -> Values:
        return [b.slice(each, dim, offset * dilation, offset * dilation + count) for each in values]

    halves = _fold_runs(b, inputs, dim, size // 2, dilation)
    total = _combine(b, from_offset(halves, 0), from_offset(halves, size // 2))
    return _combine(b, total, from_offset(inputs, size - 1)) if size % 2 else total
