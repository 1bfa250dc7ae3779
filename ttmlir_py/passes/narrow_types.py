"""Spells out what depends on an element type that the device does not have."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, is_tensor, spec_of
from ttmlir_py.hardware.formats import HELD_AS, DataType
from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.implicit_casts import with_explicit_cast
from ttmlir_py.passes.rewriting import replace, rewrite_ops

BOOL, I32 = DataType.BOOL, DataType.I32

_SHORT = (DataType.I8, DataType.I16)
_WITHOUT_BITS = (DataType.F16, DataType.F64)
_ARITHMETIC = (
    *(ttir.ElementwiseOp, ttir.ReductionOp, ttir.ScanOp, ttir.SplatOp),
    *(ttir.MatrixProduct, ttir.DotGeneralOp, ttir.ConvolutionOp, ttir.ScatterOp),
)

_ON_BOOLEANS: dict[type[TensorOp], type[TensorOp]] = {
    ttir.AddOp: ttir.MaximumOp,
    ttir.BitwiseOrOp: ttir.MaximumOp,
    ttir.BitwiseAndOp: ttir.MultiplyOp,
    ttir.BitwiseXorOp: ttir.NotEqualOp,
    ttir.BitwiseNotOp: ttir.LogicalNotOp,
    ttir.ReduceAndOp: ttir.MinOp,
    ttir.ReduceOrOp: ttir.MaxOp,
    ttir.SumOp: ttir.MaxOp,
}
"""For ops on booleans, one that gives the same on any numbers that are 0 or 1."""
_CLOSED = (ttir.WhereOp, ttir.MaximumOp, ttir.MinimumOp, ttir.MaxOp, ttir.MinOp)
"""These give one of their operands' elements."""


class ExpandNarrowTypes(FunctionPass):
    """Rewrites ops so that they stay right when their element types become the device's.

    Quantizing becomes arithmetic, a boolean stays 0 or 1, and `i8` and `i16` wrap around. An op
    that may need the upper half of a 64-bit integer runs on the host.
    """

    name = "ttir-expand-narrow-types"

    def run(self, function: FuncOp) -> None:
        rewrite_ops(function.body.block, with_explicit_cast)
        results = (result for op in function.body.ops for result in op.results)
        if any(is_tensor(result) and dtype_of(result) in HELD_AS for result in results):
            from ttmlir_py.passes.wide_types import separate_wide_values

            separate_wide_values(function)
        for old in list(function.body.block.ops):
            if not isinstance(old, TensorOp) or isinstance(old, TTNNOp):
                continue
            if (new := _expand(old)) is not None:
                replace(old, new)


def _expand(op: TensorOp) -> SSAValue | None:
    if isinstance(op, ttir.QuantizationOp):
        from ttmlir_py.passes.lowering.quantization import quantization_arithmetic

        b = Builder(op)
        return _as_result(op, b, quantization_arithmetic(op, b))
    if isinstance(op, ttir.BitcastConvertOp):
        return _bitcast(op, Builder(op))
    if not isinstance(op, _ARITHMETIC):
        return None
    if isinstance(op, ttir.WhereOp | ttir.LogicalNotOp) and dtype_of(op.operands[0]).is_float:
        return _on_truth(op, Builder(op))
    target = dtype_of(op.result)
    sources = [dtype_of(value) for value in op.operands]
    if not {target, *sources} & {BOOL, *_SHORT}:
        return None
    b = Builder(op)
    if set(sources) == {BOOL} and target is BOOL and type(op) in _ON_BOOLEANS:
        return b.emit(_ON_BOOLEANS[type(op)], op.inputs, op.params, [spec_of(op.result)]).result
    if isinstance(op, ttir.TypecastOp):
        narrows = target in (BOOL, *_SHORT) and sources[0] not in (BOOL, target)
        return _narrowed(op, b, op.input) if narrows else None
    return None if _stays_in_range(op, sources, target) else _widened(op, b)


def _on_truth(op: TensorOp, b: Builder) -> SSAValue:
    """These kernels take -0.0 as true. Later on, a float cannot be told from a boolean."""
    number, *others = op.operands
    zero, result = b.scalar(0, number), spec_of(op.result)
    if isinstance(op, ttir.LogicalNotOp):
        return b(ttir.EqualOp, number, zero, result=result)
    return b(ttir.WhereOp, b(ttir.NotEqualOp, number, zero, result=BOOL), *others, result=result)


def _stays_in_range(op: TensorOp, sources: list[DataType], target: DataType) -> bool:
    if isinstance(op, ttir.SplatOp):
        least, most = (0, 1) if target is BOOL else ttir.integer_limits(target)
        return least <= op.fill_value <= most and op.fill_value % 1 == 0
    if isinstance(op, ttir.WhereOp):
        sources = sources[1:]
    return (
        target.is_float
        or isinstance(op, ttir.ArgMaxOp | ttir.ReduceAndOp | ttir.ReduceOrOp)
        or (isinstance(op, ttir.ElementwiseOp) and op.IS_PREDICATE)
        or (isinstance(op, ttir.ScatterOp) and op.scatter_reduce_type != "sum" and target is BOOL)
        or (isinstance(op, _CLOSED) and set(sources) == {target})
        or (isinstance(op, ttir.MultiplyOp) and {target, *sources} == {BOOL})
    )


def _widened(op: TensorOp, b: Builder) -> SSAValue:
    """The op on 32-bit integers. Booleans are converted too, as the device holds them in bf16."""
    inputs = [b.cast(v, I32) if dtype_of(v) in (BOOL, *_SHORT) else v for v in op.operands]
    if isinstance(op, ttir.LogicalRightShiftOp) and dtype_of(op.lhs) in _SHORT:
        mask = b.scalar((1 << dtype_of(op.lhs).bits) - 1, inputs[0])
        inputs[0] = b(ttir.BitwiseAndOp, inputs[0], mask)
    result = spec_of(op.result)
    if result.dtype not in (BOOL, *_SHORT):
        return b.emit(type(op), inputs, op.params, [result]).result
    has_floats = any(dtype_of(value).is_float for value in inputs)
    is_real = has_floats or isinstance(op, ttir.MeanOp) or getattr(op, "IS_REAL", False)
    wide = result.with_dtype(DataType.F32 if is_real and result.dtype is BOOL else I32)
    return _narrowed(op, b, b.emit(type(op), inputs, op.params, [wide]).result)


def _narrowed(op: TensorOp, b: Builder, value: SSAValue) -> SSAValue:
    """`value` brought into the range of the op's result, and given its type."""
    target = dtype_of(op.result)
    if target is BOOL:
        return b(ttir.NotEqualOp, value, b.scalar(0, value), result=BOOL)
    if target in _SHORT:
        value = b.cast(value, I32)
        spare_bits = b.scalar(I32.bits - target.bits, value)
        value = b(ttir.RightShiftOp, b(ttir.LogicalLeftShiftOp, value, spare_bits), spare_bits)
    return _as_result(op, b, value)


def _as_result(op: TensorOp, b: Builder, value: SSAValue) -> SSAValue:
    """`value` in the very type of the op's result, which may be quantized."""
    cast = ttir.TypecastOp.create(
        operands=[value], result_types=[op.result.type], location=op.location
    )
    b.insert(cast)
    return cast.result


def _bitcast(op: ttir.BitcastConvertOp, b: Builder) -> SSAValue | None:
    source, target = dtype_of(op.input), dtype_of(op.result)
    if source is target:
        return op.input
    if not source.is_float and not target.is_float:
        return _narrowed(op, b, op.input)
    if (widened := source if source in _WITHOUT_BITS else target) in _WITHOUT_BITS:
        raise op_error(op, f"cannot use the bits of {widened}, which the device holds as f32")
    if source is DataType.I16:
        return b(ttir.BitcastConvertOp, b.cast(op.input, DataType.U16), result=target)
    if target is DataType.I16:
        return _narrowed(op, b, b(ttir.BitcastConvertOp, op.input, result=DataType.U16))
    return None
