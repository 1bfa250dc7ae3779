"""Keeps a write in place from showing in another tensor that shares the written one's buffer."""

from xdsl.ir import Block, SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.passes.effects import is_written
from ttmlir_py.passes.rewriting import replace

_MAY_BE_VIEWS = (ttnn.ReshapeOp, ttnn.PermuteOp, ttnn.PadOp)
"""For some shapes, the vendor's result shares the operand's buffer."""


def kept_distinct(op: TensorOp, value: SSAValue, b: Builder) -> SSAValue:
    """`value` to replace a result of `op`; a view of it, if a write could tell the two apart."""
    if value in op.operands and any(map(is_written, (value, *op.results))):
        return b(ttnn.ReshapeOp, value, shape=shape_of(value))
    return value


def unshare_views(block: Block) -> None:
    """Copies each view that is written, or that is read after a write to its source."""
    ops = list(block.ops)
    next_write: dict[SSAValue, int] = {}
    last_read: dict[SSAValue, int] = {}
    """Of a tensor, or of a view that still shares its buffer."""
    for position, op in reversed(list(enumerate(ops))):
        for value in op.operands:
            last_read.setdefault(value, position)
        if isinstance(op, TensorOp) and op.IN_PLACE:
            next_write[op.operands[0]] = position
        if not isinstance(op, _MAY_BE_VIEWS):
            continue
        source, view = op.input, op.result
        needed_until = last_read.get(view, position)
        if view in next_write or next_write.get(source, len(ops)) <= needed_until:
            _copy(op)
        else:
            last_read[source] = max(last_read[source], needed_until)
        if isinstance(op, ttnn.ReshapeOp) and spec_of(view) == spec_of(source):
            replace(op, source)


def _copy(op: TensorOp) -> None:
    assert op.next_op is not None
    b = Builder(op.next_op, op.location)
    copy = b(ttnn.CloneOp, op.result)
    op.result.replace_uses_with_if(copy, lambda use: use.operation is not b.first)
