"""Lowers TTIR ops to TTNN ops whose tensors are not yet placed."""

from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import ONE_TO_ONE, TTNNOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.implicit_casts import with_explicit_cast
from ttmlir_py.passes.rewriting import LOWERINGS, Replacement, erase_unused, rewrite_ops, values_of
from ttmlir_py.passes.views import kept_distinct, unshare_views


def lower(op: TensorOp, builder: Builder) -> Replacement:
    """One step towards TTNN; None for an op that is there already."""
    if isinstance(op, TTNNOp):
        return None
    if (replacement := with_explicit_cast(op, builder)) is not None:
        return replacement
    rewrite = LOWERINGS.find(type(op), op.family())
    if rewrite is not None and (replacement := rewrite(op, builder)) is not None:
        return replacement
    if (cls := ONE_TO_ONE.get(type(op))) is None:
        raise op_error(op, "has no lowering to TTNN")
    return builder.emit(cls, op.inputs, op.params, [spec_of(r) for r in op.results]).results


def _lower_among_writes(op: TensorOp, builder: Builder) -> Replacement:
    """An op that changes nothing lowers to its operand, yet its result is a tensor of its own."""
    if (replacement := lower(op, builder)) is None:
        return None
    return [kept_distinct(op, value, builder) for value in values_of(replacement)]


class ConvertTTIRToTTNN(FunctionPass):
    """Replaces each TTIR op by the vendor call of the same meaning, or by a few of them."""

    name = "convert-ttir-to-ttnn"

    def run(self, function: FuncOp) -> None:
        block = function.body.block
        has_writes = any(isinstance(op, TensorOp) and op.IN_PLACE for op in block.ops)
        rewrite_ops(block, _lower_among_writes if has_writes else lower)
        erase_unused(block)
        if has_writes:
            unshare_views(block)
