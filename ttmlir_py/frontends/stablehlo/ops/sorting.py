"""Sorting, and the greatest few elements."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import checked_dim
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.frontends.stablehlo.conversion import HloBuilder, Unsupported, Values, converts
from ttmlir_py.frontends.stablehlo.ops.reduction import counts_along
from ttmlir_py.frontends.stablehlo.regions import formula


def _keys(comparator: str, count: int) -> tuple[int, bool]:
    """How many of the operands are keys, the first foremost, and whether they descend."""
    for direction in ("LT", "GT"):
        pattern = "{}"
        for key in range(count):
            pair = f"(a{2 * key},a{2 * key + 1})"
            if comparator == pattern.format(direction + pair):
                return key + 1, direction == "GT"
            pattern = pattern.format(f"or({direction}{pair},and(EQ{pair},{{}}))")
    raise Unsupported("with a comparator that does more than order its keys")


def _reordered(b: HloBuilder, x: SSAValue, order: SSAValue, dim: int) -> SSAValue:
    return order if counts_along(x, dim) else b(ttir.GatherOp, x, order, dim=dim)


@converts("sort")
def sort(b: HloBuilder, *operands: SSAValue, dimension: int = -1) -> Values:
    """One stable sort for each key, from the last to the first."""
    dim = checked_dim(dimension, len(shape_of(operands[0])))
    keys, descending = _keys(formula(b.op.regions[0]), len(operands))
    params = {"dim": dim, "descending": descending, "stable": True}
    results: Values = operands
    for key in reversed(range(keys)):
        values, order = b.emit(ttir.SortOp, [results[key]], params).results
        results = [
            values if index == key else _reordered(b, each, order, dim)
            for index, each in enumerate(results)
        ]
    return results


@converts("chlo.top_k", "chlo.topk")
def top_k(b: HloBuilder, x: SSAValue, *, k: int) -> Values:
    return b.emit(ttir.TopKOp, [x], {"k": k, "sorted": True}).results


@converts("@ApproxTopK")
def approximate_top_k(
    b: HloBuilder,
    x: SSAValue,
    indices: SSAValue,
    *initial: SSAValue,
    called_computations: tuple[str],
    reduction_dim: int,
) -> Values:
    """The exact answer is one of those allowed."""
    dim = checked_dim(reduction_dim, len(b.shape))
    _, largest = _keys(formula(b.body_of(*called_computations)), 1)
    params = {"k": b.shape[dim], "dim": dim, "largest": largest, "sorted": True}
    values, order = b.emit(ttir.TopKOp, [x], params).results
    return values, _reordered(b, indices, order, dim)
