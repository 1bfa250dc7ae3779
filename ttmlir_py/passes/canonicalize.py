"""The clean-up passes. Their rules are in `simplify/`."""

from xdsl.dialects.func import FuncOp

from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.rules import Rules
from ttmlir_py.passes.simplify.arithmetic import ARITHMETIC
from ttmlir_py.passes.simplify.broadcasts import BROADCASTS
from ttmlir_py.passes.simplify.movement import MOVEMENT
from ttmlir_py.passes.simplify.padding import PADDING
from ttmlir_py.passes.simplify.sinking import KEPT_DIMENSIONS, SINKING
from ttmlir_py.passes.simplify.spellings import SPELLINGS

CANONICAL = Rules(MOVEMENT, SPELLINGS, BROADCASTS, ARITHMETIC, KEPT_DIMENSIONS)


class Canonicalize(FunctionPass):
    """Gives each computation one spelling, folds fills and broadcasts, and merges twins."""

    name = "canonicalize"

    def run(self, function: FuncOp) -> None:
        CANONICAL.apply(function)


class AvoidTilePadding(FunctionPass):
    """Regroups the dimensions of ops whose tensors would be mostly tile padding."""

    name = "ttir-avoid-tile-padding"

    def run(self, function: FuncOp) -> None:
        Rules(MOVEMENT, PADDING).apply(function)


class EraseInverseOps(FunctionPass):
    """Sinks permutes and reshapes until they cancel. It works before lowering and after it."""

    name = "ttir-erase-inverse-ops"

    def run(self, function: FuncOp) -> None:
        Rules(MOVEMENT, SINKING, lowered=True).apply(function)
