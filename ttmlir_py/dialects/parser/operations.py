"""Ops. One in generic form on one line is cut by a regular expression, and xDSL reads the rest."""

import importlib
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, LocationAttr, ModuleOp, UnregisteredOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import (
    NOWHERE,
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
from ttmlir_py.dialects.parser.lexer import BLANK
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
_REDUNDANT = ("dtype", "layout", "memory_config", "use_multicore", "in_place_halo")
"""On a TTNN op that lacks them, these only restate the result's type or tune a kernel."""
# The bound on its length keeps a file without line breaks linear.
_LINE = re.compile(r'(?:%([\w$.-]++) = )?("[\w.]++")\(([%\w$.#, -]*+)\)(.{0,4000}+)$', re.MULTILINE)
_TYPE = re.compile(r"tensor<[^<>\n]*+>|!ttnn\.device\b")
_TYPES = rf"(?:(?:{_TYPE.pattern})(?:, (?:{_TYPE.pattern}))*+)?"
_SIGNATURE = re.compile(rf" : \(({_TYPES})\) -> ({_TYPE.pattern}|\({_TYPES}\))")
_LOCATION = re.compile(rf"{BLANK.pattern}loc\s*\(", re.ASCII)


class ModuleParser(AttributeParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._locations = Locations(source)
        self._signatures: dict[str, list[list[Attribute]]] = {}
        self.unknown_ops: dict[str, Diagnostic] = {}
        """Parsing goes on past these, so that one run names them all."""

    def find_op(self, name: str) -> type[Operation] | None:
        name = "ttir.empty" if name == "tensor.empty" else name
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
        start = line.start(4)
        middle = start + rest.partition(" loc(")[0].rfind(" : (")
        if op_type is None or middle < start or result in self.ssa_values:
            return None
        signature = _SIGNATURE.match(self.source.text, middle)
        parse = partial(self._parse_dictionaries, op_type)
        if (
            signature is None
            or (dictionaries := self.parse_span(name, start, middle, parse)) is None
        ):
            return None
        operand_types, result_types = self._parse_signature(signature)
        operands = self._resolve_names(operand_text, operand_types)
        if operands is None or (result and len(result_types) != 1):
            return None
        op = op_type.create(
            operands=operands,
            result_types=result_types,
            properties=dictionaries[0],
            attributes=dictionaries[1],
            location=self._locate(op_type.name, line.start(2), self._origin_after(signature.end())),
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
        is_misspelt = any(_misspelling(name, op_type, properties) for name in attributes)
        is_plain = properties.keys() <= declared.keys() and not is_misspelt
        return (properties, attributes) if is_plain else None

    def _parse_signature(self, signature: re.Match[str]) -> list[list[Attribute]]:
        if signature[0] not in self._signatures:
            self._signatures[signature[0]] = [self._parse_types(*signature.span(i)) for i in (1, 2)]
        return self._signatures[signature[0]]

    def _parse_types(self, start: int, end: int) -> list[Any]:
        matches = _TYPE.finditer(self.source.text, start, end)
        return [self.parse_span("type", *match.span(), self.parse_type) for match in matches]

    def _resolve_names(self, text: str, types: Sequence[Attribute]) -> list[SSAValue] | None:
        names = text.split(", ") if text else []
        if len(names) != len(types):
            return None
        operands: list[SSAValue] = []
        for name, type in zip(names, types, strict=True):
            values = self.ssa_values.get(name[1:])
            if not values or values[0].type is not type or name[0] != "%":
                return None
            operands.append(values[0])
        return operands

    def _origin_after(self, offset: int) -> Origin:
        """Moves the parser to `offset`, and past the location that follows it, if one does."""
        origin = NOWHERE
        if opening := _LOCATION.match(self.source.text, offset):
            origin, offset = self._locations.read(opening.end())
        self._resume_from(offset)
        return origin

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
        if op_type.name == "ttir.empty":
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
        end = self._locations.skip_definitions(self.pos)
        if end == self.pos:
            start, name = self.pos, self._current_token.text
            super()._parse_alias_def()
            self.measure_alias(name, start)
        else:
            self._resume_from(end)

    def parse_optional_location(self) -> LocationAttr | None:
        is_location = self._current_token.text == "loc"
        return location(self._origin_after(self.pos)) if is_location else None

    def _locate(self, name: str, offset: int, given: Origin) -> LocationAttr:
        """A compiled op already points at its source; any other op is its own source."""
        positions = given.positions
        if not (positions and ttcore.is_compiled(name)):
            positions = (self.source.position(offset), *positions[:1])
        return location(Origin(given.name, positions, self.source, offset))


def _misspelling(name: str, op_type: type[TensorOp], given: Mapping[str, Attribute]) -> str:
    """A suggestion, if `name` is near that of an attribute that is not given."""
    missing = op_type.PARAMS.keys() - given.keys()
    return "" if "." in name or not missing else suggestion(name, missing)


def _sort_out_stray_attributes(op: TensorOp) -> None:
    """MLIR ignores attributes that an op lacks, and real TTIR has some.

    One that looks like a misspelling would change results unseen, so that is an error.
    """
    declared = op.get_irdl_definition().properties
    for name in [name for name in (*op.properties, *op.attributes) if name not in declared]:
        message = f"has no attribute '{name}'"
        if op.properties.get(name) == ArrayAttr(()):  # such as no activations: it asks for nothing
            del op.properties[name]
            continue
        if name in _REDUNDANT and ttcore.is_compiled(op.name):
            op.properties.pop(name, None)
            continue
        if near := _misspelling(name, type(op), op.properties):
            raise op_error(op, message + near)
        if name in op.properties and not ttcore.is_compiled(op.name):
            del op.properties[name]
            note = f"{location_text(op)}: '{op.name}' op {message}; it is ignored"
            warnings.warn(note, Note, stacklevel=1)
