"""What writes in place forbid."""

from xdsl.ir import Block, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp


def is_written(value: SSAValue) -> bool:
    """Whether an op updates the tensor in place, directly or through what may be a view of it."""
    for use in value.uses:
        user = use.operation
        if use.index == 0 and isinstance(user, TensorOp) and user.IN_PLACE:
            return True
        if isinstance(user, ttir.ReshapeOp) and is_written(user.result):
            return True
    return False


def pin_around_writes(block: Block) -> None:
    """Pins the ops that make a tensor, or read it, before a write to it.

    Merging or folding those, or moving their work later, would change what they see.
    """
    written: set[SSAValue] = set()
    for op in reversed(block.ops):
        if not isinstance(op, TensorOp):
            continue
        if op.IN_PLACE:
            written.add(op.operands[0])
        elif written:
            op.is_pinned = not written.isdisjoint((*op.operands, *op.results))
