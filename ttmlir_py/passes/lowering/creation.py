"""Lowers creating ops. A splat stays one number until the program runs."""

from math import isfinite

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.attributes.dense import pack, unpack
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.rewriting import Replacement, lowers


def exact_fill(value: SSAValue) -> float | None:
    """The number that fills a tensor, if that is known and the tensor's type holds it exactly."""
    op, dtype = value.owner, dtype_of(value)
    if isinstance(op, ttir.TypecastOp):
        number = exact_fill(op.input)
    else:
        number = op.fill_value if isinstance(op, ttir.SplatOp) else None
    if number is None or not _holds(dtype, number):
        return None
    return float(number) if dtype.is_float else int(number)


def _holds(dtype: DataType, number: float) -> bool:
    if dtype.is_float:
        return not dtype.is_block_float and unpack(pack([float(number)], dtype), dtype)[0] == number
    least, most = ttir.integer_limits(dtype)
    return least <= number <= most and number % 1 == 0


@lowers(ttir.FullOp)
def _full(op: ttir.FullOp, b: Builder) -> Replacement:
    result, number = spec_of(op.result), op.fill_value
    if result.dtype.is_float:
        number = float(number)
    elif not isfinite(number):
        raise op_error(op, f"fill_value {number} is not a value of {result.dtype}")
    else:
        least, most = ttir.integer_limits(result.dtype)
        number = (int(number) - least) % (most - least + 1) + least
    return b(ttnn.FullOp, shape=op.shape, fill_value=number, result=result)


@lowers(ttir.ConstantOp)
def _constant(op: ttir.ConstantOp, b: Builder) -> Replacement:
    spec, dense = spec_of(op.result), op.value
    if dense.is_splat:
        return b.full(spec.shape, unpack(dense.data, dense.spec.dtype)[0], spec.dtype)
    return b.cast(b(ttnn.ConstantOp, value=dense), spec.dtype)


@lowers(ttir.EmptyOp)
def _empty(op: ttir.EmptyOp, b: Builder) -> Replacement:
    """Zeros, so that a program gives the same on every run."""
    return b(ttir.ZerosOp, shape=shape_of(op.result), result=spec_of(op.result))


@lowers(ttir.GetDimensionSizeOp)
def _dimension_size(op: ttir.GetDimensionSizeOp, b: Builder) -> Replacement:
    return b.full(shape_of(op.result), shape_of(op.input)[op.dimension], dtype_of(op.result))


@lowers(ttir.ArangeOp)
def _arange(op: ttir.ArangeOp, b: Builder) -> Replacement:
    shape, dtype = shape_of(op.result), dtype_of(op.result)
    dim = op.arange_dimension % len(shape)
    counted = dtype if dtype.is_float or dtype is DataType.U32 else DataType.I32
    end = op.start + shape[dim] * op.step
    spec = TensorSpec((shape[dim],), counted)
    line = b.cast(b(ttnn.ArangeOp, start=op.start, end=end, step=op.step, result=spec), dtype)
    return b.broadcast(b.reshape(line, (shape[dim], *[1] * (len(shape) - 1 - dim))), shape)


@lowers(ttir.RandOp)
def _rand(op: ttir.RandOp, b: Builder) -> Replacement:
    dtype = dtype_of(op.result)
    return None if dtype.is_float else b.cast(b(ttir.RandOp, **op.params), dtype)
