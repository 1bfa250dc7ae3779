"""Ops. One in generic form on one line is cut by a regular expression, and xDSL reads the rest."""

import importlib
import re
import warnings
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, LocationAttr, ModuleOp, UnregisteredOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import (
    Diagnostic,
    Note,
    Origin,
    Source,
    location,
    location_text,
    op_error,
    origin_in,
)
from ttmlir_py.dialects.op import OPS, TensorOp
from ttmlir_py.dialects.parser.attributes import AttributeParser
from ttmlir_py.dialects.parser.locations import Locations
from ttmlir_py.dialects.unsupported import unknown_op_message
from ttmlir_py.spelling import suggestion

Dictionaries = tuple[dict[str, Attribute], dict[str, Attribute]]

_STRUCTURE: dict[str, type[Operation]] = {
    **{op.name: op for op in (ModuleOp, func.FuncOp, func.CallOp, func.ReturnOp, *ttcore.OPS)},
    "module": ModuleOp,
    "call": func.CallOp,
    "return": func.ReturnOp,
}
# The bound on its length keeps a file without line breaks linear.
_LINE = re.compile(r'(?:%([\w$.-]++) = )?("[\w.]++")\(([%\w$.#, -]*+)\)(.{0,4000}+)$', re.MULTILINE)
_LOCATION = re.compile(r"loc\s*\(")


class ModuleParser(AttributeParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._locations = Locations(source)
        self.unknown_ops: dict[str, Diagnostic] = {}
        """Parsing goes on past these, so that one run names them all."""

    def find_op(self, name: str) -> type[Operation] | None:
        if name not in OPS and name.startswith(("ttir.", "ttnn.")):
            importlib.import_module(f"ttmlir_py.dialects.{name.partition('.')[0]}")
        return OPS.get(name) or _STRUCTURE.get(name)

    def parse_operation(self) -> Operation:
        start = self.pos
        line = _LINE.match(self.source.text, start)
        if line is not None:
            try:
                if (op := self._parse_line(line)) is not None:
                    return op
            except ParseError:
                pass  # The line may have been cut wrongly; if not, the error comes again below.
            self._resume_from(start)
        return self._parse_tokens()

    def _parse_line(self, line: re.Match[str]) -> Operation | None:
        """None for anything unusual or wrong."""
        result, name, operand_text, rest = line.groups()
        op_type = OPS.get(name[1:-1])
        dictionary_text, colon, type_text = rest.partition(" loc(")[0].rpartition(" : (")
        if op_type is None or not colon or result in self.ssa_values or "//" in type_text:
            return None
        start = line.start(4)
        middle = start + len(dictionary_text)
        end = middle + len(colon) + len(type_text)
        dictionaries = self.parse_span(
            name, start, middle, lambda: self._parse_dictionaries(op_type)
        )
        signature = self.parse_span("->", middle + len(" : "), end, self.parse_function_type)
        if dictionaries is None or signature is None:
            return None
        operands = self._resolve_names(operand_text, signature)
        if operands is None or (result and len(signature.outputs.data) != 1):
            return None
        if end < line.end():
            given, end = self._locations.read(end + len(" loc("))
            self._resume_from(end)
        else:
            self._resume_from(end)
            given = origin_in(self.parse_optional_location())
        op = op_type.create(
            operands=operands,
            result_types=signature.outputs.data,
            properties=dictionaries[0],
            attributes=dictionaries[1],
            location=self._locate(op_type.name, line.start(2), given),
        )
        if result:
            self.ssa_values[result] = op.results
        return op

    def _parse_dictionaries(self, op_type: type[TensorOp]) -> Dictionaries | None:
        properties = self.parse_optional_properties_dict()
        attributes = self.parse_optional_attr_dict()
        declared = op_type.get_irdl_definition().properties
        for name in declared:
            if name in attributes and name not in properties:
                properties[name] = attributes.pop(name)
        is_plain = properties.keys() <= declared.keys() and all("." in key for key in attributes)
        return (properties, attributes) if is_plain else None

    def _resolve_names(self, text: str, signature: FunctionType) -> list[SSAValue] | None:
        names = text.split(", ") if text else []
        types = signature.inputs.data
        if len(names) != len(types):
            return None
        operands: list[SSAValue] = []
        for name, type in zip(names, types, strict=True):
            values = self.ssa_values.get(name[1:])
            if not values or values[0].type is not type or name[0] != "%":
                return None
            operands.append(values[0])
        return operands

    def _parse_tokens(self) -> Operation:
        results = self._parse_op_result_list()
        start = self.pos
        name = self.parse_optional_str_literal()
        op = self._parse_custom() if name is None else self._parse_generic(name, start)
        op.location = self._locate(
            op.name, start, origin_in(self.parse_optional_location() or op.location)
        )
        if isinstance(op, TensorOp):
            _sort_out_stray_attributes(op)
        named = sum(count for _, count in results)
        if results and named != len(op.results):
            message = f"'{op.name}' op has {len(op.results)} result(s), but {named} are named"
            self.raise_error(message, start)
        first = 0
        for span, count in results:
            self._register_ssa_definition(span.text[1:], op.results[first : first + count], span)
            first += count
        return op

    def _parse_generic(self, name: str, start: int) -> Operation:
        op_type = self.find_op(name)
        if op_type is None:
            if name not in self.unknown_ops:
                origin = Origin(source=self.source, offset=start)
                self.unknown_ops[name] = Diagnostic(self._unknown(name), origin)
            op_type = UnregisteredOp.with_name(name)
        return self._parse_generic_operation(op_type)

    def _parse_custom(self) -> Operation:
        token = self._parse_token(MLIRTokenKind.BARE_IDENT, "expected an op")
        op_type = self.find_op(token.text)
        if op_type is None:
            self.raise_error(self._unknown(token.text), token.span)
        if token.text == "ttir.empty":
            self.parse_punctuation("(")
            self.parse_punctuation(")")
            attributes = self.parse_optional_attr_dict()
            self.parse_punctuation(":")
            return op_type.create(result_types=[self.parse_type()], attributes=attributes)
        if issubclass(op_type, TensorOp) or op_type is ttcore.CompositeOp:
            self.raise_error(f'write this op in generic form: "{token.text}"(...)', token.span)
        return op_type.parse(self)

    def _unknown(self, name: str) -> str:
        self.find_op("ttir.")
        return unknown_op_message(name, [*OPS, *_STRUCTURE])

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        if operand.operand_name not in self.ssa_values:
            message = f"{operand.span.text} is used before, or without, its definition"
            self.raise_error(message, operand.span)
        return super().resolve_operand(operand, type)

    def parse_optional_region(self, arguments: Sequence[Any] | None = None) -> Region | None:
        parse = super().parse_optional_region
        return self.nested(lambda: parse(arguments))

    def _parse_alias_def(self) -> None:
        end = self._locations.definition_ends.get(self.pos)
        if end is None:
            super()._parse_alias_def()
        else:
            self._resume_from(end)

    def parse_optional_location(self) -> LocationAttr | None:
        opening = _LOCATION.match(self.source.text, self.pos)
        if opening is None:
            return None
        origin, end = self._locations.read(opening.end())
        self._resume_from(end)
        return location(origin)

    def _locate(self, name: str, offset: int, given: Origin) -> LocationAttr:
        """A compiled op already points at its source; any other op is its own source."""
        positions = given.positions
        if not (positions and ttcore.is_compiled(name)):
            positions = (self.source.position(offset), *positions[-1:])
        return location(Origin(given.name, positions, self.source, offset))


def _sort_out_stray_attributes(op: TensorOp) -> None:
    """MLIR ignores attributes that an op lacks, and real files have some.

    One that looks like a misspelling would change results unseen, so that is an error.
    """
    declared = op.get_irdl_definition().properties
    missing = declared.keys() - op.properties.keys()
    for name in [*op.properties, *op.attributes]:
        if name in declared or "." in name:
            continue
        if near := suggestion(name, missing):
            raise op_error(op, f"has no attribute '{name}'{near}")
        if name in op.properties and not ttcore.is_compiled(op.name):
            del op.properties[name]
            message = (
                f"{location_text(op)}: '{op.name}' op has no attribute '{name}'; it is ignored"
            )
            warnings.warn(message, Note, stacklevel=1)
