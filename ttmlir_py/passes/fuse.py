"""The fusion passes. Their rules are in `fusion/`, and load only if there is something to fuse."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.passes.canonicalize import CANONICAL
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.passes.rules import Rules
from ttmlir_py.passes.simplify.sinking import SINKING


def _with_chains(module: ModuleOp) -> Iterator[FuncOp]:
    """The functions in which one op uses the result of another."""
    for function in functions(module):
        ops = (op for op in function.body.block.ops if isinstance(op, TensorOp))
        if any(isinstance(value.owner, TensorOp) for op in ops for value in op.operands):
            yield function


@dataclass(frozen=True)
class Fuse(ModulePass):
    """Finds the formulas of activations, softmax, norms, rotary embedding and attention."""

    name = "ttir-fusing"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in _with_chains(op):
            from ttmlir_py.passes.fusion.activations import ACTIVATIONS
            from ttmlir_py.passes.fusion.attention import ATTENTION
            from ttmlir_py.passes.fusion.normalization import NORMALIZATION
            from ttmlir_py.passes.fusion.rotary import ROTARY

            Rules(CANONICAL, ACTIVATIONS, NORMALIZATION, ROTARY, ATTENTION).apply(function)


@dataclass(frozen=True)
class FuseLayers(ModulePass):
    """Takes biases, scales, activations and casts into products, convolutions and norms.

    It follows `ttir-fusing`, since it would take away parts of the formulas that that looks for.
    """

    name = "ttir-fuse-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in _with_chains(op):
            from ttmlir_py.passes.fusion.epilogues import EPILOGUES
            from ttmlir_py.passes.fusion.normalization import NORMALIZATION
            from ttmlir_py.passes.fusion.precision import PRECISION

            Rules(CANONICAL, SINKING, PRECISION, NORMALIZATION, EPILOGUES).apply(function)


@dataclass(frozen=True)
class FuseHeads(ModulePass):
    """Merges the query, key and value projections, and fuses the split and the merge of heads."""

    name = "ttir-fuse-heads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in _with_chains(op):
            from ttmlir_py.passes.fusion.heads import HEADS, fuse_projections

            HEADS.apply(function)
            fuse_projections(function)


@dataclass(frozen=True)
class FuseBinaryActivations(ModulePass):
    """Takes activations into the binary op before or after them."""

    name = "ttnn-fusing"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in _with_chains(op):
            from ttmlir_py.passes.fusion.binary import BINARY

            BINARY.apply(function)
