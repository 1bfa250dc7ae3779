"""Gives the scores of attention one arrangement, from the first product to the second.

An `einsum` leaves them in whatever order its author named, such as `B x S x H x keys`, and makes
the heads that share a key into more rows of one matrix. Here they become `... x S x keys` again.
"""

from collections.abc import Sequence
from itertools import chain

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.passes.rules import Rewriter, Rules, sole_producer
from ttmlir_py.passes.simplify.digits import Arrangement, Digit, dealt

SCORES = Rules()

_LONGEST_PATH = 20
_UNIT = Digit(0, 1)


@SCORES.on(ttir.MatmulOp)
def arranged_plainly(op: ttir.MatmulOp, b: Rewriter) -> SSAValue | None:
    path = _path_to(op.a, _LONGEST_PATH) if _is_pairwise(op) else None
    if path is None or not any(isinstance(step, ttir.SoftmaxOp) for step in path):
        return None
    product, scores = path[0], spec_of(op.a)
    if shape_of(product.result) != scores.shape or not any(map(_breaks_matrices, path)):
        return None
    # Each step may split digits, so the last has the finest.
    coarse = _arrangements(path, [Digit(1, scores.volume // scores.width)])
    arrangements = coarse and _arrangements(path, sorted(chain(*coarse[-1]), reverse=True))
    if not arrangements or arrangements[0][:-1] != arrangements[-1][:-1]:
        return None
    *batch, rows = first = arrangements[0]
    tokens = max(rows, key=lambda digit: digit.size, default=_UNIT)
    samples = [digit for own in batch for digit in own or [_UNIT]]
    groups = [digit for digit in rows if digit != tokens]
    order = [*samples, *groups, tokens]

    def multiplied(like: TensorOp, left: SSAValue) -> SSAValue:
        right = like.operands[1]
        shape = (*(digit.size for digit in samples), *[1] * len(groups), *shape_of(right)[-2:])
        return b.rebuild(like, [left, b.reshape(right, shape)])

    value = multiplied(product, _rearranged(product.operands[0], first, order, b))
    for source, step, arrangement in zip(path, path[1:], arrangements[1:], strict=False):
        if isinstance(step, ttir.SoftmaxOp):
            value = b.rebuild(step, [value], dimension=len(order))
        elif isinstance(step, ttir.ElementwiseOp):
            operands = [
                value if each is source.result else _rearranged(each, arrangement, order, b)
                for each in step.operands
            ]
            value = b.rebuild(step, operands)
    dims = [[] if digit == _UNIT else [digit] for digit in order]
    mixed = _rearranged(multiplied(op, value), dims, list(chain(*arrangements[-1])), b)
    return b.reshape(mixed, shape_of(op.result))


def _is_pairwise(op: ttir.MatmulOp) -> bool:
    """Whether each matrix, as it is stored, meets a matrix of its own."""
    left, right = shape_of(op.a), shape_of(op.b)
    is_matrices = len(left) == len(right) > 2 and 0 not in left
    return is_matrices and left[:-2] == right[:-2] and not op.transpose_a


def _path_to(value: SSAValue, length: int) -> list[TensorOp] | None:
    """A product, and the ops that alone make `value` of it, each of which keeps its rows whole."""
    op = sole_producer(value, TensorOp)
    if op is None or not length:
        return None
    if isinstance(op, ttir.MatmulOp):
        return [op] if _is_pairwise(op) and spec_of(value).volume else None
    for source in _sources(op):
        if (path := _path_to(source, length - 1)) is not None:
            return [*path, op]
    return None


def _sources(op: TensorOp) -> list[SSAValue]:
    """The operands of which each row becomes one row of the result."""
    shape = shape_of(op.result)
    last = len(shape) - 1
    if isinstance(op, ttir.ElementwiseOp):
        has_one_rank = all(len(shape_of(value)) == len(shape) for value in op.operands)
        return [value for value in op.operands if has_one_rank and shape_of(value) == shape]
    keeps_rows = (
        (isinstance(op, ttir.ReshapeOp) and op.input_shape[-1:] == shape[-1:])
        or (isinstance(op, ttir.PermuteOp) and op.order[-1:] == (last,))
        or (isinstance(op, ttir.SoftmaxOp) and op.dimension in (-1, last))
    )
    return [op.operands[0]] if keeps_rows else []


def _breaks_matrices(op: TensorOp) -> bool:
    if isinstance(op, ttir.ReshapeOp):
        return op.input_shape[-2:] != shape_of(op.result)[-2:]
    return isinstance(op, ttir.PermuteOp)


def _arrangements(path: Sequence[TensorOp], digits: list[Digit]) -> list[Arrangement] | None:
    """That of the rows of each op's result; None if a reshape cuts across the digits."""
    found: list[Arrangement] = []
    for op in path:
        if isinstance(op, ttir.PermuteOp):
            arrangement = [found[-1][dim] for dim in op.order[:-1]]
        elif (arrangement := dealt(digits, shape_of(op.result)[:-1])) is None:
            return None
        found.append(arrangement)
        digits = list(chain(*arrangement))
    return found


def _rearranged(
    value: SSAValue, arrangement: Arrangement, order: Sequence[Digit], b: Rewriter
) -> SSAValue:
    """With a dimension for each digit of `order`, of size 1 where `value` is broadcast."""
    *outer, width = shape_of(value)
    held = [
        digit for size, own in zip(outer, arrangement, strict=True) if size > 1 for digit in own
    ]
    value = b.reshape(value, (*(digit.size for digit in held), width))
    value = b.permute(value, (*(held.index(digit) for digit in order if digit in held), len(held)))
    return b.reshape(value, (*(digit.size if digit in held else 1 for digit in order), width))
