"""Converts a parsed module: each public function becomes one block of TTIR, calls inlined."""

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import FullArgSpec, getfullargspec
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import (
    NOWHERE,
    Diagnostic,
    Origin,
    SourceError,
    location,
    op_error,
    origin_in,
    origin_of,
)
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, is_tensor, spec_of
from ttmlir_py.dialects.verifier import verify
from ttmlir_py.frontends.stablehlo.conversion import CONVERTERS, HloBuilder, Unsupported, Values
from ttmlir_py.frontends.stablehlo.parser import HloOp
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.rewriting import erase_unused, functions

MAX_OPS = 100_000
"""In one module, with its calls inlined and its loops unrolled."""
MAX_CALL_DEPTH = 64

_CUSTOM_CALL = "stablehlo.custom_call"
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    struct.error,
)
"""How a converter fails on attributes of the wrong kind or length."""


def convert_module(module: ModuleOp, constants: Sequence[Dense] = ()) -> ModuleOp:
    """`constants` take the place of the first arguments of `main`."""
    foreign = [op for op in module.walk() if isinstance(op, HloOp)]
    if not foreign and not constants:
        return module
    importer = _Importer(_by_name(module))
    # JAX leaves the comparators of custom calls public.
    helpers = [op.params.get("called_computations") for op in foreign if op.name == _CUSTOM_CALL]
    entries = [
        function
        for name, function in importer.functions.items()
        if ttcore.is_public(function) and (name,) not in helpers
    ]
    converted = ModuleOp(
        [importer.convert(function, constants) for function in entries], _ours(module.attributes)
    )
    if importer.refusals:
        raise SourceError(sorted(importer.refusals.values(), key=lambda each: each.origin.offset))
    converted.location = module.location
    verify(converted)
    return converted


def _by_name(module: ModuleOp) -> dict[str, FuncOp]:
    found: dict[str, FuncOp] = {}
    for function in functions(module):
        if found.setdefault(function.sym_name.data, function) is not function:
            raise op_error(function, "has the name of an earlier one; convert each module apart")
    return found


class _Importer(HloBuilder):
    def __init__(self, functions: Mapping[str, FuncOp]) -> None:
        super().__init__(Block())
        self.functions = functions
        self.refusals: dict[str, Diagnostic] = {}
        """Conversion goes on past what is unsupported, so that one run names it all."""
        self._values: dict[SSAValue, SSAValue] = {}
        self._fills: dict[tuple[Shape, str, DataType], SSAValue] = {}
        self._caller = NOWHERE
        self._is_elementwise = False
        self._depth = self._count = 0

    def convert(self, function: FuncOp, constants: Sequence[Dense]) -> FuncOp:
        arguments = function.args[len(constants) :]
        self._place = self._block = block = Block(arg_types=[each.type for each in arguments])
        self.location = function.location
        self._fills.clear()
        try:
            results = self.inline(function.body, [*map(self.constant, constants), *block.args])
        except VerifyException as error:
            raise op_error(function, str(error)) from None
        block.add_op(ReturnOp.create(operands=results, location=function.location))
        erase_unused(block)
        types = [each.type for each in block.args], [each.type for each in results]
        new = FuncOp(function.sym_name.data, types, Region(block), "public")
        new.location = function.location
        entries = list(map(_ours, ttcore.argument_attributes(function)[len(constants) :]))
        names = [origin_in(each.location).name for each in arguments]
        if all(names) and len(set(names)) == len(names):
            for entry, name in zip(entries, names, strict=True):
                entry.setdefault(ttcore.NAME, StringAttr(name))
        ttcore.set_argument_attributes(new, entries)
        ttcore.set_result_attributes(new, list(map(_ours, ttcore.result_attributes(function))))
        return new

    def full(self, shape: Shape, fill_value: float, dtype: DataType) -> SSAValue:
        """Each is built once, since a third of what JAX prints is the same few fills."""
        key = shape, repr(fill_value), dtype  # As numbers, -0.0 would be taken for 0.0.
        if key not in self._fills:
            self._fills[key] = super().full(shape, fill_value, dtype)
        return self._fills[key]

    def body_of(self, function: str) -> Region:
        require(function in self.functions, f"calls @{function}, which has no body")
        return self.functions[function].body

    def inline(self, region: Region, arguments: Values, elementwise: bool = False) -> Values:
        require(self._depth < MAX_CALL_DEPTH, f"is recursive, or over {MAX_CALL_DEPTH} calls deep")
        require(len(region.blocks) == 1, "must have one block in each region")
        returned = region.block.last_op
        require(isinstance(returned, ReturnOp), "must end each region with a return")
        assert returned is not None
        state = vars(self).get("op"), self.location, self._caller, self._is_elementwise
        self._is_elementwise |= elementwise
        if self._depth and isinstance(region.parent, FuncOp):
            self._caller = origin_in(self.location)
        self._depth += 1
        try:
            self._bind(region.block.args, arguments, "passes")
            for op in region.block.ops:
                if op is not returned:
                    self._convert_op(op)
            return [self._values[value] for value in returned.operands]
        finally:
            self._depth -= 1
            self.op, self.location, self._caller, self._is_elementwise = state  # pyright: ignore[reportAttributeAccessIssue]

    def _bind(self, declared: Values, values: Values, verb: str) -> None:
        view = dtype_of if self._is_elementwise else spec_of
        if not all(map(is_tensor, declared)) or [*map(view, declared)] != [*map(view, values)]:
            found, wanted = (", ".join(str(v.type) for v in each) for each in (values, declared))
            raise VerifyException(f"{verb} ({found}), but ({wanted}) is declared")
        self._values.update(zip(declared, values, strict=True))

    def _convert_op(self, op: Operation) -> None:
        # The op that a reduction `applies` has no place but the reduction's.
        if origin_of(op) is not NOWHERE:
            self.location = location(_within(self._caller, origin_of(op)))
        origin = origin_in(self.location)
        self._count += 1
        try:
            require(self._count <= MAX_OPS, f"takes the program past {MAX_OPS:,} ops, the limit")
            self._bind(op.results, self._results(op), "gives")
        except Unsupported as case:
            message = f"'{op.name}' op is not supported {case}".rstrip()
            self.refusals.setdefault(message, Diagnostic(message, origin))
            for result in op.results:
                self._values[result] = self._block.insert_arg(result.type, len(self._block.args))
        except VerifyException as error:
            raise SourceError([Diagnostic(f"'{op.name}' op {error}", origin)]) from None
        except _MALFORMED as error:
            message = f"'{op.name}' op has operands or attributes that do not agree ({error!r})"
            raise SourceError([Diagnostic(message, origin)]) from None

    def _results(self, op: Operation) -> Values:
        operands = [self._values[value] for value in op.operands]
        if isinstance(op, CallOp):
            return self.inline(self.body_of(ttcore.callee_name(op)), operands)
        if not isinstance(op, HloOp):
            raise Unsupported("among StableHLO ops")
        specs = list(map(spec_of, op.results))
        if specs and not any(spec.volume for spec in specs):
            return [self.full(spec.shape, 0, spec.dtype) for spec in specs]
        converter = _converter_for(op)
        self.op = op
        results = converter(self, *operands, **_keywords(converter, op))
        results = [results] if isinstance(results, SSAValue) else results
        require(len(results) == len(specs), f"has {len(results)} result(s), not {len(specs)}")
        return [self.cast(value, spec.dtype) for value, spec in zip(results, specs, strict=True)]


def _converter_for(op: HloOp) -> Callable[..., Any]:
    target = f"@{op.params['call_target_name']}" if op.name == _CUSTOM_CALL else ""
    # `jax.export` writes the ops of CHLO as custom calls.
    name = target.replace("@mhlo.", "chlo.") or op.mnemonic
    if name not in CONVERTERS.entries:
        raise Unsupported(target and f"with the target {target}")
    return CONVERTERS.entries[name]


@cache
def _signature(converter: Callable[..., Any]) -> FullArgSpec:
    return getfullargspec(converter)


def _keywords(converter: Callable[..., Any], op: HloOp) -> dict[str, Any]:
    signature = _signature(converter)
    wanted, count = len(signature.args) - 1, len(op.operands)
    is_enough = count >= wanted if signature.varargs else count == wanted
    require(is_enough, f"takes {wanted} operand(s), but has {count}")
    for name in signature.kwonlyargs:
        is_known = name in op.params or name in (signature.kwonlydefaults or ())
        require(is_known, f"requires attribute '{name}'")
    return {name: op.params[name] for name in signature.kwonlyargs if name in op.params}


def _within(caller: Origin, origin: Origin) -> Origin:
    """An op of a called function is named under the call, whose place fills in for its own."""
    if caller is NOWHERE:
        return origin
    if not origin.positions:
        return caller
    name = "/".join(filter(None, (caller.name, origin.name)))
    return origin._replace(name=name, positions=(*origin.positions, *caller.positions[1:])[:2])


def _ours(attributes: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """Those of JAX and Shardy, such as shardings, do not change what a function computes."""
    return {name: value for name, value in attributes.items() if name in ttcore.DISCARDABLE}
