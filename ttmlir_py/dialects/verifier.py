"""Checks a whole module, and reports every error rather than the first.

- Modules hold functions; a function is one block of tensor ops and calls that ends in `return`.
- Values are tensors or the device, and each is defined before its use, in the same function.
- A call matches the function that it names.
- Each op passes its own rules, and the attributes that passes rely on are of the right kind.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from xdsl.dialects.builtin import ModuleOp, TensorType, UnregisteredOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import DiagnosticException

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import Diagnostic, SourceError, op_diagnostic
from ttmlir_py.dialects.op import TensorOp, require
from ttmlir_py.dialects.types import DEVICE
from ttmlir_py.dialects.unsupported import DESTINATION_OPERAND
from ttmlir_py.hardware.params import Params

_CALLS = (CallOp, ttcore.LoadCachedOp, ttcore.CompositeOp)
_WRAPPERS = (ModuleOp, ttcore.DeviceModuleOp, ttcore.CPUModuleOp)
_Passed = dict[tuple[str | int, ...], Params]


def verify(module: ModuleOp) -> None:
    if errors := find_errors(module):
        raise SourceError(errors)


def find_errors(module: ModuleOp) -> list[Diagnostic]:
    return list(_wrapper_errors(module))


def _failure(op: Operation, check: Callable[..., None], *arguments: Any) -> list[Diagnostic]:
    try:
        check(op, *arguments)
    except DiagnosticException as error:
        return [op_diagnostic(op, f"{error}{_hint(op)}")]
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        return [op_diagnostic(op, f"has operands or attributes that do not agree ({error!r})")]
    return []


def _hint(op: Operation) -> str:
    if not isinstance(op, TensorOp) or any(field.variadic for _, field in op.OPERANDS.values()):
        return ""
    has_extra = len(op.operands) > len(op.OPERANDS) > 0
    is_old = has_extra and getattr(op.operands[-1].owner, "name", "") == "ttir.empty"
    return f"; {DESTINATION_OPERAND}" if is_old else ""


def _wrapper_errors(wrapper: Operation) -> Iterator[Diagnostic]:
    if errors := _failure(wrapper, _check_alone):
        yield from errors
        return
    functions: dict[str, FuncOp] = {}
    for op in wrapper.regions[0].ops:
        if isinstance(op, _WRAPPERS):
            yield from _wrapper_errors(op)
        elif isinstance(op, FuncOp):
            yield from (errors := _failure(op, _check_function))
            if not errors:
                functions[op.sym_name.data] = op
        elif isinstance(op, ttcore.DeviceOp):
            yield from _failure(op, _check_alone)
        elif not isinstance(op, UnregisteredOp):
            yield op_diagnostic(op, "must be inside a function")
    passed: _Passed = {}
    for function in functions.values():
        if function.body.blocks:
            defined: set[SSAValue] = set(function.args)
            for op in function.body.ops:
                yield from _failure(op, _check_in_function, defined, functions, passed)
                defined.update(op.results)


def _check_alone(op: Operation) -> None:
    op.verify_()
    _check_attributes(op.attributes)


def _check_function(function: FuncOp) -> None:
    require(len(function.regions) == 1, "must have one region")
    require(len(function.body.blocks) <= 1, "must have one block: control flow is not supported")
    _check_alone(function)
    signature = function.function_type
    _check_types([*signature.inputs, *signature.outputs])
    for entries, types in [
        (ttcore.argument_attributes(function), signature.inputs),
        (ttcore.result_attributes(function), signature.outputs),
    ]:
        require(len(entries) == len(types), "must have attributes for each argument and result")
        for entry in entries:
            _check_attributes(entry)
    require(function.is_declaration or function.get_return_op(), "must end with 'return'")


def _check_in_function(
    op: Operation, defined: set[SSAValue], functions: dict[str, FuncOp], passed: _Passed
) -> None:
    require(defined.issuperset(op.operands), "uses a value that is not defined before it")
    if isinstance(op, TensorOp):
        require(not op.regions and not op.successors, "takes no region or successor")
        _check_tensor_op(op, passed)
    elif isinstance(op, ReturnOp):
        require(op.next_op is None, "must be the last op of its function")
        function = op.parent_op()
        assert isinstance(function, FuncOp)
        _check_match("returns", op.operand_types, function.function_type.outputs.data, function)
    elif isinstance(op, _CALLS):
        _check_call(op, functions)
    else:
        require(isinstance(op, UnregisteredOp), "cannot be inside a function")


def _check_tensor_op(op: TensorOp, passed: _Passed) -> None:
    """Ops alike in all that their rules can see share a verdict and `params`."""
    attributes = (*op.properties.values(), *op.attributes.values())
    makers = [type(value.owner) for value in op.operands]
    parts = (*attributes, *op.operand_types, *op.result_types, *makers)
    key = (op.name, len(op.results), *op.properties, *op.attributes, *map(id, parts))
    if key in passed:
        op.params = passed[key]
        return
    _check_types(op.result_types)
    makes_device = DEVICE in op.result_types
    require(not makes_device or op.name == "ttnn.get_device", "must give tensors")
    tensors = op.operand_types[:-1] if ttcore.is_compiled(op.name) else op.operand_types
    require(DEVICE not in tensors, "has the device in place of a tensor")
    _check_alone(op)
    passed[key] = op.params


def _check_call(op: Operation, functions: dict[str, FuncOp]) -> None:
    name = ttcore.callee_name(op)
    require(name in functions, f"calls @{name}, which is not a valid function of this module")
    callee = functions[name]
    _check_match("passes", op.operand_types, callee.function_type.inputs.data, callee)
    _check_match("expects", op.result_types, callee.function_type.outputs.data, callee)


def _check_match(
    verb: str, found: Iterable[Attribute], declared: Iterable[Attribute], function: FuncOp
) -> None:
    if list(found) != list(declared):
        found_text, declared_text = (", ".join(map(str, types)) for types in (found, declared))
        name = function.sym_name.data
        require(False, f"{verb} ({found_text}), but @{name} is declared with ({declared_text})")


def _check_types(types: Iterable[Attribute]) -> None:
    for given in types:
        if type(given) is not TensorType and given is not DEVICE:
            require(False, f"has a value of type {given}, but only tensors are supported")


def _check_attributes(attributes: Mapping[str, Attribute]) -> None:
    for name in attributes.keys() & ttcore.DISCARDABLE.keys():
        try:
            ttcore.discardable(attributes, name)
        except TypeError:
            require(False, f"attribute '{name}' must be {ttcore.DISCARDABLE[name].description}")
