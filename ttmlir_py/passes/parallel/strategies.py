"""The two ways to divide a function: by its batch, and by its weights."""

import warnings

from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects.diagnostics import Note, location_text, op_error
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.passes.parallel.splits import Group, Split
from ttmlir_py.passes.parallel.spreader import Spreader
from ttmlir_py.passes.parallel.weights import WeightDivider


def by_batch(function: FuncOp, spreader: Spreader, groups: list[Group]) -> None:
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


def by_weights(function: FuncOp, spreader: Spreader, groups: list[Group]) -> None:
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
