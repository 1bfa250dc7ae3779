"""Keeps 64-bit integers exact on a device that holds them in 32 bits.

A tensor stays on the device if its elements are known to fit, or if only their lower halves are
read. Any other is wide: it stays on the host, and so do the ops that make and use it.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue, Use

from ttmlir_py.dialects import ttcore, ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, is_tensor, spec_of
from ttmlir_py.hardware.formats import HELD_AS, DataType
from ttmlir_py.passes.integer_ranges import Range, range_of
from ttmlir_py.passes.rewriting import replace

_LARGEST_OFFSET = 1 << 24
"""An argument gives up at most this much of its range, so that sums with it stay on the device."""
_MASK = Range.of_type(DataType.I8)
_MODULAR = (
    *(ttir.AddOp, ttir.SubtractOp, ttir.MultiplyOp, ttir.NegOp, ttir.SquareOp, ttir.TypecastOp),
    *(ttir.BitwiseAndOp, ttir.BitwiseOrOp, ttir.BitwiseXorOp, ttir.BitwiseNotOp),
    *(ttir.SumOp, ttir.CumSumOp, ttir.MovementOp, ttir.ConcatOp, ttir.GatheringOp),
    *(ttir.WhereOp, ttir.LogicalLeftShiftOp),
)
"""On integers, the lower halves of their results follow from those of the data that they take."""
_READ_WHOLE = ((ttir.WhereOp, 0), (ttir.LogicalLeftShiftOp, 1))
"""The operands of those that are not such data."""

Ranges = Mapping[SSAValue, Range]


class _Outcome(NamedTuple):
    """What follows if the integer arguments keep to their ranges."""

    arguments: Ranges
    ranges: Ranges
    wide: set[SSAValue]

    @staticmethod
    def of(ops: Sequence[TensorOp], arguments: Ranges) -> "_Outcome":
        ranges = _ranges(ops, arguments)
        return _Outcome(arguments, ranges, _wide_values(ops, ranges))


def separate_wide_values(function: FuncOp) -> None:
    ops = [
        op for op in function.body.ops if isinstance(op, TensorOp) and not isinstance(op, TTNNOp)
    ]
    integers = [v for v in function.args if is_tensor(v) and not dtype_of(v).is_float]
    arguments: dict[SSAValue, Range] = {value: _held_range(value) for value in integers}
    outcome = _Outcome.of(ops, arguments)
    for limits_for in (partial(_masks, function), partial(_with_headroom, ops)):
        if outcome.wide and (limits := limits_for(outcome)):
            limited = _Outcome.of(ops, {**outcome.arguments, **limits})
            if limited.wide != outcome.wide:
                outcome = limited
                _record_limits(function, limits)
    wide = outcome.wide
    for op in ops:
        if not wide.isdisjoint((*op.operands, *op.results)):
            _compute_exactly(op, wide)


def _held_range(value: SSAValue) -> Range:
    dtype = dtype_of(value)
    return Range.of_type(HELD_AS.get(dtype, dtype))


def _ranges(ops: Sequence[TensorOp], arguments: Ranges) -> Ranges:
    ranges = dict(arguments)
    for op in ops:
        for result in op.results:
            if not dtype_of(result).is_float:
                ranges[result] = range_of(op, result, ranges)
        if op.IN_PLACE and op.operands[0] in ranges:
            ranges[op.operands[0]] = _held_range(op.operands[0])
    return ranges


def _wide_values(ops: Sequence[TensorOp], ranges: Ranges) -> set[SSAValue]:
    wide: set[SSAValue] = set()
    wrapped: set[SSAValue] = set()
    for op in reversed(ops):
        for value in op.results:
            if dtype_of(value) not in HELD_AS or _held_range(value).holds(ranges[value]):
                continue
            if _is_modular(op) and all(_reads_lower_half(u, ranges, wrapped) for u in value.uses):
                wrapped.add(value)
            else:
                wide.add(value)
    return wide


def _is_modular(op: Operation) -> bool:
    return isinstance(op, _MODULAR) and not any(dtype_of(value).is_float for value in op.operands)


def _reads_lower_half(use: Use, ranges: Ranges, wrapped: set[SSAValue]) -> bool:
    op = use.operation
    if _is_index(op, use.index):
        return True  # One that is in range has no upper half.
    if not _is_modular(op) or (type(op), use.index) in _READ_WHOLE:
        return False
    [result] = op.results
    dtype = dtype_of(result)
    if dtype not in HELD_AS:
        return not dtype.is_float and dtype is not DataType.BOOL
    return result in wrapped or _held_range(result).holds(ranges[result])


def _is_index(op: Operation, position: int) -> bool:
    if isinstance(op, ttir.EmbeddingOp | ttir.AlongDimOp):
        return position == isinstance(op, ttir.AlongDimOp)
    if isinstance(op, ttir.SliceDynamicOp):
        return position > 0
    return isinstance(op, ttir.CacheWrite) and position > 1


def _masks(function: FuncOp, outcome: _Outcome) -> Ranges:
    """Models count and multiply their masks in 64 bits, though those hold only zeros and ones."""
    entries = zip(function.args, ttcore.argument_attributes(function), strict=True)
    return {
        argument: _MASK
        for argument, entry in entries
        if argument in outcome.arguments
        and dtype_of(argument) is DataType.I64
        and "mask" in (ttcore.discardable(entry, ttcore.NAME) or "")
    }


def _with_headroom(ops: Sequence[TensorOp], outcome: _Outcome) -> Ranges:
    """Narrower ranges for the arguments behind wide values that only just leave 32 bits."""
    arguments, ranges, wide = outcome
    margins: dict[SSAValue, int] = {}
    for value in wide:
        held, own = _held_range(value), ranges[value]
        if (excess := max(held.least - own.least, own.most - held.most)) <= _LARGEST_OFFSET:
            margins[value] = excess
    for op in reversed(ops):
        if margin := max((margins.get(result, 0) for result in op.results), default=0):
            for value in op.operands:
                if value in ranges and ranges[value].magnitude > _LARGEST_OFFSET:
                    margins[value] = max(margins.get(value, 0), margin)
    return {
        value: Range(least and least + margins[value], most - margins[value])
        for value, (least, most) in arguments.items()
        if value in margins
    }


def _record_limits(function: FuncOp, limited: Ranges) -> None:
    entries = [dict(entry) for entry in ttcore.argument_attributes(function)]
    for entry, argument in zip(entries, function.args, strict=True):
        if argument in limited:
            ttcore.set_discardable(entry, ttcore.RANGE, tuple(limited[argument]))
    ttcore.set_argument_attributes(function, entries)


def _compute_exactly(op: TensorOp, wide: set[SSAValue]) -> None:
    """Replaces `op`. `wide` gains the new results that stand for its wide ones."""
    b = Builder(op)
    if isinstance(op, ttir.ConstantOp):
        results = [b(ttnn.ConstantOp, value=op.value, result=spec_of(op.result))]
    else:
        inputs = [
            _saturated(b, value) if value in wide and _is_index(op, position) else value
            for position, value in enumerate(op.inputs)
        ]
        if wide.isdisjoint((*inputs, *op.results)):
            specs = [spec_of(result) for result in op.results]
            return replace(op, b.emit(type(op), inputs, op.params, specs, op.attributes).results)
        if op.IN_PLACE or op.IS_COLLECTIVE or op.IS_RANDOM:
            raise op_error(
                op,
                "may meet integers beyond 32 bits, which the device does not hold; "
                "clamp them, or use a 32-bit type",
            )
        results = [_on_host(b, op, inputs, n, r in wide) for n, r in enumerate(op.results)]
    wide.update(new for new, old in zip(results, op.results, strict=True) if old in wide)
    return replace(op, results)


def _saturated(b: Builder, value: SSAValue | None) -> SSAValue:
    assert value is not None
    least, most = Range.of_type(DataType.I32)
    bounds = {"min": least if dtype_of(value) is DataType.I64 else 0, "max": most}
    clamp = ttir.ClampScalarOp.make([value], bounds, [spec_of(value)])
    result = _on_host(b, clamp, [value], 0, is_wide=False)
    clamp.drop_all_references()
    return result


def _on_host(
    b: Builder, op: TensorOp, inputs: Sequence[SSAValue | None], index: int, is_wide: bool
) -> SSAValue:
    spec = spec_of(op.results[index])
    held = spec if is_wide else spec.with_dtype(HELD_AS.get(spec.dtype, spec.dtype))
    result = b(
        ttnn.OnHostOp,
        *(value for value in inputs if value is not None),
        op=op.mnemonic,
        op_attributes=tuple(op.params.items()),
        op_inputs=tuple(None if value is None else str(dtype_of(value)) for value in inputs),
        op_results=tuple((shape, str(dtype)) for shape, dtype, *_ in map(spec_of, op.results)),
        result_index=index,
        result=held,
    )
    return b.cast(result, spec.dtype)
