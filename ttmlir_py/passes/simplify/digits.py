"""Follows elements through reshapes, permutes and slices, however those are spelt.

An element's place in the first tensor is a number of mixed radix. Moves only regroup its digits.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.tensors import Shape


class Digit(NamedTuple):
    stride: int
    size: int


Arrangement = list[list[Digit]]
"""The digits that make up each dimension, the most significant first. None has size 1."""


def joined(digits: Iterable[Digit]) -> list[Digit]:
    """The fewest digits that count in the same way."""
    found: list[Digit] = []
    for stride, size in digits:
        if found and found[-1].stride == stride * size:
            size *= found.pop().size
        if size != 1:
            found.append(Digit(stride, size))
    return found


def dealt(digits: Sequence[Digit], shape: Shape) -> Arrangement | None:
    """The digits under a shape, split where need be; None if it cuts across them."""
    pending, arrangement = list(reversed(digits)), Arrangement()
    for size in shape:
        arrangement.append([])
        while size > 1:
            digit = pending.pop()
            if size % digit.size:
                if digit.size % size:
                    return None
                pending.append(Digit(digit.stride, digit.size // size))
                digit = Digit(digit.stride * pending[-1].size, size)
            arrangement[-1].append(digit)
            size //= digit.size
    return arrangement


def followed(moves: Sequence[TensorOp]) -> tuple[Arrangement, int] | None:
    """Where the last result's elements, and its first, lie in the first operand, if digits say."""
    source, offset = spec_of(moves[0].operands[0]), 0
    if not spec_of(moves[-1].result).volume:
        return None
    arrangement = dealt([Digit(1, source.volume)], source.shape)
    for op in moves:
        if arrangement is None:
            break
        if isinstance(op, ttir.PermuteOp):
            arrangement = [arrangement[dim] for dim in op.order]
        elif isinstance(op, ttir.SliceStaticOp):
            for dim, taken in enumerate(op.ranges):
                if op.untouched(dim):
                    continue
                if len(own := joined(arrangement[dim])) != 1 or taken.step < 0:
                    return None
                offset += taken.start * own[0].stride
                arrangement[dim] = joined([Digit(own[0].stride * taken.step, len(taken))])
        else:
            arrangement = dealt(joined(chain(*arrangement)), shape_of(op.result))
    return None if arrangement is None else (arrangement, offset)
