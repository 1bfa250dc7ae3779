"""One write for all the users of a cache, where the source fills them one at a time."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.passes.effects import pin_around_writes
from ttmlir_py.passes.rewriting import erase
from ttmlir_py.passes.rules import producer


def merge_fills(function: FuncOp) -> None:
    pin_around_writes(function.body.block)
    last_fills: dict[SSAValue, ttir.FillCacheOp] = {}
    """For each cache, its last use so far, if that is a fill."""
    for op in list(function.body.block.ops):
        earlier = last_fills.get(op.operands[0]) if op.operands else None
        for value in op.operands:
            last_fills.pop(value, None)
        if type(op) is ttir.FillCacheOp:
            last_fills[op.cache] = (earlier and _merged(earlier, op)) or op


def _merged(first: ttir.FillCacheOp, second: ttir.FillCacheOp) -> ttir.FillCacheOp | None:
    """Takes the place of `second`, if its users and its input follow those of `first`."""
    front, back = _users_of(first), _users_of(second)
    if front is None or back is None or front[0] is not back[0]:
        return None
    (source, users), (_, more) = front, back
    if (more.start, second.batch_offset) != (users.stop, first.batch_offset + len(users)):
        return None
    b = Builder(second)
    both = b.slice(source, 0, users.start, more.stop)
    merged = b.emit(ttir.FillCacheOp, [first.cache, both], first.params, ())
    erase(first)
    erase(second)
    assert isinstance(merged, ttir.FillCacheOp)
    return merged


def _users_of(fill: ttir.FillCacheOp) -> tuple[SSAValue, range] | None:
    """The tensor that the input is cut from along its first dimension alone, and where."""
    part = producer(fill.input, ttir.SliceStaticOp)
    if part is None or part.input_shape[1:] != shape_of(fill.input)[1:] or set(part.step) != {1}:
        return None
    return part.input, part.ranges[0]
