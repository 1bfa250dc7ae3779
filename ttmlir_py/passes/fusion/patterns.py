"""Formulas to match against the IR, written as arithmetic: `x / (1 + exp(-x))`.

They match on meaning: in either order of commutative operands, through casts between float types,
and with numbers as near as their type can hold them. Every step must give floats, since one that
gives integers truncates or wraps.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, Union

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.rules import producer
from ttmlir_py.passes.simplify.arithmetic import is_near
from ttmlir_py.passes.simplify.scalars import splat_value

Match = dict[str, Any]
"""The value, number or op that each name stands for."""
Term = Union["Pattern", float]

_PLAIN_FLOATS = (DataType.F32, DataType.BF16)


def uncast(value: SSAValue) -> SSAValue:
    """The value before any casts between float types."""
    while (cast := producer(value, ttir.TypecastOp)) is not None:
        if dtype_of(value) not in _PLAIN_FLOATS or dtype_of(cast.input) not in _PLAIN_FLOATS:
            break
        value = cast.input
    return value


def working_type(op: TensorOp, source: SSAValue) -> DataType:
    """The type to compute `op` in from `source`, which must not be narrowed first.

    A formula may take off a large mean or maximum before it rounds to bf16.
    """
    return DataType.F32 if dtype_of(source) is DataType.F32 else dtype_of(op.result)


class Pattern:
    def match(self, value: SSAValue, bound: Match) -> Iterator[Match]:
        """Each way to extend `bound` so that the pattern stands for `value`."""
        raise NotImplementedError

    def __add__(self, other: Term) -> "Pattern":
        return Node(ttir.AddOp, self, other)

    def __sub__(self, other: Term) -> "Pattern":
        return Node(ttir.SubtractOp, self, other)

    def __mul__(self, other: Term) -> "Pattern":
        return Node(ttir.MultiplyOp, self, other)

    def __truediv__(self, other: Term) -> "Pattern":
        return Node(ttir.DivOp, self, other)

    def __rtruediv__(self, other: Term) -> "Pattern":
        return Node(ttir.DivOp, other, self)

    def __neg__(self) -> "Pattern":
        return Node(ttir.NegOp, self)

    def __or__(self, other: "Pattern") -> "Pattern":
        return Either(self, other)

    __radd__ = __add__
    __rmul__ = __mul__


class Tensor(Pattern):
    """Any floats; the same wherever the name recurs, in the widest type that the formula reads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def match(self, value: SSAValue, bound: Match) -> Iterator[Match]:
        cast = producer(value, ttir.TypecastOp)
        if cast and (dtype_of(cast.input), dtype_of(value)) == (DataType.BF16, DataType.F32):
            value = cast.input
        known = bound.get(self._name, value)
        if dtype_of(value).is_float and uncast(known) is uncast(value):
            yield {**bound, self._name: known if dtype_of(known) is DataType.F32 else value}


class Scalar(Pattern):
    """A fill: of one number, or of any, which is then bound to a name."""

    def __init__(self, wanted: float | str) -> None:
        self._wanted = wanted

    def match(self, value: SSAValue, bound: Match) -> Iterator[Match]:
        if (number := splat_value(value)) is None:
            return
        if isinstance(self._wanted, str):
            yield {**bound, self._wanted: number}
        elif is_near(number, self._wanted, value):
            yield bound


class Node(Pattern):
    """The result of an op, which is bound to `name` if it has one."""

    def __init__(
        self,
        cls: type[TensorOp],
        *operands: Term,
        name: str = "",
        where: Callable[[Any], bool] = lambda op: True,
    ) -> None:
        self._cls, self._name, self._where = cls, name, where
        self._operands = list(map(_as_pattern, operands))
        self._commutes = issubclass(cls, ttir.BinaryOp) and cls.IS_COMMUTATIVE

    def match(self, value: SSAValue, bound: Match) -> Iterator[Match]:
        op = producer(uncast(value), self._cls)
        if op is None or len(op.operands) != len(self._operands) or not self._where(op):
            return
        if not dtype_of(op.result).is_float:
            return
        if self._name:
            bound = {**bound, self._name: op}
        values = list(op.operands)
        yield from self._match_from(0, values, bound)
        if self._commutes:
            yield from self._match_from(0, values[::-1], bound)

    def _match_from(self, index: int, values: list[SSAValue], bound: Match) -> Iterator[Match]:
        if index == len(values):
            yield bound
            return
        for extended in self._operands[index].match(values[index], bound):
            yield from self._match_from(index + 1, values, extended)


class Either(Pattern):
    def __init__(self, *patterns: Pattern) -> None:
        self._patterns = patterns

    def match(self, value: SSAValue, bound: Match) -> Iterator[Match]:
        for pattern in self._patterns:
            yield from pattern.match(value, bound)


def _as_pattern(term: Term) -> Pattern:
    return term if isinstance(term, Pattern) else Scalar(term)


def product(*factors: Term) -> Pattern:
    """The factors multiplied in any order and grouping."""
    first, *others = map(_as_pattern, factors)
    if not others:
        return first
    groupings = []
    for count in range(len(others)):
        for chosen in combinations(range(len(others)), count):
            rest = [factor for index, factor in enumerate(others) if index not in chosen]
            groupings.append(product(first, *(others[index] for index in chosen)) * product(*rest))
    return Either(*groupings)


def function(cls: type[TensorOp]) -> Callable[..., Pattern]:
    return lambda *operands: Node(cls, *operands)
