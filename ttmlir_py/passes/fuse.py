"""The fusion passes. Their rules are in `fusion/`, and load only if there is something to fuse."""

from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.canonicalize import CANONICAL
from ttmlir_py.passes.rules import Rules
from ttmlir_py.passes.simplify.movement import MOVEMENT
from ttmlir_py.passes.simplify.sinking import SINKING


class _FusionPass(FunctionPass):
    def run(self, function: FuncOp) -> None:
        ops = (op for op in function.body.block.ops if isinstance(op, TensorOp))
        if any(isinstance(value.owner, TensorOp) for op in ops for value in op.operands):
            self.fuse(function)

    def fuse(self, function: FuncOp) -> None:
        raise NotImplementedError


class Fuse(_FusionPass):
    """Finds the formulas of activations, softmax, norms, rotary embedding, attention and fills."""

    name = "ttir-fusing"

    def fuse(self, function: FuncOp) -> None:
        from ttmlir_py.passes.fusion.activations import ACTIVATIONS
        from ttmlir_py.passes.fusion.attention import ATTENTION
        from ttmlir_py.passes.fusion.caches import merge_fills
        from ttmlir_py.passes.fusion.normalization import NORMALIZATION
        from ttmlir_py.passes.fusion.rotary import ROTARY
        from ttmlir_py.passes.fusion.scores import SCORES

        merge_fills(function)
        Rules(CANONICAL, ACTIVATIONS, NORMALIZATION, ROTARY, ATTENTION, SCORES).apply(function)


class FuseLayers(_FusionPass):
    """Takes biases, scales, activations and casts into products, convolutions and norms.

    It follows `ttir-fusing`, since it would take away parts of the formulas that that looks for.
    """

    name = "ttir-fuse-layers"

    def fuse(self, function: FuncOp) -> None:
        from ttmlir_py.passes.fusion.epilogues import EPILOGUES
        from ttmlir_py.passes.fusion.normalization import NORMALIZATION
        from ttmlir_py.passes.fusion.precision import PRECISION

        Rules(CANONICAL, SINKING, PRECISION, NORMALIZATION, EPILOGUES).apply(function)


class FuseHeads(_FusionPass):
    """Merges the query, key and value projections, and fuses the split and the merge of heads."""

    name = "ttir-fuse-heads"

    def fuse(self, function: FuncOp) -> None:
        from ttmlir_py.passes.fusion.attention import QUERY_SCALE
        from ttmlir_py.passes.fusion.head_spellings import respell_heads
        from ttmlir_py.passes.fusion.heads import HEADS, fuse_projections

        respell_heads(function)
        Rules(MOVEMENT, HEADS, QUERY_SCALE).apply(function)
        fuse_projections(function)


class FuseBinaryActivations(_FusionPass):
    """Takes activations into the binary op before or after them."""

    name = "ttnn-fusing"

    def fuse(self, function: FuncOp) -> None:
        from ttmlir_py.passes.fusion.binary import BINARY

        BINARY.apply(function)
