"""Replaces calls and composites by the bodies of their functions."""

from graphlib import CycleError, TopologicalSorter

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.passes.rewriting import replace

MAX_INLINED_OPS = 1_000_000


class Inline(ModulePass):
    """Inlines every call and composite, then drops the private functions that nothing uses."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_calls(op)


def inline_calls(wrapper: Operation) -> None:
    functions: dict[str, FuncOp] = {}
    for op in wrapper.regions[0].ops:
        if isinstance(op, FuncOp):
            functions[op.sym_name.data] = op
        elif op.regions:
            inline_calls(op)
    order = _callees_first(functions)
    _check_size(order, functions)
    for name in order:
        for call in _calls(functions[name]):
            _inline(call, functions[ttcore.callee_name(call)])
    used = {ttcore.callee_name(op) for function in functions.values() for op in _body(function)}
    for name, function in functions.items():
        if name not in used and not ttcore.is_public(function):
            function.detach()
            function.erase()


def _body(function: FuncOp) -> list[Operation]:
    return [] if function.is_declaration else list(function.body.ops)


def _calls(function: FuncOp) -> list[Operation]:
    """Before planning, what is run once is inlined too: it will be found and hoisted again."""
    is_planned = ttcore.is_planned(function)
    kinds = (CallOp, ttcore.CompositeOp, *([] if is_planned else [ttcore.LoadCachedOp]))
    return [op for op in _body(function) if isinstance(op, kinds)]


def _callees_first(functions: dict[str, FuncOp]) -> list[str]:
    callees = {name: set(map(ttcore.callee_name, _body(f))) - {""} for name, f in functions.items()}
    try:
        return list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        path = " calls ".join(f"@{name}" for name in cycle)
        raise op_error(functions[cycle[0]], f"is recursive: {path}") from None


def _check_size(order: list[str], functions: dict[str, FuncOp]) -> None:
    """Before any work, since nested calls can grow a program exponentially."""
    sizes: dict[str, int] = {}
    added = 0
    for name in order:
        inlined = sum(sizes[ttcore.callee_name(call)] for call in _calls(functions[name]))
        sizes[name] = len(_body(functions[name])) + inlined
        added += inlined
        if added > MAX_INLINED_OPS:
            raise op_error(
                functions[name], f"inlines more than the limit of {MAX_INLINED_OPS:,} ops"
            )


def _inline(call: Operation, callee: FuncOp) -> None:
    if callee.is_declaration:
        raise op_error(call, f"calls @{callee.sym_name.data}, which has no body")
    assert call.parent is not None
    values: dict[SSAValue, SSAValue] = dict(zip(callee.args, call.operands, strict=True))
    for op in callee.body.ops:
        if isinstance(op, ReturnOp):
            replace(call, [values[value] for value in op.operands])
        else:
            call.parent.insert_op_before(op.clone_without_regions(values), call)
