"""The clean-up passes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttmlir_py.passes.rewriting import functions
from ttmlir_py.passes.rules import Rules
from ttmlir_py.passes.simplify.arithmetic import ARITHMETIC
from ttmlir_py.passes.simplify.broadcasts import BROADCASTS
from ttmlir_py.passes.simplify.movement import MOVEMENT
from ttmlir_py.passes.simplify.padding import PADDING
from ttmlir_py.passes.simplify.sinking import KEPT_DIMENSIONS, SINKING
from ttmlir_py.passes.simplify.spellings import SPELLINGS

CANONICAL = Rules(SPELLINGS, MOVEMENT, BROADCASTS, ARITHMETIC, KEPT_DIMENSIONS)


@dataclass(frozen=True)
class Canonicalize(ModulePass):
    """Gives each computation one spelling, folds fills and broadcasts, and merges twins."""

    name = "canonicalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            CANONICAL.apply(function)


@dataclass(frozen=True)
class AvoidTilePadding(ModulePass):
    """Regroups the dimensions of ops whose tensors would be mostly tile padding."""

    name = "ttir-avoid-tile-padding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = Rules(MOVEMENT, PADDING)
        for function in functions(op):
            rules.apply(function)


@dataclass(frozen=True)
class EraseInverseOps(ModulePass):
    """Sinks permutes and reshapes until they cancel. It works before lowering and after it."""

    name = "ttir-erase-inverse-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = Rules(MOVEMENT, SINKING, lowered=True)
        for function in functions(op):
            rules.apply(function)
