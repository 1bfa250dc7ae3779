"""What passes have in common. A pass is not a dataclass of its own: each would slow every start."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ttmlir_py.passes.options import DEFAULTS, Options
from ttmlir_py.passes.rewriting import functions


@dataclass(frozen=True)
class ConfiguredPass(ModulePass):
    """A pass that takes the pipeline's options."""

    options: Options = DEFAULTS


class FunctionPass(ModulePass):
    """A pass that works on each function by itself."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in list(functions(op)):
            self.run(function)

    def run(self, function: FuncOp) -> None:
        raise NotImplementedError
