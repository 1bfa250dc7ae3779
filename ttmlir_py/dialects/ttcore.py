"""The TTCore dialect: the structure of a module, and what it knows about the system."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Data, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.attributes.syntax import WholeText, take
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import System
from ttmlir_py.schemas.records import Role

SYSTEM_DESC = "ttcore.system_desc"
MESHES = "ttcore.meshes"
ARGUMENT_TYPE = "ttcore.argument_type"
PLAN = "ttnn.plan"
DECLARED_TYPE = "ttcore.declared_type"
"""On an argument or a result: its element type in the source, where the device has another."""
NAME = "ttir.name"
WHOLE = "ttnn.whole"
"""On an argument or a result that is one chip's part: the whole's `shape`, and its `shard_dims`."""
RANGE = "ttnn.range"
"""On an integer argument: its least and greatest values for which the program is right."""

DISCARDABLE: dict[str, codecs.Codec[Any]] = {
    SYSTEM_DESC: codecs.named(SYSTEM_DESC),
    MESHES: codecs.named(MESHES),
    ARGUMENT_TYPE: codecs.named(ARGUMENT_TYPE),
    PLAN: codecs.PARAMS,
    DECLARED_TYPE: codecs.DATA_TYPE,
    NAME: codecs.STRING,
    WHOLE: codecs.PARAMS,
    RANGE: codecs.I64_ARRAY,
    "ttcore.weight_dtype": codecs.STRING,
    "ttnn.l1_small_size": codecs.I64,
    "ttnn.dispatch": codecs.STRING,
    "ttnn.trace": codecs.BOOL,
}
"""The attributes outside an op's own that passes read. The verifier checks their kinds."""


class _Wrapper(IRDLOperation):
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), IsolatedFromAbove())

    @classmethod
    def around(cls, module: ModuleOp) -> Self:
        return cls.create(regions=[Region(Block([module]))], location=module.location)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls.create(regions=[parser.parse_region()])
        op.attributes.update({} if attributes is None else attributes.data)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)


@irdl_op_definition
class DeviceModuleOp(_Wrapper):
    """Holds the module of functions that run on the device."""

    name = "ttcore.device_module"


@irdl_op_definition
class CPUModuleOp(_Wrapper):
    """Holds the module of functions that upstream hoists to the host."""

    name = "ttcore.cpu_module"


class DeviceAttr(WholeText, Data[str]):
    """Kept as text: all of it follows from the system, and xDSL has no semi-affine maps."""

    name = "ttcore.device"

    def text(self) -> str:
        return f"#{self.name}{self.data}"


_DEVICE = re.compile(r"(?:#ttcore\.device)?(<(?:->|[^<>]|<(?:->|[^<>])*+>)*+>)")
_MESH_SHAPE = re.compile(r"meshShape = (\d{1,9})x(\d{1,9})")


@irdl_op_definition
class DeviceOp(IRDLOperation):
    """The grid of cores and the chips that the module's functions use."""

    name = "ttcore.device"
    sym_name = prop_def(StringAttr)
    device_attr = prop_def(DeviceAttr)

    @classmethod
    def describing(cls, system: System, mesh_shape: tuple[int, int]) -> Self:
        chips = system.chips[: mesh_shape[0] * mesh_shape[1]]
        rows, columns = (min(sizes) for sizes in zip(*(chip.grid for chip in chips), strict=True))
        banks = chips[0].num_dram_channels
        offset = "(d0 * s1) * (s2 * (s3 * s6)) + d1 * (s2 * (s3 * s6)) + d2"
        page = f"(({offset}) floordiv s4)"
        text = (
            f"<workerGrid = #ttcore.grid<{rows}x{columns}, "
            "virt_to_physical_map = (d0, d1) -> (0, d0, d1), "
            "physical_to_virt_map = (d0, d1, d2) -> (d1, d2)>, "
            f"dramGrid = #ttcore.grid<1x{banks}>, "
            "l1Map = (d0, d1, d2)[s0] -> (0, d0, d1, d2 + s0), "
            f"dramMap = (d0, d1, d2)[s0, s1, s2, s3, s4, s5, s6] -> (0, 0, {page} mod {banks}, "
            f"({page} floordiv {banks}) * s4 + ({offset}) mod s4 + s5), "
            f"meshShape = {mesh_shape[0]}x{mesh_shape[1]}, chipIds = {list(range(len(chips)))}>"
        )
        return cls._named(StringAttr("default_device"), text)

    @classmethod
    def _named(cls, name: StringAttr, text: str) -> Self:
        return cls.create(properties={"sym_name": name, "device_attr": DeviceAttr(text)})

    @property
    def mesh_shape(self) -> tuple[int, int]:
        match = _MESH_SHAPE.search(self.device_attr.data)
        return (1, 1) if match is None else (int(match[1]), int(match[2]))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        parser.parse_punctuation("=")
        if (match := take(parser, _DEVICE)) is None:
            parser.raise_error("expected the device's description in angle brackets")
        return cls._named(name, " ".join(match[1].split()))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        printer.print_string(f" = {self.device_attr.data}")


@irdl_op_definition
class LoadCachedOp(IRDLOperation):
    """Calls a function the first time, and gives the same results from then on."""

    name = "ttcore.load_cached"
    inputs = var_operand_def()
    outputs = var_result_def()
    callee = prop_def(SymbolRefAttr)

    @classmethod
    def calling(cls, callee: FuncOp, inputs: Sequence[SSAValue]) -> Self:
        return cls.create(
            operands=inputs,
            result_types=callee.function_type.outputs.data,
            properties={"callee": SymbolRefAttr(callee.sym_name)},
            location=callee.location,
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            callee = SymbolRefAttr(parser.parse_symbol_name())
            parser.parse_punctuation(",")
            inputs = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, parser.parse_unresolved_operand
            )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start = parser.pos
        type = parser.parse_function_type()
        return cls.create(
            operands=parser.resolve_operands(inputs, type.inputs.data, start),
            result_types=type.outputs.data,
            properties={"callee": callee},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_attribute(self.callee)
            printer.print_string(", ")
            with printer.in_square_brackets():
                printer.print_list(self.inputs, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_operation_type(self)


@irdl_op_definition
class CompositeOp(IRDLOperation):
    """A named operation that means what its `decomposition`, a function, computes."""

    name = "ttcore.composite"
    inputs = var_operand_def()
    outputs = var_result_def()
    composite_name = prop_def(StringAttr)
    decomposition = prop_def(SymbolRefAttr)
    composite_attributes = opt_prop_def(DictionaryAttr)


OPS = (DeviceModuleOp, CPUModuleOp, DeviceOp, LoadCachedOp, CompositeOp)


def is_compiled(op_name: str) -> bool:
    return op_name.startswith(("ttnn.", LoadCachedOp.name))


def callee_name(op: Operation) -> str:
    """The function that a call, a `load_cached` or a composite runs; empty for any other op."""
    symbol = op.properties.get("callee") or op.properties.get("decomposition")
    return symbol.string_value() if isinstance(symbol, SymbolRefAttr) else ""


def discardable(attributes: Mapping[str, Attribute], name: str) -> Any:
    """The plain value of one of `DISCARDABLE`, or None."""
    attribute = attributes.get(name)
    return None if attribute is None else DISCARDABLE[name].decode(attribute)


def set_discardable(attributes: dict[str, Attribute], name: str, value: Any) -> None:
    attributes[name] = DISCARDABLE[name].encode(value)


def is_planned(op: Operation) -> bool:
    """Whether a module is TTNN already: a function in it has tensors with layouts, or a device."""
    if not isinstance(op, FuncOp):
        return any(is_planned(inner) for region in op.regions for inner in region.ops)
    if op.is_declaration:
        return False
    first, last = op.body.block.first_op, op.body.block.last_op
    assert first is not None and last is not None
    values = (*op.args[:1], *first.results, *last.operands[:1])
    return any(not is_tensor(value) or spec_of(value).memory for value in values)


def is_public(function: FuncOp) -> bool:
    return function.sym_visibility is None or function.sym_visibility.data == "public"


def device_module(module: ModuleOp) -> ModuleOp:
    """The module that holds the program: the one in `ttcore.device_module`, or else `module`."""
    for op in module.ops:
        if isinstance(op, DeviceModuleOp) and isinstance(op.body.block.first_op, ModuleOp):
            return op.body.block.first_op
    return module


def find_system(module: ModuleOp) -> System | None:
    """The registered system, whether `module` is the outer module or the device's."""
    return discardable(module.attributes | device_module(module).attributes, SYSTEM_DESC)


def system_of(module: ModuleOp) -> System:
    system = find_system(module)
    if system is None:
        raise CompileError("the module has no system descriptor; run --ttcore-register-device")
    return system


def mesh_shape_of(module: ModuleOp) -> tuple[int, ...]:
    """The device's mesh; before a device is registered, the first that the module declares."""
    inner = device_module(module)
    for op in inner.ops:
        if isinstance(op, DeviceOp):
            return op.mesh_shape
    meshes = discardable(module.attributes | inner.attributes, MESHES)
    return meshes[0][1] if meshes else (1, 1)


def argument_attributes(function: FuncOp) -> list[Mapping[str, Attribute]]:
    return _entries(function.arg_attrs, len(function.function_type.inputs))


def result_attributes(function: FuncOp) -> list[Mapping[str, Attribute]]:
    return _entries(function.res_attrs, len(function.function_type.outputs))


def _entries(
    entries: ArrayAttr[DictionaryAttr] | None, count: int
) -> list[Mapping[str, Attribute]]:
    return [{}] * count if entries is None else [entry.data for entry in entries]


def set_argument_attributes(function: FuncOp, entries: Sequence[Mapping[str, Attribute]]) -> None:
    function.arg_attrs = ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None


def set_result_attributes(function: FuncOp, entries: Sequence[Mapping[str, Attribute]]) -> None:
    function.res_attrs = ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None


def roles_of(function: FuncOp) -> list[Role]:
    """The role of each argument. One that is not marked is an input."""
    words = [discardable(entry, ARGUMENT_TYPE) for entry in argument_attributes(function)]
    return [Role.INPUT if word in (None, "default") else Role(word) for word in words]


def role_attribute(role: Role) -> dict[str, Attribute]:
    return {ARGUMENT_TYPE: DISCARDABLE[ARGUMENT_TYPE].encode(role.value)}


def plan_of(op: Operation) -> Params:
    return discardable(op.attributes, PLAN) or NO_PARAMS
