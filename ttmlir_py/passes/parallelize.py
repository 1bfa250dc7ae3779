"""Divides a program for one chip over the mesh, by its batch or by its weights."""

from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.rewriting import functions


class Parallelize(ConfiguredPass):
    """Applies `parallelism`. The caller still passes and receives whole tensors."""

    name = "ttir-parallelize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        mesh = ttcore.mesh_shape_of(op)
        if self.options.parallelism is None or prod(mesh) == 1:
            return
        from ttmlir_py.passes.parallel.splits import groups_of
        from ttmlir_py.passes.parallel.spreader import Spreader
        from ttmlir_py.passes.parallel.strategies import by_batch, by_weights

        divide = by_batch if self.options.parallelism == "data" else by_weights
        for function in functions(op):
            for inner in function.body.ops:
                if isinstance(inner, ttir.CollectiveOp):
                    raise op_error(
                        inner, "already divides the program; drop the option parallelism"
                    )
            divide(function, Spreader(function, mesh), groups_of(mesh))
