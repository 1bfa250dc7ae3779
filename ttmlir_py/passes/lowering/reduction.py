"""Lowers reductions and scans, in types that the vendor's kernels are exact in."""

from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType, round_up
from ttmlir_py.passes.lowering.elementwise import SIGN_BIT, is_nonzero, working_dtype
from ttmlir_py.passes.rewriting import Replacement, fallback, lowers

F32, I32, U32 = DataType.F32, DataType.I32, DataType.U32


def _accumulator(op: ttir.ReductionOp | ttir.ScanOp) -> DataType:
    """Unsigned sums and products wrap as signed ones do, and only those have exact kernels."""
    source, result = dtype_of(op.input), dtype_of(op.result)
    work = working_dtype([source, result] if result.is_float else [source])
    if work.is_float and not result.is_float:
        return F32
    return I32 if work is U32 else work


def _finish(op: ttir.ReductionOp, b: Builder, value: SSAValue) -> SSAValue:
    return b.cast(b.reshape(value, shape_of(op.result)), dtype_of(op.result))


def _reduced_dims(op: ttir.ReductionOp) -> tuple[int, ...]:
    """Those that there is something to reduce along."""
    return tuple(dim for dim in op.dims if shape_of(op.input)[dim] != 1)


def _flipped(b: Builder, value: SSAValue, bits: int, dtype: DataType) -> SSAValue:
    return b.cast(b(ttir.BitwiseXorOp, value, b.scalar(bits, value)), dtype)


@lowers(ttir.SumOp, ttir.MeanOp, ttir.MaxOp, ttir.MinOp)
def _reduce(op: ttir.ReductionOp, b: Builder) -> Replacement:
    dims, source = _reduced_dims(op), dtype_of(op.input)
    if not dims:
        return _finish(op, b, op.input)
    is_extreme = isinstance(op, ttir.MaxOp | ttir.MinOp)

    def reduce(value: SSAValue, cls: type[TensorOp]) -> SSAValue:
        reduced = b(cls, value, dim_arg=dims, keep_dim=op.keep_dim)
        return b.reshape(reduced, shape_of(op.result))

    # The vendor's integer maximum pads with one above the least si32, and so never gives the least.
    # Its minimum is exact, and flipping bits maps any of these orders to that one.
    is_max = isinstance(op, ttir.MaxOp)
    if is_extreme and source is U32:
        bits = SIGN_BIT - is_max
        least = reduce(_flipped(b, op.input, bits, I32), ttnn.MinOp)
        return _finish(op, b, _flipped(b, b.cast(least, U32), bits, U32))
    if is_max and source is I32 and any(shape_of(op.input)[dim] % TILE for dim in dims):
        least = reduce(b(ttir.BitwiseNotOp, op.input), ttnn.MinOp)
        return _finish(op, b, b(ttir.BitwiseNotOp, least))
    work = working_dtype([source]) if is_extreme else _accumulator(op)
    if isinstance(op, ttir.MeanOp) and not work.is_float:
        work = source
    return _finish(op, b, reduce(b.cast(op.input, work), OPS[f"ttnn.{op.mnemonic}"]))


@lowers(ttir.ReduceAndOp, ttir.ReduceOrOp)
def _reduce_truth(op: ttir.ReductionOp, b: Builder) -> Replacement:
    cls = ttir.MinOp if isinstance(op, ttir.ReduceAndOp) else ttir.MaxOp
    return _finish(op, b, b(cls, is_nonzero(b, op.input), **op.params))


@lowers(ttir.ProdOp)
def _prod(op: ttir.ProdOp, b: Builder) -> Replacement:
    """The last running product. The vendor's `prod` has no integers and only 10 bits of f32."""
    dims = _reduced_dims(op)
    work = _accumulator(op)
    x = b.cast(op.input, F32 if work.is_float and len(dims) > 1 else work)
    for dim in dims:
        size = shape_of(x)[dim]
        x = b.slice(b(ttir.CumProdOp, x, dim=dim), dim, size - 1, size)
    return _finish(op, b, x)


@lowers(ttir.ArgMaxOp)
def _argmax(op: ttir.ArgMaxOp, b: Builder) -> Replacement:
    shape, dims = shape_of(op.input), _reduced_dims(op)
    if not dims:
        return b.full(shape_of(op.result), 0, dtype_of(op.result))
    kept = [dim for dim in range(len(shape)) if dim not in dims]
    x = b.permute(b.cast(op.input, working_dtype([dtype_of(op.input)])), [*kept, *dims])
    x = b.reshape(x, [*(shape[dim] for dim in kept), prod(shape[dim] for dim in dims)])
    keep_dim = shape_of(op.result) == (*shape_of(x)[:-1], 1)
    return _finish(op, b, b(ttnn.ArgMaxOp, x, dim=len(kept), keep_dim=keep_dim))


@lowers(ttir.CumSumOp, ttir.CumProdOp)
def _scan(op: ttir.ScanOp, b: Builder) -> Replacement:
    result = spec_of(op.result)
    if result.shape[op.dim] == 1:
        return b.cast(op.input, result.dtype)
    x = b.cast(op.input, _accumulator(op))
    return b.cast(b(OPS[f"ttnn.{op.mnemonic}"], x, dim=op.dim % result.rank), result.dtype)


@fallback(ttnn.CumSumOp, ttnn.CumProdOp)
def _scan_in_halves(op: ttir.ScanOp, b: Builder) -> Replacement:
    """The vendor gives each element of a long line a tile of its own, which may not fit."""
    size = shape_of(op.input)[op.dim]
    if size <= TILE:
        return None
    x = b.cast(op.input, F32) if dtype_of(op.input).is_float else op.input
    middle = round_up(size // 2, TILE)
    head = b(type(op), b.slice(x, op.dim, 0, middle), dim=op.dim)
    tail = b(type(op), b.slice(x, op.dim, middle, size), dim=op.dim)
    join = ttir.AddOp if isinstance(op, ttir.CumSumOp) else ttir.MultiplyOp
    tail = b(join, tail, b.slice(head, op.dim, middle - 1, middle))
    return b.cast(b.concat([head, tail], op.dim), dtype_of(op.result))
