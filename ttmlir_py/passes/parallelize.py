"""Divides a program for one chip over the mesh, by its batch or by its weights."""

import warnings
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.diagnostics import Note, location_text, op_error
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.parallel.splits import Group, Split, groups_of
from ttmlir_py.passes.parallel.spreader import Spreader
from ttmlir_py.passes.parallel.weights import WeightDivider
from ttmlir_py.passes.rewriting import functions


class Parallelize(ConfiguredPass):
    """Applies `parallelism`. The caller still passes and receives whole tensors."""

    name = "ttir-parallelize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        mesh = ttcore.mesh_shape_of(op)
        if self.options.parallelism is None or prod(mesh) == 1:
            return
        divide = _by_batch if self.options.parallelism == "data" else _by_weights
        for function in functions(op):
            for inner in function.body.ops:
                if isinstance(inner, ttir.CollectiveOp):
                    raise op_error(
                        inner, "already divides the program; drop the option parallelism"
                    )
            divide(function, Spreader(function, mesh), groups_of(mesh))


def _by_batch(function: FuncOp, spreader: Spreader, groups: list[Group]) -> None:
    """The batch is the first dimension of the first input that has more than one sample."""
    group = groups[0]
    inputs = [v for v in function.args if v not in spreader.constants and v.uses and shape_of(v)]
    sizes = [shape_of(value)[0] for value in inputs]
    batch = next((size for size in sizes if size > 1), 1)
    if batch % group.size:
        message = f"has a batch of {batch}, which parallelism=data cannot divide among"
        raise op_error(function, f"{message} {group.size} chips")
    batched = [value for value, size in zip(inputs, sizes, strict=True) if size == batch]
    spreader.run({v: Split(0, group) for v in batched}, lambda op: None)


def _by_weights(function: FuncOp, spreader: Spreader, groups: list[Group]) -> None:
    divider = WeightDivider(function, spreader, groups)
    spreader.run({}, divider)
    chips = groups[0].size
    if divider.obstacles:
        first = divider.obstacles[0]
        message = (
            f"parallelism=tensor cannot divide the columns or heads of its result "
            f"{spec_of(first.result)} among {chips} chips"
        )
        if not divider.divided:
            raise op_error(first, f"stays whole: {message}")
        count = len(divider.obstacles)
        note = f"{location_text(first)}: '{first.name}' op: {message}; {count} op(s) stay whole"
        warnings.warn(note, Note, stacklevel=1)
    elif not divider.divided:
        raise op_error(
            function,
            "has no weights for parallelism=tensor to divide; mark its parameters with "
            "ttcore.argument_type or the option argument-types",
        )
