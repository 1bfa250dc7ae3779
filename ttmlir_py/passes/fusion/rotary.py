"""Rotary position embedding, in the two ways that models write it."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.passes.fusion.patterns import Match, Node, Pattern, Tensor
from ttmlir_py.passes.rules import Rewriter, Rules

ROTARY = Rules()

x, cos, sin = Tensor("x"), Tensor("cos"), Tensor("sin")


def _half(index: int) -> Pattern:
    def is_that_half(op: ttir.SliceStaticOp) -> bool:
        *rows, width = op.input_shape or (0,)
        return (
            shape_of(op.result) == (*rows, width / 2)
            and op.ranges[-1].start == index * width // 2
            and set(op.step) == {1}
        )

    return Node(ttir.SliceStaticOp, x, where=is_that_half)


def _columns(left: Pattern, right: Pattern) -> Pattern:
    return Node(ttir.ConcatOp, left, right, where=lambda op: op.dim in (-1, 3))


_FIRST, _SECOND = _half(0), _half(1)
_ROTATED = x * cos + _columns(-_SECOND, _FIRST) * sin
_BY_HALVES = _columns(_FIRST * cos - _SECOND * sin, _SECOND * cos + _FIRST * sin)


@ROTARY.on(ttir.AddOp)
def rotated(op: ttir.AddOp, b: Rewriter) -> SSAValue | None:
    return _embedding(op, next(_ROTATED.match(op.result, {}), None), 1, b)


@ROTARY.on(ttir.ConcatOp)
def by_halves(op: ttir.ConcatOp, b: Rewriter) -> SSAValue | None:
    return _embedding(op, next(_BY_HALVES.match(op.result, {}), None), 2, b)


def _embedding(op: TensorOp, match: Match | None, copies: int, b: Rewriter) -> SSAValue | None:
    """`copies` of each table, side by side, are as wide as a head."""
    shape, dtype = shape_of(op.result), dtype_of(op.result)
    if match is None or len(shape) != 4 or shape_of(match["x"]) != shape:
        return None
    tables = [match["cos"], match["sin"]]
    if any(shape_of(table)[-1] * copies != shape[-1] for table in tables):
        return None
    operands = [match["x"], *(b.concat([table] * copies, 3) for table in tables)]
    return b(ttir.RotaryEmbeddingOp, *(b.cast(value, dtype) for value in operands))
