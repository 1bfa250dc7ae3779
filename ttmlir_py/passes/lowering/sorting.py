"""Lowers sorting ops to the vendor's, which order floats along the last dimension."""

from math import inf

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.rewriting import Replacement, fallback, lowers

F32, I32 = DataType.F32, DataType.I32

_HALF_WORD = 16
_LONGEST_HELD_LINE = 1 << 18


def _sort(b: Builder, x: SSAValue, descending: bool) -> tuple[SSAValue, SSAValue]:
    values, indices = b.emit(ttir.SortOp, [x], {"descending": descending, "stable": True}).results
    return values, indices


def _as_results(op: ttir.RankingOp, b: Builder, *values: SSAValue) -> list[SSAValue]:
    return [b.cast(v, dtype_of(result)) for v, result in zip(values, op.results, strict=True)]


@lowers(ttir.SortOp, ttir.TopKOp)
def _rank(op: ttir.SortOp | ttir.TopKOp, b: Builder) -> Replacement:
    source = spec_of(op.input)
    dim, last = op.dim % source.rank, source.rank - 1
    if source.shape[dim] == 1:
        return _as_results(op, b, op.input, b.full(source.shape, 0, I32))
    if dim != last:
        order = [*range(dim), *range(dim + 1, source.rank), dim]
        moved = b.emit(type(op), [b.permute(op.input, order)], op.params.updated(dim=last))
        back = [order.index(each) for each in range(source.rank)]
        return _as_results(op, b, *(b.permute(result, back) for result in moved.results))
    if source.batch > 1 and source.height <= TILE // 2:
        # Tiles of such short matrices would be mostly padding, which is sorted too.
        lines = b.reshape(op.input, (source.batch * source.height, source.width))
        ranked = b.emit(type(op), [lines], op.params.updated(dim=1))
        return _as_results(op, b, *(b.reshape(v, shape_of(op.result)) for v in ranked.results))
    if not source.dtype.is_float and source.dtype.bits > _HALF_WORD:
        return _sort_integers(op, b) if isinstance(op, ttir.SortOp) else _top_by_sorting(op, b)
    x = op.input if source.dtype in (DataType.BF16, F32) else b.cast(op.input, F32)
    shape = shape_of(op.result)
    specs = [TensorSpec(shape, dtype_of(x)), TensorSpec(shape, dtype_of(op.results[1]))]
    ranked = b.emit(OPS[f"ttnn.{op.mnemonic}"], [x], op.params, specs)
    return _as_results(op, b, *ranked.results)


def _sort_integers(op: ttir.SortOp, b: Builder) -> Replacement:
    """A radix sort in two digits, each of which float32 holds exactly."""
    x, last = op.input, len(shape_of(op.input)) - 1
    low = b(ttir.BitwiseAndOp, x, b.scalar((1 << _HALF_WORD) - 1, x))
    _, by_low = _sort(b, b.cast(low, F32), op.descending)
    x = b(ttir.GatherOp, x, by_low, dim=last)
    high = b(ttir.RightShiftOp, x, b.scalar(_HALF_WORD, x))
    _, by_high = _sort(b, b.cast(high, F32), op.descending)
    return _as_results(op, b, *(b(ttir.GatherOp, v, by_high, dim=last) for v in (x, by_low)))


@fallback(ttnn.SortOp)
def _sort_longer_lines(op: ttnn.SortOp, b: Builder) -> Replacement:
    """The vendor keeps a short line in one core's L1, but spreads or streams a longer one."""
    x = spec_of(op.input)
    if x.width > _LONGEST_HELD_LINE:
        return None
    padding = (*[0] * (2 * x.rank - 1), x.width)
    longer = b(ttir.PadOp, op.input, padding=padding, value=-inf if op.descending else inf)
    ranked = _sort(b, longer, op.descending)
    return _as_results(op, b, *(b.slice(value, -1, 0, x.width) for value in ranked))


@fallback(ttnn.TopKOp)
def _top_by_sorting(op: ttir.TopKOp, b: Builder) -> Replacement:
    ranked = _sort(b, op.input, op.largest)
    return _as_results(op, b, *(b.slice(value, -1, 0, op.k) for value in ranked))


@lowers(ttir.SamplingOp)
def _sampling(op: ttir.SamplingOp, b: Builder) -> Replacement:
    rows, candidates = shape_of(op.input_values)

    def column(value: SSAValue) -> SSAValue:
        return b.reshape(b.cast(value, F32), (rows, 1))

    def first_to_reach(running: SSAValue, level: SSAValue) -> SSAValue:
        short = b(ttir.LessThanOp, running, level)
        return b(ttir.SumOp, short, dim_arg=(1,), keep_dim=True)

    scaled = b(ttir.MultiplyOp, b.cast(op.input_values, F32), column(op.temp))
    scores, order = _sort(b, scaled, descending=True)
    line = TensorSpec((1, candidates), F32)
    places = b(ttir.ArangeOp, start=0, end=candidates, step=1, arange_dimension=1, result=line)
    weights = b(ttir.ExpOp, b(ttir.SubtractOp, scores, b.slice(scores, 1, 0, 1)))
    weights = b(ttir.MultiplyOp, weights, b(ttir.LessThanOp, places, column(op.k)))
    running = b(ttir.CumSumOp, weights, dim=1)
    whole = b.slice(running, 1, candidates - 1, candidates)
    last_kept = first_to_reach(running, b(ttir.MultiplyOp, whole, column(op.p)))
    kept = b(ttir.MultiplyOp, running, b(ttir.LessEqualOp, places, last_kept))
    total = b(ttir.MaxOp, kept, dim_arg=(1,), keep_dim=True)
    draws = b(ttir.MultiplyOp, total, b(ttir.RandOp, size=(rows, 1), seed=op.seed or 0))
    place = b(ttir.GatherOp, order, b.cast(first_to_reach(running, draws), I32), dim=1)
    chosen = b(ttir.GatherOp, op.input_indices, place, dim=1)
    return b.cast(b.reshape(chosen, (rows,)), dtype_of(op.result))
