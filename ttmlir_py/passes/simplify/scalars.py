"""The values of constants, for rules that depend on them."""

from math import isfinite
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.calls import Call
from ttmlir_py.passes.rules import producer

if TYPE_CHECKING:
    from ttmlir_py.numerics.arrays import Array

_MOST_FOLDED_ELEMENTS = 1 << 24
"""No larger tensor is computed at compile time."""
_MOST_FOLDED_OPS = 64


def splat_value(value: SSAValue | None) -> float | None:
    """The number in every element, as it is written, but whole in a tensor of integers."""
    full = producer(value, ttir.FullOp)
    if full is None:
        return None
    number = full.fill_value
    return number if dtype_of(full.result).is_float or not isfinite(number) else int(number)


def constant_array(value: SSAValue) -> "Array | None":
    """The values of a small expression with no arguments or collectives; None for any other."""
    order: dict[TensorOp, None] = {}

    def collect(value: SSAValue, depth: int) -> bool:
        op = producer(value, TensorOp)
        if op is None or op.IS_RANDOM or op.IS_COLLECTIVE:
            return False
        if (
            max(depth, len(order)) > _MOST_FOLDED_OPS
            or spec_of(value).volume > _MOST_FOLDED_ELEMENTS
        ):
            return False
        if op not in order and not all(collect(operand, depth + 1) for operand in op.operands):
            return False
        order[op] = None
        return True

    if not collect(value, 0):
        return None
    from ttmlir_py.numerics.arrays import evaluate

    arrays: dict[SSAValue | None, Array | None] = {None: None}
    for op in order:
        inputs = tuple(None if operand is None else spec_of(operand) for operand in op.inputs)
        call = Call(op.mnemonic, inputs, tuple(map(spec_of, op.results)), op.params)
        arrays.update(zip(op.results, evaluate(call, *map(arrays.get, op.inputs)), strict=True))
    return arrays[value]
