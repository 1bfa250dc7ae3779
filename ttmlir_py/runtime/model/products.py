"""Calls that run on the matrix unit, whose multipliers see only the upper bits of an operand."""

from collections.abc import Callable, Sequence
from weakref import WeakSet

import numpy as np

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import FACE, TILE, DataType, round_up
from ttmlir_py.numerics.arrays import evaluator
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.rounding import round_to
from ttmlir_py.runtime.model.tensor import Tensor, truncate

Compute = Callable[..., Sequence[Array]]
"""From a call's operands, as `Tensor`s, to the values of its results."""

_FRACTION_BITS = {"lofi": (6, 4), "hifi2": (6, 9), "hifi3": (10, 9), "hifi4": (10, 9)}
"""For each math fidelity, the bits of the left and the right operand that reach a product."""

_MATMULS = ("matmul", "linear")
_LARGE_MATRIX = 1 << 25
"""Elements of a right operand above which no float32 copy of it is kept."""
_PANEL = 1 << 21
"""Elements of such an operand that are widened at a time."""
_COPIED_ELEMENTS = 3 << 26
"""Of all right operands larger than a panel, the elements that may have copies: 768 MiB."""
_copied = WeakSet[Tensor]()


def bind_product(call: Call) -> Compute:
    config = call.params.get("compute_config") or {}
    default = "hifi4" if call.input(0).dtype is DataType.F32 else "hifi2"
    left_bits, right_bits = _FRACTION_BITS[config.get("math_fidelity") or default]
    is_matrices = call.op in _MATMULS and min(call.input(0).rank, call.input(1).rank) > 1
    if is_matrices and config.get("fp32_dest_acc_en") is False:
        multiply = _accumulating_in_bf16(call)
    else:
        multiply = evaluator(call, Rounding.PACKER_TWICE)

    def compute(left: Tensor, right: Tensor, *others: Tensor | None) -> Sequence[Array]:
        rest = [None if other is None else other.widened() for other in others]
        if not is_matrices or _may_copy(right):
            return multiply(left.truncated(left_bits), right.truncated(right_bits), *rest)
        panels = [
            multiply(
                left.truncated(left_bits),
                truncate(panel, right.spec.dtype, right_bits),
                *(_columns(bias, columns) for bias in rest),
            )[0]
            for columns, panel in _panels(right.values, call)
        ]
        return [np.concatenate(panels, axis=-1)]

    return compute


def _may_copy(right: Tensor) -> bool:
    """A copy makes a product with few rows thrice as fast, and bf16 weights thrice as large."""
    volume = right.spec.volume
    if volume <= _PANEL or right in _copied:
        return True
    if volume > min(_LARGE_MATRIX, _COPIED_ELEMENTS - sum(each.spec.volume for each in _copied)):
        return False
    _copied.add(right)
    return True


def _panels(right: Array, call: Call) -> list[tuple[slice, Array]]:
    width = call.output.width
    step = round_up(max(_PANEL * width // right.size, 1), 8 * TILE)
    cuts = [slice(start, start + step) for start in range(0, width, step)]
    is_transposed = call.params.get("transpose_b")
    return [(cut, right[..., cut, :] if is_transposed else right[..., cut]) for cut in cuts]


def _columns(bias: Array | None, columns: slice) -> Array | None:
    return bias if bias is None or bias.shape[-1:] in ((), (1,)) else bias[..., columns]


def _accumulating_in_bf16(call: Call) -> Compute:
    """The running sum is rounded after each face of the inner dimension."""
    inputs = (call.input(0), call.input(1), call.output.with_dtype(DataType.F32))
    last_step = call._replace(op="linear", inputs=inputs)
    finish = evaluator(
        last_step.with_params(transpose_a=False, transpose_b=False), Rounding.PACKER_TWICE
    )

    def multiply(left: Array, right: Array, bias: Array | None = None) -> Sequence[Array]:
        left = left.swapaxes(-1, -2) if call.params.get("transpose_a") else left
        right = right.swapaxes(-1, -2) if call.params.get("transpose_b") else right
        *starts, last = range(0, max(left.shape[-1], 1), FACE)
        total = np.zeros((), np.float32)
        with np.errstate(all="ignore"):
            for k in starts:
                step = left[..., k : k + FACE] @ right[..., k : k + FACE, :]
                step += total
                total = round_to(step, DataType.BF16, overwrite=True)
            total = total if bias is None else total + bias
        return finish(left[..., last:], right[..., last:, :], total)

    return multiply
