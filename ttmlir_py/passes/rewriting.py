"""The loop that applies rewrites, and the tables of lowerings."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.registry import Registry

Replacement = SSAValue | Sequence[SSAValue] | None
Rewrite = Callable[[Any, Builder], Replacement]
"""Builds an op's replacement and returns its values, or returns None having built nothing."""

LOWERINGS = Registry[type[TensorOp], Rewrite]("ttmlir_py.passes.lowering")
lowers = LOWERINGS.register
"""Decorator: rewrites these TTIR ops into simpler TTIR ops or TTNN ops, not yet placed.

Where it returns None, the op's one-to-one lowering applies.
"""

FALLBACKS = Registry[type[TensorOp], Rewrite]("ttmlir_py.passes.lowering")
fallback = FALLBACKS.register
"""Decorator: an exact rewrite of these TTNN ops, for when no call of them is accepted or fits."""


def functions(module: Operation) -> Iterator[FuncOp]:
    """The functions that have a body, at any depth of module wrappers."""
    for region in module.regions:
        for op in list(region.ops):
            if not isinstance(op, FuncOp):
                yield from functions(op)
            elif op.body.blocks:
                yield op


def values_of(replacement: SSAValue | Sequence[SSAValue]) -> Sequence[SSAValue]:
    return [replacement] if isinstance(replacement, SSAValue) else replacement


def replace(op: Operation, replacement: SSAValue | Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values_of(replacement), strict=True):
        result.replace_all_uses_with(value)
    erase(op)


def erase(op: Operation) -> None:
    """For an op whose results have no uses, which xDSL's `erase` would check and replace again."""
    op.detach()
    op.drop_all_references()


def op_after(previous: Operation | None, block: Block) -> Operation | None:
    return block.first_op if previous is None else previous.next_op


def rewrite_ops(
    block: Block, rewrite: Rewrite, after: Operation | None = None, until: Operation | None = None
) -> bool:
    """Applies `rewrite` to each tensor op in order, and again to the ops that it builds."""
    changed = False
    op = op_after(after, block)
    while op is not None and op is not until:
        previous = op.prev_op
        replacement = rewrite(op, Builder(op)) if isinstance(op, TensorOp) else None
        if replacement is None:
            op = op.next_op
            continue
        replace(op, replacement)
        changed = True
        op = op_after(previous, block)
    return changed


def erase_unused(block: Block) -> None:
    for op in reversed(list(block.ops)):
        removable = isinstance(op, TensorOp) and op.results
        if removable and all(result.first_use is None for result in op.results):
            erase(op)
