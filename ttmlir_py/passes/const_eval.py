"""Moves the work that depends only on parameters and constants into functions that run once."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttcore import LoadCachedOp
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.base import FunctionPass
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.effects import is_written

FUNCTION_TYPE = "tt.function_type"
CONST_EVAL = StringAttr("const_eval")


class HoistConstEval(FunctionPass):
    """Each connected piece of constant work becomes one function behind `ttcore.load_cached`."""

    name = "const-eval-hoist-transform"

    def run(self, function: FuncOp) -> None:
        if function.attributes.get(FUNCTION_TYPE) != CONST_EVAL:
            _hoist(function)


def _hoist(function: FuncOp) -> None:
    block, container = function.body.block, function.parent
    assert container is not None
    _unshare_host_constants(block)
    calls = []
    for index, ops in enumerate(_connected(_run_once(function))):
        callee, call = _outline(ops, f"{function.sym_name.data}_const_eval_{index}")
        container.insert_op_before(callee, function)
        calls.append(call)
    # First of all, while L1 is empty.
    assert block.first_op is not None
    block.insert_ops_before(calls, block.first_op)


def _unshare_host_constants(block: Block) -> None:
    """Each use gets its own op, which copies no data, so that it ties no two weights together.

    Two programs can then share a weight, whatever else each does with it.
    """
    for op in list(block.ops):
        is_source = isinstance(op, TensorOp) and not op.operands and not op.IS_RANDOM
        if not is_source or not is_tensor(value := op.results[0]) or is_written(value):
            continue
        for use in list(value.uses)[1:] if spec_of(value).space is Space.HOST else ():
            block.insert_op_before(copy := op.clone(), op)
            use.operation.operands[use.index] = copy.results[0]


def _run_once(function: FuncOp) -> list[Operation]:
    """The constant ops, less those whose results would hold on to L1 between calls."""
    constants = Constants(function)
    ops = list(function.body.block.ops)
    hoisted = {op for op in ops if op.results and op.results[0] in constants}
    for op in reversed(ops):
        if op in hoisted and any(_is_needed_in_l1(result, hoisted) for result in op.results):
            _drop_with_dependents(op, hoisted)
    frees = {op for op in ops if _is_free(op) and op.operands[0].owner in hoisted}
    return [op for op in ops if op in hoisted or op in frees]


def _is_free(op: Operation) -> bool:
    return isinstance(op, ttnn.DeallocateOp)


def _is_needed_in_l1(value: SSAValue, hoisted: set[Operation]) -> bool:
    users = (use.operation for use in value.uses)
    return spec_of(value).space is Space.L1 and any(
        user not in hoisted and not _is_free(user) for user in users
    )


def _drop_with_dependents(op: Operation, hoisted: set[Operation]) -> None:
    pending = [op]
    while pending:
        dropped = pending.pop()
        hoisted.discard(dropped)
        users = (use.operation for result in dropped.results for use in result.uses)
        producers = (value.owner for value in dropped.operands if spec_of(value).space is Space.L1)
        pending += [o for o in (*users, *producers) if isinstance(o, Operation) and o in hoisted]


def _connected(ops: Sequence[Operation]) -> list[list[Operation]]:
    leaders = {op: op for op in ops}

    def leader(op: Operation) -> Operation:
        while leaders[op] is not op:
            leaders[op] = leaders[leaders[op]]
            op = leaders[op]
        return op

    for op in ops:
        for operand in op.operands:
            if isinstance(owner := operand.owner, Operation) and owner in leaders:
                leaders[leader(op)] = leader(owner)
    groups: dict[Operation, list[Operation]] = defaultdict(list)
    for op in ops:
        groups[leader(op)].append(op)
    return list(groups.values())


def _outline(ops: Sequence[Operation], name: str) -> tuple[FuncOp, LoadCachedOp]:
    inside = set(ops)
    operands = (value for op in ops for value in op.operands)
    inputs = list(dict.fromkeys(value for value in operands if value.owner not in inside))
    outputs = [
        result
        for op in ops
        for result in op.results
        if any(use.operation not in inside for use in result.uses)
    ]
    body = Block(arg_types=[value.type for value in inputs])
    location = ops[0].location
    types = ([value.type for value in inputs], [value.type for value in outputs])
    callee = FuncOp(name, types, Region(body), "private")
    callee.attributes[FUNCTION_TYPE] = CONST_EVAL
    callee.location = location
    call = LoadCachedOp.calling(callee, inputs)
    for value, argument in zip(inputs, body.args, strict=True):
        value.replace_uses_with_if(argument, lambda use: use.operation in inside)
    for value, result in zip(outputs, call.results, strict=True):
        value.replace_uses_with_if(result, lambda use: use.operation not in inside)
    for op in ops:
        op.detach()
    body.add_ops([*ops, ReturnOp.create(operands=outputs, location=location)])
    return callee, call
