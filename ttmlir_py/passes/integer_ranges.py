"""Bounds on the elements of each integer tensor, from those of its op's operands."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product, starmap
from math import isfinite
from operator import add, mul, sub
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import unpack
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.system import MOST_CHIPS


class Range(NamedTuple):
    least: int
    most: int

    @classmethod
    def of(cls, numbers: Iterable[int]) -> "Range":
        numbers = list(numbers) or [0]
        return cls(min(numbers), max(numbers))

    @classmethod
    def of_type(cls, dtype: DataType) -> "Range":
        return cls(0, 1) if dtype is DataType.BOOL else cls(*ttir.integer_limits(dtype))

    def holds(self, other: "Range") -> bool:
        return self.least <= other.least and other.most <= self.most

    @property
    def magnitude(self) -> int:
        return max(-self.least, self.most)


_ANY_FLOAT = Range(-(1 << 64), 1 << 64)
_LONGEST_SHIFT = Range(0, 64)
_CORNERS: dict[type[TensorOp], Callable[..., int]] = {
    ttir.AddOp: add,
    ttir.SubtractOp: sub,
    ttir.MultiplyOp: mul,
    ttir.MaximumOp: max,
    ttir.MinimumOp: min,
    ttir.NegOp: lambda x: -x,
    ttir.BitwiseNotOp: lambda x: ~x,
    ttir.ReluOp: lambda x: max(x, 0),
    ttir.ClampTensorOp: lambda x, least, most: min(max(x, least), most),
}
"""Ops whose extremes lie at their operands' own."""
_WITHIN_THE_FIRST = (
    *(ttir.MovementOp, ttir.GatheringOp, ttir.MaxOp, ttir.MinOp, ttir.MeanOp, ttir.RightShiftOp),
    *(ttir.TypecastOp, ttir.CeilOp, ttir.FloorOp, ttir.TruncOp, ttir.RoundOp, ttir.FracOp),
    *(ttir.RankingOp, ttir.Relu6Op),
)
"""Ops whose elements lie between 0 and those of their first operand."""


def range_of(op: TensorOp, result: SSAValue, known: Mapping[SSAValue, Range]) -> Range:
    """For an integer result. `known` has the op's integer operands."""
    whole, bounds = Range.of_type(dtype_of(result)), _without_operands(op, result)
    if bounds is None and op.operands:
        bounds = _from_operands(op, [known.get(value, _ANY_FLOAT) for value in op.operands])
    # What leaves its type wraps around.
    return bounds if bounds is not None and whole.holds(bounds) else whole


def _without_operands(op: TensorOp, result: SSAValue) -> Range | None:
    if isinstance(op, ttir.ElementwiseOp) and op.IS_PREDICATE:
        return Range(0, 1)
    if isinstance(op, ttir.ReduceAndOp | ttir.ReduceOrOp | ttir.EmptyOp):
        return Range(0, 1)
    if isinstance(op, ttir.SignOp):
        return Range(-1, 1)
    gives_positions = isinstance(op, ttir.ArgMaxOp | ttir.GetDimensionSizeOp | ttir.SamplingOp)
    if gives_positions or result is not op.result:
        return Range(0, spec_of(op.operands[0]).volume)
    if isinstance(op, ttir.SplatOp):
        return _whole_numbers(op.fill_value)
    if isinstance(op, ttir.RandOp):
        return _whole_numbers(op.low, op.high)
    if isinstance(op, ttir.RangeOp):
        numbers = range(op.start, op.end, op.step)
        return Range.of([*numbers[:1], *numbers[-1:]])
    if isinstance(op, ttir.ConstantOp):
        if op.value.is_splat:
            return _whole_numbers(*unpack(op.value.data, op.value.spec.dtype))
        from ttmlir_py.numerics.arrays import to_array

        array = to_array(op.value)
        return _whole_numbers(array.min().item(), array.max().item()) if array.size else Range(0, 0)
    return None


def _whole_numbers(*numbers: float) -> Range | None:
    return Range.of(map(int, numbers)) if all(map(isfinite, numbers)) else None


def _from_operands(op: TensorOp, operands: list[Range]) -> Range | None:
    x, last = operands[0], operands[-1]
    if function := _CORNERS.get(type(op)):
        return Range.of(starmap(function, product(*operands)))
    if isinstance(op, ttir.PadOp):
        return _whole_numbers(*x, op.value)
    if isinstance(op, ttir.ClampScalarOp):
        return _whole_numbers(*(min(max(end, op.min), op.max) for end in x))
    if isinstance(op, _WITHIN_THE_FIRST):
        return Range.of([0, *x])
    if op.IS_COLLECTIVE:
        terms = MOST_CHIPS if op.params.get("reduce_type") == "sum" else 1
        return Range.of([0, *(end * terms for end in x)])
    if isinstance(op, ttir.WhereOp | ttir.EmbeddingOp):
        return Range.of(end for each in operands[1:] for end in each)
    if isinstance(op, ttir.ConcatOp):
        return Range.of(end for each in operands for end in each)
    if isinstance(op, ttir.SumOp | ttir.CumSumOp):
        return Range.of([0, *(end * _terms(op) for end in x)])
    if isinstance(op, ttir.ScatterOp):
        return _scattered(op, x, last)
    if isinstance(op, ttir.AbsOp):
        return Range(0, x.magnitude)
    if isinstance(op, ttir.SquareOp):
        return Range(0, x.magnitude**2)
    if isinstance(op, ttir.DivOp):
        return Range.of([0, *x]) if last.least > 0 else Range(-x.magnitude, x.magnitude)
    if isinstance(op, ttir.RemainderOp):
        return Range(0, last.most - 1) if last.least > 0 else Range(-last.magnitude, last.magnitude)
    return _of_bits(op, x, last)


def _terms(op: ttir.SumOp | ttir.CumSumOp) -> int:
    source = spec_of(op.input)
    if isinstance(op, ttir.SumOp):
        return source.volume // max(spec_of(op.result).volume, 1)
    return source.shape[op.dim] if source.rank else 1


def _scattered(op: ttir.ScatterOp, target: Range, source: Range) -> Range | None:
    if op.scatter_reduce_type == "prod":
        return None
    if op.scatter_reduce_type != "sum":
        return Range.of([*target, *source])
    count = spec_of(op.source).shape[op.dim]
    return Range.of(end + times * term for end in target for term in source for times in (0, count))


def _of_bits(op: TensorOp, x: Range, y: Range) -> Range | None:
    if isinstance(op, ttir.LogicalLeftShiftOp) and _LONGEST_SHIFT.holds(y):
        return Range.of(end << amount for end in x for amount in y)
    if isinstance(op, ttir.LogicalRightShiftOp) and x.least >= 0:
        return Range(0, x.most >> min(max(y.least, 0), _LONGEST_SHIFT.most))
    if isinstance(op, ttir.BitwiseAndOp) and max(x.least, y.least) >= 0:
        return Range(0, min(each.most for each in (x, y) if each.least >= 0))
    if isinstance(op, ttir.BitwiseAndOp | ttir.BitwiseOrOp | ttir.BitwiseXorOp):
        top = 1 << max((~end if end < 0 else end).bit_length() for end in (*x, *y))
        return Range(-top if min(x.least, y.least) < 0 else 0, top - 1)
    return None
