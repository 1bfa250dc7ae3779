"""Frees each tensor after its last use."""

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, BlockArgument, SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.ttcore import LoadCachedOp
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.base import FunctionPass


class Deallocate(FunctionPass):
    """Frees each tensor after its last use, unless it is returned, cached or the caller's array."""

    name = "ttnn-deallocate"

    def run(self, function: FuncOp) -> None:
        _insert_frees(function.body.block)


def _insert_frees(block: Block) -> None:
    settled: set[SSAValue] = set()
    for op in reversed(list(block.ops)):
        if isinstance(op, ReturnOp | ttnn.DeallocateOp):
            settled.update(op.operands)
            continue
        for value in reversed((*op.operands, *op.results)):
            if value not in settled and _is_owned(value):
                settled.add(value)
                free = ttnn.DeallocateOp.make([value], {}, (), location=op.location)
                block.insert_op_after(free, op)


def _is_owned(value: SSAValue) -> bool:
    if not is_tensor(value) or isinstance(value.owner, LoadCachedOp):
        return False
    return spec_of(value).space is not Space.HOST or not isinstance(value, BlockArgument)
