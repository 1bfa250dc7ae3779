"""The values that each argument of a function should take for a run to mean something.

Each op states what it needs of its operands, and needs flow back through the ops that keep them.
This reads plain records, so it serves both TTIR and a binary on its own.
"""

from collections.abc import Callable, Mapping
from math import inf, prod, sqrt
from typing import NamedTuple

import numpy as np

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.arrays import to_array
from ttmlir_py.numerics.kernels import KERNELS, only_moves
from ttmlir_py.runtime.launches import CONVERSIONS
from ttmlir_py.schemas.records import LOAD_CACHED, Function, Instruction, Role


class Domain(NamedTuple):
    low: float = -inf
    high: float = inf
    """Both bounds belong to it."""
    scale: float = 1.0
    """The deviation of floats that have no bounds."""
    distinct: bool = False
    is_mask: bool = False
    """If it holds integers, they are 0 or 1."""

    def __and__(self, other: "Domain") -> "Domain":
        """What both allow; where that is nothing, the lower, which is the safe one for an index."""
        high = min(self.high, other.high)
        low = min(max(self.low, other.low), high)
        flags = self.distinct or other.distinct, self.is_mask or other.is_mask
        return Domain(low, high, min(self.scale, other.scale), *flags)


ANY = Domain()
_POSITIVE = Domain(low=0.25)
_NEAR_ONE = Domain(0.75, 1.25)
_MASK = Domain(is_mask=True)
_FREQUENCY = Domain(scale=0.02)
_SMALL = Domain(scale=0.1)

Needs = Mapping[int, Domain]
"""By the operand's position."""
Constants = Mapping[int | None, float]


def _below(bound: int, distinct: bool = False) -> Domain:
    return Domain(0, max(bound - 1, 0), distinct=distinct)


def _weights(fan_in: int) -> Domain:
    """Weights that keep the variance of what passes through them."""
    return Domain(scale=1 / sqrt(max(fan_in, 1)))


def _product(depth: int) -> Needs:
    # An outer product makes angles from positions and frequencies. Large angles magnify rounding.
    return {1: _weights(depth), 2: _SMALL} if depth > 1 else {0: _FREQUENCY, 1: _FREQUENCY}


def _matrix_product(call: Call) -> Needs:
    left = call.input(0)
    return _product(left.height if call.params.get("transpose_a") else left.width)


def _dot_general(call: Call) -> Needs:
    shape = call.input(0).shape
    return _product(prod(shape[dim] for dim in call.params["contract_dims_lhs"]))


def _convolution(call: Call) -> Needs:
    return {1: _weights(prod(call.input(1).shape[1:])), 2: _SMALL}


def _along_dim(call: Call) -> Needs:
    return {1: _below(call.input(0).shape[call.params["dim"]], distinct=call.op == "scatter")}


def _paged(table: int, position: int) -> Callable[[Call], Needs]:
    """For an op whose page table, and position in a user's sequence, are these operands."""

    def needs(call: Call) -> Needs:
        blocks, _, block_size, _ = call.input(0 if not call.outputs else 1).shape
        pages = call.inputs[table]
        capacity = block_size * (1 if pages is None else pages.width)
        return {table: _below(blocks, distinct=True), position: _below(capacity, distinct=True)}

    return needs


def _integers(domain: Domain) -> Callable[[Call], Needs]:
    return lambda call: {} if call.input(0).dtype.is_float else {0: domain, 1: domain}


_NEEDS_BY_OPS: dict[str, Needs | Callable[[Call], Needs]] = {
    "log log1p sqrt rsqrt reciprocal": {0: _POSITIVE},
    "asin acos tan": {0: Domain(-1, 1)},
    "div divide remainder": {1: _POSITIVE},
    "pow pow_tensor": {0: _POSITIVE, 1: Domain(0.5, 3)},
    "prod cumprod": {0: Domain(0.97, 1.03)},
    "logical_left_shift logical_right_shift right_shift": {1: _below(8)},
    "eq ne lt le gt ge": _integers(Domain(low=0)),
    "typecast": lambda call: {0: _MASK} if call.output.dtype is DataType.BOOL else {},
    "matmul linear": _matrix_product,
    "dot_general": _dot_general,
    "conv1d conv2d conv3d conv_transpose2d": _convolution,
    "layer_norm rms_norm": {1: _NEAR_ONE, 2: _SMALL},
    "batch_norm_inference": {1: _NEAR_ONE, 2: _SMALL, 3: _SMALL, 4: _NEAR_ONE},
    "embedding embedding_backward": lambda call: {0: _below(call.input(1).height)},
    "gather scatter": _along_dim,
    "slice_dynamic": {1: _below(1)},
    "sampling": {2: Domain(1, 32), 3: Domain(0.5, 1), 4: _NEAR_ONE},
    "update_cache": lambda call: {2: _below(call.input(0).height)},
    "paged_update_cache": _paged(table=3, position=2),
    "paged_fill_cache": lambda call: {
        2: _below(call.input(0).shape[0], distinct=True),
        3: _below(call.input(2).height, distinct=True),
    },
    "scaled_dot_product_attention_decode": lambda call: {4: _below(call.input(1).height)},
    "paged_scaled_dot_product_attention_decode": lambda call: _paged(3, len(call.inputs) - 2)(call),
    "paged_flash_multi_latent_attention_decode": _paged(table=3, position=5),
    "chunked_scaled_dot_product_attention": lambda call: {**_paged(3, 4)(call), 4: _below(1)},
}
_NEEDS = {op: needs for ops, needs in _NEEDS_BY_OPS.items() for op in ops.split()}

_KEEP_SIGN = frozenset({"add", "multiply", "div", "divide", "sum", "mean", "max", "min", "sqrt"})
"""Ops whose result is positive if their operands are."""
_PRODUCTS = frozenset({"matmul", "dot_general"})


def _keeps_values(op: str) -> bool:
    return op in CONVERSIONS or (op in KERNELS.entries and only_moves(op))


def _lifted_scalars(function: Function) -> list[int]:
    """Front ends turn literals, such as the 1 of `1 - mask`, into arguments. They are given 1."""
    ports = (port for port in function.inputs if port.role is Role.CONSTANT)
    return [port.tensor for port in ports if port.spec.shape == () and port.declared.is_float]


def _greatest_constants(
    function: Function, callees: Mapping[str, Function]
) -> dict[int | None, float]:
    """The greatest element of each tensor that is a small constant, or a rearrangement of one."""
    greatest: dict[int | None, float] = dict.fromkeys(_lifted_scalars(function), 1)
    for call, operands, results, _ in function.instructions:
        if call.op == LOAD_CACHED:
            callee = callees[call.params["callee"]]
            inner = _greatest_constants(callee, callees)
            pairs = zip(results, callee.outputs, strict=True)
            greatest |= {ours: inner[port.tensor] for ours, port in pairs if port.tensor in inner}
        elif call.op == "full":
            greatest[results[0]] = call.params["fill_value"]
        elif call.op == "constant" and 0 < call.output.volume <= 1 << 16:
            greatest[results[0]] = float(np.max(to_array(call.params["value"])))
        elif results and len(operands) == 1 and operands[0] in greatest and _keeps_values(call.op):
            greatest[results[0]] = greatest[operands[0]]
    return greatest


def _index_operands(step: Instruction, index: Domain, constants: Constants) -> Needs:
    """For arithmetic that makes an index. Where its effect is unknown, zeros are safe."""
    call = step.call
    known = [constants[tensor] for tensor in step.operands if tensor in constants]
    high = 0
    if call.op in ("where", "maximum", "minimum", "clamp_scalar", "clamp_tensor", "subtract"):
        high = index.high
    elif call.op == "add":
        # Adding a whole dimension only wraps negative indices, and none are generated.
        offset = known[0] if known else index.high / 2
        high = index.high if offset > index.high else index.high - max(offset, 0)
    elif call.op == "multiply" and known:
        high = index.high / max(known[0], 1)
    elif call.op in _PRODUCTS and known:
        high = index.high / max(known[0], 1) / call.input(0).width
    return dict.fromkeys(range(len(step.operands)), _below(int(high) + 1))


def _inherited(step: Instruction, need: Domain, constants: Constants) -> Needs:
    """What the operands must be for the result to meet `need`."""
    call = step.call
    if _keeps_values(call.op):
        data = {"concat": range(len(step.operands)), "embedding": [1]}.get(call.op, [0])
        return dict.fromkeys(data, need)
    if need.low == 0 and need.high < inf:
        return _index_operands(step, need, constants)
    is_square = len(step.operands) == 2 and step.operands[0] == step.operands[1]
    if need.low > 0 and call.op in _KEEP_SIGN and not is_square:
        return dict.fromkeys(range(len(step.operands)), _POSITIVE)
    return {}


def _own_needs(step: Instruction, constants: Constants) -> Needs:
    if step.call.op.startswith("pow") and constants.get(step.operands[-1], 0.5) in (2, 3, 4):
        return {}
    if step.call.op == "subtract" and constants.get(step.operands[0]) == 1:
        return {1: _MASK}
    needs = _NEEDS.get(step.call.op, {})
    return needs(step.call) if callable(needs) else needs


def argument_domains(
    function: Function, callees: Mapping[str, Function], results: Mapping[int, Domain] = {}
) -> list[Domain]:
    """A domain for each argument. `results` has what a caller needs, by tensor id."""
    domains = {**results, **dict.fromkeys(_lifted_scalars(function), Domain(1, 1))}
    constants = _greatest_constants(function, callees)
    for step in reversed(function.instructions):
        wanted = [domains.get(tensor, ANY) for tensor in step.results]
        if step.call.op == LOAD_CACHED:
            callee = callees[step.call.params["callee"]]
            returned = {
                port.tensor: need for port, need in zip(callee.outputs, wanted, strict=True)
            }
            needs = list(enumerate(argument_domains(callee, callees, returned)))
        else:
            needs = list(_own_needs(step, constants).items())
            if wanted and wanted[0] != ANY:
                needs += _inherited(step, wanted[0], constants).items()
        for position, need in needs:
            if position < len(step.operands) and (tensor := step.operands[position]) is not None:
                domains[tensor] = domains.get(tensor, ANY) & need
    return [domains.get(port.tensor, ANY) for port in function.inputs]
