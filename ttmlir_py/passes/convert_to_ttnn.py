"""Lowers TTIR ops to TTNN ops whose tensors are not yet placed."""

from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import ONE_TO_ONE, TTNNOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.rewriting import LOWERINGS, Replacement, erase_unused, rewrite_ops


def lower(op: TensorOp, builder: Builder) -> Replacement:
    """One step towards TTNN; None for an op that is there already."""
    if isinstance(op, TTNNOp):
        return None
    rewrite = LOWERINGS.find(type(op), op.family())
    if rewrite is not None and (replacement := rewrite(op, builder)) is not None:
        return replacement
    if (cls := ONE_TO_ONE.get(type(op))) is None:
        raise op_error(op, "has no lowering to TTNN")
    return builder.emit(cls, op.inputs, op.params, [spec_of(r) for r in op.results]).results


class ConvertTTIRToTTNN(FunctionPass):
    """Replaces each TTIR op by the vendor call of the same meaning, or by a few of them."""

    name = "convert-ttir-to-ttnn"

    def run(self, function: FuncOp) -> None:
        rewrite_ops(function.body.block, lower)
        erase_unused(function.body.block)
